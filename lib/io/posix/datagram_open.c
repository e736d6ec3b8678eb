/* Opening UDP sockets. */
#include "io/posix/posix.h"

#include "io/system.h"

#include <netinet/udp.h>
#include <unistd.h>

static int forbid_fragments(int socket, bool ipv6) {
#if LINUX_FAST_PATHS
    /* This also ignores what ICMP says of the path, which anyone can forge. */
    return ipv6 ? posix_set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE)
                : posix_set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
#elif defined(IP_DONTFRAG)
    return ipv6 ? posix_set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 1)
                : posix_set_option(socket, IPPROTO_IP, IP_DONTFRAG, 1);
#else
    return ipv6 ? posix_set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 1) : 0;
#endif
}

static int ask_for_destinations(int socket, bool ipv6) {
    if (ipv6)
        return posix_set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
#ifdef IP_PKTINFO
    return posix_set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
#else
    return posix_set_option(socket, IPPROTO_IP, IP_RECVDSTADDR, 1);
#endif
}

static int prepare(int socket, const struct address *address, enum fragmentation fragmentation) {
#if LINUX_FAST_PATHS
    /* If the kernel refuses, it delivers datagrams one by one. */
    posix_set_option(socket, SOL_UDP, UDP_GRO, 1);
#endif
    return fragmentation == FRAGMENTS_FORBIDDEN
               ? forbid_fragments(socket, address->family == ADDRESS_IPV6)
               : 0;
}

int posix_prepare_bound_datagrams(int socket, const struct address *address,
                                  enum fragmentation fragmentation) {
    posix_set_option(socket, SOL_SOCKET, SO_RCVBUF, SHARED_DATAGRAM_BUFFER_BYTES);
    posix_set_option(socket, SOL_SOCKET, SO_SNDBUF, SHARED_DATAGRAM_BUFFER_BYTES);
    int error = prepare(socket, address, fragmentation);
    if (!error && address_is_wildcard(address))
        error = ask_for_destinations(socket, address->family == ADDRESS_IPV6);
    return error;
}

static int open_socket(const struct address *address, struct native_address *native) {
    if ((address->family != ADDRESS_IPV6 && address->family != ADDRESS_IPV4) ||
        !native_from_endpoint(native, &(struct endpoint){.address = *address}))
        return -EAFNOSUPPORT;
    return posix_socket(native->any.sa_family, SOCK_DGRAM);
}

static int open_bound(struct address *address, enum fragmentation fragmentation, bool shared) {
    struct native_address native;
    int socket = open_socket(address, &native);
    if (socket < 0)
        return socket;
    bool ipv6 = address->family == ADDRESS_IPV6;
    /* The port is chosen before sharing is on, or the system might pick another group's port. */
    bool chosen = address->port != 0;
    if ((chosen && posix_set_option(socket, SOL_SOCKET, SO_REUSEPORT, shared) < 0) ||
        (ipv6 && posix_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1) < 0) ||
        posix_prepare_bound_datagrams(socket, address, fragmentation) < 0 ||
        bind(socket, &native.any, native.length) < 0 ||
        (!chosen && posix_set_option(socket, SOL_SOCKET, SO_REUSEPORT, shared) < 0) ||
        getsockname(socket, &native.any, &native.length) < 0)
        return posix_close_failed(socket);
    address->port = native_to_address(&native).port;
    return socket;
}

int system_bind_datagrams(struct io *io, struct address *address, enum fragmentation fragmentation,
                          int *sockets, size_t count) {
    (void)io;
    for (size_t i = 0; i < count; i++) {
        /* Only Linux spreads flows over a group. Elsewhere one of the sockets gets every flow. */
        int socket = open_bound(address, fragmentation, true);
        if (socket < 0) {
            while (i > 0)
                close(sockets[--i]);
            return socket;
        }
        sockets[i] = socket;
    }
    return 0;
}

int system_probe_datagrams(struct io *io, const struct address *address) {
    (void)io;
    struct address bound = *address;
    return posix_close_probe(open_bound(&bound, FRAGMENTS_ALLOWED, false));
}

int system_connect_datagrams(struct io *io, const struct address *address,
                             enum fragmentation fragmentation,
                             const struct connect_options *options) {
    (void)io;
    struct native_address native;
    int socket = open_socket(address, &native);
    if (socket >= 0 &&
        (prepare(socket, address, fragmentation) < 0 || posix_bind_source(socket, options) < 0 ||
         connect(socket, &native.any, native.length) < 0))
        return posix_close_failed(socket);
    return socket;
}
