/* Frees a worker's spare memory once a burst is over. An idle worker is not woken for it again. */
#pragma once

#include "loop/timer.h"

#include <stddef.h>

struct worker;

/* A worker's load is its connections and its requests, added together. This starts zeroed. */
struct reclaim {
    struct timer timer;
    size_t peak;          /* The highest load since memory was last freed. */
    size_t recent_peak;   /* The highest load since the timer was set. */
    uint64_t rests_until; /* Trimming a large heap is slow, so it is not repeated before this. */
};

/* Call this between turns of the loop. */
void reclaim_note_load(struct worker *worker);
/* Frees the spare memory now, and cancels the timer. */
void reclaim_now(struct worker *worker);
