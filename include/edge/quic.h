/*
 * QUIC, which carries HTTP/3; edge_listen() turns it on. These are for a server or a site. They
 * are needed before a client has named its site, so a listener takes them from its default site.
 */
#ifndef EDGE_QUIC_H
#define EDGE_QUIC_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_quic_options {
    size_t size;
    const edge_origin *origin;
    /*
     * A file of 32 or more random bytes, which tokens are made from. With one, a restarted server
     * can tell old clients at once that their connections are gone. Default: new at each start.
     */
    const char *host_key_file;
    const void *reserved;
    int64_t idle_timeout_ms; /* With no packet from the client. Default 30 s. */
    /* Make every new client prove its address first, at a round trip. Default: only under load. */
    edge_switch retry;
} edge_quic_options;

#define EDGE_QUIC(...) EDGE_OPTIONS(edge_quic_options, __VA_ARGS__)

EDGE_API int edge_set_quic(edge_scope *scope, const edge_quic_options *options);

typedef struct edge_quic_server_id_options {
    size_t size;
    const edge_origin *origin;
    const char *server_id; /* In hexadecimal. With the nonce it has 18 bytes at most. */
    const char *key;       /* 32 hexadecimal digits. Default: the server ID is not encrypted. */
    int64_t config_id;     /* 0 to 6. */
    int64_t nonce_bytes;   /* At least 4. Default 6. */
} edge_quic_server_id_options;

#define EDGE_QUIC_SERVER_ID(...) EDGE_OPTIONS(edge_quic_server_id_options, __VA_ARGS__)

/*
 * Makes connection IDs name this server to a QUIC-LB balancer, which must have the same settings.
 * A scope's last call holds as a whole: no field is inherited on its own.
 */
EDGE_API int edge_set_quic_server_id(edge_scope *scope, const edge_quic_server_id_options *options);

#ifdef __cplusplus
}
#endif

#endif
