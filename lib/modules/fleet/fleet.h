/* A running server's part in its fleet. One thread talks to the store, and no worker waits for it.
 */
#pragma once

#include "modules/fleet/store_client.h"

/* How long a stopping server has for its last counts, and how long if a purge or a drain waits. */
#define FAREWELL (500 * MILLISECOND)
#define LONG_FAREWELL (5 * SECOND)

enum {
    LONGEST_LEASE_NAME = 320,
    MOST_LOGGED_CHANGES = 100 /* Of each kind, when they can't be sent. */
};

/* The recent purges, kept to know repeats, and to fill a store that has lost them. */
struct purge_history {
    struct link all; /* In the order that they became known. */
    struct table by_id;
    size_t bytes;
    size_t missing;   /* How many the store's log is not known to have. */
    bool has_dropped; /* One of ours was lost before the store had it. */

    /* The place in the store's log. `born` is zero until the first poll. */
    uint64_t born, position, stamp;
    bool is_caught_up;
    /* These are the store's times. */
    uint64_t floor;     /* Purges up to this concern nothing that is cached here. */
    uint64_t progress;  /* Of the latest purge that has been carried out. */
    uint64_t forgotten; /* Of the latest purge that has left the history. */
};

struct held_lease {
    char name[LONGEST_LEASE_NAME];
    size_t name_length;   /* Zero if no lease is held. */
    struct buffer notice; /* As the store has it. */
    uint64_t renew_at;
};

/* What only the fleet's thread uses. It starts afresh if a reload renames the fleet. */
struct fleet_state {
    char name[LONGEST_FLEET_NAME + 1]; /* Empty while there is no fleet. */
    uint64_t joined_at;
    uint64_t next_poll, last_poll, next_exchange, next_tickets;

    bool is_connected;
    unsigned failures; /* In a row. */
    uint64_t quiet_until;
    bool has_logged_state; /* The log's last word on the store is true. */

    uint64_t store_time; /* As of `last_poll`. */
    uint64_t current_at; /* The store's time as of which we have all notices. */
    struct purge_history purges;

    /* The store's versions of its drains and notices, and the versions that we have. */
    uint64_t stored_drains, known_drains, stored_notices, known_notices;
    struct buffer drains, unsent_drains, notices, tickets;
    bool has_foreign_tickets; /* Some are under another secret. */
    struct held_lease lease;
};

/* What another thread waits for. */
struct fleet_request {
    enum {
        REQUEST_LEASE,
        REQUEST_NOTICE,
        REQUEST_SECRET
    } kind;
    struct arena arena; /* It holds the three texts. */
    struct text name, data, result;
    uint64_t time; /* A secret's expiry, or when the store got a notice. */
    enum fleet_answer answer;
    bool is_answered, is_abandoned;
};

/* The module's state for a server. */
struct fleet {
    const struct module_context *context; /* NULL until the module has started. */
    struct loop loop;
    bool has_loop;
    struct thread thread;
    bool is_started;
    _Atomic uint64_t stop_by; /* NEVER until the server stops. */
    _Atomic bool has_finished;
    _Atomic bool is_giving_way;
    _Atomic bool is_cut_off; /* The last round with the store failed. */
    /* How many purges and drains have been queued, and how many of the first the store has. */
    _Atomic uint64_t changes_queued, changes_stored;
    _Atomic unsigned confirmers; /* Threads that wait for `changes_stored`. */
    _Atomic bool must_apply_drains, must_tell_notices;
    _Atomic uint64_t gauges[FLEET_FAILURES + 1];
    _Atomic uint64_t all_current_at; /* The least `current_at` of any instance. */

    struct mutex lock; /* It is held only for a moment, and guards this paragraph. */
    struct condition answered;
    struct snapshot *committed; /* A new snapshot that the thread has yet to take. */
    struct tls_resumption *committed_resumption;
    struct buffer new_purges, new_drains;
    bool has_dropped_purge;
    struct fleet_request *request;
    bool must_end_lease;
    uint64_t lease_rest;

    struct mutex listener_lock; /* It is held while the listener is called. */
    struct fleet_listener *listener;

    /* Only the thread uses the rest. */
    struct snapshot *snapshot;
    struct tls_resumption *resumption; /* May be NULL. */
    struct store_client client;
    struct buffer scratch;
    uint64_t changes_taken; /* `changes_queued` as the last round began. */
    uint64_t purge_count;   /* Numbers the purges of this instance. */
    struct fleet_state state;
};

void fleet_wake(struct fleet *fleet);

/* The functions below are for the fleet's thread. False means that the client has a problem. */

/* Empties the buffer in which a script's input is composed, and returns it. */
struct buffer *fleet_new_input(struct fleet *fleet);

static inline void fleet_append_vector(struct buffer *out, size_t width, struct text bytes) {
    buffer_append_integer(out, width, bytes.length);
    buffer_append(out, bytes);
}

/* Replaces a buffer's contents. */
MUST_USE bool fleet_keep(struct fleet *fleet, struct buffer *buffer, struct text bytes);

void fleet_state_init(struct fleet *fleet, const char *name);
void fleet_state_release(struct fleet *fleet);
/* Does all that is due, and returns when more will be. The last round sends what is left. */
uint64_t fleet_run_round(struct fleet *fleet, bool is_last);

/* What a poll tells of the log of purges. */
struct log_report {
    uint64_t born, follows, position, last, lost;
    struct cursor purges;
};

void purges_init(struct fleet *fleet);
void purges_release(struct fleet *fleet);
void purges_take_new(struct fleet *fleet);
/* Saves those that the store lacks for a later run, and returns how many it has saved. */
size_t purges_save_unsent(struct fleet *fleet);
/* Queues those that an earlier run has saved. */
void purges_resume_saved(struct fleet *fleet);
/* Logs the first few that the store has never had, and returns how many there are. */
size_t purges_log_unsent(const struct fleet *fleet);
void purges_write_missing(const struct fleet *fleet, struct buffer *out);
MUST_USE bool purges_read(struct fleet *fleet, struct log_report *report);

/* The module's `note_server_change`. */
void drains_note_change(const struct snapshot *snapshot, const struct upstream *upstream,
                        const struct address *address, enum server_change change);
void drains_take_new(struct fleet *fleet);
size_t drains_log_unsent(const struct fleet *fleet);
MUST_USE bool drains_exchange(struct fleet *fleet);
void drains_apply(struct fleet *fleet);

/* Without a connection this only forgets what the others have counted, and can't fail. */
MUST_USE bool zones_exchange(struct fleet *fleet);
MUST_USE bool tickets_exchange(struct fleet *fleet);

/* Renews or ends our lease, fetches notices, and answers a request, even without a connection. */
MUST_USE bool leases_tend(struct fleet *fleet);
/* Takes the waiting request, if any. It sets `rest` if the lease is to end before that. */
struct fleet_request *requests_take(struct fleet *fleet, uint64_t *rest);
void requests_finish(struct fleet *fleet, struct fleet_request *request);
