/* A worker's connections to upstream servers, kept by address, not by snapshot. */
#pragma once

#include "loop/channel.h"
#include "upstream/member.h"
#include "upstream/socket_budget.h"

struct pools {
    struct loop *loop;
    struct table by_server;
    struct link with_idle; /* The pools that have idle connections, least recently used first. */
    size_t idle_count;
    struct link shared; /* Connections for many requests at once, but for those in the next list. */
    struct link idle_shared; /* The one that has been idle longest comes first. */
    size_t idle_shared_count;
    struct link tied[64]; /* Idle connections that belong to one client, by that client's number. */
    struct socket_budget budget; /* Idle connections may use what is left of this budget. */
};

/*
 * One server's connections, whatever their TLS names: clients may choose those names, and could
 * otherwise leave any number idle. A pool exists for as long as it has connections, idle or not.
 */
struct pool {
    struct pools *pools;
    struct link link; /* In `with_idle`. */
    struct link idle;
    size_t idle_count;
    struct link shared;  /* The shared connections that take new requests, oldest first. */
    size_t stream_limit; /* What the latest of those was allowed at once, or zero. */
    size_t connection_count;
    struct text name;
    char name_storage[];
};

/* Connections are shared only by requests that agree on all of this. */
struct destination {
    struct member *member;
    const struct endpoint *endpoint; /* In place of a member, for a connection that isn't pooled. */
    const struct upstream_tls *tls;  /* NULL for plain text. */
    struct text tls_name;
    const struct connect_options *connect; /* May be NULL. */
    unsigned protocols;                    /* What ALPN offers: a set of enum tls_protocol. */
    /* Whom a connection is tied to once it carries a login. Zero and NULL if there is no client. */
    uint64_t client_number;
    const struct address *client;
};

struct upstream_connection {
    struct channel channel;
    struct pool *pool;
    struct task *borrower; /* Scheduled on the channel's events; NULL while idle. */
    struct member *member; /* In use while borrowed. */
    struct link idle_link;
    struct timer idle_timer;
    uint32_t requests; /* How many it has completed. */
    bool reused;
    bool may_get_stray_body; /* The last response was a HEAD's, a 204 or a 304. */
    socket_holder holder;
    union {
        struct {
            uint64_t route; /* From pools_route(). */
            uint64_t opened_at;
            uint64_t client_number; /* Zero unless the connection is tied to a client. */
        };
        /* A tunnel never returns its connection to a pool, so it keeps its own state here. */
        char tunnel_state[3 * sizeof(uint64_t)];
    };
};

void pools_init(struct pools *pools, struct loop *loop);
/* Closes the idle connections. None may be borrowed. */
void pools_release(struct pools *pools);

/* Equal for destinations at one server that may share a connection. */
uint64_t pools_route(const struct pools *pools, const struct destination *destination);
/* Counts a connection in the server's pool, which is made if need be. */
MUST_USE struct pool *pool_add_connection(struct pools *pools, struct text name);
void pool_remove_connection(struct pool *pool);
/* Whether a connection of this age, which has had this many requests, is to have no more. */
bool pool_is_spent(const edge_pool_options *limits, uint64_t requests, uint64_t age);

/* An idle connection, or NULL. `must_be_alive` spends a system call on checking it. */
MUST_USE struct upstream_connection *pool_borrow(struct pools *pools,
                                                 const struct destination *destination,
                                                 struct task *borrower, bool must_be_alive);
/* A connection that is being made; or NULL, and a negated errno value. */
MUST_USE struct upstream_connection *pool_connect(struct pools *pools,
                                                  const struct destination *destination,
                                                  struct task *borrower, int *error);

/* A new connection is to carry many requests, each of which counts as a use of the server itself.
 */
void pool_share(struct upstream_connection *connection);

/* Charges a socket that the budget allows, and closes idle connections to make room for it. */
void pools_charge(struct pools *pools, socket_holder holder);
/* Likewise for a borrowed connection, until it is returned or closed. */
void pool_charge(struct upstream_connection *connection, socket_holder holder);

/* The connection must be between messages in both directions. */
void pool_return(struct upstream_connection *connection, const edge_pool_options *limits);
void pool_discard(struct upstream_connection *connection);
/* As pool_discard(), and the server sees an error. */
void pool_reset(struct upstream_connection *connection);
/* Once the server has answered: lets the next new connection resume this one's TLS session. */
void pool_keep_ticket(const struct upstream_connection *connection,
                      const struct destination *destination);

/* In place of pool_return(): keeps the connection for the destination's client alone. */
void pool_tie(struct upstream_connection *connection, const struct destination *destination,
              const edge_pool_options *limits);
/* Whether an idle connection to the server, or with NULL to any, is tied to the client. */
bool pool_is_tied_to(struct pools *pools, uint64_t client_number, const struct member *member);
/* The client's connection has closed. */
void pools_untie(struct pools *pools, uint64_t client_number);

/* These two are for the pool's own files. */
struct upstream_connection *pool_find_tied(struct pools *pools,
                                           const struct destination *destination);
/* Makes a borrowed connection idle in `list`, or discards it and returns false. */
bool pool_set_aside(struct upstream_connection *connection, struct link *list,
                    const edge_pool_options *limits);
