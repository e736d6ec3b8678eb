/* A server's ties to the older servers that it took over from, and to the one that follows it. */
#pragma once

#include "io/io.h"
#include "loop/loop.h"

#include <stdatomic.h>

enum {
    /* Older ones still get their datagrams, from the oldest of these. */
    MOST_PREDECESSORS = 64
};

/* An older server that may still have connections. */
struct predecessor {
    int link;      /* It stops when this closes. Only the newest server holds it. */
    int datagrams; /* Takes the datagrams of its QUIC connections. */
    _Atomic bool is_gone;
};

struct succession {
    struct predecessor predecessors[MOST_PREDECESSORS]; /* Newest first. Set before workers run. */
    size_t predecessor_count;

    _Atomic bool has_successor;  /* Another server may be reading our sockets. */
    _Atomic bool is_handed_over; /* That server has started, so this one drains. */

    /* The other ends of a `struct predecessor`, which the first worker watches as it drains. */
    struct io_watch link, datagrams;
    struct task stopping, receiving;
    struct worker *watcher;
};
