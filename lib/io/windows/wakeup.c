/* A wakeup is a UDP socket that is connected to itself, since only sockets can be polled. */
#include "io/windows/win32.h"

#include "io/appender.h"
#include "io/wakeup.h"

static int connect_to_itself(int socket) {
    struct address address = {.family = ADDRESS_IPV4, .ip = {127, 0, 0, 1}};
    struct native_address native;
    int error = winsock_bind_alone(socket, &address);
    if (error || !native_from_endpoint(&native, &(struct endpoint){.address = address}))
        return error ? error : -EAFNOSUPPORT;
    return win32_result(connect((SOCKET)socket, &native.any, native.length) == 0);
}

int wakeup_open(struct wakeup *wakeup) {
    int error = winsock_start();
    int socket = error ? error : winsock_open(AF_INET, SOCK_DGRAM);
    if (socket >= 0)
        socket = winsock_keep_unless(socket, connect_to_itself(socket));
    *wakeup = (struct wakeup){{socket, socket}};
    return MIN(socket, 0);
}

void wakeup_close(struct wakeup *wakeup) {
    closesocket((SOCKET)wakeup->descriptors[0]);
}

void wakeup_signal(const struct wakeup *wakeup) {
    /* A datagram is lost only when the socket is full, and then the wakeup is signalled already. */
    send((SOCKET)wakeup->descriptors[1], "", 1, 0);
}

void wakeup_clear(const struct wakeup *wakeup) {
    char signal;
    while (recv((SOCKET)wakeup->descriptors[0], &signal, 1, 0) > 0)
        continue;
}

/* No appender is ever without room here, because a write waits for it. */
void wakeup_wait(const struct wakeup *wakeup, const struct appender *appenders, size_t count,
                 int timeout_ms) {
    (void)appenders, (void)count;
    WSAPOLLFD watched = {.fd = (SOCKET)wakeup->descriptors[0], .events = POLLRDNORM};
    if (WSAPoll(&watched, 1, timeout_ms) > 0)
        wakeup_clear(wakeup);
}
