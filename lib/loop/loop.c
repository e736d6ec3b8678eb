/* One turn of the loop: poll, expire timers, run tasks, and run a ration of heavy tasks. */
#include "loop/loop.h"

#include <stdatomic.h>

enum {
    /* Tasks may schedule each other forever. After this many, sockets and timers are checked. */
    TASKS_PER_TURN = 1024,
    /* While other tasks wait, heavy tasks pause for this many times as long as they have run. */
    HEAVY_REST = 3,
};

/* Above the largest head that can be configured, and above any one write with its TLS framing. */
#define SCRATCH_LIMIT (4 * MIB)

bool loop_init(struct loop *loop, struct io *io, const struct memory *memory) {
    *loop = (struct loop){
        .io = io,
        .memory = memory,
        .pages.memory = memory,
        .recycler.source = memory,
        .scratch = buffer_growing(NULL, 0, memory, SCRATCH_LIMIT),
        .records = buffer_growing(NULL, 0, memory, SCRATCH_LIMIT),
    };
    if (!io->backend->random(io, &loop->hash_secret, sizeof loop->hash_secret) ||
        !mutex_init(&loop->posted_lock)) {
        io->backend->destroy(io);
        return false;
    }
    list_init(&loop->ready);
    list_init(&loop->deferred);
    list_init(&loop->heavy);
    list_init(&loop->posted);
    loop_update_time(loop);
    return true;
}

void loop_release(struct loop *loop) {
    buffer_release(&loop->scratch);
    buffer_release(&loop->records);
    pages_release(&loop->pages);
    recycler_empty(&loop->recycler);
    splice_close(&loop->pipe);
    mutex_destroy(&loop->posted_lock);
    loop->io->backend->destroy(loop->io);
}

void loop_update_time(struct loop *loop) {
    loop->now = loop->io->backend->now(loop->io);
}

void loop_post(struct loop *loop, struct task *task) {
    /* The wake is inside the lock, because the loop may be freed as soon as it has the task. */
    mutex_lock(&loop->posted_lock);
    list_append(&loop->posted, &task->link);
    if (!atomic_exchange(&loop->has_mail, true))
        loop->io->backend->wake(loop->io);
    mutex_unlock(&loop->posted_lock);
}

void loop_recall(struct loop *loop, struct task *task) {
    mutex_lock(&loop->posted_lock);
    link_remove(&task->link);
    mutex_unlock(&loop->posted_lock);
}

static void make_ready(struct loop *loop, struct link *queue) {
    for (struct link *link; (link = list_pop(queue));)
        list_append(&loop->ready, link);
}

static void collect_mail(struct loop *loop) {
    if (!atomic_load(&loop->has_mail))
        return;
    mutex_lock(&loop->posted_lock);
    atomic_store(&loop->has_mail, false);
    make_ready(loop, &loop->posted);
    mutex_unlock(&loop->posted_lock);
}

static bool is_past(struct loop *loop, uint64_t end) {
    return end != NEVER && loop->io->backend->now(loop->io) >= end;
}

/* At least one task runs, so that even the smallest budget makes progress. */
static size_t run_tasks(struct loop *loop, struct link *queue, size_t most, uint64_t end) {
    size_t count = 0;
    for (struct link *link; count < most && (link = list_pop(queue));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
        count++;
        if (is_past(loop, end))
            break;
    }
    return count;
}

uint64_t loop_next_deadline(const struct loop *loop) {
    bool has_work = !list_is_empty(&loop->ready) || !list_is_empty(&loop->deferred) ||
                    !list_is_empty(&loop->heavy);
    return has_work ? 0 : timers_next(&loop->timers);
}

static void gather(struct loop *loop, uint64_t deadline) {
    loop->io->backend->wait(loop->io, MIN(deadline, loop_next_deadline(loop)));
    loop->turns++;
    loop_update_time(loop);
    collect_mail(loop);
    timers_expire(&loop->timers, loop->now);
    make_ready(loop, &loop->deferred);
}

/* Returns whether any task ran. */
static bool run_share(struct loop *loop, uint64_t end) {
    struct io *io = loop->io;
    uint64_t start = loop->now;
    bool was_busy = run_tasks(loop, &loop->ready, TASKS_PER_TURN, end) > 0;
    uint64_t middle = io->backend->now(io);
    if (list_is_empty(&loop->heavy) || (was_busy && middle < loop->heavy_rests_until))
        return was_busy;
    /* After a long turn, several heavy tasks may be due. */
    uint64_t rested = middle - MIN(middle, MAX(start, loop->heavy_rests_until));
    uint64_t earned_until = middle + rested / HEAVY_REST;
    run_tasks(loop, &loop->heavy, TASKS_PER_TURN, MIN(earned_until, end));
    uint64_t finish = io->backend->now(io);
    loop->heavy_rests_until = finish + HEAVY_REST * (finish - MIN(finish, earned_until));
    return true;
}

void loop_turn(struct loop *loop, uint64_t deadline) {
    gather(loop, deadline);
    run_share(loop, NEVER);
}

bool loop_work(struct loop *loop, uint64_t deadline, uint64_t budget) {
    gather(loop, deadline);
    uint64_t end = loop->now + budget;
    while (run_share(loop, end)) {
        if (is_past(loop, end))
            return true;
        gather(loop, 0);
    }
    return false;
}
