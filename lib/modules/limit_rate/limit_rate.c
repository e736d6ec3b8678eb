/* Limiting the rate of a response's body. */
#include "config/compiler.h"

#include "base/cursor.h"
#include "exchange/variables.h"
#include "loop/idle_timeout.h"

/* This is often enough to look steady, and seldom enough to write in large pieces. */
enum {
    STEPS_PER_SECOND = 10
};

#define HIGHEST_RATE (INT64_C(1) << 40)

/* Each is NULL if the scope has a number instead. */
struct rate_settings {
    const struct template *rate;
    const struct template *unpaced;
};

/* The module's state for a snapshot. */
struct rate_variable {
    const struct slot *slot; /* NULL unless a rule sets $limit_rate. */
};

struct paced_body {
    struct body body;
    struct body *source;
    struct idle_timeout pause;
    uint64_t bytes_per_second;
    uint64_t unpaced;  /* How many more bytes may be sent without a pause. */
    uint64_t ready_at; /* When the rate allows the next bytes to be sent. */
};

/* A late timer is made up for, but a client that has stalled gets no burst. */
static void charge(struct paced_body *self, uint64_t bytes, uint64_t now) {
    uint64_t exempt = MIN(bytes, self->unpaced);
    uint64_t earliest = now - MIN(now, SECOND / STEPS_PER_SECOND);
    self->unpaced -= exempt;
    self->ready_at =
        MAX(self->ready_at, earliest) + (bytes - exempt) * SECOND / self->bytes_per_second;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct paced_body *self = CONTAINER_OF(body, struct paced_body, body);
    uint64_t now = self->pause.loop->now;
    idle_timeout_end(&self->pause);
    if (now < self->ready_at &&
        idle_timeout_wait(&self->pause, (int64_t)((self->ready_at - now) / MILLISECOND) + 1))
        return BODY_WAIT;
    uint64_t step = MAX(self->unpaced, self->bytes_per_second / STEPS_PER_SECOND + 1);
    /* File ranges aren't asked for, since they can be longer than the limit. */
    enum body_status status =
        body_pull(self->source, (struct demand){.limit = (size_t)MIN(demand.limit, step)}, slice);
    charge(self, slice->length, now);
    return status;
}

static void release(void *object) {
    idle_timeout_release(&((struct paced_body *)object)->pause);
}

/* Gives EDGE_OFF for nothing, for zero, and for a text that is no size. */
static int64_t read_size(const struct exchange *exchange, struct text text) {
    struct cursor cursor = cursor_of(text);
    uint64_t count = 0;
    bool has_digits = cursor_number(&cursor, &count);
    size_t power =
        cursor.rest.length == 1 ? 1 + text_find(TEXT("kmg"), ascii_lower(*cursor.rest.data)) : 0;
    if (text.length && (!has_digits || cursor.rest.length > 1 || power > 3)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "limit_rate: \"%.*s\" is not a size such as 50k",
                     TEXT_ARGUMENTS(text));
        return EDGE_OFF;
    }
    return count ? (int64_t)(MIN(count, (uint64_t)HIGHEST_RATE >> 10 * power) << 10 * power)
                 : EDGE_OFF;
}

static int64_t size_of(struct exchange *exchange, const struct template *template, int64_t fixed) {
    return template ? read_size(exchange, template_expand(exchange, template, CONTEXT_PLAIN))
                    : fixed;
}

static const struct rate_settings *settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_LIMIT_RATE);
}

/* What an upstream or a rule has chosen in the scope's place, or zero. */
static int64_t chosen_rate(const struct exchange *exchange) {
    if (exchange->bytes_per_second || !exchange->slots)
        return exchange->bytes_per_second;
    const struct rate_variable *variable =
        exchange->session.lease->snapshot->modules[MODULE_LIMIT_RATE];
    struct text text = variable->slot ? variable_get(exchange, variable->slot).text : TEXT_NONE;
    return text.data ? read_size(exchange, text) : 0;
}

static bool pace_body(struct exchange *exchange, uint64_t bytes_per_second) {
    struct paced_body *self = arena_alloc(&exchange->arena, sizeof *self);
    if (!self)
        return false;
    int64_t unpaced = size_of(exchange, settings_of(exchange)->unpaced,
                              exchange_settings(exchange)->responses->unpaced_bytes);
    /* As in nginx, the first second's worth goes at once. */
    *self = (struct paced_body){.body.pull = pull,
                                .source = exchange->response_body,
                                .bytes_per_second = bytes_per_second,
                                .unpaced = (uint64_t)MAX(unpaced, 0) + bytes_per_second};
    idle_timeout_init(&self->pause, exchange_loop(exchange), exchange->task);
    exchange->response_body = &self->body;
    return arena_on_release(&exchange->arena, release, self);
}

static enum step filter(struct exchange *exchange, const void *data) {
    int64_t rate = chosen_rate(exchange);
    if (!rate)
        rate = size_of(exchange, data, exchange_settings(exchange)->responses->bytes_per_second);
    if (rate == EDGE_OFF || !exchange->response_body || exchange->is_tunnel)
        return STEP_NEXT;
    return pace_body(exchange, (uint64_t)rate) ? STEP_NEXT : STEP_ABORT;
}

static void choose(struct compiler *compiler, const char *source, int64_t fixed,
                   const edge_origin *origin, const struct template **template) {
    if (source || fixed)
        *template = source ? compile_template(compiler, text_of(source), origin) : NULL;
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct rate_settings *own = compile_own_settings(compiler, scope, MODULE_LIMIT_RATE);
    if (!own)
        return;
    FOR_EACH_CALL (call, scope->source, &responses_schema) {
        const edge_responses_options *options = call->options;
        choose(compiler, options->rate, options->bytes_per_second, options->origin, &own->rate);
        choose(compiler, options->unpaced, options->unpaced_bytes, options->origin, &own->unpaced);
    }
}

/* Every scope needs the filter, since an upstream may set a rate and redirect to any location. */
static void compile(struct compiler *compiler, struct scope *scope) {
    if (scope_has_call(scope->source, &responses_schema))
        compile_own(compiler, scope);
    const struct rate_settings *settings = scope->module_settings[MODULE_LIMIT_RATE];
    compile_add_action(compiler, scope, FILTERS, (struct action){filter, .data = settings->rate});
}

static void finish(struct compiler *compiler) {
    struct rate_variable *variable = compiler->snapshot->modules[MODULE_LIMIT_RATE];
    variable->slot = snapshot_find_slot(compiler->snapshot, false, TEXT("limit_rate"));
}

/* The scope's template is not used here, since it may name this variable. */
static void write_rate(const struct exchange *exchange, struct buffer *out) {
    int64_t rate = chosen_rate(exchange);
    if (!rate && !settings_of(exchange)->rate)
        rate = exchange_settings(exchange)->responses->bytes_per_second;
    buffer_append_number(out, (uint64_t)MAX(rate, 0));
}

static const struct variable variables[] = {
    {"limit_rate", .write = write_rate, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module limit_rate_module = {.variables = variables,
                                         .settings_size = sizeof(struct rate_settings),
                                         .snapshot_size = sizeof(struct rate_variable),
                                         .compile = compile,
                                         .finish = finish};
