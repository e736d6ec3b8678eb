/* Limiting the rate at which a response is read from its server. */
#include "gateway/private.h"

#include "exchange/variables.h"

/* This is often enough to look steady, and seldom enough to read in large pieces. */
enum {
    STEPS_PER_SECOND = 10
};

struct read_pace {
    struct idle_timeout pause;
    uint64_t bytes_per_second;
    uint64_t ready_at; /* When the rate allows the next read. */
};

static void release(void *object) {
    idle_timeout_release(&((struct read_pace *)object)->pause);
}

bool gateway_begin_pacing(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    uint64_t rate = 0;
    /* As in nginx, only a buffered response is paced, and what isn't a size means no limit. */
    if (!gateway->target->rate || !gateway->reads_ahead ||
        !text_to_size(template_expand(exchange, gateway->target->rate, CONTEXT_PLAIN), &rate) ||
        !rate)
        return true;
    struct read_pace *pace = ARENA_NEW(&exchange->arena, struct read_pace);
    if (!pace)
        return false;
    idle_timeout_init(&pace->pause, exchange_loop(exchange), exchange->task);
    pace->bytes_per_second = rate;
    gateway->pace = pace;
    return arena_on_release(&exchange->arena, release, pace);
}

enum body_status gateway_read_paced(struct gateway *gateway, size_t limit, struct slice *slice) {
    struct read_pace *pace = gateway->pace;
    uint64_t now = pace->pause.loop->now;
    idle_timeout_end(&pace->pause);
    if (now < pace->ready_at &&
        idle_timeout_wait(&pace->pause, (int64_t)((pace->ready_at - now) / MILLISECOND) + 1))
        return BODY_WAIT;
    size_t step = (size_t)MIN(limit, pace->bytes_per_second / STEPS_PER_SECOND + 1);
    enum body_status status = transaction_read(&gateway->transaction, step, slice);
    /* Up to a second's worth goes at once, at the start and after a stall. */
    pace->ready_at = MAX(pace->ready_at, now - MIN(now, SECOND)) +
                     slice->length * SECOND / pace->bytes_per_second;
    return status;
}
