/* Handing a running server's sockets and keys to its successor, and what both keep afterwards. */
#pragma once

#include "server/handover/record.h"
#include "server/runtime.h"

/* One side of a handover. */
struct handover {
    uint64_t timeout;
    /* The listeners that are passed, which it holds. */
    struct passed_listener *listeners;
    struct record_stream stream;
};

struct passed_listener {
    struct passed_listener *next;
    struct shared_listener *listener;
    bool is_borrowed; /* For the successor, which removes no socket file until it has started. */
    bool is_taken;    /* For the predecessor, which acts on it once the successor has started. */
};

/* Checks a call's options. On failure it returns NULL, and sets `status` and the server's error. */
MUST_USE struct handover *handover_new(struct edge_server *server,
                                       const edge_handover_options *options, int *status);
/* Adds a listener that the caller holds, and drops it if that fails. */
MUST_USE bool handover_add(struct handover *handover, struct runtime *runtime,
                           struct shared_listener *listener);
/* Closes the socket too, unless it is negative. `runtime` may be NULL if there is no listener. */
void handover_free(struct handover *handover, const struct memory *memory, struct runtime *runtime);

/* The successor's steps, which do nothing unless edge_take_over() has been called. */
MUST_USE bool takeover_receive(struct runtime *runtime, const struct snapshot *snapshot,
                               struct report *report);
MUST_USE bool takeover_await_turn(struct runtime *runtime, struct report *report);
/* `runtime` may be NULL if the start has failed. */
void takeover_finish(struct edge_server *server, struct runtime *runtime,
                     const struct report *report);

void succession_init(struct succession *succession);
/* The first worker calls these, when it begins to drain for a successor and when it has ended. */
void succession_watch(struct worker *worker);
void succession_unwatch(struct succession *succession);
void succession_release(struct succession *succession);

void handover_send_overrides(struct runtime *runtime, struct record_stream *stream);
/* The stream's latest record is a RECORD_OVERRIDE, and `snapshot` is about to serve. */
void takeover_apply_override(struct runtime *runtime, const struct snapshot *snapshot,
                             struct record_stream *stream);
