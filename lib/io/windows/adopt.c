/* Reading and setting the options of a socket that is open already, such as one from the host. */
#include "io/windows/win32.h"

#include "io/socket_tuning.h"
#include "io/system.h"

#include <mstcpip.h>

/* Windows 10 has these from version 1709 on, but mingw-w64's older headers don't. */
#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE 3
#define TCP_KEEPCNT 16
#define TCP_KEEPINTVL 17
#endif

static int option_of(int socket, int name) {
    int value = 0;
    int length = sizeof value;
    return getsockopt((SOCKET)socket, SOL_SOCKET, name, (char *)&value, &length) == 0 ? value : 0;
}

bool socket_is_bound_to(int descriptor, const struct endpoint *endpoint, bool datagrams) {
    if (endpoint->path ||
        option_of(descriptor, SO_TYPE) != (datagrams ? SOCK_DGRAM : SOCK_STREAM) ||
        (!datagrams && !option_of(descriptor, SO_ACCEPTCONN)))
        return false;
    struct address bound = system_local_address(NULL, descriptor);
    bound.port = endpoint->address.port ? bound.port : 0;
    return address_equal(&bound, &endpoint->address);
}

int socket_adopt(int descriptor, struct address *address, bool datagrams,
                 enum fragmentation fragmentation) {
    int socket = socket_duplicate(descriptor);
    if (socket < 0)
        return socket;
    address->port = system_local_address(NULL, socket).port;
    return winsock_keep_unless(
        socket, datagrams ? winsock_prepare_bound_datagrams(socket, address, fragmentation)
                          : winsock_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1));
}

static void tune(int socket, int level, int name, int value, int *first_error) {
    int error = value ? winsock_set_option(socket, level, name, value) : 0;
    *first_error = *first_error ? *first_error : error;
}

int socket_tune(int listener, const struct socket_tuning *tuning) {
    int error = winsock_set_option(listener, SOL_SOCKET, SO_KEEPALIVE, tuning->keepalive);
    tune(listener, SOL_SOCKET, SO_SNDBUF, tuning->send_buffer_bytes, &error);
    tune(listener, SOL_SOCKET, SO_RCVBUF, tuning->receive_buffer_bytes, &error);
    tune(listener, IPPROTO_TCP, TCP_KEEPIDLE, tuning->keepalive_idle_seconds, &error);
    tune(listener, IPPROTO_TCP, TCP_KEEPINTVL, tuning->keepalive_interval_seconds, &error);
    tune(listener, IPPROTO_TCP, TCP_KEEPCNT, tuning->keepalive_probes, &error);
    return error;
}

static bool read_tcp_info(int socket, TCP_INFO_v0 *info) {
    DWORD version = 0;
    DWORD length;
    return WSAIoctl((SOCKET)socket, SIO_TCP_INFO, &version, sizeof version, info, sizeof *info,
                    &length, NULL, NULL) == 0;
}

bool socket_tcp_fact(int socket, enum tcp_fact fact, uint32_t *value) {
    TCP_INFO_v0 info = {0};
    bool is_known = read_tcp_info(socket, &info);
    const uint32_t facts[] = {[TCP_FACT_ROUND_TRIP] = info.RttUs,
                              [TCP_FACT_CONGESTION_WINDOW] = info.Cwnd / MAX(info.Mss, 1),
                              [TCP_FACT_RECEIVE_SPACE] = info.RcvWnd};
    *value = facts[fact];
    return is_known && fact != TCP_FACT_ROUND_TRIP_VARIANCE;
}

/* Windows has no such limit, but by itself keeps a socket's buffer near what the path can hold. */
void socket_limit_unsent(int socket, int bytes) {
    (void)socket, (void)bytes;
}

/* Windows counts the bytes in flight, but not those that have yet to be sent. */
uint32_t socket_unacknowledged_bytes(int socket) {
    TCP_INFO_v0 info;
    return read_tcp_info(socket, &info) ? info.BytesInFlight : 0;
}
