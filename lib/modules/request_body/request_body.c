/* Which requests have their bodies read ahead, and keeping a small one in memory. */
#include "modules/request_body/request_body.h"

#include "exchange/respond.h"
#include "io/file.h"
#include "io/path.h"
#include "modules/request_body/exported.h"
#include "pipeline/phases.h"
#include "spool/budget.h"

enum {
    PULLS_PER_TURN = 64
};

struct request_body_settings {
    int64_t file_mode;
};

/* The module's state for a snapshot. A template that names the variable may be compiled last. */
struct all_scopes {
    VECTOR(struct scope *) scopes;
};

/* The module's state for a request. */
struct read_ahead {
    struct body body; /* What has been read, and then the rest. */
    struct body *rest;
    struct buffer bytes;
    size_t taken;
    struct spool_usage usage;
    struct body_file *file; /* Takes the place of all the above. May be NULL. */
    bool is_whole;
    bool is_done;
};

static const edge_proxy_options *gateway_of(const struct scope *scope) {
    const struct handler *handler = scope->handler ? scope->handler : scope->fallback;
    return handler ? handler->gateway_options : NULL;
}

static int64_t file_mode_of(const struct scope *scope) {
    const struct request_body_settings *settings = scope->module_settings[MODULE_REQUEST_BODY];
    return MAX(settings->file_mode, 0);
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct read_ahead *self = CONTAINER_OF(body, struct read_ahead, body);
    if (self->taken == self->bytes.length && !self->is_whole)
        return body_pull(self->rest, demand, slice);
    *slice =
        slice_borrow(text_head(text_skip(buffer_text(&self->bytes), self->taken), demand.limit));
    self->taken += slice->length;
    return self->is_whole && self->taken == self->bytes.length ? BODY_LAST : BODY_MORE;
}

static void release(void *state) {
    struct read_ahead *self = state;
    buffer_release(&self->bytes);
    spool_usage_remove(&self->usage, SPOOL_MEMORY, UINT64_MAX);
}

/* Returns zero, or the status to fail with. */
static int keep_slice(struct read_ahead *self, struct exchange *exchange, struct slice *slice) {
    bool is_kept = !slice->length ||
                   spool_usage_add(&self->usage, SPOOL_MEMORY, slice->length) == SPOOL_GRANTED;
    buffer_append(&self->bytes, slice_text(slice));
    slice_release(slice);
    if (is_kept && !self->bytes.failed)
        return 0;
    exchange_log(exchange, EDGE_LOG_ERROR, "there is no memory to spare for $request_body");
    return 503;
}

/* One byte more than the limit is asked for, to tell a body that just fits from a longer one. */
static enum step fill_memory(struct read_ahead *self, struct exchange *exchange) {
    for (int pulls = 0; !self->is_whole && self->bytes.length < self->bytes.limit; pulls++) {
        if (pulls == PULLS_PER_TURN) {
            loop_defer(exchange_loop(exchange), exchange->task);
            return STEP_WAIT;
        }
        struct slice slice;
        enum body_status status = exchange_pull_request(
            exchange, MIN(self->bytes.limit - self->bytes.length, PAGE_BYTES), &slice);
        int failure = keep_slice(self, exchange, &slice);
        if (status == BODY_FAILED)
            failure = exchange->request_failure ? exchange->request_failure : 400;
        if (failure || status == BODY_WAIT)
            return failure ? respond_error(exchange, failure) : STEP_WAIT;
        self->is_whole = status == BODY_LAST;
    }
    self->rest = exchange->request_body;
    exchange->request_body = &self->body;
    exchange->request_bytes = 0;
    return STEP_NEXT;
}

static struct read_ahead *begin(struct exchange *exchange, const edge_proxy_options *gateway) {
    struct services *services = exchange->session.services;
    struct read_ahead *self =
        exchange_new_state(exchange, MODULE_REQUEST_BODY, sizeof *self, release);
    if (!self)
        return NULL;
    self->body.pull = pull;
    self->bytes =
        buffer_growing(NULL, 0, services->loop->memory, (size_t)gateway->request_memory_bytes + 1);
    self->usage = (struct spool_usage){.budget = services->spool_budget,
                                       .loop = services->loop,
                                       .client = exchange_budget_client(exchange)};
    int64_t mode = file_mode_of(exchange->scope);
    if (!mode)
        return self;
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer folder = buffer_over(storage, sizeof storage);
    struct text given = text_of(gateway->request_temp_path);
    if (given.length && !path_is_absolute(given))
        buffer_append(&folder, exchange->session.lease->snapshot->base_directory);
    buffer_append(&folder, given);
    self->file = body_file_new(exchange, given.length ? buffer_string(&folder) : NULL,
                               mode == EDGE_BODY_FILE_KEPT);
    self->is_done = !self->file;
    return self->file ? self : NULL;
}

static bool is_wanted(const struct exchange *exchange, const edge_proxy_options *gateway) {
    uint64_t length = exchange_body_length(exchange);
    bool may_fit = length == LENGTH_UNKNOWN || length <= (uint64_t)gateway->request_memory_bytes;
    return length && exchange->request.method != METHOD_CONNECT && !exchange->response_is_held &&
           !phase_has_reply(exchange) && (may_fit || file_mode_of(exchange->scope));
}

static enum step read_ahead(struct exchange *exchange, const void *data) {
    struct read_ahead *self = exchange_state(exchange, MODULE_REQUEST_BODY);
    if (self ? self->is_done : !is_wanted(exchange, data))
        return STEP_NEXT;
    if (!self && !(self = begin(exchange, data)))
        return respond_error(exchange, 503);
    enum step step =
        self->file ? body_file_fill(self->file, exchange) : fill_memory(self, exchange);
    self->is_done = step != STEP_WAIT;
    return step;
}

bool request_body_set(struct exchange *exchange, struct text body) {
    struct read_ahead *self = exchange_new_state(exchange, MODULE_REQUEST_BODY, sizeof *self, NULL);
    if (!self)
        return false;
    self->bytes = buffer_over((char *)body.data, body.length);
    self->bytes.length = body.length;
    self->is_whole = self->is_done = true;
    return true;
}

static const struct read_ahead *state_of(const struct exchange *exchange) {
    return exchange_state(exchange->parent ? exchange->parent : exchange, MODULE_REQUEST_BODY);
}

static struct text request_body(struct exchange *exchange, struct text member) {
    (void)member;
    const struct read_ahead *self = state_of(exchange);
    return self && self->is_whole ? buffer_text(&self->bytes) : TEXT("");
}

static struct text request_body_file(struct exchange *exchange, struct text member) {
    (void)member;
    const struct read_ahead *self = state_of(exchange);
    return arena_copy(&exchange->arena, self && self->file ? body_file_path(self->file) : TEXT(""));
}

static void compile(struct compiler *compiler, struct scope *scope) {
    struct all_scopes *all = compiler->snapshot->modules[MODULE_REQUEST_BODY];
    FOR_EACH_CALL (call, scope->source, &body_file_schema) {
        const edge_body_file_options *options = call->options;
        struct request_body_settings *own =
            options->mode ? compile_own_settings(compiler, scope, MODULE_REQUEST_BODY) : NULL;
        if (own)
            own->file_mode = options->mode;
    }
    (void)COMPILE_PUSH(compiler, &all->scopes, scope);
}

/* A body that its gateway streams is left alone, as in nginx. */
static void finish(struct compiler *compiler) {
    const struct all_scopes *all = compiler->snapshot->modules[MODULE_REQUEST_BODY];
    bool is_named = compiler->snapshot->variable_flags & VARIABLE_OF_BODY;
    for (size_t i = 0; i < all->scopes.count; i++) {
        struct scope *scope = all->scopes.items[i];
        const edge_proxy_options *gateway = gateway_of(scope);
        if (gateway && gateway->collect_body == EDGE_ON && (is_named || file_mode_of(scope)))
            compile_add_action(compiler, scope, ON_ADMISSION,
                               (struct action){read_ahead, .data = gateway});
    }
}

static const struct variable variables[] = {
    {"request_body", request_body, .flags = VARIABLE_OF_BODY | VARIABLE_IS_NOT_RESERVED},
    {"request_body_file", request_body_file, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module request_body_module = {.variables = variables,
                                           .settings_size = sizeof(struct request_body_settings),
                                           .snapshot_size = sizeof(struct all_scopes),
                                           .compile = compile,
                                           .finish = finish};
