/* One thread's share of a server: a loop, its listeners and its connections. */
#pragma once

#include "base/spares.h"
#include "exchange/exchange.h"
#include "files/cache.h"
#include "loop/limit_table.h"
#include "proto/tls/tls.h"
#include "upstream/pool.h"
#include "worker/handoff.h"
#include "worker/host_work.h"
#include "worker/listener.h"
#include "worker/mailbox.h"
#include "worker/reclaim.h"
#include "worker/succession.h"

/* A running server's workers, by index. A worker that is no longer needed sleeps until the end. */
struct worker_set {
    _Atomic size_t count;
    _Atomic size_t unfinished; /* How many workers are awake and have yet to drain. */
    size_t made; /* Workers beyond `count` are known only to the reload that made them. */
    struct worker *items[MOST_WORKERS];
    _Atomic uint64_t connections_accepted;
};

/* What a running server's workers have in common. Some parts are made when first needed. */
struct shared {
    const struct memory *memory;
    struct log log;
    struct worker_set *workers;
    struct tls_resumption *resumption;
    struct quic_router *quic_router;
    struct offload *file_threads;
    struct spool_budget *spool_budget;
    struct health_table *health;
    struct server_overrides *overrides;
    struct metrics *metrics;
    struct host_work_queue *host_work;
    struct succession *succession;
    struct limit_table *connections_by_address;
    void *const *modules; /* Each module's state for the server. */
    _Atomic unsigned *stop_requests;
    _Atomic unsigned *stop_within_ms; /* Zero if the host has set no limit. */
};

/* What the descriptor limit leaves each worker. */
struct capacity {
    size_t connections;
    size_t cached_descriptors;
    size_t upstream_sockets;
};

/* A client's connection, of any protocol. */
struct connection {
    struct link link;
    const struct connection_driver *driver;
    struct worker_listener *listener;
};

/* Whether a connection may be closed to make room. Of several requests, the busiest counts. */
enum idleness {
    IDLE_NOW,
    IDLE_SOON, /* Not idle now, but may become so without a call to eviction_note_idle(). */
    IDLE_NOT,
};

/* A worker's two lists of connections. */
enum {
    MAYBE_IDLE, /* The connections that became idle longest ago come first. */
    BUSY,
    CONNECTION_LISTS
};

static inline struct connection *connection_at(struct link *link) {
    return CONTAINER_OF(link, struct connection, link);
}

struct connection_driver {
    /* Finish what is under way, and then close. This call may only schedule a task. */
    void (*drain)(struct connection *connection);
    /* Closes and frees the connection now. */
    void (*close)(struct connection *connection);
    /* Both are NULL if the connection is never evicted. `evict` tells the client, and closes. */
    enum idleness (*idleness)(struct connection *connection);
    void (*evict)(struct connection *connection);
};

struct worker {
    struct loop loop;
    size_t index;
    const struct shared *shared;
    struct lease *lease; /* On the latest snapshot. NULL while the worker sleeps. */
    struct capacity capacity;
    size_t configured_count; /* How many workers the configuration asks for. */

    struct services services;
    struct pools pools;
    struct file_cache file_cache;
    struct tls_acceptor tls_acceptor;
    struct spares h1_requests;
    struct spares h2_requests;
    struct reclaim reclaim;

    struct link listeners;
    struct link connections[CONNECTION_LISTS];
    size_t connection_count;
    struct link open_slabs; /* The slabs of TCP connections that have a free place. */
    bool may_have_unused_listeners;
    uint64_t quiet_until; /* Overload is logged once in a while, not for each connection. */
    uint64_t next_eviction_report;
    size_t unreported_evictions;

    struct handoff_inbox handoff;
    struct mailbox mailbox;
    struct staged *staged; /* A reload that is prepared, and not yet committed or abandoned. */
    struct thread thread;
    bool has_thread;    /* The thread has yet to be joined. */
    bool is_awake;      /* A thread of ours or of the host's runs the loop. */
    bool is_configured; /* If false, the worker stays only while it has a listener. */
    bool draining;      /* The server is stopping. */
    bool is_patient;    /* It drains for a successor, and hasn't been asked to stop. */
    bool has_drained;
    uint64_t delay_end;   /* If not zero, a stop has been asked for and begins then. */
    uint64_t drain_end;   /* NEVER if requests get as long as they need. */
    uint64_t endless_end; /* When tunnels and event streams are next cut. */
};

bool worker_has_room(const struct worker *worker);
/* A new serial number, for a UDP flow. */
uint64_t worker_number_connection(struct worker *worker);
/* Returns the connection's serial number. */
uint64_t worker_add_connection(struct worker_listener *listener, struct connection *connection,
                               const struct connection_driver *driver);
void worker_remove_connection(struct connection *connection);
/* As the two above, for an entry in the table that the metrics don't count as a connection. */
void worker_add_entry(struct worker_listener *listener, struct connection *connection,
                      const struct connection_driver *driver);
void worker_remove_entry(struct connection *connection);
/* Whether it is time to log about overload again. */
bool worker_may_complain(struct worker *worker);
/* Counts and logs a refused connection. If the worker isn't full, memory has run out. */
void worker_note_refusal(struct worker *worker, bool is_full);
