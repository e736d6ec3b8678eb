/* Responses from memory: fixed bodies, error pages and redirects. */
#include "exchange/respond.h"

#include "exchange/variables.h"
#include "http/uri.h"

struct memory_body {
    struct body body;
    struct slice rest;
};

static enum body_status pull_memory(struct body *body, struct demand demand, struct slice *slice) {
    struct memory_body *self = CONTAINER_OF(body, struct memory_body, body);
    *slice = slice_cut(&self->rest, demand.limit);
    return self->rest.length ? BODY_MORE : BODY_LAST;
}

static void release_memory_body(void *object) {
    slice_release(&((struct memory_body *)object)->rest);
}

bool respond_set_body(struct exchange *exchange, struct slice content) {
    exchange->response.body_length = content.length;
    exchange->response_body = NULL;
    struct memory_body *body = arena_alloc(&exchange->arena, sizeof *body);
    if (!body) {
        slice_release(&content);
        return false;
    }
    *body = (struct memory_body){{.pull = pull_memory}, content};
    if (!arena_on_release(&exchange->arena, release_memory_body, body))
        return false;
    if (content.length)
        exchange->response_body = &body->body;
    return true;
}

enum step respond_with(struct exchange *exchange, int status, struct text type,
                       struct slice content) {
    exchange->response.status = status;
    exchange->served.file = NULL;
    exchange->is_built_in_page = false;
    bool made = respond_set_body(exchange, content) &&
                (!type.length || !status_allows_body(status) ||
                 respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"), type));
    return made ? STEP_RESPOND : STEP_ABORT;
}

static void write_status(int status, struct buffer *out) {
    buffer_append_number(out, (uint64_t)status);
    buffer_append_byte(out, ' ');
    buffer_append(out, status_reason(status));
}

enum step respond_with_page(struct exchange *exchange, int status) {
    enum {
        PAGE_SIZE = 160
    };
    char *storage = arena_alloc(&exchange->arena, PAGE_SIZE);
    if (!storage)
        return STEP_ABORT;
    struct buffer page = buffer_over(storage, PAGE_SIZE);
    buffer_append(&page, TEXT("<!doctype html>\n<title>"));
    write_status(status, &page);
    buffer_append(&page, TEXT("</title>\n<h1>"));
    write_status(status, &page);
    buffer_append(&page, TEXT("</h1>\n"));
    enum step step =
        respond_with(exchange, status, TEXT("text/html"), slice_borrow(buffer_text(&page)));
    exchange->is_built_in_page = true;
    return step;
}

enum step respond_hang_up(struct exchange *exchange) {
    exchange->outcome.unsent_status = STATUS_HANG_UP;
    return STEP_ABORT;
}

void respond_reset(struct exchange *exchange) {
    struct producer *producer = exchange->producer;
    exchange->producer = NULL;
    if (producer && producer->cancel)
        producer->cancel(producer);
    exchange->response = (struct response){0};
    exchange->response_body = NULL;
    exchange->trailers = NULL;
    exchange->served.file = NULL;
    exchange->switched = NULL;
    exchange->is_built_in_page = exchange->is_upstreams = exchange->is_tunnel = false;
    exchange->is_duplex = false;
}

enum step respond_with_tunnel(struct exchange *exchange, struct body *body,
                              struct producer *producer) {
    exchange->response.status = exchange->webtransport ? 200 : 101;
    exchange->response.body_length = LENGTH_UNKNOWN;
    exchange->response_body = body;
    exchange->producer = producer;
    exchange->is_tunnel = true;
    /* The client may have sent more along with its request. */
    loop_defer(exchange_loop(exchange), exchange->task);
    return STEP_RESPOND;
}

enum step respond_error(struct exchange *exchange, int status) {
    respond_reset(exchange);
    return status == STATUS_HANG_UP ? respond_hang_up(exchange)
                                    : respond_with_page(exchange, status);
}

static void write_origin(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, exchange_scheme(exchange));
    buffer_append(out, TEXT("://"));
    const edge_http_options *http = exchange_settings(exchange)->http;
    struct text name;
    bool by_name =
        http->site_name_in_redirects == EDGE_ON && uri_parse_host(exchange->site->name, &name);
    buffer_append(out, by_name ? name : exchange->host);
    uint16_t port = http->port_in_redirects == EDGE_OFF ? 0 : exchange->session.local.port;
    if (port != 0 && port != (exchange_is_secure(exchange) ? 443 : 80)) {
        buffer_append_byte(out, ':');
        buffer_append_number(out, port);
    }
}

static struct text locate_on_site(struct exchange *exchange, struct text path) {
    /* A browser would read "//host" and "/\host" as another site. */
    while (path.length && (path.data[0] == '/' || path.data[0] == '\\'))
        path = text_skip(path, 1);
    char storage[300];
    struct buffer start = buffer_over(storage, sizeof storage);
    if (exchange_settings(exchange)->http->absolute_redirects == EDGE_ON && exchange->host.length)
        write_origin(exchange, &start);
    buffer_append_byte(&start, '/');
    return start.failed ? TEXT_NONE : arena_join(&exchange->arena, buffer_text(&start), path);
}

bool respond_set_location(struct exchange *exchange, struct text location) {
    if (text_starts_with(location, TEXT("/")))
        location = locate_on_site(exchange, location);
    return location.data && respond_field(exchange, FIELD_LOCATION, TEXT("Location"), location);
}

enum step respond_redirect(struct exchange *exchange, int status, struct text location) {
    return respond_set_location(exchange, location) ? respond_with_page(exchange, status)
                                                    : respond_error(exchange, 500);
}

enum step respond_add_slash(struct exchange *exchange) {
    struct composition location;
    composition_begin(&location, exchange, 0);
    value_encode(exchange->path, URI_PATH, &location.text);
    buffer_append_byte(&location.text, '/');
    compose_query(&location, exchange->query);
    struct text text = composition_end(&location);
    return text.data ? respond_redirect(exchange, 301, text) : respond_error(exchange, 500);
}

enum step respond_only_to_reads(struct exchange *exchange) {
    return respond_field(exchange, FIELD_OTHER, TEXT("Allow"), TEXT("GET, HEAD"))
               ? respond_with_page(exchange, 405)
               : STEP_ABORT;
}

enum step exchange_enter_by_name(struct exchange *exchange, struct text name) {
    const struct scope *named = site_find_named(exchange->site, name);
    if (named)
        return exchange_enter(exchange, named);
    exchange_log(exchange, EDGE_LOG_ERROR, "there is no location \"%.*s\"", TEXT_ARGUMENTS(name));
    return respond_error(exchange, 500);
}

static bool takes_charset(struct text parameters, const char *const *types) {
    struct text type = text_trim(text_split(&parameters, ';'));
    while (parameters.length)
        if (text_starts_with_caseless(text_trim(text_split(&parameters, ';')), TEXT("charset=")))
            return false;
    return types ? media_type_is_among(type, types) : !text_starts_with(type, TEXT("multipart/"));
}

bool respond_add_charset(struct exchange *exchange, struct text charset, const char *const *types) {
    /* nginx leaves these two redirects alone. */
    if (exchange->response.status == 301 || exchange->response.status == 302)
        return true;
    VECTOR_FOR_EACH (struct field, field, &exchange->response.fields) {
        if (field->id != FIELD_CONTENT_TYPE || !takes_charset(field->value, types))
            continue;
        struct text start = arena_join(&exchange->arena, field->value, TEXT("; charset="));
        field->value = start.data ? arena_join(&exchange->arena, start, charset) : start;
        return field->value.data != NULL;
    }
    return true;
}

bool respond_weaken_etags(struct exchange *exchange) {
    VECTOR_FOR_EACH (struct field, field, &exchange->response.fields) {
        if (field->id != FIELD_ETAG || text_starts_with(field->value, TEXT("W/")))
            continue;
        field->value = arena_join(&exchange->arena, TEXT("W/"), field->value);
        if (!field->value.data)
            return false;
    }
    return true;
}

/* An upstream's field is in the response only if the scope passes it on, and then it stays. */
static bool add_unless_passed(struct exchange *exchange, enum field_id id, struct text name,
                              struct text value) {
    bool is_passed = exchange->upstream && exchange->upstream->has_passed_fields &&
                     fields_count(&exchange->response.fields, id);
    return is_passed || !value.length || respond_field(exchange, id, name, value);
}

bool respond_add_server_fields(struct exchange *exchange) {
    struct text server = text_of(exchange_settings(exchange)->responses->server_header);
    return add_unless_passed(exchange, FIELD_SERVER, TEXT("Server"), server) &&
           add_unless_passed(exchange, FIELD_DATE, TEXT("Date"),
                             services_date(exchange->session.services));
}
