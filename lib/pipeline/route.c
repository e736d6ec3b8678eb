/* Finding a request's site and location. */
#include "pipeline/phases.h"

#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "pipeline/internal_redirect.h"

bool exchange_find_site(struct exchange *exchange) {
    struct site_match match = binding_match_site(exchange->session.binding, exchange->host,
                                                 exchange->session.services->regex);
    if (!match.site ||
        (match.pattern && pattern_match(exchange, match.pattern,
                                        (struct value){.text = exchange->host}) != REGEX_MATCH))
        return false;
    exchange->site = match.site;
    exchange->scope = &exchange->site->scope;
    return true;
}

static int find_site(struct exchange *exchange) {
    struct text authority = exchange->request.authority;
    struct text host = exchange->request.host;
    if (!host.data && authority.data && !uri_parse_host(authority, &host))
        return 400;
    exchange->host = arena_copy_lower(&exchange->arena, host);
    if (!exchange->host.data)
        return 503;
    if (!exchange_find_site(exchange))
        return 503;
    client_identify(exchange);
    /*
     * A browser may share one connection among a certificate's names. After a 421 it opens another.
     */
    const edge_http_options *http = exchange_settings(exchange)->http;
    bool misdirected = (exchange->request.version == HTTP_2 && http->http2 == EDGE_OFF) ||
                       (exchange->request.version == HTTP_3 && http->http3 == EDGE_OFF);
    return misdirected ? 421 : 0;
}

/* CGI-style applications read other punctuation as "-", so a client could forge a field. */
static bool has_other_marks(struct text name, char allowed) {
    for (size_t i = 0; i < name.length; i++)
        if (!ascii_is_alphanumeric(name.data[i]) && name.data[i] != '-' && name.data[i] != allowed)
            return true;
    return false;
}

static bool is_unusual(const struct field *field) {
    return field->id == FIELD_OTHER && has_other_marks(field->name, '-');
}

static bool is_unusual_but_for_underscores(const struct field *field) {
    return field->id == FIELD_OTHER && has_other_marks(field->name, '_');
}

enum step phase_identify(struct exchange *exchange) {
    if (exchange->request.method == METHOD_CONNECT && !exchange->webtransport &&
        !text_equal_caseless(exchange->request.upgrade, TEXT("websocket")))
        return respond_error(exchange, 405);
    int status = find_site(exchange);
    if (!status)
        status = exchange_read_target(exchange);
    if (status)
        return respond_error(exchange, status);
    const edge_http_options *http = exchange_settings(exchange)->http;
    if (http->unusual_header_names != EDGE_ON)
        fields_remove_if(&exchange->request.fields, http->underscores_in_headers == EDGE_ON
                                                        ? is_unusual_but_for_underscores
                                                        : is_unusual);
    enum refusal refusal = exchange->session.binding->tls ? client_judge(exchange) : REFUSAL_NONE;
    return refusal ? redirect_for_refusal(exchange, refusal) : STEP_NEXT;
}

/* The fields that were read may be any part of those that were sent, so the page gets none. */
enum step phase_identify_large_head(struct exchange *exchange) {
    struct request *request = &exchange->request;
    if (!request->authority.data)
        request->authority = fields_get(&request->fields, FIELD_HOST);
    if (!request->method_name.length || request->method == METHOD_CONNECT ||
        !uri_target_is_valid(request->target) || find_site(exchange) != 0 ||
        !error_pages_find(&exchange->scope->error_pages, REFUSAL_LARGE_HEAD) ||
        client_judge(exchange) || exchange_read_target(exchange) != 0)
        return STEP_NEXT;
    request->fields.count = 0;
    request->upgrade = TEXT_NONE;
    request->body_length = 0;
    request->expects_continue = false;
    exchange->body_is_withheld = true;
    return redirect_for_refusal(exchange, REFUSAL_LARGE_HEAD);
}

enum search {
    SEARCH_OPEN,    /* An outer regex may still take the request. */
    SEARCH_SETTLED, /* An exact location or a regex has matched. */
    SEARCH_NEEDS_SLASH,
    SEARCH_FAILED,
};

static enum search search_inside(struct exchange *exchange);

static enum search search_regexes(struct exchange *exchange, const struct locations *locations) {
    struct regex_scratch *scratch = exchange->session.services->regex;
    struct text segmented = TEXT_NONE;
    VECTOR_FOR_EACH (const struct regex_location, candidate, &locations->regexes) {
        bool by_segments = candidate->scope->matches_segments;
        if (by_segments && !segmented.data && !(segmented = exchange_segmented_path(exchange)).data)
            return SEARCH_FAILED;
        enum regex_result result = regex_match(candidate->regex, scratch,
                                               by_segments ? segmented : exchange->path.text, NULL);
        if (result == REGEX_NO_MATCH)
            continue;
        if (!by_segments)
            result = pattern_match(exchange, candidate->scope->pattern, exchange->path);
        if (result != REGEX_MATCH)
            return SEARCH_FAILED;
        exchange->scope = candidate->scope;
        enum search inner = search_inside(exchange);
        return inner == SEARCH_OPEN ? SEARCH_SETTLED : inner;
    }
    return SEARCH_OPEN;
}

/* Moves the exchange's scope to the best location inside the one that it has. */
static enum search search_inside(struct exchange *exchange) {
    const struct locations *locations = exchange->scope->locations;
    if (!locations)
        return SEARCH_OPEN;
    struct prefix_match match = prefix_tree_find(&locations->paths, exchange->path.text);
    if (match.whole && match.whole->exact) {
        exchange->scope = match.whole->exact;
        return SEARCH_SETTLED;
    }
    if (match.whole && match.whole->with_slash && !match.whole->prefix) {
        exchange->scope = match.whole->with_slash;
        return SEARCH_NEEDS_SLASH;
    }
    if (match.longest_prefix) {
        exchange->scope = match.longest_prefix;
        enum search inner = search_inside(exchange);
        if (inner != SEARCH_OPEN || match.longest_prefix->skips_regexes)
            return inner;
    }
    return search_regexes(exchange, locations);
}

static enum search search_site(struct exchange *exchange) {
    exchange->scope = &exchange->site->scope;
    return search_inside(exchange);
}

/* Raw text from a rewrite goes upstream unchanged, and there "/%61dmin" means "/admin". */
static int locate_as_upstream(struct exchange *exchange, const struct scope **scope) {
    struct value own = exchange->path;
    struct value meant = {.decoded = true};
    int status = exchange_path_for_upstream(exchange, &meant.text);
    if (status || text_equal(meant.text, own.text))
        return status;
    exchange->path = meant;
    enum search search = search_site(exchange);
    exchange->path = own;
    *scope = exchange->scope;
    return search == SEARCH_FAILED ? 500 : 0;
}

enum step phase_locate(struct exchange *exchange) {
    const struct scope *meant = NULL;
    int status = exchange->path.raw_marks ? locate_as_upstream(exchange, &meant) : 0;
    if (status)
        return respond_error(exchange, status);
    enum search search = search_site(exchange);
    if (search == SEARCH_FAILED)
        return respond_error(exchange, 500);
    if (meant && meant != exchange->scope)
        return respond_error(exchange, 400);
    if (exchange->scope->internal && !exchange->internal)
        return respond_error(exchange, 404);
    exchange->body_limit = exchange_settings(exchange)->limits->body_bytes;
    if (exchange_body_is_too_large(exchange, exchange_body_length(exchange)))
        return respond_error(exchange, 413);
    return search == SEARCH_NEEDS_SLASH ? behind_guards(respond_add_slash(exchange)) : STEP_NEXT;
}
