/* Starting a request's copies, and showing them its body as it is read. */
#include "modules/mirror/mirror.h"

enum {
    PULLS_PER_TURN = 8
};

struct mirror_settings {
    VECTOR(const struct template *) paths;
    bool omits_body;
};

/* The module's state for a snapshot. A request may be answered far from where it was copied. */
struct all_scopes {
    VECTOR(struct scope *) scopes;
    bool has_mirror;
};

/* The module's state for a request. */
struct mirrored {
    const struct template *const *paths; /* Those that it was last copied to. */
    struct tee *tees;                    /* Those that may have more to read, the latest first. */
};

struct tee {
    struct body body;
    struct body *source;
    struct exchange *exchange;
    struct tee *earlier;
    uint64_t length;
    bool has_ended;
    size_t count;
    struct copy *copies[]; /* Each is NULL once it has ended. */
};

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct tee *tee = CONTAINER_OF(body, struct tee, body);
    enum body_status status = body_pull(tee->source, (struct demand){.limit = demand.limit}, slice);
    if (tee->has_ended)
        return status;
    /* The limit is applied here, so that no mirror gets a body that the real handler refuses. */
    tee->length += slice->length;
    if (exchange_body_is_too_large(tee->exchange, tee->length)) {
        slice_release(slice);
        tee->exchange->request_failure = 413;
        status = BODY_FAILED;
    }
    tee->has_ended = status == BODY_LAST || status == BODY_FAILED;
    for (size_t i = 0; i < tee->count; i++)
        if (tee->copies[i])
            copy_feed(tee->copies[i], slice, status);
    return status;
}

static bool is_awaited(const struct tee *tee) {
    for (size_t i = 0; !tee->has_ended && i < tee->count; i++)
        if (tee->copies[i])
            return true;
    return false;
}

/* A handler that is still at work may read the body while its response goes out. */
static bool handler_may_read(const struct exchange *exchange) {
    const struct scope *scope = exchange->scope;
    const struct handler *handler = scope->handler ? scope->handler : scope->fallback;
    const edge_proxy_options *gateway = handler ? handler->gateway_options : NULL;
    bool ignores_body = gateway && (gateway->pass_request_body == EDGE_OFF || gateway->body);
    return exchange->is_tunnel || (exchange->producer && !ignores_body);
}

/* Clients stop sending once they have their answer, so that waits for the rest of the body. */
static enum step read_rest(struct exchange *exchange, const void *data) {
    (void)data;
    struct mirrored *state = exchange_state(exchange, MODULE_MIRROR);
    if (!state || exchange->request_failure || handler_may_read(exchange))
        return STEP_NEXT;
    for (int pulls = 0; pulls < PULLS_PER_TURN; pulls++) {
        while (state->tees && !is_awaited(state->tees))
            state->tees = state->tees->earlier;
        if (!state->tees)
            return STEP_NEXT;
        struct slice slice;
        enum body_status status =
            body_pull(&state->tees->body, (struct demand){.limit = PAGE_BYTES}, &slice);
        slice_release(&slice);
        if (status == BODY_WAIT)
            return STEP_WAIT;
        if (status == BODY_FAILED)
            return STEP_NEXT;
    }
    loop_defer(exchange_loop(exchange), exchange->task);
    return STEP_WAIT;
}

static void release(void *object) {
    struct tee *tee = object;
    for (size_t i = 0; i < tee->count; i++)
        if (tee->copies[i])
            copy_leave(tee->copies[i]);
}

static struct tee *wrap_body(struct exchange *exchange, size_t count) {
    struct tee *tee = arena_zalloc(&exchange->arena, sizeof *tee + count * sizeof(struct copy *));
    if (!tee || !arena_on_release(&exchange->arena, release, tee))
        return NULL;
    struct mirrored *state = exchange_state(exchange, MODULE_MIRROR);
    tee->earlier = state->tees;
    state->tees = tee;
    tee->exchange = exchange;
    tee->body.pull = pull;
    tee->source = exchange->request_body;
    tee->count = count;
    exchange->request_body = &tee->body;
    return tee;
}

/* A request that is routed again, as to an index file, is not copied to the same mirrors twice. */
static bool is_first_time(struct exchange *exchange, const struct mirror_settings *settings) {
    struct mirrored *state = exchange_state(exchange, MODULE_MIRROR);
    if (!state)
        state = exchange_new_state(exchange, MODULE_MIRROR, sizeof *state, NULL);
    if (!state || state->paths == settings->paths.items)
        return false;
    state->paths = settings->paths.items;
    return true;
}

static enum step mirror(struct exchange *exchange, const void *data) {
    const struct mirror_settings *settings = data;
    if (exchange->parent || exchange->webtransport || !is_first_time(exchange, settings))
        return STEP_NEXT;
    bool has_body = !settings->omits_body && exchange_body_length(exchange) &&
                    exchange->request.method != METHOD_CONNECT;
    struct tee *tee = has_body ? wrap_body(exchange, settings->paths.count) : NULL;
    for (size_t i = 0; (tee || !has_body) && i < settings->paths.count; i++)
        copy_begin(exchange, settings->paths.items[i], tee ? &tee->copies[i] : NULL);
    return STEP_NEXT;
}

static enum step explain(struct exchange *exchange, const void *data) {
    const struct mirror_settings *settings = data;
    for (size_t i = 0; i < settings->paths.count; i++)
        EXPLAIN(exchange, EDGE_STEP_FILTER, origin_of_call(exchange->scope->source, &mirror_schema),
                "a copy goes to the mirror %.*s", TEXT_ARGUMENTS(settings->paths.items[i]->source));
    return STEP_NEXT;
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct mirror_settings *own = compile_own_settings(compiler, scope, MODULE_MIRROR);
    if (!own)
        return;
    FOR_EACH_CALL (call, scope->source, &mirror_schema)
        if (((const edge_mirror_options *)call->options)->paths)
            memset(&own->paths, 0, sizeof own->paths);
    FOR_EACH_CALL (call, scope->source, &mirror_schema) {
        const edge_mirror_options *options = call->options;
        if (options->body)
            own->omits_body = options->body == EDGE_OFF;
        for (const char *const *path = options->paths; path && *path; path++)
            (void)COMPILE_PUSH(compiler, &own->paths,
                               compile_template(compiler, text_of(*path), options->origin));
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (scope_has_call(scope->source, &mirror_schema))
        compile_own(compiler, scope);
    const struct mirror_settings *settings = scope->module_settings[MODULE_MIRROR];
    if (settings->paths.count)
        compile_add_action(compiler, scope, BEFORE_HANDLER,
                           (struct action){mirror, explain, settings});
    struct all_scopes *all = compiler->snapshot->modules[MODULE_MIRROR];
    all->has_mirror = all->has_mirror || (settings->paths.count && !settings->omits_body);
    (void)COMPILE_PUSH(compiler, &all->scopes, scope);
}

static void finish(struct compiler *compiler) {
    const struct all_scopes *all = compiler->snapshot->modules[MODULE_MIRROR];
    for (size_t i = 0; all->has_mirror && i < all->scopes.count; i++)
        compile_add_action(compiler, all->scopes.items[i], ON_RESPONSE,
                           (struct action){.run = read_rest});
}

const struct module mirror_module = {.settings_size = sizeof(struct mirror_settings),
                                     .worker_size = sizeof(struct mirror_worker),
                                     .snapshot_size = sizeof(struct all_scopes),
                                     .compile = compile,
                                     .finish = finish};
