/* Relaying bytes both ways between a client and an upstream, with no exchange. */
#pragma once

#include "base/throttle.h"
#include "worker/tcp_connection.h"

/*
 * Takes over both connections and schedules its own task. The tunnel ends when both directions have
 * ended, or after `idle_ms` with no traffic. On failure both connections are still the caller's.
 * `watchers` may be NULL.
 */
MUST_USE bool tunnel_start(struct tcp_connection *client, struct upstream_connection *upstream,
                           int64_t idle_ms, struct tunnel_watcher *watchers);

/* One direction's count, and its limit. */
struct tunnel_gauge {
    uint64_t bytes;
    struct throttle throttle;
};

/* What a relay adds to a tunnel that is logged or limited. It is zeroed but for what it asks for.
 */
struct tunnel_meter {
    struct tunnel_watcher watcher;
    void (*on_first_reply)(struct tunnel_meter *meter, struct upstream_connection *upstream);
    struct tunnel_gauge up, down;
    struct timer pause; /* These two are the tunnel's. */
    struct channel *client;
};

/* Without `passes_half_close`, the end of one direction ends both. `meter` may be NULL. */
MUST_USE bool tunnel_start_for_relay(struct tcp_connection *client,
                                     struct upstream_connection *upstream, int64_t idle_ms,
                                     bool passes_half_close, struct tunnel_meter *meter);

bool connection_is_tunnel(const struct connection *connection);
/* Tells a list of watchers, which may be empty, that their tunnel has ended. */
void tunnel_end_watchers(struct tunnel_watcher *watchers, struct tcp_connection *client,
                         uint64_t bytes_sent, bool is_clean);
