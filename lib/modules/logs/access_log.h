/* Access logs. Each worker gathers lines into batches, and one thread writes them to the files. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"
#include "modules/logs/log_writer.h"

extern const struct schema log_format_schema, access_log_schema;

struct log_format {
    const struct template *line;
    int64_t escape; /* An EDGE_ESCAPE_* value. */
};

struct access_log {
    const struct log_target *target;
    const struct log_format *format;
    const struct template *condition; /* May be NULL. */
    const struct template *path;      /* Takes the place of `target`, if it isn't NULL. */
};

/* The module's settings for a scope. */
struct access_logs {
    struct access_log *items;
    uint32_t count, capacity;
};

/* The module's state for a snapshot. */
struct log_targets {
    VECTOR(struct log_target *) all;
    struct table by_path;
    bool has_named_files;
    struct table formats[2]; /* By name: HTTP's, and the relays'. */
};

/* The module's state for a worker. */
struct log_batch {
    struct loop *loop;
    struct log_writer *writer;
    struct lease *lease; /* Keeps open the files that the lines are for. */
    struct buffer lines;
    struct timer timer;
};

action_function access_log_write;

/* The module's functions; config/module.h describes them. */
void log_batch_open(void *state, void *server, struct services *services);
void log_batch_close(void *state);
bool access_log_watch_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers);
