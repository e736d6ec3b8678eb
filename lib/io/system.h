/* The operating system's sockets, clocks and randomness: what real backends have in common. */
#pragma once

#include "base/buffer.h"
#include "io/io.h"

uint64_t system_now(struct io *io);
uint64_t system_wall_time(struct io *io);
/* How many minutes the local time is ahead of UTC at that moment. */
int system_zone_minutes(int64_t seconds);
/* Appends a time as strftime() writes it, in the local zone or in GMT; nothing if it won't fit. */
void system_format_time(int64_t seconds, bool is_local, const char *format, struct buffer *out);
bool system_random(struct io *io, void *bytes, size_t count);

/* Whether several sockets can be bound to one address. If not, listeners have only one each. */
bool system_has_socket_groups(void);
int system_listen(struct io *io, struct endpoint *endpoint, int backlog, int *sockets,
                  size_t count);
int system_probe(struct io *io, const struct endpoint *endpoint);
void system_unlisten(struct io *io, const struct endpoint *endpoint);
int system_accept(struct io *io, int listener, struct address *peer);
int system_connect(struct io *io, const struct endpoint *endpoint,
                   const struct connect_options *options);
int system_connect_result(struct io *io, int socket);
bool system_is_connected(struct io *io, int socket);
struct address system_local_address(struct io *io, int socket);

ptrdiff_t system_read(struct io *io, int socket, char *bytes, size_t size);
ptrdiff_t system_write(struct io *io, int socket, const struct slice *slices, size_t count,
                       bool end_follows);
enum peer_state system_peer_state(struct io *io, int socket);
void system_end_writing(struct io *io, int socket);
void system_close(struct io *io, int socket, bool reset);

int system_bind_datagrams(struct io *io, struct address *address, enum fragmentation fragmentation,
                          int *sockets, size_t count);
int system_probe_datagrams(struct io *io, const struct address *address);
int system_connect_datagrams(struct io *io, const struct address *address,
                             enum fragmentation fragmentation,
                             const struct connect_options *options);
ptrdiff_t system_receive(struct io *io, int socket, struct datagram *datagrams, size_t count);
ptrdiff_t system_send(struct io *io, int socket, const struct datagram *datagrams, size_t count);

/* These functions, as entries of a struct io_backend. */
#define SYSTEM_BACKEND_CALLS                                                                   \
    .has_system_sockets = true, .now = system_now, .wall_time = system_wall_time,              \
    .random = system_random, .listen = system_listen, .probe = system_probe,                   \
    .unlisten = system_unlisten, .accept = system_accept, .connect = system_connect,           \
    .connect_result = system_connect_result, .is_connected = system_is_connected,              \
    .local_address = system_local_address, .read = system_read, .write = system_write,         \
    .peer_state = system_peer_state, .end_writing = system_end_writing, .close = system_close, \
    .bind_datagrams = system_bind_datagrams, .probe_datagrams = system_probe_datagrams,        \
    .connect_datagrams = system_connect_datagrams, .receive = system_receive, .send = system_send

/* Sockets that someone else has bound. Failures are negated errno values. */

/* Whether the socket is bound to the endpoint, for datagrams or listening. Port 0 matches any. */
bool socket_is_bound_to(int descriptor, const struct endpoint *endpoint, bool datagrams);
MUST_USE int socket_duplicate(int socket);
/* Returns a duplicate that is set up like our own listeners, and writes back the port. */
MUST_USE int socket_adopt(int descriptor, struct address *address, bool datagrams,
                          enum fragmentation fragmentation);
void socket_set_backlog(int listener, int backlog);
