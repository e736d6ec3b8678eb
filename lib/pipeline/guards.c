/* Asking a scope's guards in turn, and adding up their verdicts. */
#include "pipeline/guards.h"

#include "exchange/respond.h"
#include "pipeline/compile.h"
#include "pipeline/phases.h"

int guard_refuse(struct exchange *exchange, int status, struct field field) {
    struct fields *fields = &exchange->guards.refusal_fields;
    return field.value.data && fields_add(fields, &exchange->arena, field) ? status : 500;
}

int guard_refuse_for_now(struct exchange *exchange, int status, uint64_t wait) {
    char digits[LONGEST_NUMBER];
    uint64_t seconds = wait ? (wait + SECOND - 1) / SECOND : 1;
    struct text value = arena_copy(&exchange->arena, number_text(digits, seconds));
    return guard_refuse(exchange, status, (struct field){TEXT("Retry-After"), value, FIELD_OTHER});
}

bool guard_precedes_redirect(const struct exchange *exchange) {
    const struct reply *reply = exchange->scope->reply;
    if (exchange->response_is_held)
        return status_is_redirect(exchange->response.status);
    return phase_has_reply(exchange) && status_is_redirect(reply->status) &&
           (reply->redirect || !reply->body);
}

void guard_explain(const struct exchange *exchange, const struct schema *schema, const char *what) {
    EXPLAIN(exchange, EDGE_STEP_GUARD, origin_of_call(exchange->scope->source, schema), "%s", what);
}

static enum step refuse(struct exchange *exchange, int status) {
    enum step step = respond_error(exchange, status);
    VECTOR_FOR_EACH (const struct field, field, &exchange->guards.refusal_fields)
        if (!respond_field(exchange, field->id, field->name, field->value))
            return STEP_ABORT;
    return step;
}

static enum step ask_guard(struct exchange *exchange, const void *data) {
    const struct guard *guard = data;
    struct guard_state *state = &exchange->guards;
    bool can_be_overruled =
        guard->is_alternative && exchange_settings(exchange)->access->satisfy_any == EDGE_ON;
    if ((can_be_overruled && state->is_approved) || (exchange->misdirected && !guard->is_anonymous))
        return STEP_NEXT;
    int verdict = guard->check(exchange);
    if (verdict == GUARD_APPROVES)
        state->is_approved = true;
    else if (can_be_overruled && (verdict == 401 || verdict == 403))
        state->denial = state->denial == 401 ? 401 : verdict;
    else if (verdict != GUARD_NO_OBJECTION)
        return verdict == GUARD_WAITS ? STEP_WAIT : refuse(exchange, verdict);
    return STEP_NEXT;
}

static enum step explain_guard(struct exchange *exchange, const void *data) {
    const struct guard *guard = data;
    if (guard->explain)
        guard->explain(exchange);
    return STEP_NEXT;
}

void compile_add_guard(struct compiler *compiler, struct scope *scope, const struct guard *guard) {
    compile_add_action(compiler, scope, GUARDS, (struct action){ask_guard, explain_guard, guard});
}

static enum step ask_guards(struct exchange *exchange) {
    enum step step = phase_run_actions(exchange, GUARDS);
    if (step == STEP_NEXT && exchange->misdirected)
        step = respond_error(exchange, 421);
    if (step == STEP_NEXT && exchange->guards.denial && !exchange->guards.is_approved)
        step = refuse(exchange, exchange->guards.denial);
    if (step == STEP_RESPOND) {
        exchange->guards.has_refused = true;
        exchange->next_action = 0;
        exchange->action_state = NULL;
    }
    return step;
}

/* A site's plain listener must not be a way around the certificate that its TLS listener asks for.
 */
static bool evades_certificate(const struct exchange *exchange) {
    return exchange->site->requires_certificates && !exchange->session.tls &&
           exchange_settings(exchange)->access->require_client_cert != EDGE_OFF &&
           !guard_precedes_redirect(exchange);
}

enum step phase_guards(struct exchange *exchange) {
    /* A subrequest is the server's own, and guarding an auth request could go round in circles. */
    if (exchange->parent)
        return STEP_NEXT;
    client_follow_scope(exchange);
    exchange->is_vouched_for = false;
    if (evades_certificate(exchange)) {
        exchange_log(exchange, EDGE_LOG_INFO,
                     "the site requires a client certificate, which plain HTTP can't carry");
        return respond_error(exchange, 403);
    }
    if (!exchange->scope->actions[GUARDS].count && !exchange->misdirected)
        return STEP_NEXT;
    enum step step = exchange->guards.has_refused ? STEP_RESPOND : ask_guards(exchange);
    if (step == STEP_RESPOND) {
        step = phase_run_actions(exchange, ON_REFUSAL);
        step = step == STEP_NEXT ? STEP_RESPOND : step;
    }
    exchange->is_vouched_for = step == STEP_NEXT && exchange->guards.is_approved;
    if (step != STEP_WAIT)
        exchange->guards = (struct guard_state){0};
    return step;
}
