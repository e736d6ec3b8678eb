/* Sending and receiving on a Unix socket, with SCM_RIGHTS. */
#include "io/posix/posix.h"

#include "io/passing.h"
#include "io/system.h"

#include <limits.h>
#include <poll.h>
#include <stdalign.h>

#ifndef MSG_CMSG_CLOEXEC
#define MSG_CMSG_CLOEXEC 0
#endif

enum {
    DATAGRAM_BUFFER_BYTES = 1 << 20
};

struct rights {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

int passing_adopt(int socket) {
    struct native_address native = {.length = sizeof native.local};
    int type = 0;
    socklen_t length = sizeof type;
    if (getsockname(socket, &native.any, &native.length) < 0 ||
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &length) < 0)
        return posix_error();
    return native.any.sa_family == AF_UNIX && type == SOCK_STREAM ? socket_duplicate(socket)
                                                                  : -EPROTOTYPE;
}

int passing_open_datagrams(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) < 0)
        return posix_error();
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
        /* With smaller buffers a burst loses datagrams, which QUIC then sends again. */
        (void)posix_set_option(ends[i], SOL_SOCKET, SO_SNDBUF, DATAGRAM_BUFFER_BYTES);
        (void)posix_set_option(ends[i], SOL_SOCKET, SO_RCVBUF, DATAGRAM_BUFFER_BYTES);
    }
    return 0;
}

void passing_close(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}

/* Call it after a transfer has failed. It returns zero if that is worth trying again. */
static int wait_for(int socket, short events, uint64_t deadline) {
    int error = posix_error();
    if (error != IO_AGAIN && error != -EINTR)
        return error == -ECONNRESET ? -EPIPE : error;
    uint64_t now = system_now(NULL);
    if (now >= deadline)
        return -ETIMEDOUT;
    poll(&(struct pollfd){.fd = socket, .events = events}, 1,
         (int)MIN((deadline - now) / MILLISECOND + 1, INT_MAX));
    return 0;
}

static ssize_t send_once(int socket, struct text bytes, int descriptor) {
    struct rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.data, bytes.length},
                             .msg_iovlen = 1};
    if (descriptor >= 0) {
        message.msg_control = rights.bytes;
        message.msg_controllen = sizeof rights.bytes;
        struct cmsghdr *note = CMSG_FIRSTHDR(&message);
        note->cmsg_level = SOL_SOCKET;
        note->cmsg_type = SCM_RIGHTS;
        note->cmsg_len = CMSG_LEN(sizeof descriptor);
        memcpy(CMSG_DATA(note), &descriptor, sizeof descriptor);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

int passing_send(int socket, struct text bytes, int descriptor, uint64_t deadline) {
    int error = 0;
    while (bytes.length && !error) {
        ssize_t count = send_once(socket, bytes, descriptor);
        if (count < 0) {
            error = wait_for(socket, POLLOUT, deadline);
            continue;
        }
        bytes = text_skip(bytes, (size_t)count);
        descriptor = IO_NO_DESCRIPTOR;
    }
    return error;
}

/* Returns false if a descriptor was sent and couldn't be received. */
static bool take_descriptor(struct msghdr *message, int *descriptor) {
    const struct cmsghdr *note = CMSG_FIRSTHDR(message);
    if (note && note->cmsg_type == SCM_RIGHTS && note->cmsg_len >= CMSG_LEN(sizeof(int))) {
        passing_close(*descriptor);
        memcpy(descriptor, CMSG_DATA(note), sizeof *descriptor);
        fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    }
    return !(message->msg_flags & MSG_CTRUNC);
}

int passing_receive(int socket, char *bytes, size_t length, int *descriptor, uint64_t deadline) {
    int error = 0;
    for (size_t done = 0; done < length && !error;) {
        struct rights rights;
        struct msghdr message = {.msg_iov = &(struct iovec){bytes + done, length - done},
                                 .msg_iovlen = 1,
                                 .msg_control = rights.bytes,
                                 .msg_controllen = sizeof rights.bytes};
        ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count <= 0)
            error = count ? wait_for(socket, POLLIN, deadline) : -EPIPE;
        else if (take_descriptor(&message, descriptor))
            done += (size_t)count;
        else
            error = -EMFILE;
    }
    return error;
}
