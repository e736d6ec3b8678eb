/* Reading, writing and closing stream sockets. */
#include "io/posix/posix.h"

#include "io/system.h"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>
#if LINUX_FAST_PATHS
#include <sys/sendfile.h>
#endif

/* POSIX promises 16 vectors; every system that matters takes 1024. */
enum {
    MOST_VECTORS = 64
};

ptrdiff_t system_read(struct io *io, int socket, char *bytes, size_t size) {
    (void)io;
    ptrdiff_t count = recv(socket, bytes, size, 0);
    return count < 0 ? posix_error() : count;
}

#if LINUX_FAST_PATHS

enum {
    MORE_FOLLOWS = MSG_MORE
};

/* sendfile has no flag against SIGPIPE, so workers run with the signal blocked. */
static ptrdiff_t send_file_range(int socket, const struct slice *range) {
    off_t offset = (off_t)range->offset;
    return sendfile(socket, range->owner->file, &offset, range->length);
}

#else

enum {
    MORE_FOLLOWS = 0
};

static ptrdiff_t send_file_range(int socket, const struct slice *range) {
    char bytes[16 * KIB];
    size_t sent = 0;
    while (sent < range->length) {
        size_t size = MIN(sizeof bytes, range->length - sent);
        ptrdiff_t count = pread(range->owner->file, bytes, size, (off_t)(range->offset + sent));
        if (count > 0)
            count = send(socket, bytes, (size_t)count, MSG_NOSIGNAL);
        if (count <= 0)
            return sent ? (ptrdiff_t)sent : count;
        sent += (size_t)count;
    }
    return (ptrdiff_t)sent;
}

#endif

/* One system call's worth of slices. */
struct batch {
    size_t slices;
    size_t bytes;
    bool end_follows;
};

static ptrdiff_t send_memory(int socket, const struct slice *slices, size_t count,
                             struct batch *batch) {
    struct iovec vectors[MOST_VECTORS];
    size_t used = 0;
    for (; used < MIN(count, MOST_VECTORS) && !slice_is_file(&slices[used]); used++) {
        vectors[used] = (struct iovec){(void *)slices[used].data, slices[used].length};
        batch->bytes += slices[used].length;
    }
    batch->slices = used;
    int flags = MSG_NOSIGNAL | (used < count || batch->end_follows ? MORE_FOLLOWS : 0);
    if (used == 1)
        return send(socket, slices->data, slices->length, flags);
    return sendmsg(socket, &(struct msghdr){.msg_iov = vectors, .msg_iovlen = (uint16_t)used},
                   flags);
}

static ptrdiff_t send_batch(int socket, const struct slice *slices, size_t count,
                            struct batch *batch) {
    ptrdiff_t sent;
    if (slice_is_file(slices)) {
        *batch = (struct batch){.slices = 1, .bytes = slices->length};
        sent = send_file_range(socket, slices);
    } else {
        sent = send_memory(socket, slices, count, batch);
    }
    if (sent == 0)
        return -ENODATA; /* The file has shrunk. */
    return sent < 0 ? posix_error() : sent;
}

ptrdiff_t system_write(struct io *io, int socket, const struct slice *slices, size_t count,
                       bool end_follows) {
    (void)io;
    ptrdiff_t total = 0;
    for (size_t done = 0; done < count;) {
        struct batch batch = {.end_follows = end_follows};
        ptrdiff_t sent = send_batch(socket, slices + done, count - done, &batch);
        if (sent < 0)
            return total ? total : sent;
        total += sent;
        if ((size_t)sent < batch.bytes)
            break;
        done += batch.slices;
    }
    return total;
}

/* Without POLLRDHUP, an end that is behind unread bytes shows only when they have been read. */
#ifdef POLLRDHUP
#define INPUT_HAS_ENDED POLLRDHUP
#else
#define INPUT_HAS_ENDED 0
#endif

enum peer_state system_peer_state(struct io *io, int socket) {
    (void)io;
    struct pollfd asked = {.fd = socket, .events = INPUT_HAS_ENDED};
    if (poll(&asked, 1, 0) <= 0)
        return PEER_IS_OPEN;
    return asked.revents & (POLLERR | POLLHUP) ? PEER_GONE : PEER_HAS_ENDED;
}

void system_end_writing(struct io *io, int socket) {
    (void)io;
    shutdown(socket, SHUT_WR);
}

void system_close(struct io *io, int socket, bool reset) {
    (void)io;
    if (reset)
        setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(socket);
}
