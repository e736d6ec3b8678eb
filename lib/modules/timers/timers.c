/* The host's timers. */
#include "server/server.h"

/* Ten years, which keeps every sum of times in range. */
#define LONGEST_MS INT64_C(315360000000)

struct host_timer {
    struct host_work work;
    edge_timer_options options;
    const struct memory *memory;
    struct timer timer;
    struct task task;
    uint64_t due;
};

static void wait_until(struct host_timer *self, uint64_t due) {
    self->due = due;
    timer_set(&self->work.worker->loop.timers, &self->timer, due);
}

static void fire(struct task *task) {
    struct host_timer *self = CONTAINER_OF(task, struct host_timer, task);
    if (self->work.is_cancelled)
        return;
    self->options.on_fire(self->options.user);
    uint64_t interval = (uint64_t)self->options.interval_ms * MILLISECOND;
    if (!interval) {
        host_work_finish(&self->work, EDGE_OK);
        return;
    }
    struct loop *loop = &self->work.worker->loop;
    loop_update_time(loop);
    wait_until(self, self->due + ((loop->now - self->due) / interval + 1) * interval);
}

static void expire(struct timer *timer) {
    struct host_timer *self = CONTAINER_OF(timer, struct host_timer, timer);
    loop_schedule(&self->work.worker->loop, &self->task);
}

static void start(struct host_work *work) {
    struct host_timer *self = CONTAINER_OF(work, struct host_timer, work);
    int64_t delay = self->options.delay_ms ? self->options.delay_ms : self->options.interval_ms;
    wait_until(self, loop_after_ms(&work->worker->loop, delay));
}

static void end(struct host_work *work, int result) {
    struct host_timer *self = CONTAINER_OF(work, struct host_timer, work);
    if (work->worker)
        timer_cancel(&work->worker->loop.timers, &self->timer);
    task_cancel(&self->task);
    if (self->options.on_end)
        self->options.on_end(self->options.user, result);
    memory_free(self->memory, self);
}

static const struct host_work_kind timer_kind = {start, end, 1000000, HOST_WORK_TIMER};

int edge_timer_add(edge_server *server, const edge_timer_options *options) {
    edge_timer_options own;
    struct problem problem;
    if (!server)
        return EDGE_ERROR_INVALID;
    if (!options_resize(&own, sizeof own, options, &problem) || !own.on_fire || own.reserved ||
        MIN(own.delay_ms, own.interval_ms) < 0 || MAX(own.delay_ms, own.interval_ms) > LONGEST_MS)
        return server_refuse(
            server, EDGE_ERROR_INVALID,
            "edge_timer_add: it needs an `on_fire`, and times from zero to ten years");
    const struct memory *memory = &server->draft->memory;
    struct host_timer *self = memory_alloc(memory, sizeof *self);
    if (!self)
        return EDGE_ERROR_MEMORY;
    *self = (struct host_timer){.work.kind = &timer_kind,
                                .options = own,
                                .memory = memory,
                                .timer.expire = expire,
                                .task.run = fire};
    int status = server_add_host_work(server, &self->work, own.id);
    if (status != EDGE_OK)
        memory_free(memory, self);
    return status;
}

const struct module timers_module = {0};
