/* A task that waits for something that another thread may bring about. */
#pragma once

#include "loop/loop.h"

struct waiter {
    struct link link; /* In a list that some lock guards. That lock is held to wake the waiter. */
    struct loop *loop;
    struct task *task;
    struct task posted;
    _Atomic bool is_posted;
};

void waiter_init(struct waiter *waiter, struct loop *loop, struct task *task);
/* On the waiter's own thread, once it is in no list. */
void waiter_release(struct waiter *waiter);

/* `here` is the calling thread's loop, or NULL. */
void waiter_wake(struct waiter *waiter, const struct loop *here);
/* Also empties the list. */
void waiters_wake_all(struct link *list, const struct loop *here);
