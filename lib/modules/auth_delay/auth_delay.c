/* The timer that a refused request waits for. */
#include "modules/auth_delay/auth_delay.h"

#include "exchange/exchange.h"
#include "loop/idle_timeout.h"

struct auth_delay_settings {
    const edge_auth_delay_options *options;
};

static void release(void *pause) {
    idle_timeout_release(pause);
}

static struct idle_timeout *begin_pause(struct exchange *exchange) {
    struct idle_timeout *pause = ARENA_NEW(&exchange->arena, struct idle_timeout);
    if (!pause)
        return NULL;
    idle_timeout_init(pause, exchange_loop(exchange), exchange->task);
    return arena_on_release(&exchange->arena, release, pause) ? pause : NULL;
}

static enum step delay(struct exchange *exchange, const void *data) {
    const edge_auth_delay_options *options = data;
    if (exchange->response.status != 401)
        return STEP_NEXT;
    if (!exchange->action_state)
        exchange->action_state = begin_pause(exchange);
    if (!exchange->action_state)
        return STEP_ABORT;
    return idle_timeout_wait(exchange->action_state, options->delay_ms) ? STEP_WAIT : STEP_NEXT;
}

static enum step explain(struct exchange *exchange, const void *data) {
    const edge_auth_delay_options *options = data;
    EXPLAIN(exchange, EDGE_STEP_GUARD, origin_of_call(exchange->scope->source, &auth_delay_schema),
            "a 401 is delayed by %lld ms", (long long)options->delay_ms);
    return STEP_NEXT;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct auth_delay_settings *settings = scope->module_settings[MODULE_AUTH_DELAY];
    if (scope_has_call(scope->source, &auth_delay_schema)) {
        struct auth_delay_settings *own = compile_own_settings(compiler, scope, MODULE_AUTH_DELAY);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &auth_delay_schema, own->options);
        settings = own;
    }
    const edge_auth_delay_options *options = settings->options;
    if (!options || options->delay_ms == EDGE_OFF || !scope->actions[GUARDS].count)
        return;
    compile_add_action(compiler, scope, GUARDS,
                       (struct action){.explain = explain, .data = options});
    compile_add_action(compiler, scope, ON_REFUSAL, (struct action){delay, .data = options});
}

const struct module auth_delay_module = {.settings_size = sizeof(struct auth_delay_settings),
                                         .compile = compile};
