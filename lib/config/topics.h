/* The settings that scopes inherit field by field. Each topic is one public options struct. */
#pragma once

#include "config/schema.h"

/* Each has an edge_NAME_options, a NAME_schema, and a member of struct settings. */
#define FOR_EACH_TOPIC(X)  \
    X(server)              \
    X(limits)              \
    X(timeouts)            \
    X(http)                \
    X(routing)             \
    X(responses)           \
    X(error_log)           \
    X(quic)                \
    X(tls)                 \
    X(access)              \
    X(real_ip)             \
    X(files)               \
    X(file_cache)          \
    X(spool)               \
    X(webtransport_access) \
    X(balance)             \
    X(health_check)        \
    X(failover)            \
    X(resolver)            \
    X(relaying)            \
    X(pool)

#define DECLARE_TOPIC_SCHEMA(name) extern const struct schema name##_schema;
FOR_EACH_TOPIC(DECLARE_TOPIC_SCHEMA)

/* A scope's settings, with every default filled in. Scopes that change nothing share them. */
struct settings {
#define DECLARE_TOPIC_MEMBER(name) const edge_##name##_options *name;
    FOR_EACH_TOPIC(DECLARE_TOPIC_MEMBER)
};

enum {
    MOST_WORKERS = 256,
    MOST_TRACKED_KEYS = 100000000,
    /* A connection counts its requests only this far, so a higher limit is never reached. */
    MOST_REQUESTS_PER_CONNECTION = (1 << 27) - 1
};

/* Refuses the switch in a build without HTTP/2. */
MUST_USE bool check_http2(edge_switch http2, struct problem *problem);
/* Refuses the switch in a build without HTTP/3. */
MUST_USE bool check_http3(edge_switch choice, const char *name, struct problem *problem);
