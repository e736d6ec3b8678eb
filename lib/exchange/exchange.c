/* An exchange's lifetime, its request body and its log lines. */
#include "exchange/exchange.h"

/* Room for heads in both directions, every rewrite and every expanded header, several times over.
 */
#define ARENA_ALLOWANCE (1 * MIB)
enum {
    ARENA_PER_HEAD_BYTE = 16,
    PULLS_TO_DRAIN = 4
};

struct module_state {
    struct module_state *next;
    void (*release)(void *state);
    int module;
    max_align_t bytes[];
};

static void release_state(void *object) {
    struct module_state *state = object;
    if (state->release)
        state->release(state->bytes);
}

void exchange_begin(struct exchange *exchange, const struct session *session, struct task *task,
                    void *storage, size_t storage_size) {
    const struct site *site = session->binding->default_site;
    *exchange =
        (struct exchange){.session = *session, .task = task, .site = site, .scope = &site->scope};
    exchange->session.client = *session_sender(session);
    exchange->outcome.began_at = session->services->loop->now;
    block_retain(&session->lease->block);
    size_t head_bytes = session->binding->head_limits.bytes;
    arena_init(&exchange->arena, session->services->loop->memory,
               ARENA_ALLOWANCE + ARENA_PER_HEAD_BYTE * head_bytes);
    arena_seed(&exchange->arena, storage, storage_size);
}

void exchange_end(struct exchange *exchange) {
    /* A host's final callback may read variables after the owners of these texts have gone. */
    exchange->response.fields.count = 0;
    arena_release(&exchange->arena);
    block_release(&exchange->session.lease->block);
}

void *exchange_state(const struct exchange *exchange, int module) {
    for (struct module_state *state = exchange->module_states; state; state = state->next)
        if (state->module == module)
            return state->bytes;
    return NULL;
}

void *exchange_new_state(struct exchange *exchange, int module, size_t size,
                         void (*release)(void *state)) {
    struct module_state *state = arena_zalloc(&exchange->arena, sizeof *state + size);
    if (!state)
        return NULL;
    state->next = exchange->module_states;
    state->module = module;
    if (release && !arena_on_release(&exchange->arena, release_state, state))
        return NULL;
    state->release = release;
    exchange->module_states = state;
    return state->bytes;
}

bool exchange_body_is_too_large(const struct exchange *exchange, uint64_t length) {
    int64_t limit = exchange->body_limit;
    limit = limit ? limit : exchange_settings(exchange)->limits->body_bytes;
    if (limit == EDGE_OFF || length == LENGTH_UNKNOWN || length <= (uint64_t)limit)
        return false;
    exchange_log(exchange, EDGE_LOG_ERROR,
                 "the request's body is too large: it has %s%llu bytes, and the limit is %lld",
                 exchange->request.body_length == LENGTH_UNKNOWN ? "at least " : "",
                 (unsigned long long)length, (long long)limit);
    return true;
}

enum body_status exchange_pull_request(struct exchange *exchange, size_t limit,
                                       struct slice *slice) {
    enum body_status status =
        body_pull(exchange->request_body, (struct demand){.limit = limit}, slice);
    exchange->request_bytes += slice->length;
    if (exchange->is_tunnel || !exchange_body_is_too_large(exchange, exchange->request_bytes))
        return status;
    slice_release(slice);
    exchange->request_failure = 413;
    return BODY_FAILED;
}

void exchange_drain_response(struct exchange *exchange) {
    enum body_status status = exchange->response_body && exchange->upstream ? BODY_MORE : BODY_LAST;
    for (int i = 0; i < PULLS_TO_DRAIN && status == BODY_MORE; i++) {
        struct slice slice;
        status = body_pull(exchange->response_body, (struct demand){.limit = PAGE_BYTES}, &slice);
        slice_release(&slice);
    }
}

void exchange_explain(const struct exchange *exchange, int kind, const edge_origin *origin,
                      const char *format, ...) {
    struct problem line;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&line, format, arguments);
    va_end(arguments);
    exchange->explaining->on_step(
        exchange->explaining->user,
        EDGE_OPTIONS(edge_step, .origin = origin, .message = line.message, .kind = kind));
}
