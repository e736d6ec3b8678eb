/* A worker's task that delivers the log's publications to its subscribers, in bounded turns. */
#include "modules/topics/topics.h"

enum {
    /* A step is one subscriber or one publication. This many take a few hundred microseconds. */
    STEPS_PER_TURN = 8192,
    /*
     * A turn also ends when a subscriber has been given this much, which its own task can send
     * before the next turn. So what is still waiting then is waiting for the client.
     */
    BYTES_PER_SUBSCRIBER = 8 << 10,
    LEAST_WEIGHT = BYTES_PER_SUBSCRIBER / 32,
    /* A shorter message is copied behind its header, so that it is one piece to write. */
    SHORTEST_SHARED = 1024,
};
/* Encoding takes time in proportion to a message's length, which counts as steps at this rate. */
#define BYTES_PER_STEP 16
#define LARGEST_ENCODING (2048 * MIB)

struct turn {
    size_t steps;
    bool has_filled_one;
};

static struct host_buffer *encode(struct topic_worker *worker, const struct topic_format *format) {
    struct publication *publication = worker->current;
    const struct memory *memory = worker->services->loop->memory;
    char storage[2 * SHORTEST_SHARED];
    struct buffer start = buffer_growing(storage, sizeof storage, memory, LARGEST_ENCODING);
    struct payload rest = {0};
    if (format->encode(&publication->message, worker->services, &start))
        rest.bytes = publication->message.bytes;
    if (rest.bytes.length >= SHORTEST_SHARED) {
        rest.release = publication_release;
        rest.release_user = publication;
    }
    struct host_buffer *buffer = start.failed ? NULL : host_buffer_new(memory, start.length, &rest);
    if (buffer) {
        memcpy(buffer->own, start.data, start.length);
        buffer->is_published = true;
        buffer->is_latest = publication->is_latest;
        publication->references += rest.release != NULL;
    }
    buffer_release(&start);
    return buffer;
}

/* The older message is at or near the end, since it was the topic's last. */
static void drop_replaced(struct subscriber *subscriber, uint64_t number) {
    const struct link *list = &subscriber->deliveries;
    for (struct link *link = list->previous; link != list; link = link->previous) {
        struct delivery *delivery = CONTAINER_OF(link, struct delivery, link);
        if (delivery->replaceable_by == number) {
            block_release(&subscriber_remove(subscriber, delivery)->block);
            return;
        }
    }
}

static bool enqueue(struct topic_worker *worker, const struct subscription *subscription) {
    struct topic_subscriber *subscriber = subscription->subscriber;
    struct host_buffer **buffer = &worker->encoded[subscriber->format->id];
    if (!*buffer)
        *buffer = encode(worker, subscriber->format);
    struct delivery *delivery = *buffer ? memory_alloc(&(*buffer)->memory, sizeof *delivery) : NULL;
    if (!delivery)
        return false;
    *delivery = (struct delivery){.buffer = *buffer, .sequence = worker->current->sequence};
    block_retain(&(*buffer)->block);
    if (worker->current->is_latest) {
        drop_replaced(&subscriber->base, subscription->number);
        delivery->replaceable_by = subscription->number;
    }
    subscriber_add(&subscriber->base, delivery);
    subscriber->turn_bytes += MAX(host_buffer_length(*buffer), LEAST_WEIGHT);
    return true;
}

static void deliver(struct topic_worker *worker, const struct subscription *subscription,
                    struct turn *turn) {
    const struct publication *publication = worker->current;
    struct topic_subscriber *subscriber = subscription->subscriber;
    struct subscriber *base = &subscriber->base;
    if (publication->sequence <= subscription->after || base->has_overflowed ||
        publication->sequence > MIN(subscription->until, base->last_sequence))
        return;
    if (subscriber->turn != worker->turn) {
        subscriber->turn = worker->turn;
        subscriber->turn_bytes = 0;
        subscriber->is_full = base->bytes >= subscriber->limit;
    }
    /* A subscription has at most one `latest` message waiting, so those need no other limit. */
    base->has_overflowed =
        (subscriber->is_full && !publication->is_latest) || !enqueue(worker, subscription);
    turn->has_filled_one = turn->has_filled_one || subscriber->turn_bytes >= BYTES_PER_SUBSCRIBER;
    loop_schedule(worker->services->loop, subscriber->task);
}

static bool begin_publication(struct topic_worker *worker, struct turn *turn) {
    struct publication *publication = topic_log_peek(worker);
    if (!publication)
        return false;
    const struct topic *topic =
        publication->is_replaced ? NULL : table_find(&worker->topics, publication->topic);
    worker->current = publication;
    worker->next = topic ? subscription_after(topic, &topic->subscriptions) : NULL;
    turn->steps += 1 + (topic ? publication->message.bytes.length / BYTES_PER_STEP : 0);
    return true;
}

static void forget_current(struct topic_worker *worker) {
    for (size_t i = 0; i < TOPIC_FORMATS; i++) {
        if (worker->encoded[i])
            block_release(&worker->encoded[i]->block);
        worker->encoded[i] = NULL;
    }
    worker->current = NULL;
}

static void end_publication(struct topic_worker *worker) {
    forget_current(worker);
    topic_log_advance(worker);
    LIST_FOR_EACH_SAFE (link, &worker->endings) {
        struct subscription *subscription = CONTAINER_OF(link, struct subscription, ending);
        if (subscription->until > worker->delivered)
            return;
        subscription_free(subscription);
    }
}

/* Returns whether there may be more to deliver. */
static bool take_turn(struct topic_worker *worker) {
    worker->turn++;
    for (struct turn turn = {0}; turn.steps < STEPS_PER_TURN; turn.steps++) {
        struct subscription *subscription = worker->next;
        if (subscription) {
            worker->next = subscription_after(subscription->topic, &subscription->in_topic);
            deliver(worker, subscription, &turn);
            continue;
        }
        if (worker->current)
            end_publication(worker);
        if (turn.has_filled_one)
            return true;
        if (!begin_publication(worker, &turn))
            return false;
    }
    return true;
}

static void run(struct task *task) {
    struct topic_worker *worker = CONTAINER_OF(task, struct topic_worker, task);
    mutex_lock(&worker->lock);
    if (take_turn(worker))
        loop_defer(worker->services->loop, task);
    else if (!worker->topics.count)
        topic_log_leave(worker);
    mutex_unlock(&worker->lock);
}

static void take_mail(struct task *mail) {
    struct topic_worker *worker = CONTAINER_OF(mail, struct topic_worker, mail);
    mutex_lock(&worker->log->lock);
    worker->is_posted = false;
    mutex_unlock(&worker->log->lock);
    loop_schedule(worker->services->loop, &worker->task);
}

void topics_open_worker(void *state, void *server, struct services *services) {
    struct topic_worker *worker = state;
    *worker = (struct topic_worker){.log = server,
                                    .services = services,
                                    .task.run = run,
                                    .mail.run = take_mail,
                                    .delivered = UINT64_MAX};
    worker->has_lock = mutex_init(&worker->lock);
    table_init(&worker->topics, services->loop->memory, services->seed);
    list_init(&worker->endings);
}

/* Every subscriber has ended by now, so no other thread can reach the worker but through the log.
 */
void topics_close_worker(void *state) {
    struct topic_worker *worker = state;
    forget_current(worker);
    if (worker->subscriptions_made)
        topic_log_leave(worker);
    task_cancel(&worker->task);
    table_release(&worker->topics);
    if (worker->has_lock)
        mutex_destroy(&worker->lock);
}
