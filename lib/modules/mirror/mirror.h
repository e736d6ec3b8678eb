/* Mirrors: detached subrequests that are fed the body as it is read from the client. */
#pragma once

#include "base/slice_queue.h"
#include "config/compiler.h"
#include "pipeline/subrequest.h"

extern const struct schema mirror_schema;

enum {
    /* Clients are counted by a hash. The few that collide have one share between them. */
    MIRROR_CLIENTS = 256
};

/* The module's state for a worker. */
struct mirror_worker {
    size_t copies;
    size_t queued_bytes;
    uint64_t drops;
    uint16_t copies_of_client[MIRROR_CLIENTS + 1]; /* The last stands for many clients. */
};

struct copy;

/*
 * Starts a copy of the request, or logs that it is dropped. If the copy is to have the body,
 * `*holder` points to it until it ends, and is then NULL. Otherwise `holder` is NULL.
 */
void copy_begin(struct exchange *exchange, const struct template *path, struct copy **holder);
/* Gives the copy what the real request has just pulled. This never waits. */
void copy_feed(struct copy *copy, const struct slice *slice, enum body_status status);
/* Call this when the holder goes. A copy that has not had its whole body is cancelled. */
void copy_leave(struct copy *copy);
