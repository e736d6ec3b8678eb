/* Checking a session's Origin, and the response that accepts it, whose body is its capsules. */
#include "exchange/webtransport.h"

#include "exchange/respond.h"
#include "proto/webtransport/session.h"

struct session_body {
    struct body body;
    struct exchange *exchange;
};

static enum body_status pull_capsules(struct body *body, struct demand demand,
                                      struct slice *slice) {
    (void)demand;
    const struct exchange *exchange = CONTAINER_OF(body, struct session_body, body)->exchange;
    struct webtransport_session *session = exchange->webtransport;
    if (session->state == WEBTRANSPORT_OPEN) {
        if (!webtransport_flow_capsules(session, slice))
            return BODY_FAILED;
        return slice->length ? BODY_MORE : BODY_WAIT;
    }
    bool is_clean =
        session->state == WEBTRANSPORT_CLOSED && webtransport_closing_capsule(session, slice);
    return is_clean ? BODY_LAST : BODY_FAILED;
}

static void count_end(void *counters) {
    counter_add(counters, COUNTER_SESSIONS_OPEN, -1);
}

enum step respond_with_session(struct exchange *exchange, struct producer *producer) {
    struct loop *loop = exchange_loop(exchange);
    struct session_body *body = ARENA_NEW(&exchange->arena, struct session_body);
    counter_add(&loop->counters, COUNTER_SESSIONS_OPEN, 1);
    if (!arena_on_release(&exchange->arena, count_end, &loop->counters) || !body)
        return respond_error(exchange, 503);
    counter_add(&loop->counters, COUNTER_SESSIONS, 1);
    *body = (struct session_body){{.pull = pull_capsules}, exchange};
    return respond_with_tunnel(exchange, &body->body, producer);
}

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
        if (!text_equal_caseless(field->name, TEXT("Origin")))
            continue;
        if (!is_listed(origins, field->value))
            return false;
        has_origin = true;
    }
    return has_origin || is_listed(origins, TEXT("none"));
}

enum step webtransport_check_origin(struct exchange *exchange) {
    if (origin_is_allowed(exchange))
        return STEP_NEXT;
    exchange_log(exchange, EDGE_LOG_INFO, "refused a session: its Origin is not allowed");
    return respond_error(exchange, 403);
}
