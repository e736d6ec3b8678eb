/*
 * Relays: TCP and UDP proxies. A relay is set up like a site, and these calls take its scope too:
 * edge_listen(), edge_site_name_add(), edge_set_tls(), edge_set_acme(), edge_certificate_hook(),
 * edge_set_real_ip(), edge_ip_rule_add(), edge_concurrency_limit_add(), edge_set_access(),
 * edge_assignment_add(), edge_return() with a `body`, edge_hook_add(), edge_set_proxy_tls(),
 * edge_set_resolver(), edge_access_log_add() and edge_set_error_log().
 */
#ifndef EDGE_RELAY_H
#define EDGE_RELAY_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_relay_options {
    size_t size;
    const edge_origin *origin;
    const char *address; /* With `udp`, a shorthand for edge_relay_listen(). */
    /*
     * An upstream's name, "host:port" or, for TCP, "unix:/path". Variables in it can come to an
     * upstream that is `for_relays`, to a host and a port, or to a socket that a map spells out.
     * It can be left out if edge_return() answers, or if a hook chooses each client's server.
     */
    const char *upstream;
    edge_switch udp;
    /* In place of `upstream`: a template for the address of another TCP listener of this server's,
     * which takes the connection over. */
    const char *listener;
    const void *reserved;
} edge_relay_options;

#define EDGE_RELAY(...) EDGE_OPTIONS(edge_relay_options, __VA_ARGS__)

EDGE_API edge_scope *edge_relay_add(edge_server *server, const edge_relay_options *options);

/*
 * The scope that all relays inherit from, as from nginx's `stream` block. It inherits no TLS,
 * guard, trusted proxy, hook or log from the server's scope, since those are for HTTP.
 */
EDGE_API edge_scope *edge_relays_scope(edge_server *server);

typedef struct edge_relay_listen_options {
    size_t size;
    const edge_origin *origin;
    const char *address; /* As in edge_listen_options, with a port. No site may use it. */
    const void *reserved;
    edge_switch udp;
    int64_t backlog;
} edge_relay_listen_options;

#define EDGE_RELAY_LISTEN(...) EDGE_OPTIONS(edge_relay_listen_options, __VA_ARGS__)

/* A shorthand for edge_listen(), which also offers TLS and the PROXY protocol. */
EDGE_API int edge_relay_listen(edge_scope *relay, const edge_relay_listen_options *options);

typedef struct edge_relaying_options {
    size_t size;
    const edge_origin *origin;
    int64_t idle_timeout_ms;    /* With no traffic either way. Default 10 min, or 60 s for UDP. */
    int64_t connect_timeout_ms; /* For each server. Default 5 s. */
    int64_t tries;              /* Servers to try connecting to. Default EDGE_OFF: all, up to 16. */
    /* The version, 1 or 2, of a PROXY protocol header that names the client. TCP only. */
    int64_t proxy_protocol; /* Default EDGE_OFF. */
    int64_t max_flows;      /* UDP clients of one listener; then the longest idle make way. Default
                               100,000. */
    edge_switch retry;      /* Off: only one server is tried, whatever `tries` is. Default on. */
    int64_t retry_timeout_ms; /* No further server is tried after this long. Default EDGE_OFF. */

    /* A template for the address to connect from. Default, and if it is empty: the system's choice.
     */
    const char *source;
    /* Templates for bytes a second, such as "64k", from and to each client. Default "0": no limit.
     */
    const char *upload_rate;
    const char *download_rate;
    const void *reserved;
    edge_switch transparent; /* `source` may be foreign, which takes CAP_NET_RAW. Default off. */
    edge_switch socket_keepalive; /* TCP probes a silent server. Default off. */
    edge_switch half_close;       /* Off: the end of one direction ends both. Default on. */
    edge_switch upstream_tls; /* Speak TLS to servers, as edge_set_proxy_tls() says. Default off. */

    /*
     * Read the client's TLS or QUIC hello before choosing, for the $ssl_preread_* variables and the
     * relays' names. The listener's default relay decides. Default off.
     */
    edge_switch preread;
    int64_t preread_bytes;             /* A larger hello is refused. Default 160 KiB. */
    int64_t preread_timeout_ms;        /* Default 30 s. */
    int64_t handshake_timeout_ms;      /* On a TLS listener. Default 60 s. */
    int64_t proxy_protocol_timeout_ms; /* For a client's PROXY protocol header. Default 30 s. */
    int64_t connections_per_address;   /* For TCP, or EDGE_OFF. Default: the server's setting. */

    /* UDP: after this many datagrams, the client's next one opens a new flow. Default EDGE_OFF. */
    int64_t requests;
    /*
     * UDP: a flow ends once the server has sent this many datagrams for each of the client's, or at
     * once with EDGE_OFF. A server that sends fewer has failed. Default: a flow ends when idle.
     */
    int64_t responses;
} edge_relaying_options;

#define EDGE_RELAYING(...) EDGE_OPTIONS(edge_relaying_options, __VA_ARGS__)

/* For one relay, or on the relays' or the server's scope for all. */
EDGE_API int edge_set_relaying(edge_scope *scope, const edge_relaying_options *options);

typedef struct edge_quic_routing_options {
    size_t size;
    const edge_origin *origin;
    const char *key; /* 32 hexadecimal digits. Default: server IDs are not encrypted. */
    const void *reserved;
    int64_t config_id;       /* 0 to 6. */
    int64_t server_id_bytes; /* Default: the length of the upstream's servers' `quic_id`. */
    int64_t nonce_bytes;     /* At least 4. Default 6. */
} edge_quic_routing_options;

#define EDGE_QUIC_ROUTING(...) EDGE_OPTIONS(edge_quic_routing_options, __VA_ARGS__)

/*
 * Has a UDP relay send each QUIC packet to the server that its connection ID names (QUIC-LB), so
 * that a client which changes its address keeps its server. A relay's last call holds as a whole.
 */
EDGE_API int edge_set_quic_routing(edge_scope *relay, const edge_quic_routing_options *options);

#ifdef __cplusplus
}
#endif

#endif
