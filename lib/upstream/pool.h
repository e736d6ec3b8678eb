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
    struct socket_budget budget; /* Idle connections may use what is left of this budget. */
};

/* Connections are shared only by requests that agree on all of this. */
struct destination {
    struct member *member;
    const struct endpoint *endpoint; /* In place of a member, for a connection that isn't pooled. */
    const struct upstream_tls *tls;  /* NULL for plain text. */
    struct text tls_name;
    /* For a new connection; may be NULL. Borrowing an idle connection doesn't compare them. */
    const struct connect_options *connect;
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
    uint64_t tls_identity;
    char tls_name[]; /* With TLS: a C string. */
};

void pools_init(struct pools *pools, struct loop *loop);
/* Closes the idle connections. None may be borrowed. */
void pools_release(struct pools *pools);

/* An idle connection, or NULL. `must_be_alive` spends a system call on checking it. */
MUST_USE struct upstream_connection *pool_borrow(struct pools *pools,
                                                 const struct destination *destination,
                                                 struct task *borrower, bool must_be_alive);
/* A connection that is being made; or NULL, and a negated errno value. */
MUST_USE struct upstream_connection *pool_connect(struct pools *pools,
                                                  const struct destination *destination,
                                                  struct task *borrower, int *error);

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
