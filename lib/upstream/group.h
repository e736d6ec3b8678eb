/* An upstream as one worker has it: its members, which follow DNS, and the order to try them in. */
#pragma once

#include "io/dns.h"
#include "upstream/member.h"
#include "upstream/pool.h"

/* What a worker's groups use. */
struct group_services {
    struct loop *loop;
    struct pools *pools;
    struct health_table *health_table;
    struct server_overrides *overrides;
    bool probes; /* One worker runs the health checks for all. */
};

/* A server that the configuration gives by name. */
struct named_server {
    struct dns_query query;
    struct group *group;
    const struct upstream_server *server;
    uint64_t refresh_at; /* NEVER while a query is out. */
    uint64_t expires_at; /* From then on requests wait for DNS; NEVER if they shouldn't. */
    bool is_failing;
    struct service_lookup *service; /* Owned. NULL unless SRV records give the servers. */
};

/* A place on the ring, which requests go round in turn or land on by their hash. */
struct point {
    uint32_t position;
    uint32_t member;
};

struct group {
    const struct group_services *services;
    const struct upstream *upstream;

    struct member **members;
    size_t member_count;
    struct point *ring;
    size_t point_count;
    size_t turn;
    uint64_t draws;             /* Its keyed hash gives the random numbers. */
    uint64_t overrides_version; /* The version that has been applied to the members. */

    struct resolver *resolver;
    struct named_server *names;
    size_t name_count;
    uint64_t refresh_at; /* The earliest among the names, as is the next. */
    uint64_t expires_at;
    struct link waiters; /* Of struct selection. */

    struct timer check_timer;
    uint64_t checked_at; /* When probes last went out, or zero. */
};

/* All of a snapshot's upstreams, by their index. */
struct groups {
    struct group_services services;
    struct link resolvers;
    struct table by_identity;
    struct table dynamic_by_key;
    struct link dynamic_upstreams; /* The least recently used first. */
    size_t dynamic_count;
    size_t count;
    struct group items[];
};

/* Named servers start with the addresses that they had in `previous`, which may be NULL. */
MUST_USE struct groups *groups_new(const struct group_services *services,
                                   struct upstream *const *upstreams, size_t count,
                                   const struct groups *previous);
/*
 * The checks of `previous`, which may be NULL, carry on in the new groups or else are stopped.
 * `lease` is what keeps `previous` and its snapshot alive.
 */
void groups_start_checks(struct groups *groups, struct groups *previous, struct block *lease);
void groups_stop_checks(struct groups *groups);
/* No selection may be waiting. */
void groups_free(struct groups *groups);

/* A dynamic upstream is a host that a request's variables name. Each worker keeps the latest. */
enum {
    MOST_DYNAMIC_UPSTREAMS = 256
};

/*
 * The group for a host, with the placeholder's settings. It is held until it is released. NULL if
 * memory is out, or if the table is full of upstreams that are in use or being looked up.
 */
MUST_USE struct group *dynamic_upstream_acquire(struct groups *groups,
                                                const struct upstream *placeholder,
                                                struct text host, uint16_t port);
void dynamic_upstream_release(struct group *group);

/* The rest is for this folder. */

/* A group that has failed to open has to be closed too. */
MUST_USE bool group_open(struct groups *groups, struct group *group,
                         const struct upstream *upstream, const struct group *previous);
void group_close(struct group *group);
/* Call this after resolvers_free(), since a resolver may hold their queries. */
void dynamic_upstreams_free(struct groups *groups);

enum {
    MOST_NAMED_ENDPOINTS = 64
};

/* What DNS says of a named server. */
struct resolved {
    size_t count;
    struct resolved_endpoint {
        struct endpoint endpoint;
        struct rank rank;
    } items[MOST_NAMED_ENDPOINTS];
};

static inline void resolved_add(struct resolved *resolved, struct endpoint endpoint,
                                struct rank rank) {
    if (resolved->count < COUNT_OF(resolved->items))
        resolved->items[resolved->count++] = (struct resolved_endpoint){endpoint, rank};
}

/* Makes these the addresses of a named server. Members whose address is among them stay. */
MUST_USE bool group_set_endpoints(struct group *group, const struct upstream_server *server,
                                  const struct resolved *resolved);
/* Takes over `added`, which is NULL for a configured server. The caller then rebuilds the ring. */
MUST_USE struct member *group_add_member(struct group *group, const struct upstream_server *server,
                                         struct endpoint endpoint, struct added_server *added);
void group_drop_member(struct member *member);
/* If memory runs out this does what it can, and is called again at the group's next use. */
bool group_apply_overrides(struct group *group);
/* If memory runs out, the group is left without a ring and chooses no server. */
bool group_build_ring(struct group *group);

MUST_USE bool group_open_names(struct group *group, struct link *resolvers,
                               const struct group *previous);
/* Applies new overrides, looks up names that are due, and returns whether to wait for DNS. */
bool group_refresh(struct group *group);
/* A bit for each enum address_family that the name's members have. */
unsigned name_families(const struct named_server *name);
/* Adds an answer's addresses, and the members at that port whose family got no answer. */
void name_collect(const struct named_server *name, const struct dns_answer *answer, uint16_t port,
                  struct rank rank, struct resolved *resolved);
/* Ends a lookup. With a `failure`, the name is looked up again soon. `ttl` is in seconds. */
void name_settle(struct named_server *name, const struct resolved *resolved, uint32_t ttl,
                 const char *failure);
MUST_USE struct service_lookup *service_lookup_new(struct named_server *name, struct dns *dns);
void service_look_up(struct service_lookup *lookup);
void resolvers_free(struct link *resolvers);

void group_start_checks(struct group *group, const struct group *previous, struct block *lease);
void probe_cancel(struct member *member);
