/* Opening stream sockets: listening, accepting and connecting. */
#include "io/windows/win32.h"

#include "io/system.h"

int winsock_start(void) {
    WSADATA facts;
    int code = WSAStartup(MAKEWORD(2, 2), &facts);
    return code ? win32_error_of((DWORD)code) : 0;
}

int winsock_set_option(int socket, int level, int name, int value) {
    return win32_result(setsockopt((SOCKET)socket, level, name, (char *)&value, sizeof value) == 0);
}

int winsock_unblock(int socket) {
    return win32_result(ioctlsocket((SOCKET)socket, (long)FIONBIO, &(u_long){1}) == 0);
}

int winsock_poll(int socket, short events) {
    WSAPOLLFD asked = {.fd = (SOCKET)socket, .events = events};
    return WSAPoll(&asked, 1, 0) > 0 ? asked.revents : 0;
}

static int open_like(int family, int type, WSAPROTOCOL_INFOW *model) {
    SOCKET opened = WSASocketW(family, type, model ? FROM_PROTOCOL_INFO : 0, model, 0,
                               WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (opened == INVALID_SOCKET)
        return win32_error();
    return winsock_keep_unless((int)opened, winsock_unblock((int)opened));
}

int winsock_open(int family, int type) {
    int socket = open_like(family, type, NULL);
    /* A log opens its socket before any worker has started Winsock. */
    if (socket < 0 && WSAGetLastError() == WSANOTINITIALISED && winsock_start() == 0)
        socket = open_like(family, type, NULL);
    return socket;
}

int socket_duplicate(int socket) {
    WSAPROTOCOL_INFOW model;
    if (WSADuplicateSocketW((SOCKET)socket, GetCurrentProcessId(), &model) != 0)
        return win32_error();
    return open_like(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &model);
}

bool system_has_socket_groups(void) {
    return false;
}

int winsock_bind_alone(int socket, struct address *address) {
    struct native_address native;
    if (!native_from_endpoint(&native, &(struct endpoint){.address = *address}))
        return -EAFNOSUPPORT;
    /* Without this, another program could bind a narrower address and take our clients. */
    int error = winsock_set_option(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, 1);
    if (!error && address->family == ADDRESS_IPV6)
        error = winsock_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (!error)
        error = win32_result(bind((SOCKET)socket, &native.any, native.length) == 0);
    if (!error)
        address->port = system_local_address(NULL, socket).port;
    return error;
}

static int open_stream(const struct address *address) {
    if (address->family == ADDRESS_UNIX)
        return -EAFNOSUPPORT;
    int socket = winsock_open(address->family == ADDRESS_IPV6 ? AF_INET6 : AF_INET, SOCK_STREAM);
    if (socket < 0)
        return socket;
    return winsock_keep_unless(socket, winsock_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1));
}

static int open_bound(struct address *address) {
    int socket = open_stream(address);
    return socket < 0 ? socket : winsock_keep_unless(socket, winsock_bind_alone(socket, address));
}

int system_probe(struct io *io, const struct endpoint *endpoint) {
    (void)io;
    struct address address = endpoint->address;
    return winsock_close_probe(open_bound(&address));
}

/* Windows takes a plain number as at most 200, and a negated one as the length that is wanted. */
static int start_listening(int socket, int backlog) {
    return win32_result(listen((SOCKET)socket, backlog > 200 ? -MIN(backlog, 65535) : backlog) ==
                        0);
}

void socket_set_backlog(int listener, int backlog) {
    /* Windows keeps the first backlog of a socket that is listening already. */
    start_listening(listener, backlog);
}

int system_listen(struct io *io, struct endpoint *endpoint, int backlog, int *sockets,
                  size_t count) {
    (void)io;
    int socket = count == 1 ? open_bound(&endpoint->address) : -EOPNOTSUPP;
    if (socket >= 0)
        socket = winsock_keep_unless(socket, start_listening(socket, backlog));
    sockets[0] = socket;
    return MIN(socket, 0);
}

void system_unlisten(struct io *io, const struct endpoint *endpoint) {
    (void)io, (void)endpoint;
}

/* The new socket has its listener's options, and is non-blocking as that is. */
int system_accept(struct io *io, int listener, struct address *peer) {
    (void)io;
    struct native_address native = {.length = sizeof native.ipv6};
    SOCKET accepted = accept((SOCKET)listener, &native.any, &native.length);
    if (accepted == INVALID_SOCKET) {
        int error = win32_error();
        return error == -ECONNRESET ? -ECONNABORTED : error;
    }
    SetHandleInformation(handle_of((int)accepted), HANDLE_FLAG_INHERIT, 0);
    *peer = native_to_address(&native);
    return (int)accepted;
}

int winsock_bind_source(int socket, const struct connect_options *options) {
    if (!options || options->source.family == ADDRESS_NONE)
        return 0;
    struct native_address native;
    if (options->is_transparent)
        return -EOPNOTSUPP;
    if (!native_from_endpoint(&native, &(struct endpoint){.address = options->source}))
        return -EAFNOSUPPORT;
    return win32_result(bind((SOCKET)socket, &native.any, native.length) == 0);
}

static int start_connecting(int socket, const struct endpoint *endpoint,
                            const struct connect_options *options) {
    struct native_address native;
    int error = native_from_endpoint(&native, endpoint) ? 0 : -EAFNOSUPPORT;
    if (!error && options && options->keepalive)
        error = winsock_set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (!error)
        error = winsock_bind_source(socket, options);
    if (!error)
        error = win32_result(connect((SOCKET)socket, &native.any, native.length) == 0);
    return error == IO_AGAIN ? 0 : error;
}

int system_connect(struct io *io, const struct endpoint *endpoint,
                   const struct connect_options *options) {
    (void)io;
    int socket = open_stream(&endpoint->address);
    return socket < 0 ? socket
                      : winsock_keep_unless(socket, start_connecting(socket, endpoint, options));
}

int system_connect_result(struct io *io, int socket) {
    (void)io;
    int code = 0;
    int length = sizeof code;
    if (getsockopt((SOCKET)socket, SOL_SOCKET, SO_ERROR, (char *)&code, &length) != 0)
        return win32_error();
    return code ? win32_error_of((DWORD)code) : 0;
}

/* getpeername() can't tell, since it answers while a connection is still being made. */
bool system_is_connected(struct io *io, int socket) {
    (void)io;
    return (winsock_poll(socket, POLLWRNORM) & (POLLWRNORM | POLLERR)) == POLLWRNORM;
}

struct address system_local_address(struct io *io, int socket) {
    (void)io;
    struct native_address native = {.length = sizeof native.local};
    return getsockname((SOCKET)socket, &native.any, &native.length) == 0
               ? native_to_address(&native)
               : (struct address){0};
}
