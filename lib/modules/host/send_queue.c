/* Merging direct and published messages, and measuring a client's backlog. */
#include "modules/host/send_queue.h"

#include "io/socket_tuning.h"

enum {
    /* One TLS record. The kernel asks for more in time to keep a fast line busy. */
    KERNEL_UNSENT_BYTES = 16 << 10,
    /* A measurement costs a system call, so a busy client gets ten a second. */
    MEASURE_EVERY_MS = 100,
    /* The timer is later than that, so that it never fires for a client that is sent to often. */
    MEASURE_WITHIN_MS = 125,
};

static void wake_to_measure(struct timer *timer) {
    struct exchange *exchange = CONTAINER_OF(timer, struct send_queue, timer)->exchange;
    loop_schedule(exchange_loop(exchange), exchange->task);
}

void send_queue_init(struct send_queue *queue, struct handle *handle,
                     struct host_buffer_queue *direct, struct exchange *exchange) {
    queue->handle = handle;
    queue->direct = direct;
    queue->exchange = exchange;
    queue->published_limit = direct->limit;
    queue->timer.expire = wake_to_measure;
}

void send_queue_keep_short(const struct send_queue *queue) {
    int socket = queue->exchange->session.socket;
    if (socket != IO_NO_DESCRIPTOR &&
        exchange_loop(queue->exchange)->io->backend->has_system_sockets)
        socket_limit_unsent(socket, KERNEL_UNSENT_BYTES);
}

static size_t weight_of(const struct delivery *delivery) {
    return sizeof *delivery + host_buffer_length(delivery->buffer);
}

void subscriber_add(struct subscriber *subscriber, struct delivery *delivery) {
    list_append(&subscriber->deliveries, &delivery->link);
    subscriber->bytes += weight_of(delivery);
}

struct host_buffer *subscriber_remove(struct subscriber *subscriber, struct delivery *delivery) {
    struct host_buffer *buffer = delivery->buffer;
    subscriber->bytes -= weight_of(delivery);
    link_remove(&delivery->link);
    memory_free(&buffer->memory, delivery);
    return buffer;
}

static struct delivery *first_delivery(const struct subscriber *subscriber) {
    return !subscriber || list_is_empty(&subscriber->deliveries)
               ? NULL
               : CONTAINER_OF(subscriber->deliveries.next, struct delivery, link);
}

struct host_buffer *send_queue_pop_published(struct send_queue *queue) {
    struct delivery *delivery = first_delivery(queue->subscriber);
    queue->has_sent = queue->has_sent || delivery;
    return delivery ? subscriber_remove(queue->subscriber, delivery) : NULL;
}

/* Whether the topics may yet deliver something up to this number. If so the task runs again. */
static bool awaits_topics(const struct send_queue *queue, uint64_t sequence) {
    const struct subscriber *subscriber = queue->subscriber;
    if (!subscriber || queue->has_left || *subscriber->delivered >= sequence)
        return false;
    loop_defer(exchange_loop(queue->exchange), queue->exchange->task);
    return true;
}

struct host_buffer *send_queue_pop(struct send_queue *queue) {
    const struct host_buffer *direct = queue->direct->first;
    const struct delivery *delivery = first_delivery(queue->subscriber);
    if (!direct || (delivery && delivery->sequence <= direct->sequence))
        return send_queue_pop_published(queue);
    if (awaits_topics(queue, direct->sequence))
        return NULL;
    queue->has_sent = true;
    return host_buffer_queue_pop(queue->direct);
}

bool send_queue_is_drained(struct send_queue *queue) {
    const struct subscriber *subscriber = queue->subscriber;
    if (queue->direct->first || first_delivery(subscriber))
        return false;
    return !subscriber || subscriber->last_sequence == UINT64_MAX ||
           !awaits_topics(queue, subscriber->last_sequence);
}

void send_queue_seal(struct send_queue *queue) {
    struct subscriber *subscriber = queue->subscriber;
    if (subscriber && subscriber->last_sequence == UINT64_MAX)
        subscriber->last_sequence = *queue->direct->published;
}

void send_queue_leave(struct send_queue *queue) {
    struct subscriber *subscriber = queue->subscriber;
    if (subscriber && !queue->has_left)
        subscriber->leave(subscriber);
    queue->has_left = true;
}

void send_queue_release(struct send_queue *queue) {
    timer_cancel(&exchange_loop(queue->exchange)->timers, &queue->timer);
    host_buffer_queue_release(queue->direct);
    if (!queue->subscriber)
        return;
    send_queue_leave(queue);
    for (struct host_buffer *buffer; (buffer = send_queue_pop_published(queue));)
        block_release(&buffer->block);
    memory_free(&queue->handle->memory, queue->subscriber);
    queue->subscriber = NULL;
}

/* The caller holds the lock. */
static size_t queued_bytes(const struct send_queue *queue) {
    const struct subscriber *subscriber = queue->subscriber;
    return queue->direct->bytes + (subscriber ? subscriber->bytes : 0);
}

static void measure(struct send_queue *queue, uint64_t now) {
    struct exchange *exchange = queue->exchange;
    struct send_progress progress = exchange->measure(exchange);
    /* A longer gap is the host's doing, by not polling, and must not count against the client. */
    uint32_t elapsed_ms =
        (uint32_t)MIN((now - queue->measured_at) / MILLISECOND, MEASURE_WITHIN_MS);
    bool is_waiting = progress.unacknowledged || progress.is_blocked;
    bool is_stuck = is_waiting && queue->was_waiting && progress.taken <= queue->taken;
    queue->blocked_ms = is_stuck ? queue->blocked_ms + elapsed_ms : 0;
    queue->probe_ms = queue->awaits_probe ? queue->probe_ms + elapsed_ms : 0;
    queue->stalled_ms = MAX(queue->blocked_ms, queue->probe_ms);
    queue->unacknowledged = progress.unacknowledged;
    queue->taken = progress.taken;
    queue->was_waiting = is_waiting;
    queue->measured_at = now;
}

static uint64_t measuring_deadline(const struct send_queue *queue) {
    return queue->measured_at + MEASURE_WITHIN_MS * MILLISECOND;
}

void send_queue_note_sent(struct send_queue *queue) {
    queue->has_sent = true;
    timer_set(&exchange_loop(queue->exchange)->timers, &queue->timer, measuring_deadline(queue));
}

bool send_queue_watch(struct send_queue *queue, int64_t stall_ms) {
    struct loop *loop = exchange_loop(queue->exchange);
    host_buffer_queue_release_replaced(queue->direct, queue->handle);
    if (!queue->exchange->measure)
        return false;
    bool is_due = loop->now >= queue->measured_at + MEASURE_EVERY_MS * MILLISECOND;
    if (is_due)
        measure(queue, loop->now);
    handle_lock(queue->handle);
    bool is_active =
        queued_bytes(queue) || queue->has_sent || queue->was_waiting || queue->awaits_probe;
    handle_unlock(queue->handle);
    queue->has_sent = queue->has_sent && !is_due;
    timer_set(&loop->timers, &queue->timer, is_active ? measuring_deadline(queue) : NEVER);
    bool was_told = queue->stall_is_told;
    queue->stall_is_told = queue->stalled_ms >= stall_ms;
    return queue->stall_is_told && !was_told;
}

int send_queue_describe(struct send_queue *queue, edge_backlog *backlog) {
    if (!backlog || backlog->size < sizeof *backlog)
        return EDGE_ERROR_INVALID;
    *backlog = (edge_backlog){.size = backlog->size};
    handle_lock(queue->handle);
    bool is_open = handle_is_open(queue->handle);
    if (is_open) {
        backlog->queued_bytes = (int64_t)queued_bytes(queue);
        backlog->unacknowledged_bytes = (int64_t)queue->unacknowledged;
        backlog->stalled_ms = queue->stalled_ms;
    }
    handle_unlock(queue->handle);
    return is_open ? EDGE_OK : EDGE_ERROR_CLOSED;
}
