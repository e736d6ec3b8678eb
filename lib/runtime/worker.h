/* One thread's share of a server: a loop, its connections, and a port for each listener. */
#pragma once

#include "base/spares.h"
#include "exchange/exchange.h"
#include "files/cache.h"
#include "filters/compress.h"
#include "guards/store.h"
#include "observe/access_log.h"
#include "proto/tls/tls.h"
#include "upstream/pool.h"

/* A binding's sockets, one for each worker. They are the server's. */
struct listener {
    struct endpoint endpoint; /* With the port that was really bound. */
    int *sockets;
    _Atomic size_t flows; /* A UDP relay's, on all workers. */
};

/* What a server's workers have in common while it runs. */
struct shared {
    const struct memory *memory;
    struct io_factory io_factory;
    struct log log;
    struct tls_ticket_keys *ticket_keys;
    struct quic_hub *quic_hub; /* NULL without a QUIC listener. */
    struct offload *file_threads;
    struct health_board *health;
    struct metrics *metrics;
    struct log_writer *log_writer; /* NULL without an access log. */
    size_t cached_descriptors;     /* How many each worker's open-file cache may hold. */
    struct guard_store *guards;
    size_t connections_per_worker;
    _Atomic unsigned *stop_requests;
};

/* A listener as one worker has it. Connections find their configuration through theirs. */
struct port {
    struct worker *worker;
    struct listener *listener;
    const struct binding *binding;
    struct io_watch watch;
    struct task accepting;
    struct timer resumption;
    struct udp_relay *udp;  /* Its task is `accepting`. */
    struct quic_port *quic; /* In place of those three, on UDP. */
};

/* A client's connection, of any protocol. */
struct connection {
    struct link link;
    const struct connection_driver *driver;
    struct port *port;
};

struct connection_driver {
    /* The worker has begun to drain: finish what is under way, and close. May only schedule. */
    void (*drain)(struct connection *connection);
    /* Closes and frees it now. */
    void (*close)(struct connection *connection);
};

struct worker {
    struct loop loop;
    size_t index;
    const struct shared *shared;
    struct thread thread;
    struct lease *lease;

    struct services services;
    struct pools pools;
    struct file_cache file_cache;
    struct encoders encoders;
    struct copies copies;
    struct log_batch log_batch;
    struct tls_acceptor tls_acceptor;
    struct spares h2_requests;

    struct port *ports;
    size_t port_count;
    struct link connections;
    size_t connection_count;
    bool draining;
    uint64_t quiet_until; /* Overload is logged once in a while, not for each connection. */
};

MUST_USE struct worker *worker_new(const struct shared *shared, struct snapshot *snapshot,
                                   size_t index);
void worker_free(struct worker *worker);

/* `listeners` has one for each of the snapshot's bindings. */
MUST_USE bool worker_open_ports(struct worker *worker, struct listener *listeners);
/* Needed before the listeners are closed. Calling it again does nothing. */
void worker_close_ports(struct worker *worker);
/* Serves until it is asked to stop and has drained. The argument is the worker. */
void worker_run(void *argument);

bool worker_has_room(const struct worker *worker);
void worker_add_connection(struct port *port, struct connection *connection,
                           const struct connection_driver *driver);
void worker_remove_connection(struct connection *connection);
/* Whether it is time to log about overload again. */
bool worker_may_complain(struct worker *worker);

MUST_USE bool port_open(struct port *port);
void port_close(struct port *port);
/* `tls` may be NULL. */
struct arrival port_arrival(const struct port *port, const struct address *peer,
                            const struct tls_session *tls);

/* The settings that apply before a request has named its site. */
static inline const struct settings *port_settings(const struct port *port) {
    return &port->binding->default_site->scope.settings;
}
