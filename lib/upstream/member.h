/* One address of one upstream, as a worker has it. A connection may keep it past its snapshot. */
#pragma once

#include "loop/loop.h"
#include "metrics/registry.h"
#include "upstream/health.h"
#include "upstream/overrides.h"
#include "upstream/upstream.h"

/* A server that the host added while running, as one member has it. */
struct added_server {
    struct upstream_server server;
    uint64_t serial;
    char written[ENDPOINT_TEXT_SIZE];
    char host[ADDRESS_TEXT_SIZE];
};

/* A member's standing in its group, which SRV records can set. */
struct rank {
    int64_t weight;
    bool is_backup;
};

enum {
    /* The `member_share()` of a server that is not in its slow start. */
    FULL_SHARE = 1024
};

struct member {
    struct block block;
    struct loop *loop;
    const struct upstream_server *server; /* Valid only while the snapshot is held. */
    struct added_server *added; /* Owned, and holds `server`. NULL for a configured server. */
    enum membership membership;
    struct health *health;
    struct series_shard *shard;
    struct tls_ticket *ticket; /* The server's latest TLS session ticket. */
    struct probe *probe;       /* The health check under way. */
    struct rank rank;
    /* For a sticky upstream: the name that binds clients to it, and that name's hash. */
    struct text route;
    uint64_t route_id;
    char route_storage[32];
    unsigned reserved; /* Places in `health->active` that selections have taken for their uses. */
    unsigned share_credit; /* In a slow start: the parts of a turn that it has saved up. */
    bool counts_active;
    bool is_checked;
    _Atomic bool has_joined; /* Whether there is an `added`, for other threads to read. */
    /* Copied from `server`, for the flows that outlive it. */
    bool is_down;
    int64_t max_fails;
    bool counts_in_a_row;
    int64_t fail_timeout_ms;
    uint8_t quic_id[QUIC_LB_LONGEST_SERVER_ID];
    size_t quic_id_length;
    struct endpoint endpoint;
    struct text name; /* The endpoint in writing, as a C string. */
    char name_storage[ENDPOINT_TEXT_SIZE];
};

/* Never zero, which stands for no route. */
static inline uint64_t route_id_of(struct text route) {
    return table_hash(route, 0) | 1;
}

/* The caller holds its one reference. */
MUST_USE struct member *member_new(struct loop *loop, struct health_table *health_table,
                                   const struct upstream *upstream,
                                   const struct upstream_server *server, struct endpoint endpoint);

/* False if the configuration, the host or health checks have taken the server out. */
bool member_is_in_service(const struct member *member);
/* Whether failed requests have marked the server down for its `fail_timeout`. */
bool member_is_marked_down(const struct member *member);

/* How much of its weight counts, from 1 to FULL_SHARE. */
unsigned member_share(const struct member *member);
bool member_is_full(const struct member *member);
/*
 * Takes a place under the member's limit, which the next member_begin_use() occupies. It fails if
 * another worker has just taken the last.
 */
MUST_USE bool member_reserve(struct member *member);
/* Gives the place back, unless it has been occupied. */
void member_cancel_reservation(struct member *member);

/* For when health checks let the server back in. */
void member_note_recovery(struct member *member);
void member_note_success(struct member *member);
void member_note_failure(struct member *member);
/* Brackets a request, a tunnel or a flow, and holds a reference meanwhile. */
void member_begin_use(struct member *member);
void member_end_use(struct member *member);
