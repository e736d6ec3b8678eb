/* Which requests for a session are let through to a handler, and the response that accepts one. */
#include "handlers/webtransport.h"

#include "exchange/respond.h"
#include "handlers/handlers.h"

static bool is_listed(const char *const *origins, struct text origin) {
    for (; *origins; origins++)
        if (text_equal_caseless(text_of(*origins), origin))
            return true;
    return false;
}

static bool origin_is_allowed(const struct exchange *exchange) {
    const char *const *origins = exchange_settings(exchange)->webtransport_access->origins;
    if (is_listed(origins, TEXT("*")))
        return true;
    bool has_origin = false;
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields) {
        if (!text_equal(field->name, TEXT("origin")))
            continue;
        if (!is_listed(origins, field->value))
            return false;
        has_origin = true;
    }
    return has_origin || is_listed(origins, TEXT("none"));
}

static enum step refuse_request(struct exchange *exchange) {
    if (!respond_field(exchange, FIELD_OTHER, TEXT("Allow"), TEXT("CONNECT")))
        return respond_error(exchange, 503);
    return respond_with_page(exchange, 405);
}

enum step handle_webtransport(struct exchange *exchange) {
    const struct scope *scope = exchange->scope;
    bool passes = scope->proxy_pass && scope->proxy_pass->is_webtransport;
    if (!exchange->webtransport)
        return passes ? refuse_request(exchange) : STEP_NEXT;
    if (!passes)
        return respond_error(exchange, 405);
    if (!origin_is_allowed(exchange)) {
        exchange_log(exchange, EDGE_LOG_INFO, "refused a session: its Origin is not allowed");
        return respond_error(exchange, 403);
    }
    return pass_webtransport(exchange);
}

struct session_body {
    struct body body;
    struct exchange *exchange;
};

static enum body_status pull_farewell(struct body *body, struct demand demand,
                                      struct slice *slice) {
    (void)demand;
    const struct exchange *exchange = CONTAINER_OF(body, struct session_body, body)->exchange;
    const struct webtransport_session *session = exchange->webtransport;
    if (session->state == WEBTRANSPORT_OPEN)
        return BODY_WAIT;
    bool is_clean = session->state == WEBTRANSPORT_CLOSED && webtransport_farewell(session, slice);
    return is_clean ? BODY_LAST : BODY_FAILED;
}

static void count_end(void *counters) {
    counter_add(counters, COUNTER_SESSIONS_OPEN, -1);
}

enum step respond_with_session(struct exchange *exchange, void (*pump)(struct exchange *exchange)) {
    struct loop *loop = exchange_loop(exchange);
    struct session_body *body = ARENA_NEW(&exchange->arena, struct session_body);
    counter_add(&loop->counters, COUNTER_SESSIONS_OPEN, 1);
    if (!arena_on_release(&exchange->arena, count_end, &loop->counters) || !body)
        return respond_error(exchange, 503);
    counter_add(&loop->counters, COUNTER_SESSIONS, 1);
    *body = (struct session_body){{.pull = pull_farewell}, exchange};
    exchange->session_body = &body->body;
    exchange->response.status = 200;
    exchange->response.body_length = LENGTH_UNKNOWN;
    exchange->response_body = &body->body;
    exchange->pump = pump;
    loop_defer(loop, exchange->task);
    return STEP_RESPOND;
}
