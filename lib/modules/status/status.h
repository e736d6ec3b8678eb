/* What a server is doing, for edge_read_status() and for the status page. */
#pragma once

#include "config/compiler.h"
#include "modules/status/writer.h"
#include "upstream/overrides.h"

extern const struct schema status_page_schema;

struct status_source {
    const struct snapshot *snapshot;
    struct metrics *metrics;
    struct server_overrides *overrides;
    int64_t now; /* In Unix time. */
};

/* The caller releases the buffer, which is marked as failed if memory has run out. */
struct buffer status_report(const struct status_source *source, const struct memory *memory,
                            bool as_tables);
void status_write_servers(const struct status_source *source, struct status_writer *writer);
