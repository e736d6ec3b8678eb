/* Error pages and X-Accel-Redirect. */
#include "pipeline/internal_redirect.h"

#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"

typedef bool field_test(const struct field *field);

static bool is_not_about_page(const struct field *field) {
    return field->id != FIELD_CONTENT_TYPE && field->id != FIELD_VARY;
}

static bool is_challenge(const struct field *field) {
    return field->id == FIELD_WWW_AUTHENTICATE;
}

static bool survives_redirect(const struct field *field) {
    return field->id == FIELD_CONTENT_TYPE || field->id == FIELD_CACHE_CONTROL ||
           text_equal_caseless(field->name, TEXT("Content-Disposition")) ||
           text_equal_caseless(field->name, TEXT("Expires")) ||
           text_equal_caseless(field->name, TEXT("Set-Cookie"));
}

/* Drops the response, but for the fields that are to go with the next. */
static bool begin_redirect(struct exchange *exchange, struct text target, field_test *is_kept) {
    bool had_gateway = exchange->kept_body != NULL;
    if (had_gateway)
        exchange->kept_body->release(exchange->kept_body, text_starts_with(target, TEXT("@")));
    exchange->kept_body = NULL;
    /* The choice was for one gateway. Another has servers, and perhaps secrets, of its own. */
    if (had_gateway || scope_is_gateway(exchange->scope))
        exchange->chosen_upstream = NULL;
    if (!exchange->redirect)
        exchange->redirect = ARENA_NEW(&exchange->arena, struct internal_redirect);
    struct internal_redirect *redirect = exchange->redirect;
    if (!redirect)
        return false;
    VECTOR_FOR_EACH (const struct field, field, &exchange->response.fields)
        if (is_kept(field) && !fields_add(&redirect->kept, &exchange->arena, *field))
            return false;
    redirect->exchange = exchange;
    redirect->failure = exchange->response.status >= 400 ? exchange->response.status : 500;
    respond_reset(exchange);
    exchange->found_path = TEXT_NONE;
    return true;
}

static enum body_status pull_spent(struct body *body, struct demand demand, struct slice *slice) {
    (void)demand;
    (void)slice;
    const struct internal_redirect *redirect =
        CONTAINER_OF(body, struct internal_redirect, stand_in);
    redirect->exchange->request_failure = redirect->failure;
    return BODY_FAILED;
}

static enum step enter_named(struct exchange *exchange, struct text name) {
    /* Part of the body was consumed and not kept, and the rest must not pass for the whole. */
    if (!exchange->body_is_withheld && (exchange->request_bytes || exchange->request_failure)) {
        exchange->redirect->stand_in.pull = pull_spent;
        exchange->request_body = &exchange->redirect->stand_in;
    }
    return exchange_enter_by_name(exchange, name);
}

/* `status` is the result of giving the exchange its new path. */
static enum step restart_as_get(struct exchange *exchange, int status) {
    if (status)
        return respond_error(exchange, status);
    struct request *request = &exchange->request;
    if (request->method != METHOD_GET && request->method != METHOD_HEAD) {
        exchange->sent_method = request->method_name;
        request_set_method(request, TEXT("GET"));
    }
    request->upgrade = TEXT_NONE;
    exchange->body_is_withheld = true;
    exchange->redirect->stand_in.pull = body_pull_nothing;
    exchange->request_body = &exchange->redirect->stand_in;
    return STEP_RESTART;
}

/* A CONNECT can't become a GET, whose success would tell the client that it has its tunnel. */
static bool can_follow(const struct exchange *exchange, struct text target) {
    return exchange->request.method != METHOD_CONNECT || !text_starts_with(target, TEXT("/"));
}

static bool is_conditional(const struct field *field) {
    return field_is_conditional(field->id);
}

static enum step go_to_page(struct exchange *exchange, const struct error_page *page,
                            struct text target) {
    struct internal_redirect *redirect = exchange->redirect;
    EXPLAIN(exchange, EDGE_STEP_ERROR_PAGE, page->origin, "%d goes to %.*s", page->status,
            TEXT_ARGUMENTS(target));
    redirect->status = page->new_status;
    redirect->page_reroutes = exchange->reroutes + 1;
    exchange->forbids_error_pages =
        exchange_settings(exchange)->routing->recursive_error_pages != EDGE_ON;
    if (redirect->status && redirect->status != 200)
        fields_remove_if(&exchange->request.fields, is_conditional);
    if (text_starts_with(target, TEXT("@")))
        return enter_named(exchange, target);
    if (text_starts_with(target, TEXT("/")))
        return restart_as_get(exchange, exchange_rewrite_uri(exchange, page->path, page->query));
    return respond_redirect(exchange, page->redirect_status, target);
}

static const struct error_page *find_page(const struct exchange *exchange, int status) {
    return exchange->misdirected || exchange->forbids_error_pages
               ? NULL
               : error_pages_find(&exchange->scope->error_pages, status);
}

static enum step replace_with_page(struct exchange *exchange, int status, bool is_upstreams) {
    const struct error_page *page = find_page(exchange, status);
    struct text target = page ? template_expand(exchange, page->target, CONTEXT_URI) : TEXT_NONE;
    if (!target.data || !target.length || !can_follow(exchange, target))
        return STEP_RESPOND;
    if (!begin_redirect(exchange, target, is_upstreams ? is_challenge : is_not_about_page))
        return respond_error(exchange, 503);
    return go_to_page(exchange, page, target);
}

enum step redirect_after_page(struct exchange *exchange) {
    return replace_with_page(exchange, exchange->response.status, false);
}

#define REFUSAL_PAGE(reason)                                                                     \
    TEXT("<!doctype html>\n<title>400 Bad Request</title>\n<h1>400 Bad Request</h1>\n<p>" reason \
         "\n")

static struct text refusal_page(enum refusal refusal) {
    switch (refusal) {
    case REFUSAL_BAD_CERTIFICATE:
        return REFUSAL_PAGE("The client's certificate is not valid.");
    case REFUSAL_NO_CERTIFICATE:
        return REFUSAL_PAGE("The client sent no certificate, and this site needs one.");
    case REFUSAL_PLAIN_HTTP:
        return REFUSAL_PAGE("A plain HTTP request was sent to an HTTPS port. Use https://.");
    default:
        return REFUSAL_PAGE("The request's headers or cookies are too large.");
    }
}

enum step redirect_for_refusal(struct exchange *exchange, enum refusal refusal) {
    if (respond_with(exchange, 400, TEXT("text/html"), slice_borrow(refusal_page(refusal))) !=
        STEP_RESPOND)
        return STEP_ABORT;
    return replace_with_page(exchange, (int)refusal, false);
}

static enum step follow_redirect(struct exchange *exchange, struct text target) {
    if (!begin_redirect(exchange, target, survives_redirect))
        return respond_error(exchange, 503);
    if (!can_follow(exchange, target))
        return respond_error(exchange, 502);
    return text_starts_with(target, TEXT("@"))
               ? enter_named(exchange, target)
               : restart_as_get(exchange, exchange_replace_target(exchange, target));
}

enum step redirect_after_upstream(struct exchange *exchange) {
    const edge_routing_options *settings = exchange_settings(exchange)->routing;
    if (exchange->is_tunnel || exchange->webtransport)
        return STEP_RESPOND;
    edge_switch intercepts = exchange->upstream->intercept_errors;
    int status = exchange->response.status;
    if ((intercepts ? intercepts : settings->intercept_errors) == EDGE_ON &&
        find_page(exchange, status))
        return replace_with_page(exchange, status, true);
    struct text target = exchange->upstream->redirect;
    return target.length && settings->upstream_redirects == EDGE_ON
               ? follow_redirect(exchange, target)
               : STEP_RESPOND;
}

static bool restore_field(struct exchange *exchange, const struct field *field) {
    struct fields *fields = &exchange->response.fields;
    if (field->id == FIELD_CONTENT_TYPE) {
        /*
         * The upstream's type replaces only a file's, and not that of a multipart range response.
         */
        bool is_file = !exchange->scope->handler && !exchange->is_built_in_page;
        struct text own = fields_get(fields, FIELD_CONTENT_TYPE);
        if (!is_file || !own.data || text_starts_with(own, TEXT("multipart/byteranges")))
            return true;
        fields_remove(fields, FIELD_CONTENT_TYPE);
        exchange->served.type = field->value;
    }
    if (field->id == FIELD_LOCATION && fields_count(fields, FIELD_LOCATION))
        return true;
    return fields_add(fields, &exchange->arena, *field);
}

static void override_status(struct exchange *exchange, int status) {
    struct response *response = &exchange->response;
    /*
     * A 206 or a 304 comes only if the new status is 200, as other requests lose their conditions.
     */
    if (response->status == status || response->status == 206 || response->status == 304 ||
        exchange->is_tunnel || exchange->is_built_in_page)
        return;
    if (!status_allows_body(response->status)) {
        response->body_length = 0;
        exchange->response_body = NULL;
    }
    response->status = status;
    response->reason = TEXT_NONE;
    fields_remove(&response->fields, FIELD_ACCEPT_RANGES);
    if (exchange->served.file)
        fields_remove(&response->fields, FIELD_LAST_MODIFIED);
}

bool redirect_finish(struct exchange *exchange) {
    const struct internal_redirect *redirect = exchange->redirect;
    if (redirect->status)
        override_status(exchange, redirect->status);
    VECTOR_FOR_EACH (const struct field, field, &redirect->kept)
        if (!restore_field(exchange, field))
            return false;
    return true;
}
