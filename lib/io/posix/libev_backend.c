/* Readiness through libev. It only reports: the order of work is the scheduler's business. */
#include "io/posix/posix.h"

#include "io/backends.h"
#include "io/system.h"
#include "io/wakeup.h"

#include <assert.h>
#include <ev.h>

/* With one priority, libev's own empty version of this draws a warning from clang. */
#if EV_MINPRI == EV_MAXPRI
#undef ev_set_priority
#define ev_set_priority(watcher, priority) ((void)0)
#endif

struct libev_io {
    struct io io;
    const struct memory *memory;
    struct ev_loop *loop;
    ev_timer alarm;
    uint64_t alarm_deadline;
    /* We use our own, because ev_async aborts the process when descriptors have run out. */
    struct wakeup wakeup;
    ev_io wake_watcher;
};

static_assert(sizeof(ev_io) <= sizeof(((struct io_watch *)0)->backend), "ev_io must fit a watch");

static struct libev_io *libev_of(struct io *io) {
    return CONTAINER_OF(io, struct libev_io, io);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop;
    struct io_watch *watch = CONTAINER_OF(watcher, struct io_watch, backend);
    watch->ready(watch,
                 (events & EV_READ ? IO_READABLE : 0U) | (events & EV_WRITE ? IO_WRITABLE : 0U));
}

static void libev_watch(struct io *io, struct io_watch *watch, unsigned events) {
    struct ev_loop *loop = libev_of(io)->loop;
    ev_io *watcher = (ev_io *)(void *)watch->backend;
    int mask = (events & IO_READABLE ? EV_READ : 0) | (events & IO_WRITABLE ? EV_WRITE : 0);
    if (watch->wanted)
        ev_io_stop(loop, watcher);
    watch->wanted = events;
    if (!events)
        return;
    /* Only a new descriptor is initialised: that always costs an epoll_ctl, and a change may not.
     */
    if (ev_cb(watcher))
        ev_io_modify(watcher, mask);
    else
        ev_io_init(watcher, on_ready, watch->descriptor, mask);
    ev_io_start(loop, watcher);
}

static void on_alarm(struct ev_loop *loop, ev_timer *alarm, int events) {
    (void)loop, (void)events;
    CONTAINER_OF(alarm, struct libev_io, alarm)->alarm_deadline = NEVER;
}

static void set_alarm(struct libev_io *self, uint64_t deadline) {
    ev_timer_stop(self->loop, &self->alarm);
    self->alarm_deadline = deadline;
    if (deadline == NEVER)
        return;
    uint64_t now = system_now(&self->io);
    ev_now_update(self->loop);
    ev_timer_set(&self->alarm, deadline > now ? (double)(deadline - now) / (double)SECOND : 0, 0);
    ev_timer_start(self->loop, &self->alarm);
}

static void libev_wait(struct io *io, uint64_t deadline) {
    struct libev_io *self = libev_of(io);
    if (deadline != 0 && deadline != self->alarm_deadline)
        set_alarm(self, deadline);
    ev_run(self->loop, deadline == 0 ? EVRUN_NOWAIT : EVRUN_ONCE);
}

static void on_wake(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop, (void)events;
    wakeup_clear(&CONTAINER_OF(watcher, struct libev_io, wake_watcher)->wakeup);
}

static void libev_wake(struct io *io) {
    wakeup_signal(&libev_of(io)->wakeup);
}

static void libev_destroy(struct io *io) {
    struct libev_io *self = libev_of(io);
    if (self->loop)
        ev_loop_destroy(self->loop);
    wakeup_close(&self->wakeup);
    memory_free(self->memory, self);
}

static const struct io_backend libev_backend = {
    .destroy = libev_destroy,
    .watch = libev_watch,
    .wait = libev_wait,
    .wake = libev_wake,
    SYSTEM_BACKEND_CALLS,
};

static struct io *libev_create(void *user, const struct memory *memory) {
    (void)user;
    struct libev_io *self = memory_zalloc(memory, sizeof *self);
    if (!self || wakeup_open(&self->wakeup) != 0) {
        memory_free(memory, self);
        return NULL;
    }
    self->io.backend = &libev_backend;
    self->memory = memory;
    self->alarm_deadline = NEVER;
    /* libev doesn't recommend kqueue, which fails on terminals. We watch only sockets and pipes. */
    unsigned backends = ev_recommended_backends() | (ev_supported_backends() & EVBACKEND_KQUEUE);
    self->loop = ev_loop_new(backends | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (!self->loop) {
        libev_destroy(&self->io);
        return NULL;
    }
    ev_timer_init(&self->alarm, on_alarm, 0, 0);
    ev_io_init(&self->wake_watcher, on_wake, self->wakeup.descriptors[0], EV_READ);
    ev_io_start(self->loop, &self->wake_watcher);
    return &self->io;
}

const struct io_factory system_factory = {.create = libev_create};
