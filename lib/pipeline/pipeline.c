/* Running the phases in order, and in each the actions that the request's scope has for it. */
#include "pipeline/pipeline.h"

#include "exchange/respond.h"
#include "pipeline/endless.h"
#include "pipeline/internal_redirect.h"
#include "pipeline/phases.h"

enum {
    MOST_REROUTES = 10
};

static enum step run_action(struct exchange *exchange, const struct action *action) {
    action_function *function = exchange->explaining ? action->explain : action->run;
    return function ? function(exchange, action->data) : STEP_NEXT;
}

enum step phase_run_list(struct exchange *exchange, const struct actions *list) {
    for (; exchange->next_action < list->count; exchange->next_action++) {
        enum step step = run_action(exchange, &list->items[exchange->next_action]);
        if (step != STEP_NEXT)
            return step;
        exchange->action_state = NULL;
    }
    exchange->next_action = 0;
    return STEP_NEXT;
}

static enum step phase_arrival(struct exchange *exchange) {
    return exchange->misdirected ? STEP_NEXT : phase_run_actions(exchange, ON_ARRIVAL);
}

static enum step phase_admission(struct exchange *exchange) {
    enum step step = exchange->parent ? STEP_NEXT : phase_run_actions(exchange, ON_ADMISSION);
    return step == STEP_NEXT && exchange->response_is_held ? STEP_RESPOND : step;
}

static enum step phase_before_handler(struct exchange *exchange) {
    return phase_has_reply(exchange) ? respond_with_reply(exchange, exchange->scope->reply)
                                     : phase_run_actions(exchange, BEFORE_HANDLER);
}

static enum step phase_handler(struct exchange *exchange) {
    const struct scope *scope = exchange->scope;
    const struct handler *handler = scope->handler ? scope->handler : scope->fallback;
    if (exchange->webtransport && !(handler && handler->opens_sessions))
        return respond_error(exchange, 405);
    return handler ? run_action(exchange, &handler->action) : respond_error(exchange, 404);
}

static enum step phase_response(struct exchange *exchange) {
    enum step step = phase_run_actions(exchange, ON_RESPONSE);
    return step == STEP_RESPOND ? STEP_NEXT : step;
}

static bool advertise_http3(struct exchange *exchange) {
    return !exchange->site->alt_svc.data || !exchange->session.tls ||
           exchange->request.version == HTTP_3 || exchange->scope->sets_alt_svc ||
           respond_field(exchange, FIELD_ALT_SVC, TEXT("Alt-Svc"), exchange->site->alt_svc);
}

static enum step phase_filters(struct exchange *exchange) {
    /* To a CONNECT, any success would tell the client that it has its tunnel. */
    if (exchange->request.method == METHOD_CONNECT && exchange->response.status / 100 == 2 &&
        !exchange->is_tunnel && respond_error(exchange, 405) != STEP_RESPOND)
        return STEP_ABORT;
    if (!endless_note(exchange) || !respond_add_server_fields(exchange) ||
        !advertise_http3(exchange))
        return STEP_ABORT;
    enum step step = phase_run_actions(exchange, FILTERS);
    /* A filter that fails replaces the response with an error, which is filtered no further. */
    if (step == STEP_ABORT || (step == STEP_RESPOND && !respond_add_server_fields(exchange)))
        return STEP_ABORT;
    if (exchange->request.method == METHOD_HEAD ||
        (!status_allows_body(exchange->response.status) && !exchange->is_tunnel))
        exchange->response_body = NULL;
    return STEP_NEXT;
}

static enum step run_phase(struct exchange *exchange) {
    switch ((enum phase)exchange->phase) {
    case PHASE_IDENTIFY:
        return phase_identify(exchange);
    case PHASE_ARRIVAL:
        return phase_arrival(exchange);
    case PHASE_SITE_RULES:
        return phase_site_rules(exchange);
    case PHASE_LOCATE:
        return phase_locate(exchange);
    case PHASE_LOCATION_RULES:
        return phase_location_rules(exchange);
    case PHASE_GUARDS:
        return phase_guards(exchange);
    case PHASE_ADMISSION:
        return phase_admission(exchange);
    case PHASE_BEFORE_HANDLER:
        return phase_before_handler(exchange);
    case PHASE_HANDLER:
        return phase_handler(exchange);
    case PHASE_RESPONSE:
        return phase_response(exchange);
    case PHASE_FILTERS:
        return phase_filters(exchange);
    default:
        return STEP_ABORT;
    }
}

static enum phase reroute(struct exchange *exchange, enum phase phase) {
    exchange->left_location = exchange->skips_reply = false;
    exchange->response_is_held = false;
    if (++exchange->reroutes <= MOST_REROUTES)
        return phase;
    exchange_log(exchange, EDGE_LOG_ERROR, "the URI changed more than %d times", MOST_REROUTES);
    if (respond_error(exchange, 500) != STEP_RESPOND)
        return PHASE_ABORTED;
    /* A response hook could turn a subrequest's 500 into an auth request's yes. */
    return exchange->parent ? PHASE_RESPONDING : PHASE_RESPONSE;
}

/* A request that has no path can't be routed, so its error gets the built-in page. */
static enum step settle_response(struct exchange *exchange) {
    enum step step = STEP_RESPOND;
    if (exchange->is_built_in_page && exchange->phase != PHASE_IDENTIFY)
        step = redirect_after_page(exchange);
    else if (exchange->phase >= PHASE_BEFORE_HANDLER && exchange->phase <= PHASE_HANDLER &&
             exchange->is_upstreams)
        step = redirect_after_upstream(exchange);
    if (step != STEP_RESPOND)
        return step;
    struct text charset = exchange->upstream ? exchange->upstream->charset : TEXT_NONE;
    bool is_settled = (!exchange->redirect || redirect_finish(exchange)) &&
                      (!charset.data || respond_add_charset(exchange, charset, NULL));
    return is_settled ? STEP_RESPOND : STEP_ABORT;
}

static enum phase phase_after(struct exchange *exchange, enum step step) {
    exchange->next_action = 0;
    exchange->action_state = NULL;
    /* A subrequest's parent reads the response as it is, with no error page and no filter. */
    if (step == STEP_RESPOND && exchange->parent)
        return PHASE_RESPONDING;
    /* A misdirected request must get its 421 from the guards, whatever a rule has answered. */
    if (step == STEP_RESPOND && exchange->misdirected && exchange->phase < PHASE_GUARDS &&
        exchange->phase > PHASE_IDENTIFY)
        step = STEP_HOLD;
    switch (step == STEP_RESPOND ? settle_response(exchange) : step) {
    case STEP_RESPOND:
        return PHASE_RESPONSE;
    case STEP_HOLD:
        exchange->response_is_held = true;
        return PHASE_GUARDS;
    case STEP_RELOCATE:
        return reroute(exchange, PHASE_LOCATE);
    case STEP_RESTART:
        return reroute(exchange, PHASE_SITE_RULES);
    case STEP_ENTER:
        if (exchange->explaining)
            explain_location(exchange);
        return reroute(exchange, PHASE_LOCATION_RULES);
    case STEP_EXPLAINED:
        return PHASE_RESPONDING;
    default:
        return PHASE_ABORTED;
    }
}

enum pipeline_status pipeline_advance(struct exchange *exchange) {
    if (exchange->phase == PHASE_RESPONDING && exchange_is_producing(exchange))
        exchange->producer->advance(exchange->producer);
    /* An explanation ends with the response as the handler gave it. */
    int end = exchange->explaining ? PHASE_RESPONSE : PHASE_RESPONDING;
    while (exchange->phase < end) {
        enum step step = run_phase(exchange);
        if (step == STEP_WAIT)
            return PIPELINE_WAITING;
        if (exchange->explaining)
            explain_phase(exchange);
        exchange->phase =
            step == STEP_NEXT ? exchange->phase + 1 : (int)phase_after(exchange, step);
    }
    if (exchange->phase == PHASE_RESPONDING)
        return PIPELINE_RESPONDING;
    if (!exchange->outcome.unsent_status)
        exchange->outcome.unsent_status = 500;
    return PIPELINE_ABORTED;
}

void pipeline_reject(struct exchange *exchange, int status) {
    enum step step = status == 431 ? phase_identify_large_head(exchange) : STEP_NEXT;
    exchange->phase =
        (int)phase_after(exchange, step == STEP_NEXT ? respond_error(exchange, status) : step);
}

bool pipeline_redirect_subrequest(struct exchange *subrequest) {
    subrequest->phase = PHASE_HANDLER;
    enum step step = settle_response(subrequest);
    subrequest->phase = (int)phase_after(subrequest, step);
    return step != STEP_RESPOND;
}
