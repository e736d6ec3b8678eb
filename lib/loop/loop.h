/*
 * One worker's scheduler: a first-in-first-out queue of tasks, timers, and the buffers that its
 * tasks share. Events and timers only schedule tasks, so no code is ever re-entered.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/recycler.h"
#include "io/io.h"
#include "io/splice.h"
#include "io/thread.h"
#include "loop/log.h"
#include "loop/pages.h"
#include "loop/timer.h"
#include "metrics/counters.h"

/* A task does a bounded amount of work, and defers itself if there is more. */
struct task {
    struct link link;
    void (*run)(struct task *task);
};

struct loop {
    struct io *io;
    const struct memory *memory;
    struct log log;
    uint64_t now;   /* As of the start of the turn, or of loop_update_time(). */
    uint64_t turns; /* How often the sockets have been polled. */
    struct timers timers;
    uint64_t hash_secret; /* Random, for this thread's tables whose keys peers choose. */

    struct link ready;
    struct link deferred;
    struct link heavy;
    uint64_t heavy_rests_until;

    size_t jobs; /* Jobs on other threads. The loop must outlive them. */
    struct mutex posted_lock;
    struct link posted;
    _Atomic bool has_mail;

    struct counters counters;
    struct pages pages;
    struct recycler recycler;
    struct splice_pipe pipe;
    /* For composing output. Each user clears the buffer first, and keeps nothing in it. */
    struct buffer scratch;
    struct buffer records; /* Only channels use this, for TLS. */
};

/* The loop owns `io` from here on, even if this fails. */
MUST_USE bool loop_init(struct loop *loop, struct io *io, const struct memory *memory);
void loop_release(struct loop *loop);

/* Waits for something to do, until `deadline` at the latest, and does a bounded share of it. */
void loop_turn(struct loop *loop, uint64_t deadline);
/*
 * Like loop_turn(), but goes on without waiting until the loop is idle or has used `budget`.
 * Returns whether the budget ended it.
 */
bool loop_work(struct loop *loop, uint64_t deadline, uint64_t budget);
/* When the loop next has work, apart from socket events. Zero means now. */
uint64_t loop_next_deadline(const struct loop *loop);
void loop_update_time(struct loop *loop);

/* A task that is already waiting in any queue keeps its place. */
static inline void task_enqueue(struct link *queue, struct task *task) {
    if (!link_is_listed(&task->link))
        list_append(queue, &task->link);
}

/* Runs the task after those that are ready now. */
static inline void loop_schedule(struct loop *loop, struct task *task) {
    task_enqueue(&loop->ready, task);
}

/* Runs the task once the sockets have been polled again. */
static inline void loop_defer(struct loop *loop, struct task *task) {
    task_enqueue(&loop->deferred, task);
}

/* For public-key work, which is rationed so that established clients keep their share. */
static inline void loop_schedule_heavy(struct loop *loop, struct task *task) {
    task_enqueue(&loop->heavy, task);
}

/* Call this before a task is freed. A posted task that hasn't run needs loop_recall() instead. */
static inline void task_cancel(struct task *task) {
    link_remove(&task->link);
}

/* Schedules a task from another thread, which must not touch it afterwards. */
void loop_post(struct loop *loop, struct task *task);
/* On the loop's own thread: cancels a task that was posted and hasn't run. */
void loop_recall(struct loop *loop, struct task *task);

static inline uint64_t loop_after_ms(const struct loop *loop, int64_t milliseconds) {
    return loop->now + (uint64_t)milliseconds * MILLISECOND;
}

/* Nanoseconds since 1970. Unlike `now`, it can jump. */
static inline uint64_t loop_wall_time(const struct loop *loop) {
    return loop->io->backend->wall_time(loop->io);
}
