/* A draining server's watch on its successor. */
#include "server/handover/handover.h"

#include "frontend/frontend.h"
#include "io/passing.h"

enum {
    DATAGRAMS_PER_TURN = 64
};

static void on_link(struct io_watch *watch, unsigned events) {
    (void)events;
    struct succession *succession = CONTAINER_OF(watch, struct succession, link);
    loop_schedule(&succession->watcher->loop, &succession->stopping);
}

/* Nothing more is sent on the link, so it is readable only once every later server has ended. */
static void stop(struct task *task) {
    struct succession *succession = CONTAINER_OF(task, struct succession, stopping);
    const struct shared *shared = succession->watcher->shared;
    io_watch(succession->watcher->loop.io, &succession->link, 0);
    atomic_compare_exchange_strong(shared->stop_requests, &(unsigned){0}, 1);
    workers_wake(shared->workers);
}

static void on_datagrams(struct io_watch *watch, unsigned events) {
    (void)events;
    struct succession *succession = CONTAINER_OF(watch, struct succession, datagrams);
    loop_schedule(&succession->watcher->loop, &succession->receiving);
}

static void receive(struct task *task) {
    const struct succession *succession = CONTAINER_OF(task, struct succession, receiving);
    const struct worker *worker = succession->watcher;
    for (int i = 0; i < DATAGRAMS_PER_TURN; i++)
        if (!quic_receive_forwarded(worker->shared->quic_router, worker->loop.io,
                                    succession->datagrams.descriptor))
            return;
}

void succession_init(struct succession *succession) {
    succession->link = (struct io_watch){.ready = on_link, .descriptor = IO_NO_DESCRIPTOR};
    succession->datagrams =
        (struct io_watch){.ready = on_datagrams, .descriptor = IO_NO_DESCRIPTOR};
    succession->stopping.run = stop;
    succession->receiving.run = receive;
}

void succession_watch(struct worker *worker) {
    struct succession *succession = worker->shared->succession;
    succession->watcher = worker;
    io_watch(worker->loop.io, &succession->link, IO_READABLE);
    io_watch(worker->loop.io, &succession->datagrams, IO_READABLE);
}

void succession_unwatch(struct succession *succession) {
    if (!succession->watcher)
        return;
    io_watch(succession->watcher->loop.io, &succession->link, 0);
    io_watch(succession->watcher->loop.io, &succession->datagrams, 0);
    task_cancel(&succession->stopping);
    task_cancel(&succession->receiving);
    succession->watcher = NULL;
}

void succession_release(struct succession *succession) {
    passing_close(succession->link.descriptor);
    passing_close(succession->datagrams.descriptor);
    for (size_t i = 0; i < succession->predecessor_count; i++) {
        passing_close(succession->predecessors[i].link);
        passing_close(succession->predecessors[i].datagrams);
    }
}
