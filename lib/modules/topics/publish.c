/* The server's log of publications: adding to it on any thread, and the workers' places in it. */
#include "modules/topics/topics.h"

#include "config/module.h"
#include "config/schema.h"

#include <stdatomic.h>

/* This much may wait for the slowest worker. It is seconds of any game's traffic. */
#define MOST_LOG_BYTES (16 * MIB)
#define LARGEST_MESSAGE (256 * MIB)

void publication_release(void *argument) {
    struct publication *publication = argument;
    if (atomic_fetch_sub(&publication->references, 1) > 1)
        return;
    struct memory memory = publication->memory;
    memory_free(&memory, publication);
}

static struct text keep(struct buffer *storage, struct text text) {
    struct text kept = {storage->data + storage->length, text.length};
    buffer_append(storage, text);
    return kept;
}

static struct publication *publication_new(const struct memory *memory, struct text topic,
                                           const struct published *message, bool is_latest) {
    size_t length = topic.length + message->event_fields.length + message->bytes.length;
    struct publication *publication = memory_alloc(memory, sizeof *publication + length);
    if (!publication)
        return NULL;
    *publication = (struct publication){.message.is_text = message->is_text,
                                        .memory = *memory,
                                        .size = sizeof *publication + length,
                                        .is_latest = is_latest,
                                        .references = 1};
    struct buffer storage = buffer_over(publication->storage, length);
    publication->topic = keep(&storage, topic);
    publication->message.event_fields = keep(&storage, message->event_fields);
    publication->message.bytes = keep(&storage, message->bytes);
    return publication;
}

/* A worker that is behind then skips the older message, without visiting its subscribers. */
static void replace_older(struct topic_log *log, struct publication *publication) {
    struct publication *older = table_find(&log->latest, publication->topic);
    if (table_put(&log->latest, publication->topic, publication) && older)
        older->is_replaced = true;
}

static void tell_reader(struct topic_worker *worker, struct publication *publication) {
    publication->readers++;
    if (worker->unread)
        return;
    worker->unread = publication;
    if (!worker->is_posted)
        loop_post(worker->services->loop, &worker->mail);
    worker->is_posted = true;
}

/* The log takes the caller's reference. */
static void append(struct topic_log *log, struct publication *publication) {
    publication->sequence = ++log->sequence;
    log->bytes += publication->size;
    if (log->newest)
        log->newest->next = publication;
    log->newest = publication;
    if (publication->is_latest)
        replace_older(log, publication);
    LIST_FOR_EACH (link, &log->readers)
        tell_reader(CONTAINER_OF(link, struct topic_worker, reading), publication);
}

static int publish(struct topic_log *log, struct text topic, const struct published *message,
                   bool is_latest, const char **why) {
    *why = message->bytes.length > LARGEST_MESSAGE ? "a published message may have up to 256 MiB"
           : message->is_text && !utf8_is_valid(message->bytes) ? "published text must be UTF-8"
                                                                : NULL;
    if (*why)
        return EDGE_ERROR_INVALID;
    struct publication *publication = publication_new(log->memory, topic, message, is_latest);
    *why = publication ? "the workers are too far behind to take another publication"
                       : "out of memory";
    if (!publication)
        return EDGE_ERROR_MEMORY;
    mutex_lock(&log->lock);
    bool is_full = log->bytes >= MOST_LOG_BYTES;
    bool is_wanted = !is_full && !list_is_empty(&log->readers);
    if (is_wanted)
        append(log, publication);
    mutex_unlock(&log->lock);
    if (!is_wanted)
        publication_release(publication);
    return is_full ? EDGE_ERROR_FULL : EDGE_OK;
}

static int publish_message(struct topic_log *log, struct text topic, const edge_message *given,
                           const char **why) {
    struct payload payload;
    struct published message = {0};
    *why = payload_from_message(&payload, given, &message.is_text);
    if (*why)
        return EDGE_ERROR_INVALID;
    message.bytes = payload.bytes;
    int status = publish(log, topic, &message, payload.is_latest, why);
    if (status == EDGE_OK && payload.release)
        payload.release(payload.release_user);
    return status;
}

static int publish_event(struct topic_log *log, struct text topic, const edge_event *given,
                         const char **why) {
    edge_event event;
    char storage[1024];
    struct buffer fields = buffer_over(storage, sizeof storage);
    *why = event_read(&event, given);
    if (*why)
        return EDGE_ERROR_INVALID;
    event_write_fields(&event, &fields);
    *why = "a published event needs `data`, and its name and ID may have 1,000 bytes together";
    if (!event.data || fields.failed)
        return EDGE_ERROR_INVALID;
    struct published message = {text_of(event.data), buffer_text(&fields), true};
    return publish(log, topic, &message, event.latest == EDGE_ON, why);
}

static int publish_call(void *server, const struct publish_call *call, const char **why) {
    struct topic_log *log = server;
    struct text topic = topic_name(call->topic);
    *why = topic.data ? "the server is still starting" : "a topic's name has 1 to 255 bytes";
    if (!topic.data || !log->is_started)
        return topic.data ? EDGE_ERROR_STATE : EDGE_ERROR_INVALID;
    return call->event ? publish_event(log, topic, call->event, why)
                       : publish_message(log, topic, call->message, why);
}

uint64_t topic_log_join(struct topic_worker *worker) {
    struct topic_log *log = worker->log;
    mutex_lock(&log->lock);
    uint64_t sequence = log->sequence;
    if (!link_is_listed(&worker->reading)) {
        list_append(&log->readers, &worker->reading);
        worker->delivered = sequence;
    }
    mutex_unlock(&log->lock);
    return sequence;
}

/* The caller holds the log's lock. */
static void pass_unread(struct topic_worker *worker) {
    struct topic_log *log = worker->log;
    struct publication *publication = worker->unread;
    worker->unread = publication->next;
    worker->delivered = publication->sequence;
    if (--publication->readers)
        return;
    log->bytes -= publication->size;
    if (log->newest == publication)
        log->newest = NULL;
    if (publication->is_latest && table_find(&log->latest, publication->topic) == publication)
        table_remove(&log->latest, publication->topic);
    publication_release(publication);
}

void topic_log_advance(struct topic_worker *worker) {
    mutex_lock(&worker->log->lock);
    pass_unread(worker);
    mutex_unlock(&worker->log->lock);
}

struct publication *topic_log_peek(struct topic_worker *worker) {
    mutex_lock(&worker->log->lock);
    struct publication *publication = worker->unread;
    mutex_unlock(&worker->log->lock);
    return publication;
}

void topic_log_leave(struct topic_worker *worker) {
    mutex_lock(&worker->log->lock);
    link_remove(&worker->reading);
    while (worker->unread)
        pass_unread(worker);
    worker->delivered = UINT64_MAX;
    if (worker->is_posted)
        loop_recall(worker->services->loop, &worker->mail);
    worker->is_posted = false;
    mutex_unlock(&worker->log->lock);
}

static bool start(void *server, const struct module_context *context) {
    struct topic_log *log = server;
    log->memory = context->memory;
    list_init(&log->readers);
    table_init(&log->latest, context->memory, context->seed);
    log->is_started = mutex_init(&log->lock);
    return log->is_started;
}

static void stop(void *server) {
    struct topic_log *log = server;
    table_release(&log->latest);
    if (log->is_started)
        mutex_destroy(&log->lock);
}

const struct module topics_module = {
    .server_size = sizeof(struct topic_log),
    .worker_size = sizeof(struct topic_worker),
    .start = start,
    .stop = stop,
    .publish = publish_call,
    .open_worker = topics_open_worker,
    .close_worker = topics_close_worker,
};
