/* Upstreams as a snapshot has them, and compiling them. */
#pragma once

#include "base/address.h"
#include "config/template.h"
#include "config/topics.h"
#include "proto/quic_lb/quic_lb.h"

struct exchange;
struct place;
struct selection;

struct upstream_server {
    struct text written;      /* The address as the configuration has it. */
    struct text host;         /* A C string: the name or IP address, or "localhost" for a socket. */
    struct endpoint endpoint; /* With ADDRESS_NONE, `host` is to be looked up for this port. */
    const char *service_name; /* For SRV records, as in "_http._tcp.example.com"; or NULL. */
    edge_upstream_server_options options; /* With the defaults filled in. */
    uint8_t quic_id[QUIC_LB_LONGEST_SERVER_ID];
    size_t quic_id_length;
};

/* How to speak TLS to an upstream. */
struct upstream_tls {
    const struct tls_context *context;
    uint64_t identity;           /* Equal for equal settings and files, in any snapshot. */
    const struct template *name; /* NULL for each server's host. */
    bool resumes;
};

/* A module's way to keep clients with their servers. It may set the selection's `route_id`. */
struct affinity {
    void (*bind)(const struct affinity *affinity, struct exchange *exchange,
                 struct selection *selection);
};

/* The end of the identity of an upstream that is for relays. */
#define RELAY_MARK TEXT(" (relay)")

struct upstream {
    struct text name;
    struct text identity;            /* The name, marked if it is for relays. */
    size_t index;                    /* Among the snapshot's upstreams. */
    size_t metered;                  /* Its place among the snapshot's metric sets. */
    const struct edge_scope *source; /* NULL if a URL made it. */
    struct settings settings;
    VECTOR(struct upstream_server) servers;
    const struct template *hash_key;
    const struct affinity *affinity; /* May be NULL. */
    bool is_for_relays;
    /* What health checks speak: a location's protocol, one over TCP if there is any; or NULL. */
    const struct upstream_protocol *check_protocol;
    bool is_placeholder; /* It has no servers, and lends its settings to dynamic upstreams. */
    bool is_checked;
    bool checks_only_connect;
    const struct upstream_tls *check_tls;       /* NULL to probe in plain text. */
    const struct upstream_tls *http3_check_tls; /* The same for probes over HTTP/3. */
};

extern const struct schema upstream_schema, upstream_server_schema, proxy_tls_schema,
    uwsgi_tls_schema, grpc_tls_schema;

void compile_upstream(struct compiler *compiler, const struct edge_scope *source);
MUST_USE struct upstream *find_declared_upstream(struct compiler *compiler, struct text name,
                                                 bool for_relays);
/* The declared upstream of that name, or else an upstream for the place, which later calls share.
 */
MUST_USE struct upstream *compile_upstream_for(struct compiler *compiler, struct text written,
                                               const struct place *place,
                                               const struct settings *settings,
                                               const edge_origin *origin);
/* `written` is the start of a URL, with its variables. */
MUST_USE struct upstream *compile_placeholder(struct compiler *compiler, struct text written,
                                              const struct settings *settings);
/*
 * `user` is a location, or the upstream itself for its health checks. Its settings are the calls of
 * `schema`. NULL on failure.
 */
const struct upstream_tls *compile_upstream_tls(struct compiler *compiler,
                                                const struct edge_scope *user,
                                                const struct schema *schema,
                                                const struct upstream *upstream);
