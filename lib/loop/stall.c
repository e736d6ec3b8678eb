/* A stall's timer. */
#include "loop/stall.h"

static void expire(struct timer *timer) {
    struct stall *stall = CONTAINER_OF(timer, struct stall, timer);
    stall->expired = true;
    loop_schedule(stall->loop, stall->task);
}

void stall_init(struct stall *stall, struct loop *loop, struct task *task) {
    *stall = (struct stall){.timer.expire = expire, .loop = loop, .task = task};
}

void stall_release(struct stall *stall) {
    timer_cancel(&stall->loop->timers, &stall->timer);
}

bool stall_wait(struct stall *stall, int64_t limit_ms) {
    if (!stall->waiting)
        timer_set(&stall->loop->timers, &stall->timer, loop_after_ms(stall->loop, limit_ms));
    stall->waiting = true;
    return !stall->expired;
}
