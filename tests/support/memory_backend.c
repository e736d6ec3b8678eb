/* Sockets, a clock and randomness, all in memory. */
#include "memory_backend.h"

#include "base/table.h"
#include "io/file.h"

enum {
    MOST_SOCKETS = 1024,
    FIRST_EPHEMERAL_PORT = 40000
};
#define USUAL_CAPACITY (128 * KIB)
#define WALL_TIME_AT_START (UINT64_C(1700000000) * SECOND)

enum socket_state {
    SOCKET_FREE,
    SOCKET_LISTENING,
    SOCKET_CONNECTING,
    SOCKET_QUEUED,
    SOCKET_OPEN,
    SOCKET_DATAGRAM
};

struct memory_socket {
    enum socket_state state;
    uint16_t port;        /* A listener's port, also in the sockets that it has queued. */
    uint16_t remote_port; /* Set for a connected datagram socket. */
    struct memory_socket *peer;
    struct buffer inbox; /* Each datagram follows its envelope. */
    bool inbox_ended;
    int error;
    struct io_watch *watch;
};

struct envelope {
    size_t length;
    uint16_t sender;
};

static struct memory_network *network_of(struct io *io) {
    return CONTAINER_OF(io, struct memory_network, io);
}

static struct memory_socket *socket_at(struct io *io, int descriptor) {
    return &network_of(io)->sockets[descriptor];
}

static uint64_t next_random(struct memory_network *network) {
    return table_hash(TEXT(""), network->random_state += 0x9e3779b97f4a7c15U);
}

static size_t maybe_shorten(struct memory_network *network, size_t count) {
    if (count < 2 || next_random(network) % 100 >= network->short_percent)
        return count;
    return 1 + (size_t)(next_random(network) % (count - 1));
}

static int find_socket(struct io *io, enum socket_state state, uint16_t port) {
    for (int i = 0; i <= network_of(io)->highest_socket + 1 && i < MOST_SOCKETS; i++)
        if (socket_at(io, i)->state == state && socket_at(io, i)->port == port)
            return i;
    return IO_NO_DESCRIPTOR;
}

static int open_socket(struct io *io, enum socket_state state, uint16_t port) {
    int descriptor = find_socket(io, SOCKET_FREE, 0);
    if (descriptor < 0)
        return -EMFILE;
    *socket_at(io, descriptor) = (struct memory_socket){
        .state = state,
        .port = port,
        .inbox = buffer_growing(NULL, 0, network_of(io)->memory, SIZE_MAX / 2)};
    network_of(io)->open_sockets++;
    network_of(io)->highest_socket = MAX(network_of(io)->highest_socket, descriptor);
    return descriptor;
}

static void release_socket(struct io *io, struct memory_socket *socket, bool reset) {
    if (socket->peer) {
        socket->peer->peer = NULL;
        socket->peer->inbox_ended = true;
        /* As TCP does, closing with bytes unread resets. */
        socket->peer->error = reset || socket->inbox.length ? -ECONNRESET : 0;
    }
    buffer_release(&socket->inbox);
    *socket = (struct memory_socket){0};
    network_of(io)->open_sockets--;
}

static void memory_close(struct io *io, int descriptor, bool reset) {
    struct memory_socket *socket = socket_at(io, descriptor);
    int queued;
    while (socket->state == SOCKET_LISTENING &&
           (queued = find_socket(io, SOCKET_QUEUED, socket->port)) >= 0)
        release_socket(io, socket_at(io, queued), true);
    release_socket(io, socket, reset);
}

static int memory_probe(struct io *io, const struct endpoint *endpoint) {
    return find_socket(io, SOCKET_LISTENING, endpoint->address.port) < 0 ? 0 : -EADDRINUSE;
}

static int memory_listen(struct io *io, struct endpoint *endpoint, int backlog, int *sockets,
                         size_t count) {
    (void)backlog;
    if (count != 1)
        return -EOPNOTSUPP;
    sockets[0] = open_socket(io, SOCKET_LISTENING, endpoint->address.port);
    return MIN(sockets[0], 0);
}

static void memory_unlisten(struct io *io, const struct endpoint *endpoint) {
    (void)io, (void)endpoint;
}

static int memory_accept(struct io *io, int listener, struct address *peer) {
    network_of(io)->calls.accepts++;
    if (network_of(io)->accept_error)
        return network_of(io)->accept_error;
    int descriptor = find_socket(io, SOCKET_QUEUED, socket_at(io, listener)->port);
    if (descriptor < 0)
        return IO_AGAIN;
    socket_at(io, descriptor)->state = SOCKET_OPEN;
    *peer = (struct address){
        {127, 0, 0, 1}, (uint16_t)(FIRST_EPHEMERAL_PORT + descriptor), ADDRESS_IPV4};
    return descriptor;
}

static int memory_connect(struct io *io, const struct endpoint *endpoint,
                          const struct connect_options *options) {
    (void)options;
    bool hangs = network_of(io)->connections_hang;
    int near = open_socket(io, hangs ? SOCKET_CONNECTING : SOCKET_OPEN, 0);
    if (near < 0 || hangs)
        return near;
    uint16_t port = endpoint->address.port;
    int far = find_socket(io, SOCKET_LISTENING, port) < 0 ? -ECONNREFUSED
                                                          : open_socket(io, SOCKET_QUEUED, port);
    if (far < 0) {
        socket_at(io, near)->error = far;
        return near;
    }
    socket_at(io, near)->peer = socket_at(io, far);
    socket_at(io, far)->peer = socket_at(io, near);
    return near;
}

static int memory_connect_result(struct io *io, int descriptor) {
    return socket_at(io, descriptor)->error;
}

/* Never true, so that tests take the path of a connection to another machine. */
static bool memory_is_connected(struct io *io, int descriptor) {
    (void)io, (void)descriptor;
    return false;
}

static struct address memory_local_address(struct io *io, int descriptor) {
    return (struct address){{127, 0, 0, 1}, socket_at(io, descriptor)->port, ADDRESS_IPV4};
}

static void take_from(struct buffer *inbox, void *bytes, size_t count) {
    memcpy(bytes, inbox->data, count);
    inbox->length -= count;
    memmove(inbox->data, inbox->data + count, inbox->length);
}

static ptrdiff_t memory_read(struct io *io, int descriptor, char *bytes, size_t size) {
    struct memory_socket *socket = socket_at(io, descriptor);
    struct buffer *inbox = &socket->inbox;
    network_of(io)->calls.reads++;
    if (inbox->length == 0)
        return socket->error ? socket->error : socket->inbox_ended ? 0 : IO_AGAIN;
    size_t count = maybe_shorten(network_of(io), MIN(size, inbox->length));
    take_from(inbox, bytes, count);
    return (ptrdiff_t)count;
}

static size_t room_at(const struct memory_network *network, const struct memory_socket *socket) {
    return network->socket_capacity - MIN(network->socket_capacity, socket->inbox.length);
}

static ptrdiff_t deliver(struct buffer *inbox, const struct slice *slice, size_t count) {
    char *room = buffer_reserve(inbox, count);
    if (!room)
        return -ENOMEM;
    if (!slice_is_file(slice))
        memcpy(room, slice->data, count);
    else if (file_read(slice->owner->file, room, count, slice->offset) != (ptrdiff_t)count)
        return -ENODATA;
    inbox->length += count;
    return (ptrdiff_t)count;
}

static ptrdiff_t memory_write(struct io *io, int descriptor, const struct slice *slices,
                              size_t count, bool end_follows) {
    (void)end_follows;
    struct memory_network *network = network_of(io);
    struct memory_socket *peer = socket_at(io, descriptor)->peer;
    network->calls.writes++;
    if (!peer || peer->inbox_ended)
        return -EPIPE;
    size_t offered = 0;
    for (size_t i = 0; i < count; i++)
        offered += slices[i].length;
    size_t taken = maybe_shorten(network, MIN(offered, room_at(network, peer)));
    for (size_t left = taken; left; slices++) {
        ptrdiff_t delivered = deliver(&peer->inbox, slices, MIN(left, slices->length));
        if (delivered < 0)
            return delivered;
        left -= (size_t)delivered;
    }
    return taken ? (ptrdiff_t)taken : IO_AGAIN;
}

/* As with TCP, a plain close looks like a half-close until something is written. */
static enum peer_state memory_peer_state(struct io *io, int descriptor) {
    const struct memory_socket *socket = socket_at(io, descriptor);
    return socket->error ? PEER_GONE : socket->inbox_ended ? PEER_HAS_ENDED : PEER_IS_OPEN;
}

static void memory_end_writing(struct io *io, int descriptor) {
    if (socket_at(io, descriptor)->peer)
        socket_at(io, descriptor)->peer->inbox_ended = true;
}

static int memory_probe_datagrams(struct io *io, const struct address *address) {
    return find_socket(io, SOCKET_DATAGRAM, address->port) < 0 ? 0 : -EADDRINUSE;
}

static int memory_bind_datagrams(struct io *io, struct address *address,
                                 enum fragmentation fragmentation, int *sockets, size_t count) {
    (void)fragmentation;
    sockets[0] = count == 1 ? open_socket(io, SOCKET_DATAGRAM, address->port) : -EOPNOTSUPP;
    return MIN(sockets[0], 0);
}

static int memory_connect_datagrams(struct io *io, const struct address *address,
                                    enum fragmentation fragmentation,
                                    const struct connect_options *options) {
    (void)fragmentation, (void)options;
    int descriptor = open_socket(io, SOCKET_DATAGRAM, 0);
    if (descriptor >= 0) {
        socket_at(io, descriptor)->port = (uint16_t)(FIRST_EPHEMERAL_PORT + descriptor);
        socket_at(io, descriptor)->remote_port = address->port;
    }
    return descriptor;
}

static ptrdiff_t memory_receive(struct io *io, int descriptor, struct datagram *datagrams,
                                size_t count) {
    struct buffer *inbox = &socket_at(io, descriptor)->inbox;
    network_of(io)->calls.reads++;
    size_t filled = 0;
    for (struct envelope envelope; filled < count && inbox->length; filled++) {
        take_from(inbox, &envelope, sizeof envelope);
        char *bytes = datagrams[filled].bytes;
        take_from(inbox, bytes, envelope.length);
        datagrams[filled] =
            (struct datagram){bytes, envelope.length, envelope.length,
                              .peer = {{127, 0, 0, 1}, envelope.sender, ADDRESS_IPV4}};
    }
    return filled ? (ptrdiff_t)filled : IO_AGAIN;
}

/* The datagram is lost if no socket has the port, or that socket is full. */
static void post(struct io *io, uint16_t sender, uint16_t port, struct text payload) {
    int descriptor = find_socket(io, SOCKET_DATAGRAM, port);
    if (descriptor < 0 || !room_at(network_of(io), socket_at(io, descriptor)))
        return;
    struct buffer *inbox = &socket_at(io, descriptor)->inbox;
    struct envelope envelope = {payload.length, sender};
    if (!buffer_reserve(inbox, sizeof envelope + payload.length))
        return;
    buffer_append(inbox, (struct text){(const char *)&envelope, sizeof envelope});
    buffer_append(inbox, payload);
}

static ptrdiff_t memory_send(struct io *io, int descriptor, const struct datagram *datagrams,
                             size_t count) {
    const struct memory_socket *socket = socket_at(io, descriptor);
    network_of(io)->calls.writes++;
    for (const struct datagram *batch = datagrams; batch < datagrams + count; batch++) {
        uint16_t port = socket->remote_port ? socket->remote_port : batch->peer.port;
        size_t segment = batch->segment ? batch->segment : batch->length;
        struct text rest = {batch->bytes, batch->length};
        do
            post(io, socket->port, port, text_head(rest, segment));
        while ((rest = text_skip(rest, segment)).length);
    }
    return (ptrdiff_t)count;
}

static void memory_watch(struct io *io, struct io_watch *watch, unsigned events) {
    network_of(io)->calls.watch_changes++;
    watch->wanted = events;
    socket_at(io, watch->descriptor)->watch = events ? watch : NULL;
}

static unsigned events_of(struct io *io, const struct memory_socket *socket) {
    if (socket->state == SOCKET_LISTENING)
        return find_socket(io, SOCKET_QUEUED, socket->port) >= 0 ? IO_READABLE : 0U;
    if (socket->state == SOCKET_CONNECTING)
        return 0;
    bool readable = socket->inbox.length || socket->inbox_ended || socket->error;
    bool writable = !socket->peer || room_at(network_of(io), socket->peer);
    return (readable ? IO_READABLE : 0U) | (writable ? IO_WRITABLE : 0U);
}

static void memory_wait(struct io *io, uint64_t deadline) {
    bool reported = false;
    for (int i = 0; i <= network_of(io)->highest_socket; i++) {
        struct io_watch *watch = socket_at(io, i)->watch;
        unsigned events = watch ? events_of(io, socket_at(io, i)) & watch->wanted : 0;
        if (events)
            watch->ready(watch, events);
        reported = reported || events;
    }
    if (!reported && deadline != NEVER)
        network_of(io)->now = MAX(network_of(io)->now, deadline);
}

static uint64_t memory_now(struct io *io) {
    return network_of(io)->now;
}

static uint64_t memory_wall_time(struct io *io) {
    return WALL_TIME_AT_START + network_of(io)->now;
}

static bool memory_random(struct io *io, void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)next_random(network_of(io));
    return true;
}

/* No wait blocks, so there is nothing to wake, and the network outlives its server. */
static void do_nothing(struct io *io) {
    (void)io;
}

static const struct io_backend memory_backend = {
    .destroy = do_nothing,
    .now = memory_now,
    .wall_time = memory_wall_time,
    .random = memory_random,
    .watch = memory_watch,
    .wait = memory_wait,
    .wake = do_nothing,
    .listen = memory_listen,
    .probe = memory_probe,
    .unlisten = memory_unlisten,
    .accept = memory_accept,
    .connect = memory_connect,
    .connect_result = memory_connect_result,
    .is_connected = memory_is_connected,
    .local_address = memory_local_address,
    .read = memory_read,
    .write = memory_write,
    .peer_state = memory_peer_state,
    .end_writing = memory_end_writing,
    .close = memory_close,
    .bind_datagrams = memory_bind_datagrams,
    .probe_datagrams = memory_probe_datagrams,
    .connect_datagrams = memory_connect_datagrams,
    .receive = memory_receive,
    .send = memory_send,
};

struct memory_network *memory_network_new(const struct memory *memory, uint64_t seed) {
    struct memory_network *network = memory_alloc(memory, sizeof *network);
    struct memory_socket *sockets = memory_array(memory, MOST_SOCKETS, sizeof *sockets);
    if (!network || !sockets) {
        memory_free(memory, network);
        memory_free(memory, sockets);
        return NULL;
    }
    *network = (struct memory_network){.io.backend = &memory_backend,
                                       .memory = memory,
                                       .now = SECOND,
                                       .random_state = seed,
                                       .socket_capacity = USUAL_CAPACITY,
                                       .sockets = sockets};
    return network;
}

void memory_network_free(struct memory_network *network) {
    for (int i = 0; i <= network->highest_socket; i++)
        buffer_release(&network->sockets[i].inbox);
    memory_free(network->memory, network->sockets);
    memory_free(network->memory, network);
}

static struct io *lend_network(void *user, const struct memory *memory) {
    (void)memory;
    return &((struct memory_network *)user)->io;
}

struct io_factory memory_network_factory(struct memory_network *network) {
    return (struct io_factory){lend_network, network};
}
