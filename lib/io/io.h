/*
 * The seam to the outside world. A backend waits for events, moves bytes, and supplies time and
 * randomness, for one thread. Calls that can fail return a negated errno value.
 */
#pragma once

#include "base/address.h"
#include "base/duration.h"
#include "base/slice.h"

#include <errno.h>

enum {
    IO_AGAIN = -EAGAIN,
    IO_NO_DESCRIPTOR = -1
};

enum io_event {
    IO_READABLE = 1 << 0,
    IO_WRITABLE = 1 << 1
};

/* Interest in one descriptor. Events are level-triggered; an error counts as both. */
struct io_watch {
    /* Called from inside `wait`: it should note the event and leave the work to a task. */
    void (*ready)(struct io_watch *watch, unsigned events);
    int descriptor;
    unsigned wanted;
    uint64_t backend[4]; /* Zero at first. */
};

struct io {
    const struct io_backend *backend;
};

struct io_backend {
    void (*destroy)(struct io *io);

    uint64_t (*now)(struct io *io);
    /* Nanoseconds since 1970. */
    uint64_t (*wall_time)(struct io *io);
    bool (*random)(struct io *io, void *bytes, size_t count);

    /* No events ends the watch, which must happen before its descriptor is closed. */
    void (*watch)(struct io *io, struct io_watch *watch, unsigned events);
    /* Reports events, waiting for the first until `deadline` or a wake. Zero doesn't wait. */
    void (*wait)(struct io *io, uint64_t deadline);
    /* The only call that is safe from other threads, and from a signal handler. */
    void (*wake)(struct io *io);

    /* Opens `count` sockets that share the endpoint, and writes back the port that they got. */
    int (*listen)(struct io *io, struct endpoint *endpoint, int backlog, int *sockets,
                  size_t count);
    /* Fails if anyone else is listening on the endpoint; `listen` alone might join them. */
    int (*probe)(struct io *io, const struct endpoint *endpoint);
    /* Removes what `listen` left in the file system. */
    void (*unlisten)(struct io *io, const struct endpoint *endpoint);
    int (*accept)(struct io *io, int listener, struct address *peer);
    /* The socket becomes writable when `connect_result` has the outcome. */
    int (*connect)(struct io *io, const struct endpoint *endpoint);
    int (*connect_result)(struct io *io, int socket);

    /* Zero at the end of the stream. */
    ptrdiff_t (*read)(struct io *io, int socket, char *bytes, size_t size);
    /* Writes from the slices, none of them empty, until the socket is full. */
    ptrdiff_t (*write)(struct io *io, int socket, const struct slice *slices, size_t count);
    void (*end_writing)(struct io *io, int socket);
    /* With `reset` the peer sees an error in place of an end of stream. */
    void (*close)(struct io *io, int socket, bool reset);
};

/* Makes a backend for each worker. */
struct io_factory {
    struct io *(*create)(void *user, const struct memory *memory);
    void *user;
};

static inline void io_watch(struct io *io, struct io_watch *watch, unsigned events) {
    if (watch->wanted != events)
        io->backend->watch(io, watch, events);
}
