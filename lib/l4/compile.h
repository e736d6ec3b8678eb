/* A TCP or UDP proxy, as a snapshot has it. Its names, TLS, guards and logs are those of a site. */
#pragma once

#include "config/snapshot.h"
#include "upstream/upstream.h"

/* At most one of `upstream`, `reply` and `listener` is set. With none, clients are closed. */
struct relay {
    const edge_relaying_options *settings;
    const edge_origin *origin;
    const struct upstream *upstream; /* A placeholder if variables or a hook choose the server. */
    const struct template *address;  /* Set if variables choose the upstream. */
    const struct reply *reply;
    const struct template *listener; /* The address of a listener that takes the connection over. */

    const struct upstream_tls *tls;                              /* NULL for plain text. */
    const struct template *source, *upload_rate, *download_rate; /* Each may be NULL. */
    const struct quic_lb_format *quic_routing; /* NULL unless it routes by QUIC connection ID. */
};

extern const struct schema relay_schema, relay_listen_schema, quic_routing_schema;
extern const struct variable relay_variables[];

/* Sets the site's `relay`, once its scope is compiled. `udp` is one of its UDP listeners, or NULL.
 */
void compile_relay(struct compiler *compiler, struct site *site, const edge_listen_options *udp);
/* After the last relay: makes upstreams of the Unix sockets that variables can name. */
void compile_relay_sockets(struct compiler *compiler);

/* Reads a rate such as "500" or "64k". An empty text is zero, which means no limit. */
MUST_USE bool relay_parse_rate(struct text text, uint64_t *rate);

static inline int64_t relay_idle_ms(const struct relay *relay, bool udp) {
    int64_t chosen = relay->settings->idle_timeout_ms;
    return chosen ? chosen : udp ? 60000 : 600000;
}
