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

/* The bundled libev is built with a smaller watcher than a system's has. */
#ifdef SYSTEM_LIBEV
#define BACKEND_WORDS 6
#else
#define BACKEND_WORDS 4
#endif

/* Interest in one descriptor. Events are level-triggered; an error counts as both. */
struct io_watch {
    /* Called from inside `wait`: it should note the event and leave the work to a task. */
    void (*ready)(struct io_watch *watch, unsigned events);
    int descriptor;
    unsigned wanted;
    uint64_t backend[BACKEND_WORDS]; /* The backend's own state. It starts zeroed. */
};

enum {
    /* Room for any datagram, and for any GSO batch that the system puts together. */
    DATAGRAM_ROOM = 64 * 1024,
    /* The most that one GSO batch may hold when it is sent. */
    GSO_BATCH_BYTES = 65000,
    /* How many GSO batches one call moves at most. */
    DATAGRAM_BATCH = 32,
    /* Many peers share a bound socket, and burst together. The system may cap this size. */
    SHARED_DATAGRAM_BUFFER_BYTES = 4 * 1024 * 1024
};

/* One datagram, or a GSO batch of them between the same addresses. */
struct datagram {
    char *bytes;
    size_t length;
    size_t segment;       /* In a GSO batch, the size of every datagram but the last. */
    struct address peer;  /* Left zero when sending on a connected socket. */
    struct address local; /* Without a port. Zero unless the socket is bound to a wildcard. */
};

enum fragmentation {
    FRAGMENTS_ALLOWED,
    FRAGMENTS_FORBIDDEN /* A datagram too large for the path is lost, as QUIC requires. */
};

/* How an outgoing socket is set up. Where one of these is taken, NULL stands for all zeroes. */
struct connect_options {
    struct address
        source;          /* With ADDRESS_NONE the system chooses. It is ignored for Unix sockets. */
    bool is_transparent; /* The source need not be this machine's, which takes a privilege. */
    bool keepalive;      /* TCP probes a silent peer, at the system's intervals. */
};

enum peer_state {
    PEER_IS_OPEN,
    PEER_HAS_ENDED, /* The peer sends no more, but may still be reading. */
    PEER_GONE,
};

struct io {
    const struct io_backend *backend;
};

struct io_backend {
    bool has_system_sockets; /* The descriptors are real, so splice.h can use them. */
    void (*destroy)(struct io *io);

    uint64_t (*now)(struct io *io);
    /* Nanoseconds since 1970. */
    uint64_t (*wall_time)(struct io *io);
    bool (*random)(struct io *io, void *bytes, size_t count);

    /* Passing no events ends the watch, which must happen before its descriptor is closed. */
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
    int (*connect)(struct io *io, const struct endpoint *endpoint,
                   const struct connect_options *options);
    int (*connect_result)(struct io *io, int socket);
    /* Whether connecting has succeeded by now. */
    bool (*is_connected)(struct io *io, int socket);
    /* Gives ADDRESS_NONE if the address is unknown. */
    struct address (*local_address)(struct io *io, int socket);

    /* Returns zero at the end of the stream. */
    ptrdiff_t (*read)(struct io *io, int socket, char *bytes, size_t size);
    /*
     * Writes from the slices, none of them empty, until the socket is full. If `end_follows`, the
     * last packet may be kept back for `end_writing` to share.
     */
    ptrdiff_t (*write)(struct io *io, int socket, const struct slice *slices, size_t count,
                       bool end_follows);
    /* Detects an end behind unread bytes, where the system can. Our side must not have ended. */
    enum peer_state (*peer_state)(struct io *io, int socket);
    void (*end_writing)(struct io *io, int socket);
    /* With `reset` the peer sees an error in place of an end of stream. */
    void (*close)(struct io *io, int socket, bool reset);

    /* The UDP forms of `listen`, `probe` and `connect`. A connected socket is ready at once. */
    int (*bind_datagrams)(struct io *io, struct address *address, enum fragmentation fragmentation,
                          int *sockets, size_t count);
    int (*probe_datagrams)(struct io *io, const struct address *address);
    int (*connect_datagrams)(struct io *io, const struct address *address,
                             enum fragmentation fragmentation,
                             const struct connect_options *options);
    /*
     * Each of `datagrams` comes with DATAGRAM_ROOM at `bytes`. Returns how many were filled in;
     * fewer than asked for means that the socket is drained. `segment` is never above `length`.
     */
    ptrdiff_t (*receive)(struct io *io, int socket, struct datagram *datagrams, size_t count);
    /* Returns how many were sent, or the first one's error. A zero `segment` means no GSO batch. */
    ptrdiff_t (*send)(struct io *io, int socket, const struct datagram *datagrams, size_t count);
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
