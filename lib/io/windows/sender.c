/* A UDP socket. Windows has no Unix sockets for datagrams, and sending on UDP never waits long. */
#include "io/windows/win32.h"

#include "io/sender.h"

int sender_open(const struct endpoint *endpoint) {
    struct native_address native;
    return !endpoint->path && native_from_endpoint(&native, endpoint)
               ? winsock_open(native.any.sa_family, SOCK_DGRAM)
               : -EAFNOSUPPORT;
}

int sender_send(int socket, const struct endpoint *endpoint, struct text bytes, bool may_wait) {
    (void)may_wait;
    struct native_address native;
    if (!native_from_endpoint(&native, endpoint))
        return -EAFNOSUPPORT;
    return win32_result(
        sendto((SOCKET)socket, bytes.data, (int)bytes.length, 0, &native.any, native.length) >= 0);
}

void sender_close(int socket) {
    closesocket((SOCKET)socket);
}
