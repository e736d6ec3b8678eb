/*
 * A fill runs a location's handler in a detached subrequest, and stores the response as fast as it
 * comes. Its first client is only one of its readers, and may be slow or leave.
 */
#pragma once

#include "modules/cache/request.h"
#include "modules/cache/store/disk.h"
#include "pipeline/subrequest.h"

struct fill_plan {
    bool may_store;
    bool may_share;      /* The request may take another's response, and others may take its. */
    bool may_send_stale; /* While another request fetches. */
    bool is_background;  /* The request is answered stale, and the fill has no client. */
    bool is_head;        /* It can only refresh the stale response. */
};

/* What the client is to do. */
enum fill_outcome {
    FILL_PENDING,
    FILL_STORED,    /* Its `object` is the response, which its reader follows. */
    FILL_REFRESHED, /* Its `object` is the stale response, with a new head. */
    FILL_USE_STALE,
    FILL_UNSTORED, /* The subrequest's response is the client's to pull. */
    FILL_DECLINED, /* The handler has no upstream for this request. */
    FILL_RETRY,    /* A 304 could not be used, and the stale response has been removed. */
    FILL_ABORTED,
};

enum fill_stage {
    FILL_AWAITS_HEAD,
    FILL_STORES,
    FILL_FEEDS_READERS, /* The response has turned out not to fit. */
    FILL_IS_HANDED_OVER,
    FILL_IS_OVER, /* Only the disk or the client may still need it. */
};

/* The work on a fill's file, of which one piece is under way at a time. */
struct fill_file {
    struct job job;
    bool is_busy;
    enum {
        FILE_APPEND,
        FILE_FINISH,
        FILE_REWRITE,
        FILE_DISCARD
    } task;
    bool must_finish; /* The entry is published, and waits for its file. */
    bool must_discard;
    struct file_draft draft;
    struct entry_file entry; /* For FILE_REWRITE. */
    struct chunk *chunks[MOST_WRITTEN_CHUNKS];
    struct slice slices[MOST_WRITTEN_CHUNKS];
    size_t count;
    int error;
};

struct fill {
    struct detached_subrequest subrequest;
    struct services *services;
    struct lease *lease;
    struct store *store;
    const struct caching *caching;
    struct fill_plan plan;
    bool serves_files;
    bool is_slice;
    bool is_conditional;
    bool needs_connection;
    struct query query; /* Its texts are in the subrequest's arena, as is the URL. */
    struct text url;
    int64_t requested_at;

    struct claim claim;
    enum fill_stage stage;
    struct cache_object *object;
    uint64_t reserved_body;
    struct waiter waiter;
    struct fill_file file;

    struct cache_request *client; /* NULL once it has left. */
    struct relay_to_client relay;
    bool tells_of_attempts;
    enum fill_outcome outcome;
    int status; /* The upstream's, or zero. */
};

/*
 * Whether a condition against storing may be about the client's certificate. That goes with the
 * connection, and the condition would then seem not to hold.
 */
static inline bool fill_needs_connection(const struct cache_request *request) {
    return request->exchange->client_certificate.length && request->caching->no_store.count;
}

/* Start it once its claim is made, or else discard it. */
MUST_USE struct fill *fill_new(struct cache_request *request, const struct fill_plan *plan);
void fill_discard(struct fill *fill);
/* Unless it is in the background, it becomes the request's `fill`. On failure it is freed. */
MUST_USE bool fill_start(struct fill *fill, struct cache_request *request);
/* It does nothing if the request has no fill. */
void fill_leave(struct cache_request *request);

/* For the fill's own files. */

/* Decides what becomes of the subrequest's response, and sets `outcome`. */
void fill_take_head(struct fill *fill);
/* Goes on for the readers alone. */
void fill_stop_storing(struct fill *fill);
/* Frees the fill if nothing needs it any more. */
void fill_settle(struct fill *fill);

/* Starts whatever the file needs next, unless it is busy. */
void fill_file_advance(struct fill *fill);
void fill_file_rewrite(struct fill *fill);
