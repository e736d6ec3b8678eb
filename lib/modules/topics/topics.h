/*
 * A publisher appends to the server's one log, and wakes the workers that have subscribers. Each of
 * those reads the log at its own pace, and delivers to its own subscribers.
 *
 * Locks are taken in this order: a subscriber's handle, its worker's table, the log.
 */
#pragma once

#include "base/table.h"
#include "modules/topics/exported.h"

enum {
    LONGEST_TOPIC = 255
};

struct publication {
    struct published message;
    struct text topic;
    struct memory memory;
    size_t size;
    uint64_t sequence;
    bool is_latest;
    _Atomic bool is_replaced;  /* A newer `latest` message for the topic is in the log. */
    _Atomic size_t references; /* The log has one. */

    /* These are guarded by the log's lock. */
    struct publication *next;
    size_t readers; /* The workers that have yet to finish with it. */

    char storage[];
};

struct topic_log {
    _Atomic bool is_started;
    const struct memory *memory;
    _Atomic uint64_t sequence; /* The number of the newest publication. */

    struct mutex lock;
    struct link readers;
    struct publication *newest; /* NULL if the log is empty. */
    struct table latest;        /* Each topic's newest `latest` publication in the log. */
    size_t bytes;
};

/* One worker's subscribers of a topic. */
struct topic {
    struct link subscriptions;
    struct text name;
    char storage[];
};

struct subscription {
    struct link in_topic;
    struct link in_subscriber;
    struct link ending; /* Listed after an unsubscribe, until the worker has caught up with that. */
    struct topic *topic;
    struct topic_subscriber *subscriber;
    uint64_t number;
    uint64_t after, until; /* It gets the publications whose numbers are in between. */
};

struct topic_subscriber {
    struct subscriber base; /* This is first, since the queue frees it. */
    struct topic_worker *worker;
    const struct topic_format *format;
    struct task *task;
    size_t limit;

    /* These are guarded by the worker's lock. */
    struct link subscriptions;
    size_t subscription_count;
    uint64_t turn; /* The turn of delivering in which it last got something. */
    size_t turn_bytes;
    bool is_full; /* It had its limit waiting when that turn began. */
};

struct topic_worker {
    struct topic_log *log;
    struct services *services;
    bool has_lock;
    struct task task;
    _Atomic uint64_t delivered; /* UINT64_MAX while it doesn't read the log. */

    /* These are guarded by the log's lock. */
    struct link reading;
    struct publication *unread;
    struct task mail;
    bool is_posted;

    struct mutex lock;
    struct table topics;
    struct link endings;
    uint64_t subscriptions_made;
    uint64_t turn;
    struct publication *current; /* Its delivery has begun. */
    struct subscription *next;   /* The next to get `current`, or NULL if all have. */
    struct host_buffer *encoded[TOPIC_FORMATS];
};

/* Returns an absent text unless the name is valid. */
static inline struct text topic_name(const char *name) {
    struct text text = text_of(name);
    return text.length && text.length <= LONGEST_TOPIC ? text : TEXT_NONE;
}

/* The argument is a publication. Safe from any thread. */
void publication_release(void *argument);

/* The caller of these holds the worker's lock. */

/* Has the worker read whatever is published from now on, and returns the newest number. */
uint64_t topic_log_join(struct topic_worker *worker);
/* Gives up what the worker hasn't read. Only on the worker. */
void topic_log_leave(struct topic_worker *worker);
/* The oldest publication that the worker hasn't finished with, or NULL. */
struct publication *topic_log_peek(struct topic_worker *worker);
void topic_log_advance(struct topic_worker *worker);

void subscription_free(struct subscription *subscription);

static inline struct subscription *subscription_after(const struct topic *topic,
                                                      const struct link *link) {
    return link->next == &topic->subscriptions
               ? NULL
               : CONTAINER_OF(link->next, struct subscription, in_topic);
}

/* These are the module's functions. */
void topics_open_worker(void *state, void *server, struct services *services);
void topics_close_worker(void *state);
