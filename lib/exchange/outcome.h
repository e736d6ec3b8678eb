/* How and when a request went, as the drivers and the gateway record it for logs.
 */
#pragma once

#include "base/vector.h"
#include "config/variable.h"

/* One try at one upstream server. Times are the loop's, and NEVER until they are reached. */
struct attempt {
    struct text address;
    int status; /* The server's status, or the one that stands for its failure, or zero. */
    uint64_t began_at;
    uint64_t connected_at;
    uint64_t answered_at;
    uint64_t ended_at;
    uint64_t body_bytes; /* Bytes of the response's body. */
    uint64_t bytes_sent; /* These two include the heads. */
    uint64_t bytes_received;
};

struct outcome {
    uint64_t began_at;
    uint64_t handed_over_at;  /* When a stream's driver got the response's end, or zero. */
    uint64_t head_bytes_sent; /* Counted only on HTTP/1. */
    uint64_t body_bytes_sent;
    uint64_t framing_bytes_sent;     /* Around HTTP/1's chunks. */
    VECTOR(struct attempt) attempts; /* Kept only if some template asks about them. */
    int unsent_status;               /* Why we gave no response, if that was our doing. */
    int meant_status;      /* If not zero, the failure that a 200 stands for, as it does in gRPC. */
    int logged_status;     /* Zero until the request is logged. */
    bool had_invalid_head; /* The last upstream to fail did so by sending one. */
    bool was_pipelined;    /* The request came before the previous one was answered. */
    bool is_complete;      /* All of the response has been sent. */
    bool is_provisional;   /* While this is set, variables with VARIABLE_IS_LATE are absent. */
};

/* An HTTP/3 stream lasts until its peer's acknowledgement, which the peer is free to delay. */
static inline uint64_t outcome_duration(const struct outcome *outcome, uint64_t now) {
    bool has_ended = outcome->is_complete && outcome->handed_over_at;
    return (has_ended ? outcome->handed_over_at : now) - outcome->began_at;
}

/* Extends the outcome of an upgrade request to the whole tunnel that it opened. */
static inline void outcome_end_tunnel(struct outcome *outcome, uint64_t bytes_sent, bool is_clean) {
    outcome->body_bytes_sent = bytes_sent;
    outcome->is_complete = is_clean;
    if (outcome->attempts.count)
        outcome->attempts.items[outcome->attempts.count - 1].body_bytes = bytes_sent;
}

struct services;

/* What must be done when an HTTP/1 tunnel ends, though the exchange that opened it has gone. */
struct tunnel_watcher {
    /* Called once. It frees the watcher. `bytes_sent` is towards the client. */
    void (*end)(struct tunnel_watcher *watcher, struct services *services, uint64_t bytes_sent,
                bool is_clean);
    struct tunnel_watcher *next;
};
