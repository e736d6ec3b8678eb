/* Tells the host what to watch. Watches that share a descriptor are reported as one. */
#include "io/backends.h"

#include "io/system.h"
#include "io/wakeup.h"

#include <assert.h>

static_assert(EDGE_READABLE == (int)IO_READABLE && EDGE_WRITABLE == (int)IO_WRITABLE,
              "events pass unchanged");

/* The table chains through the watches themselves, because starting a watch must not fail. */
enum {
    BUCKETS = 2048
};

struct host_io {
    struct io io;
    const struct memory *memory;
    edge_loop_options host;
    uint64_t deadline;
    struct wakeup wakeup;
    struct io_watch wakeup_watch;
    struct io_watch *buckets[BUCKETS];
};

static struct host_io *host_of(struct io *io) {
    return CONTAINER_OF(io, struct host_io, io);
}

static struct io_watch **bucket_of(struct host_io *self, int descriptor) {
    return &self->buckets[(unsigned)descriptor % BUCKETS];
}

static struct io_watch *next_of(const struct io_watch *watch) {
    struct io_watch *next;
    memcpy(&next, watch->backend, sizeof(void *));
    return next;
}

static void set_next(struct io_watch *watch, struct io_watch *next) {
    memcpy(watch->backend, &next, sizeof(void *));
}

static void unchain(struct io_watch **bucket, struct io_watch *watch) {
    struct io_watch *before = *bucket;
    if (before == watch) {
        *bucket = next_of(watch);
        return;
    }
    while (next_of(before) != watch)
        before = next_of(before);
    set_next(before, next_of(watch));
}

static unsigned wanted_of(struct host_io *self, int descriptor) {
    unsigned wanted = 0;
    for (struct io_watch *watch = *bucket_of(self, descriptor); watch; watch = next_of(watch))
        wanted |= watch->descriptor == descriptor ? watch->wanted : 0;
    return wanted;
}

static void host_watch(struct io *io, struct io_watch *watch, unsigned events) {
    struct host_io *self = host_of(io);
    struct io_watch **bucket = bucket_of(self, watch->descriptor);
    unsigned before = wanted_of(self, watch->descriptor);
    if (!watch->wanted) {
        set_next(watch, *bucket);
        *bucket = watch;
    }
    watch->wanted = events;
    if (!events)
        unchain(bucket, watch);
    unsigned after = wanted_of(self, watch->descriptor);
    if (after != before)
        self->host.watch(self->host.user, (edge_socket)watch->descriptor, (int)after);
}

void host_backend_report(struct io *io, int descriptor, unsigned events) {
    struct host_io *self = host_of(io);
    if (descriptor < 0) {
        self->deadline = NEVER;
        return;
    }
    struct io_watch *next;
    for (struct io_watch *watch = *bucket_of(self, descriptor); watch; watch = next) {
        next = next_of(watch);
        if (watch->descriptor == descriptor && (events & watch->wanted))
            watch->ready(watch, events & watch->wanted);
    }
}

void host_backend_set_deadline(struct io *io, uint64_t deadline) {
    struct host_io *self = host_of(io);
    if (deadline == self->deadline)
        return;
    self->deadline = deadline;
    uint64_t delay = deadline - MIN(deadline, system_now(io));
    self->host.timer(self->host.user,
                     deadline == NEVER ? -1 : (int64_t)((delay + MILLISECOND - 1) / MILLISECOND));
}

/* The host has done the waiting. */
static void host_wait(struct io *io, uint64_t deadline) {
    (void)io, (void)deadline;
}

static void host_wake(struct io *io) {
    wakeup_signal(&host_of(io)->wakeup);
}

static void on_wake(struct io_watch *watch, unsigned events) {
    (void)events;
    wakeup_clear(&CONTAINER_OF(watch, struct host_io, wakeup_watch)->wakeup);
}

static void host_destroy(struct io *io) {
    struct host_io *self = host_of(io);
    host_backend_set_deadline(io, NEVER);
    io_watch(io, &self->wakeup_watch, 0);
    wakeup_close(&self->wakeup);
    memory_free(self->memory, self);
}

static const struct io_backend host_backend = {
    .destroy = host_destroy,
    .watch = host_watch,
    .wait = host_wait,
    .wake = host_wake,
    SYSTEM_BACKEND_CALLS,
};

struct io *host_backend_new(const struct memory *memory, const edge_loop_options *host) {
    struct host_io *self = memory_zalloc(memory, sizeof *self);
    if (!self || wakeup_open(&self->wakeup) != 0) {
        memory_free(memory, self);
        return NULL;
    }
    self->io.backend = &host_backend;
    self->memory = memory;
    self->host = *host;
    self->deadline = NEVER;
    self->wakeup_watch =
        (struct io_watch){.ready = on_wake, .descriptor = self->wakeup.descriptors[0]};
    io_watch(&self->io, &self->wakeup_watch, IO_READABLE);
    return &self->io;
}
