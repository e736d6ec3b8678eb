/* Linux's splice, and its absence elsewhere. */
#include "io/native.h"

#include "io/splice.h"

#if LINUX_FAST_PATHS

#include <linux/sock_diag.h>

ptrdiff_t splice_in(struct splice_pipe *pipe, int socket, size_t most) {
    if (!pipe->is_open) {
        if (pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) < 0)
            return -EOPNOTSUPP;
        fcntl(pipe->ends[1], F_SETPIPE_SZ, SPLICE_PIPE_BYTES);
        pipe->is_open = true;
    }
    ptrdiff_t count = splice(socket, NULL, pipe->ends[1], NULL, most, SPLICE_F_NONBLOCK);
    if (count < 0 && (errno == EINVAL || errno == ENOSYS))
        return -EOPNOTSUPP;
    return count < 0 ? posix_error() : count;
}

ptrdiff_t splice_out(struct splice_pipe *pipe, int socket, size_t count) {
    ptrdiff_t sent = splice(pipe->ends[0], NULL, socket, NULL, count, SPLICE_F_NONBLOCK);
    return sent < 0 ? posix_error() : sent;
}

size_t splice_room(int socket) {
    uint32_t sizes[SK_MEMINFO_VARS] = {0};
    socklen_t length = sizeof sizes;
    if (getsockopt(socket, SOL_SOCKET, SO_MEMINFO, sizes, &length) < 0)
        return 0;
    uint32_t limit = sizes[SK_MEMINFO_SNDBUF];
    /* The kernel keeps half of a socket's buffer for its own bookkeeping. */
    return (limit - MIN(limit, sizes[SK_MEMINFO_WMEM_QUEUED])) / 2;
}

bool splice_take_back(struct splice_pipe *pipe, char *bytes, size_t count) {
    return read(pipe->ends[0], bytes, count) == (ptrdiff_t)count;
}

void splice_close(struct splice_pipe *pipe) {
    if (pipe->is_open) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
    }
    pipe->is_open = false;
}

#else

size_t splice_room(int socket) {
    (void)socket;
    return 0;
}

ptrdiff_t splice_in(struct splice_pipe *pipe, int socket, size_t most) {
    (void)pipe, (void)socket, (void)most;
    return -EOPNOTSUPP;
}

ptrdiff_t splice_out(struct splice_pipe *pipe, int socket, size_t count) {
    return splice_in(pipe, socket, count);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the other form writes there. */
bool splice_take_back(struct splice_pipe *pipe, char *bytes, size_t count) {
    (void)pipe, (void)bytes;
    return count == 0;
}

void splice_close(struct splice_pipe *pipe) {
    (void)pipe;
}

#endif
