/* Reading, writing and closing stream sockets. */
#include "io/windows/win32.h"

#include "io/file.h"
#include "io/system.h"

enum {
    MOST_VECTORS = 64,
    /* A socket with any room takes all that one call offers, so this bounds what it holds. */
    MOST_BYTES_AT_ONCE = 256 * 1024
};

ptrdiff_t system_read(struct io *io, int socket, char *bytes, size_t size) {
    (void)io;
    int count = recv((SOCKET)socket, bytes, (int)MIN(size, INT_MAX), 0);
    return count < 0 ? win32_error() : count;
}

/* How far a write has come. */
struct progress {
    const struct slice *slice;
    const struct slice *end;
    size_t offset; /* In `slice`. */
};

static void advance(struct progress *progress, size_t count) {
    progress->offset += count;
    while (progress->slice < progress->end && progress->offset >= progress->slice->length)
        progress->offset -= progress->slice++->length;
}

static ptrdiff_t send_vectors(int socket, WSABUF *vectors, DWORD count) {
    DWORD sent = 0;
    return WSASend((SOCKET)socket, vectors, count, &sent, 0, NULL, NULL) == 0 ? (ptrdiff_t)sent
                                                                              : win32_error();
}

static ptrdiff_t send_file_range(int socket, const struct progress *progress, size_t *offered) {
    const struct slice *range = progress->slice;
    char bytes[32 * KIB];
    ptrdiff_t count =
        file_read(range->owner->file, bytes, MIN(sizeof bytes, range->length - progress->offset),
                  range->offset + progress->offset);
    if (count <= 0)
        return count ? count : -ENODATA; /* The file has shrunk. */
    *offered = (size_t)count;
    return send_vectors(socket, &(WSABUF){(ULONG)count, bytes}, 1);
}

static ptrdiff_t send_memory(int socket, struct progress from, size_t *offered) {
    WSABUF vectors[MOST_VECTORS];
    DWORD used = 0;
    while (used < MOST_VECTORS && *offered < MOST_BYTES_AT_ONCE && from.slice < from.end &&
           !slice_is_file(from.slice)) {
        size_t length = MIN(from.slice->length - from.offset, MOST_BYTES_AT_ONCE - *offered);
        vectors[used++] = (WSABUF){(ULONG)length, (char *)from.slice->data + from.offset};
        *offered += length;
        advance(&from, length);
    }
    return send_vectors(socket, vectors, used);
}

ptrdiff_t system_write(struct io *io, int socket, const struct slice *slices, size_t count,
                       bool end_follows) {
    (void)io, (void)end_follows;
    ptrdiff_t total = 0;
    for (struct progress progress = {slices, slices + count, 0}; progress.slice < progress.end;) {
        size_t offered = 0;
        ptrdiff_t sent = slice_is_file(progress.slice)
                             ? send_file_range(socket, &progress, &offered)
                             : send_memory(socket, progress, &offered);
        if (sent < 0)
            return total ? total : sent;
        total += sent;
        if ((size_t)sent < offered)
            break;
        advance(&progress, offered);
    }
    return total;
}

/* Winsock reports the peer's end as a hang-up, and a reset as an error too. */
enum peer_state system_peer_state(struct io *io, int socket) {
    (void)io;
    int events = winsock_poll(socket, POLLRDNORM);
    return events & POLLERR ? PEER_GONE : events & POLLHUP ? PEER_HAS_ENDED : PEER_IS_OPEN;
}

void system_end_writing(struct io *io, int socket) {
    (void)io;
    shutdown((SOCKET)socket, SD_SEND);
}

void system_close(struct io *io, int socket, bool reset) {
    (void)io;
    const struct linger none = {1, 0};
    if (reset)
        setsockopt((SOCKET)socket, SOL_SOCKET, SO_LINGER, (const char *)&none, sizeof none);
    closesocket((SOCKET)socket);
}
