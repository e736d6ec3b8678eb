/* Reading and setting the options of a socket that is open already, such as one from the host. */
#include "io/posix/posix.h"

#include "io/socket_tuning.h"
#include "io/system.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

static bool option_is(int descriptor, int name, int expected) {
    int value = 0;
    socklen_t length = sizeof value;
    return getsockopt(descriptor, SOL_SOCKET, name, &value, &length) == 0 && value == expected;
}

bool socket_is_bound_to(int descriptor, const struct endpoint *endpoint, bool datagrams) {
    struct native_address native = {.length = sizeof native.local};
    if (getsockname(descriptor, &native.any, &native.length) < 0 ||
        !option_is(descriptor, SO_TYPE, datagrams ? SOCK_DGRAM : SOCK_STREAM) ||
        (!datagrams && option_is(descriptor, SO_ACCEPTCONN, 0)))
        return false;
    if (endpoint->path)
        return native.any.sa_family == AF_UNIX &&
               strncmp(native.local.sun_path, endpoint->path, sizeof native.local.sun_path) == 0;
    struct address bound = native_to_address(&native);
    bound.port = endpoint->address.port ? bound.port : 0;
    return address_equal(&bound, &endpoint->address);
}

int socket_adopt(int descriptor, struct address *address, bool datagrams,
                 enum fragmentation fragmentation) {
    int socket = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (socket < 0)
        return posix_error();
    bool is_tcp = !datagrams && address->family != ADDRESS_UNIX;
    if (fcntl(socket, F_SETFL, O_NONBLOCK) < 0 ||
        (is_tcp && posix_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) < 0) ||
        (datagrams && posix_prepare_bound_datagrams(socket, address, fragmentation) < 0))
        return posix_close_failed(socket);
    address->port = system_local_address(NULL, socket).port;
    return socket;
}

void socket_set_backlog(int listener, int backlog) {
    /* If this fails, the old backlog stays. */
    (void)listen(listener, backlog);
}

int socket_tune(int listener, const struct socket_tuning *tuning) {
    const struct {
        int level, name, value;
    } options[] = {
        {SOL_SOCKET, SO_SNDBUF, tuning->send_buffer_bytes},
        {SOL_SOCKET, SO_RCVBUF, tuning->receive_buffer_bytes},
#ifdef TCP_KEEPIDLE
        {IPPROTO_TCP, TCP_KEEPIDLE, tuning->keepalive_idle_seconds},
#else
        {IPPROTO_TCP, TCP_KEEPALIVE, tuning->keepalive_idle_seconds},
#endif
        {IPPROTO_TCP, TCP_KEEPINTVL, tuning->keepalive_interval_seconds},
        {IPPROTO_TCP, TCP_KEEPCNT, tuning->keepalive_probes},
    };
    int first_error = posix_set_option(listener, SOL_SOCKET, SO_KEEPALIVE, tuning->keepalive);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!options[i].value)
            continue;
        int error = posix_set_option(listener, options[i].level, options[i].name, options[i].value);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

bool socket_tcp_fact(int socket, enum tcp_fact fact, uint32_t *value) {
#ifdef __linux__
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    bool is_known = getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0;
    const uint32_t facts[] = {[TCP_FACT_ROUND_TRIP] = info.tcpi_rtt,
                              [TCP_FACT_ROUND_TRIP_VARIANCE] = info.tcpi_rttvar,
                              [TCP_FACT_CONGESTION_WINDOW] = info.tcpi_snd_cwnd,
                              [TCP_FACT_RECEIVE_SPACE] = info.tcpi_rcv_space};
    *value = facts[fact];
    return is_known;
#else
    (void)socket, (void)fact;
    *value = 0;
    return false;
#endif
}

void socket_limit_unsent(int socket, int bytes) {
#ifdef TCP_NOTSENT_LOWAT
    /* A Unix socket refuses the option, and works as before. */
    (void)posix_set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes);
#else
    (void)socket, (void)bytes;
#endif
}

uint32_t socket_unacknowledged_bytes(int socket) {
    int bytes = 0;
#if defined(SO_NWRITE)
    socklen_t length = sizeof bytes;
    bool is_known = getsockopt(socket, SOL_SOCKET, SO_NWRITE, &bytes, &length) == 0;
#elif defined(FIONWRITE)
    bool is_known = ioctl(socket, FIONWRITE, &bytes) == 0;
#else
    bool is_known = ioctl(socket, TIOCOUTQ, &bytes) == 0;
#endif
    return is_known && bytes > 0 ? (uint32_t)bytes : 0;
}
