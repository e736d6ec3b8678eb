/* Making the subrequest, and taking the verdict from its status. */
#include "modules/auth_request/auth_request.h"

#include "exchange/variables.h"
#include "pipeline/guards.h"
#include "pipeline/pipeline.h"
#include "pipeline/subrequest.h"

struct auth_request_settings {
    const struct template *path; /* NULL if the scope has no auth request. */
    struct text query;
    VECTOR(struct assignment) variables;
};

static const struct auth_request_settings *settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_AUTH_REQUEST);
}

static bool set_variables(struct exchange *exchange, struct exchange *subrequest) {
    VECTOR_FOR_EACH (const struct assignment, variable, &settings_of(exchange)->variables) {
        struct text text = template_expand(subrequest, variable->value, CONTEXT_HEADER);
        struct value value = {.text = text.data ? arena_copy(&exchange->arena, text) : TEXT_NONE};
        if (!value.text.data || !variable_set(exchange, variable->slot, value))
            return false;
    }
    return true;
}

static int pass_on_challenges(struct exchange *exchange, const struct exchange *subrequest) {
    int status = 401;
    VECTOR_FOR_EACH (const struct field, field, &subrequest->response.fields) {
        if (field->id != FIELD_WWW_AUTHENTICATE)
            continue;
        struct text value = arena_copy(&exchange->arena, field->value);
        status = guard_refuse(exchange, status,
                              (struct field){TEXT("WWW-Authenticate"), value, field->id});
    }
    return status;
}

static int read_answer(struct exchange *exchange, struct exchange *subrequest) {
    int status = subrequest->response.status;
    if (!set_variables(exchange, subrequest))
        return 500;
    if (status >= 200 && status < 300)
        return GUARD_APPROVES;
    if (status == 401 || status == 403)
        return status == 401 ? pass_on_challenges(exchange, subrequest) : 403;
    exchange_log(exchange, EDGE_LOG_ERROR, "the auth request got a %d", status);
    return 500;
}

/* The module's state for a request is a pointer to its subrequest, while there is one. */
static void end_subrequest(void *state) {
    struct exchange **subrequest = state;
    subrequest_free(*subrequest);
    *subrequest = NULL;
}

static int check(struct exchange *exchange) {
    struct exchange **subrequest = exchange_state(exchange, MODULE_AUTH_REQUEST);
    if (!subrequest)
        subrequest = exchange_new_state(exchange, MODULE_AUTH_REQUEST, sizeof(struct exchange *),
                                        end_subrequest);
    if (!subrequest)
        return 503;
    if (!*subrequest)
        *subrequest = subrequest_new(
            exchange, &(struct subrequest_options){.path = settings_of(exchange)->path,
                                                   .query = settings_of(exchange)->query});
    enum pipeline_status status = *subrequest ? pipeline_advance(*subrequest) : PIPELINE_ABORTED;
    if (status == PIPELINE_WAITING)
        return GUARD_WAITS;
    int verdict = 500;
    if (status == PIPELINE_RESPONDING) {
        verdict = read_answer(exchange, *subrequest);
        subrequest_log(*subrequest);
        exchange_drain_response(*subrequest);
    }
    end_subrequest(subrequest);
    return verdict;
}

static void explain(struct exchange *exchange) {
    EXPLAIN(exchange, EDGE_STEP_GUARD,
            origin_of_call(exchange->scope->source, &auth_request_schema),
            "an auth request to %.*s", TEXT_ARGUMENTS(settings_of(exchange)->path->source));
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct auth_request_settings *own = compile_own_settings(compiler, scope, MODULE_AUTH_REQUEST);
    if (!own)
        return;
    FOR_EACH_CALL (call, scope->source, &auth_request_schema) {
        const edge_auth_request_options *options = call->options;
        own->query = text_of(options->uri);
        own->path = options->enabled == EDGE_OFF
                        ? NULL
                        : compile_template(compiler, text_split(&own->query, '?'), options->origin);
    }
    if (scope_has_call(scope->source, &auth_variable_schema))
        memset(&own->variables, 0, sizeof own->variables);
    FOR_EACH_CALL (call, scope->source, &auth_variable_schema) {
        const edge_auth_variable_options *options = call->options;
        struct slot *slot = define_slot(compiler, text_of(options->name), options->origin);
        if (slot)
            slot->names_client = true;
        struct assignment variable = {
            slot, compile_template(compiler, text_of(options->value), options->origin)};
        (void)COMPILE_PUSH(compiler, &own->variables, variable);
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct guard guard = {check, explain, .is_alternative = true};
    if (scope_has_call(scope->source, &auth_request_schema) ||
        scope_has_call(scope->source, &auth_variable_schema))
        compile_own(compiler, scope);
    const struct auth_request_settings *settings = scope->module_settings[MODULE_AUTH_REQUEST];
    if (settings->path)
        compile_add_guard(compiler, scope, &guard);
}

const struct module auth_request_module = {.settings_size = sizeof(struct auth_request_settings),
                                           .compile = compile};
