/* Opening UDP sockets, and moving their datagrams one at a time. */
#include "io/windows/win32.h"

#include "io/system.h"

#include <mswsock.h>
#include <stdalign.h>

#ifndef SIO_UDP_NETRESET
#define SIO_UDP_NETRESET _WSAIOW(IOC_VENDOR, 15)
#endif

static int forbid_fragments(int socket, const struct address *address,
                            enum fragmentation fragmentation) {
    if (fragmentation == FRAGMENTS_ALLOWED)
        return 0;
    return address->family == ADDRESS_IPV6
               ? winsock_set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 1)
               : winsock_set_option(socket, IPPROTO_IP, IP_DONTFRAGMENT, 1);
}

static void switch_off(int socket, DWORD control) {
    DWORD length;
    WSAIoctl((SOCKET)socket, control, &(BOOL){FALSE}, sizeof(BOOL), NULL, 0, &length, NULL, NULL);
}

int winsock_prepare_bound_datagrams(int socket, const struct address *address,
                                    enum fragmentation fragmentation) {
    winsock_set_option(socket, SOL_SOCKET, SO_RCVBUF, SHARED_DATAGRAM_BUFFER_BYTES);
    winsock_set_option(socket, SOL_SOCKET, SO_SNDBUF, SHARED_DATAGRAM_BUFFER_BYTES);
    /* An ICMP error about one peer would otherwise fail a read of the socket that all share. */
    switch_off(socket, SIO_UDP_CONNRESET);
    switch_off(socket, SIO_UDP_NETRESET);
    int error = forbid_fragments(socket, address, fragmentation);
    if (error || !address_is_wildcard(address))
        return error;
    return address->family == ADDRESS_IPV6
               ? winsock_set_option(socket, IPPROTO_IPV6, IPV6_PKTINFO, 1)
               : winsock_set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
}

static int open_socket(const struct address *address) {
    if (address->family != ADDRESS_IPV6 && address->family != ADDRESS_IPV4)
        return -EAFNOSUPPORT;
    return winsock_open(address->family == ADDRESS_IPV6 ? AF_INET6 : AF_INET, SOCK_DGRAM);
}

static int open_bound(struct address *address, enum fragmentation fragmentation) {
    int socket = open_socket(address);
    if (socket < 0)
        return socket;
    int error = winsock_prepare_bound_datagrams(socket, address, fragmentation);
    return winsock_keep_unless(socket, error ? error : winsock_bind_alone(socket, address));
}

int system_bind_datagrams(struct io *io, struct address *address, enum fragmentation fragmentation,
                          int *sockets, size_t count) {
    (void)io;
    sockets[0] = count == 1 ? open_bound(address, fragmentation) : -EOPNOTSUPP;
    return MIN(sockets[0], 0);
}

int system_probe_datagrams(struct io *io, const struct address *address) {
    (void)io;
    struct address bound = *address;
    return winsock_close_probe(open_bound(&bound, FRAGMENTS_ALLOWED));
}

int system_connect_datagrams(struct io *io, const struct address *address,
                             enum fragmentation fragmentation,
                             const struct connect_options *options) {
    (void)io;
    struct native_address native;
    int socket = native_from_endpoint(&native, &(struct endpoint){.address = *address})
                     ? open_socket(address)
                     : -EAFNOSUPPORT;
    if (socket < 0)
        return socket;
    int error = forbid_fragments(socket, address, fragmentation);
    if (!error)
        error = winsock_bind_source(socket, options);
    if (!error)
        error = win32_result(connect((SOCKET)socket, &native.any, native.length) == 0);
    return winsock_keep_unless(socket, error);
}

/* Winsock calls it a reset when ICMP says that nothing listens on the peer's port. */
static int datagram_error(void) {
    int error = win32_error();
    return error == -ECONNRESET ? -ECONNREFUSED : error;
}

/* The one control message that a datagram has here, which holds its local address. */
struct note {
    WSACMSGHDR header;
    alignas(WSACMSGHDR) union {
        IN_PKTINFO ipv4;
        IN6_PKTINFO ipv6;
    };
};

static struct address address_in(const struct note *note) {
    struct address address = {0};
    if (note->header.cmsg_level == IPPROTO_IP && note->header.cmsg_type == IP_PKTINFO) {
        address.family = ADDRESS_IPV4;
        memcpy(address.ip, &note->ipv4.ipi_addr, sizeof note->ipv4.ipi_addr);
    } else if (note->header.cmsg_level == IPPROTO_IPV6 && note->header.cmsg_type == IPV6_PKTINFO) {
        address.family = ADDRESS_IPV6;
        memcpy(address.ip, &note->ipv6.ipi6_addr, sizeof note->ipv6.ipi6_addr);
    }
    return address;
}

static WSABUF note_source(struct note *note, const struct address *source) {
    bool ipv6 = source->family == ADDRESS_IPV6;
    size_t size = ipv6 ? sizeof note->ipv6 : sizeof note->ipv4;
    *note = (struct note){.header = {WSA_CMSG_LEN(size), ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
                                     ipv6 ? IPV6_PKTINFO : IP_PKTINFO}};
    /* Both kinds start with the address. */
    memcpy(&note->ipv6, source->ip, ipv6 ? sizeof(IN6_ADDR) : sizeof(IN_ADDR));
    return (WSABUF){(ULONG)WSA_CMSG_SPACE(size), (char *)note};
}

static int receive_one(LPFN_WSARECVMSG receive, int socket, struct datagram *datagram) {
    struct native_address peer = {0};
    struct note note = {0};
    WSAMSG message = {.name = &peer.any,
                      .namelen = sizeof peer.ipv6,
                      .lpBuffers = &(WSABUF){DATAGRAM_ROOM, datagram->bytes},
                      .dwBufferCount = 1,
                      .Control = {sizeof note, (char *)&note}};
    DWORD length = 0;
    if (receive((SOCKET)socket, &message, &length, NULL, NULL) != 0)
        return datagram_error();
    datagram->length = datagram->segment = length;
    datagram->peer = native_to_address(&peer);
    datagram->local = address_in(&note);
    return 0;
}

ptrdiff_t system_receive(struct io *io, int socket, struct datagram *datagrams, size_t count) {
    (void)io;
    /* The function belongs to the socket's provider, and has no exported name. */
    GUID name = WSAID_WSARECVMSG;
    LPFN_WSARECVMSG receive;
    DWORD length;
    if (WSAIoctl((SOCKET)socket, SIO_GET_EXTENSION_FUNCTION_POINTER, &name, sizeof name, &receive,
                 sizeof receive, &length, NULL, NULL) != 0)
        return win32_error();
    size_t done = 0;
    int error = 0;
    while (done < MIN(count, DATAGRAM_BATCH) &&
           !(error = receive_one(receive, socket, &datagrams[done])))
        done++;
    return done ? (ptrdiff_t)done : error;
}

/* Once a part of a GSO batch has gone it counts as sent, and any failure after that as loss. */
static int send_segments(int socket, const struct datagram *datagram) {
    struct native_address peer;
    struct note note;
    WSABUF vector;
    WSAMSG message = {.lpBuffers = &vector, .dwBufferCount = 1};
    if (datagram->peer.family != ADDRESS_NONE &&
        native_from_endpoint(&peer, &(struct endpoint){.address = datagram->peer})) {
        message.name = &peer.any;
        message.namelen = peer.length;
    }
    if (datagram->local.family != ADDRESS_NONE)
        message.Control = note_source(&note, &datagram->local);
    size_t step = datagram->segment ? datagram->segment : datagram->length;
    size_t offset = 0;
    do {
        DWORD sent;
        vector = (WSABUF){(ULONG)MIN(step, datagram->length - offset), datagram->bytes + offset};
        if (WSASendMsg((SOCKET)socket, &message, 0, &sent, NULL, NULL) != 0 && offset == 0)
            return datagram_error();
        offset += step;
    } while (offset < datagram->length);
    return 0;
}

ptrdiff_t system_send(struct io *io, int socket, const struct datagram *datagrams, size_t count) {
    (void)io;
    size_t done = 0;
    int error = 0;
    while (done < MIN(count, DATAGRAM_BATCH) && !(error = send_segments(socket, &datagrams[done])))
        done++;
    return done ? (ptrdiff_t)done : error;
}
