/* A worker's connections to upstream servers, kept by the server's address and not by snapshot. */
#pragma once

#include "config/snapshot.h"
#include "loop/channel.h"

struct pools {
    struct loop *loop;
    struct table by_server;
    struct link all;
};

struct upstream_connection {
    struct channel channel;
    struct pool *pool;
    struct task *borrower; /* Scheduled on the channel's events; NULL while idle. */
    struct link idle_link;
    struct timer idle_timer;
    bool reused;
    bool suspect; /* Its last response declared a body that it rightly didn't send. */
};

void pools_init(struct pools *pools, struct loop *loop);
/* Closes the idle connections. None may be borrowed. */
void pools_release(struct pools *pools);

/* An idle connection, or NULL. `careful` spends a system call on making sure that it is alive. */
MUST_USE struct upstream_connection *pool_borrow(struct pools *pools,
                                                 const struct upstream_server *server,
                                                 struct task *borrower, bool careful);
/* A connection that is being made; or NULL, and a negated errno value. */
MUST_USE struct upstream_connection *pool_connect(struct pools *pools,
                                                  const struct upstream_server *server,
                                                  struct task *borrower, int *error);

/* For a connection that is between messages in both directions. */
void pool_return(struct upstream_connection *connection, const edge_pool_options *limits);
void pool_discard(struct upstream_connection *connection);
