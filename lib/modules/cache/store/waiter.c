/* Waking a task on its own thread or from another. */
#include "modules/cache/store/waiter.h"

#include <stdatomic.h>

static void arrive(struct task *task) {
    struct waiter *waiter = CONTAINER_OF(task, struct waiter, posted);
    atomic_store(&waiter->is_posted, false);
    loop_schedule(waiter->loop, waiter->task);
}

void waiter_init(struct waiter *waiter, struct loop *loop, struct task *task) {
    waiter->loop = loop;
    waiter->task = task;
    waiter->posted.run = arrive;
}

void waiter_release(struct waiter *waiter) {
    if (atomic_exchange(&waiter->is_posted, false))
        loop_recall(waiter->loop, &waiter->posted);
}

void waiter_wake(struct waiter *waiter, const struct loop *here) {
    if (waiter->loop == here)
        loop_schedule(waiter->loop, waiter->task);
    else if (!atomic_exchange(&waiter->is_posted, true))
        loop_post(waiter->loop, &waiter->posted);
}

void waiters_wake_all(struct link *list, const struct loop *here) {
    for (struct link *link; (link = list_pop(list));)
        waiter_wake(CONTAINER_OF(link, struct waiter, link), here);
}
