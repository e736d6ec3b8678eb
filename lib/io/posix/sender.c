/* A blocking datagram socket, with a short timeout. */
#include "io/posix/posix.h"

#include "io/sender.h"

#include <sys/time.h>

int sender_open(const struct endpoint *endpoint) {
    struct native_address native;
    if (!native_from_endpoint(&native, endpoint))
        return -ENAMETOOLONG;
    int socket = posix_socket(native.any.sa_family, SOCK_DGRAM);
    const struct timeval timeout = {.tv_usec = 100000};
    if (socket >= 0 && (fcntl(socket, F_SETFL, 0) < 0 ||
                        setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0))
        return posix_close_failed(socket);
    return socket;
}

int sender_send(int socket, const struct endpoint *endpoint, struct text bytes, bool may_wait) {
    struct native_address native;
    if (!native_from_endpoint(&native, endpoint))
        return -ENAMETOOLONG;
    int flags = MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT);
    return sendto(socket, bytes.data, bytes.length, flags, &native.any, native.length) < 0 ? -errno
                                                                                           : 0;
}

void sender_close(int socket) {
    close(socket);
}
