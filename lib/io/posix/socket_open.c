/* Opening stream sockets: listening, accepting and connecting. */
#include "io/posix/posix.h"

#include "io/deputy.h"
#include "io/system.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

int posix_close_failed(int descriptor) {
    int error = posix_error();
    close(descriptor);
    return error;
}

int posix_set_option(int socket, int level, int name, int value) {
    return setsockopt(socket, level, name, &value, sizeof value) == 0 ? 0 : posix_error();
}

#if LINUX_FAST_PATHS

int posix_socket(int family, int type) {
    int created = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return created < 0 ? posix_error() : created;
}

/* The new socket inherits TCP_NODELAY from its listener. */
static int accept_native(int listener, struct native_address *peer) {
    int accepted = accept4(listener, &peer->any, &peer->length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    return accepted < 0 ? posix_error() : accepted;
}

#else

static int set_flags(int socket) {
    if (socket < 0)
        return posix_error();
    if (fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 || fcntl(socket, F_SETFL, O_NONBLOCK) < 0)
        return posix_close_failed(socket);
    return socket;
}

int posix_socket(int family, int type) {
    return set_flags(socket(family, type, 0));
}

static int accept_native(int listener, struct native_address *peer) {
    int accepted = set_flags(accept(listener, &peer->any, &peer->length));
    if (accepted >= 0 && peer->any.sa_family != AF_UNIX)
        posix_set_option(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
    return accepted;
}

#endif

static int open_stream(const struct endpoint *endpoint, struct native_address *native) {
    if (!native_from_endpoint(native, endpoint))
        return -ENAMETOOLONG;
    int socket = posix_socket(native->any.sa_family, SOCK_STREAM);
    if (socket >= 0 && native->any.sa_family != AF_UNIX &&
        posix_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) < 0)
        return posix_close_failed(socket);
    return socket;
}

static int open_bound(const struct endpoint *endpoint, bool shared) {
    struct native_address native;
    int socket = open_stream(endpoint, &native);
    if (socket < 0)
        return socket;
    int family = native.any.sa_family;
    if ((family != AF_UNIX && posix_set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) < 0) ||
        (family != AF_UNIX && posix_set_option(socket, SOL_SOCKET, SO_REUSEPORT, shared) < 0) ||
        (family == AF_INET6 && posix_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1) < 0) ||
        bind(socket, &native.any, native.length) < 0)
        return posix_close_failed(socket);
    return socket;
}

/* A socket file that nobody answers on was left by a crash, and would block every restart. */
static int probe_socket_file(struct io *io, const struct endpoint *endpoint) {
    struct stat status;
    if (lstat(endpoint->path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return -EEXIST;
    int socket = system_connect(io, endpoint, NULL);
    if (socket == -ECONNREFUSED)
        return unlink(endpoint->path) == 0 ? 0 : posix_error();
    posix_close_probe(socket);
    return -EADDRINUSE;
}

int system_probe(struct io *io, const struct endpoint *endpoint) {
    if (endpoint->address.family == ADDRESS_UNIX)
        return probe_socket_file(io, endpoint);
    return posix_close_probe(open_bound(endpoint, false));
}

/* Anyone who can reach the socket's folder may connect, whatever the umask. */
static int open_to_all(const char *path) {
    const mode_t mode = 0666;
    if (fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    /* The call above fails on a link, or without /proc. The path may become a link any time. */
    return deputy_may_follow_link(path) ? chmod(path, mode) : 0;
}

static int open_listener(struct endpoint *endpoint, int backlog) {
    int socket = open_bound(endpoint, true);
    if (socket < 0)
        return socket;
    struct native_address bound = {.length = sizeof bound.local};
    if ((endpoint->path && open_to_all(endpoint->path) < 0) || listen(socket, backlog) < 0 ||
        getsockname(socket, &bound.any, &bound.length) < 0)
        return posix_close_failed(socket);
    endpoint->address.port = native_to_address(&bound).port;
    return socket;
}

/* macOS would give every client to one socket of a group. */
bool system_has_socket_groups(void) {
#ifdef __APPLE__
    return false;
#else
    return true;
#endif
}

int socket_duplicate(int socket) {
    return descriptor_duplicate(socket);
}

int system_listen(struct io *io, struct endpoint *endpoint, int backlog, int *sockets,
                  size_t count) {
    (void)io;
    /* Only Linux spreads connections over a group, and only for IP. Otherwise they share one. */
    bool grouped = LINUX_FAST_PATHS && endpoint->address.family != ADDRESS_UNIX;
    for (size_t i = 0; i < count; i++) {
        int socket =
            i == 0 || grouped ? open_listener(endpoint, backlog) : descriptor_duplicate(sockets[0]);
        if (socket < 0) {
            while (i > 0)
                close(sockets[--i]);
            return socket;
        }
        sockets[i] = socket;
    }
    return 0;
}

void system_unlisten(struct io *io, const struct endpoint *endpoint) {
    (void)io;
    if (endpoint->address.family == ADDRESS_UNIX)
        unlink(endpoint->path);
}

int system_accept(struct io *io, int listener, struct address *peer) {
    (void)io;
    struct native_address native = {.length = sizeof native.local};
    int accepted = accept_native(listener, &native);
    *peer = native_to_address(&native);
    return accepted;
}

static int allow_foreign_source(int socket, bool ipv6) {
#if defined(IP_TRANSPARENT) && defined(IPV6_TRANSPARENT)
    return ipv6 ? posix_set_option(socket, IPPROTO_IPV6, IPV6_TRANSPARENT, 1)
                : posix_set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1);
#else
    (void)socket, (void)ipv6;
    errno = EOPNOTSUPP;
    return -EOPNOTSUPP;
#endif
}

int posix_bind_source(int socket, const struct connect_options *options) {
    if (!options || options->source.family == ADDRESS_NONE)
        return 0;
    const struct address *source = &options->source;
    struct native_address native;
    if (!native_from_endpoint(&native, &(struct endpoint){.address = *source}))
        return -EAFNOSUPPORT;
    if (options->is_transparent && allow_foreign_source(socket, source->family == ADDRESS_IPV6) < 0)
        return posix_error();
    if (source->port)
        posix_set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#ifdef IP_BIND_ADDRESS_NO_PORT
    /* The port is then chosen at connect(), so that different servers can share source ports. */
    posix_set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
#endif
    return bind(socket, &native.any, native.length) < 0 ? posix_error() : 0;
}

static int apply_connect_options(int socket, const struct connect_options *options) {
    int error = options->keepalive ? posix_set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1) : 0;
    return error ? error : posix_bind_source(socket, options);
}

int system_connect(struct io *io, const struct endpoint *endpoint,
                   const struct connect_options *options) {
    (void)io;
    struct native_address native;
    int socket = open_stream(endpoint, &native);
    if (socket >= 0 && options && !endpoint->path && apply_connect_options(socket, options) < 0)
        return posix_close_failed(socket);
    if (socket >= 0 && connect(socket, &native.any, native.length) < 0 && errno != EINPROGRESS)
        return posix_close_failed(socket);
    return socket;
}

int system_connect_result(struct io *io, int socket) {
    (void)io;
    int error = 0;
    socklen_t length = sizeof error;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &length) < 0 ? posix_error() : -error;
}

bool system_is_connected(struct io *io, int socket) {
    (void)io;
    struct native_address native = {.length = sizeof native.local};
    return getpeername(socket, &native.any, &native.length) == 0;
}

struct address system_local_address(struct io *io, int socket) {
    (void)io;
    struct native_address native = {.length = sizeof native.local};
    return getsockname(socket, &native.any, &native.length) < 0 ? (struct address){0}
                                                                : native_to_address(&native);
}
