/* A worker's table of topics and their subscriptions, which any thread may change. */
#include "modules/topics/topics.h"

enum {
    MOST_SUBSCRIPTIONS = 1024
};

static const struct memory *memory_of(const struct topic_worker *worker) {
    return worker->services->loop->memory;
}

static struct subscription *subscription_at(struct link *link) {
    return CONTAINER_OF(link, struct subscription, in_subscriber);
}

void subscription_free(struct subscription *subscription) {
    struct topic_worker *worker = subscription->subscriber->worker;
    struct topic *topic = subscription->topic;
    if (worker->next == subscription)
        worker->next = subscription_after(topic, &subscription->in_topic);
    subscription->subscriber->subscription_count--;
    link_remove(&subscription->in_topic);
    link_remove(&subscription->in_subscriber);
    link_remove(&subscription->ending);
    memory_free(memory_of(worker), subscription);
    if (!list_is_empty(&topic->subscriptions))
        return;
    table_remove(&worker->topics, topic->name);
    memory_free(memory_of(worker), topic);
}

static void leave(struct subscriber *base) {
    struct topic_subscriber *subscriber = CONTAINER_OF(base, struct topic_subscriber, base);
    mutex_lock(&subscriber->worker->lock);
    LIST_FOR_EACH_SAFE (link, &subscriber->subscriptions)
        subscription_free(subscription_at(link));
    mutex_unlock(&subscriber->worker->lock);
}

static struct topic_subscriber *subscriber_of(const struct send_queue *queue) {
    struct subscriber *base = queue->subscriber;
    return base ? CONTAINER_OF(base, struct topic_subscriber, base) : NULL;
}

static struct topic_subscriber *subscriber_new(struct send_queue *queue,
                                               const struct topic_format *format) {
    struct topic_worker *worker = queue->exchange->session.services->modules[MODULE_TOPICS];
    struct topic_subscriber *subscriber =
        worker->has_lock ? memory_alloc(&queue->handle->memory, sizeof *subscriber) : NULL;
    if (!subscriber)
        return NULL;
    *subscriber = (struct topic_subscriber){
        .base = {.leave = leave, .delivered = &worker->delivered, .last_sequence = UINT64_MAX},
        .worker = worker,
        .format = format,
        .task = queue->handle->task,
        .limit = queue->published_limit};
    list_init(&subscriber->base.deliveries);
    list_init(&subscriber->subscriptions);
    queue->direct->published = &worker->log->sequence;
    queue->subscriber = &subscriber->base;
    return subscriber;
}

static struct subscription *find_subscription(const struct topic_subscriber *subscriber,
                                              struct text name) {
    const struct topic *topic = table_find(&subscriber->worker->topics, name);
    LIST_FOR_EACH (link, &subscriber->subscriptions)
        if (subscription_at(link)->topic == topic && subscription_at(link)->until == UINT64_MAX)
            return subscription_at(link);
    return NULL;
}

static struct topic *find_or_add_topic(struct topic_worker *worker, struct text name) {
    struct topic *topic = table_find(&worker->topics, name);
    if (topic)
        return topic;
    topic = memory_alloc(memory_of(worker), sizeof *topic + name.length);
    if (!topic)
        return NULL;
    list_init(&topic->subscriptions);
    topic->name = (struct text){memcpy(topic->storage, name.data, name.length), name.length};
    if (table_put(&worker->topics, topic->name, topic))
        return topic;
    memory_free(memory_of(worker), topic);
    return NULL;
}

static int add_subscription(struct topic_subscriber *subscriber, struct text name) {
    struct topic_worker *worker = subscriber->worker;
    if (subscriber->subscription_count == MOST_SUBSCRIPTIONS)
        return EDGE_ERROR_FULL;
    struct subscription *subscription = memory_alloc(memory_of(worker), sizeof *subscription);
    struct topic *topic = subscription ? find_or_add_topic(worker, name) : NULL;
    if (!topic) {
        memory_free(memory_of(worker), subscription);
        return EDGE_ERROR_MEMORY;
    }
    *subscription = (struct subscription){.topic = topic,
                                          .subscriber = subscriber,
                                          .number = ++worker->subscriptions_made,
                                          .after = topic_log_join(worker),
                                          .until = UINT64_MAX};
    list_append(&topic->subscriptions, &subscription->in_topic);
    list_append(&subscriber->subscriptions, &subscription->in_subscriber);
    subscriber->subscription_count++;
    return EDGE_OK;
}

int topic_subscribe(struct send_queue *queue, const struct topic_format *format, const char *name) {
    struct text valid = topic_name(name);
    if (!valid.data)
        return EDGE_ERROR_INVALID;
    struct topic_subscriber *subscriber =
        queue->subscriber ? subscriber_of(queue) : subscriber_new(queue, format);
    if (!subscriber)
        return EDGE_ERROR_MEMORY;
    mutex_lock(&subscriber->worker->lock);
    int status =
        find_subscription(subscriber, valid) ? EDGE_OK : add_subscription(subscriber, valid);
    mutex_unlock(&subscriber->worker->lock);
    return status;
}

/* What was published before this call is still owed, if the worker hasn't yet delivered it. */
static void end_subscription(struct topic_worker *worker, struct subscription *subscription) {
    subscription->until = worker->log->sequence;
    if (subscription->until <= MAX(worker->delivered, subscription->after))
        subscription_free(subscription);
    else
        list_append(&worker->endings, &subscription->ending);
}

int topic_unsubscribe(struct send_queue *queue, const char *name) {
    struct text valid = topic_name(name);
    struct topic_subscriber *subscriber = subscriber_of(queue);
    if (!valid.data || !subscriber)
        return valid.data ? EDGE_OK : EDGE_ERROR_INVALID;
    mutex_lock(&subscriber->worker->lock);
    struct subscription *subscription = find_subscription(subscriber, valid);
    if (subscription)
        end_subscription(subscriber->worker, subscription);
    mutex_unlock(&subscriber->worker->lock);
    return EDGE_OK;
}
