/* The response that accepts a WebTransport session. Its body is the session's close. */
#include "exchange/respond.h"

#include "proto/webtransport/session.h"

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
