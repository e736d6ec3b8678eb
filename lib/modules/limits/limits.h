/* Rate and concurrency limits, and the zones that they count in. */
#pragma once

#include "exchange/exchange.h"
#include "loop/limit_table.h"
#include "pipeline/compile.h"

extern const struct schema zone_schema, rate_limit_schema, concurrency_limit_schema;

struct zone {
    bool for_relays;
    bool is_shared;             /* With the rest of a fleet. */
    struct text name;           /* Identifies the zone across snapshots. */
    const struct template *key; /* NULL for the client's address. */
    uint64_t interval;          /* The time between requests; zero in a concurrency zone. */
    size_t capacity;
    struct limit_table *table; /* Belongs to the server, and is set before the snapshot serves. */
};

/* The module's state for a snapshot. */
struct zones {
    VECTOR(struct zone *) all;
    struct table by_name;
};

struct limit {
    const struct zone *zone;
    uint64_t most;      /* The burst, or the most concurrent requests. */
    uint64_t undelayed; /* How much of the burst is served at once. */
};

struct limits {
    struct limit *items;
    uint32_t count, capacity;
};

struct limit_settings {
    struct limits rate, concurrency;
};

/* The module's state for a server: the zones' tables, which span its workers and its reloads. */
struct zone_store {
    const struct module_context *context; /* NULL until the module has started. */
    struct mutex lock;                    /* Any thread may release a snapshot, and so a zone. */
    struct table by_identity;
};

extern const struct guard rate_guard, concurrency_guard;

/* The module's functions; config/module.h describes them. */
bool limits_watch_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers);
void limits_compile(struct compiler *compiler, struct scope *scope);

extern const struct variable limit_variables[];
