/* Several servers that act as one, by way of Valkey or Redis. docs/reference/fleet.md has the
 * details. */
#ifndef EDGE_FLEET_H
#define EDGE_FLEET_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_fleet_options {
    size_t size;
    const edge_origin *origin;
    /*
     * As "redis://[USER@]HOST[:PORT][/DATABASE]", or "rediss://" for TLS. They are tried in turn,
     * and must all lead to the same data.
     */
    const char *const *urls;
    const char *name;          /* Keeps fleets on one store apart. Default "default". */
    const char *password_file; /* Its first line is the store's password. Default: none. */
    /*
     * A file of 32 or more random bytes, the same on every server. Keys and certificates are stored
     * encrypted under it, and are not shared without it.
     */
    const char *secret_file;
    const char *sentinel; /* The URLs are those of Sentinels, and this is the primary's name. */
    const char *ca_file;  /* The CAs that vouch for the store, in PEM. Default: the system's. */
    /* Both or neither, for a store that asks for a client certificate. */
    const char *certificate;
    const char *key;
    int64_t interval_ms;     /* Between exchanges of limits' counts. 10 to 1000; default 100. */
    int64_t key_rotation_ms; /* How long each shared ticket key seals. Default 1 hour. */
} edge_fleet_options;

#define EDGE_FLEET(...) EDGE_OPTIONS(edge_fleet_options, __VA_ARGS__)

/*
 * Makes the server one of a fleet, which shares purges, drains, automatic certificates, ticket keys
 * and the zones that have `sync`. The server runs one more thread, which alone talks to the store,
 * so it starts and serves while the store is down. Later calls add to earlier ones.
 */
EDGE_API int edge_set_fleet(edge_server *server, const edge_fleet_options *options);

#ifdef __cplusplus
}
#endif

#endif
