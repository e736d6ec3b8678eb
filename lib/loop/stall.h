/* A limit on how long something may make no progress. It costs nothing until there is a wait. */
#pragma once

#include "loop/loop.h"

struct stall {
    struct timer timer;
    struct loop *loop;
    struct task *task;
    bool waiting;
    bool expired;
};

/* `task` is scheduled when a wait has gone on too long. */
void stall_init(struct stall *stall, struct loop *loop, struct task *task);
void stall_release(struct stall *stall);

/* Notes a wait, or that it goes on, and says whether it is still within the limit. */
MUST_USE bool stall_wait(struct stall *stall, int64_t limit_ms);

/* Notes progress. */
static inline void stall_end(struct stall *stall) {
    stall->waiting = stall->expired = false;
    stall->timer.deadline = NEVER;
}
