/* Moving a QUIC client's datagrams between its connection and its socket. */
#include "upstream/protocols/quic_socket.h"

enum {
    BATCHES_PER_TURN = 16
};

/* Connections keep no buffers of their own. They all use the worker's scratch buffer. */
static char *scratch_room(struct loop *loop, size_t size) {
    buffer_clear(&loop->scratch);
    return buffer_reserve(&loop->scratch, size);
}

static void deliver_batch(struct quic_socket *socket, const struct datagram *batch) {
    struct quic_path path = {.peer = socket->peer};
    struct text rest = {batch->bytes, batch->length};
    for (; rest.length; rest = text_skip(rest, batch->segment))
        quic_receive(socket->connection, &path, text_head(rest, batch->segment), socket->loop->now);
}

bool quic_socket_receive(struct quic_socket *socket) {
    struct io *io = socket->loop->io;
    size_t size = (size_t)BATCHES_PER_TURN * DATAGRAM_ROOM;
    char *room = socket->is_readable ? scratch_room(socket->loop, size) : NULL;
    if (!room)
        return true;
    struct datagram batches[BATCHES_PER_TURN];
    for (size_t i = 0; i < BATCHES_PER_TURN; i++)
        batches[i].bytes = room + i * DATAGRAM_ROOM;
    ptrdiff_t count = io->backend->receive(io, socket->watch.descriptor, batches, BATCHES_PER_TURN);
    for (ptrdiff_t i = 0; i < count; i++)
        deliver_batch(socket, &batches[i]);

    /* A closed port is reported ahead of queued datagrams, which may hold the server's close. */
    bool is_closed = socket->is_refused && count == IO_AGAIN;
    socket->is_refused = socket->is_refused || count == -ECONNREFUSED;
    socket->is_readable = socket->is_refused && count != IO_AGAIN;
    return !is_closed;
}

/* A socket has room for many windows of one connection. What it doesn't take counts as lost. */
uint64_t quic_socket_send(struct quic_socket *socket) {
    struct io *io = socket->loop->io;
    quic_begin_burst(socket->connection, socket->loop->now);
    char *room = scratch_room(socket->loop, GSO_BATCH_BYTES);
    for (bool more = room != NULL; more;) {
        struct quic_gso_batch batch = {.bytes = (uint8_t *)room, .room = GSO_BATCH_BYTES};
        more = quic_produce(socket->connection, &batch);
        struct datagram datagram = {
            .bytes = room, .length = batch.length, .segment = batch.segment};
        if (batch.length &&
            io->backend->send(io, socket->watch.descriptor, &datagram, 1) == -ECONNREFUSED)
            socket->is_refused = socket->is_readable = true;
    }
    return quic_end_burst(socket->connection);
}

void quic_socket_schedule(struct quic_socket *socket) {
    if (socket->connection->established)
        loop_schedule(socket->loop, &socket->task);
    else
        loop_schedule_heavy(socket->loop, &socket->task);
}

static void on_ready(struct io_watch *watch, unsigned events) {
    (void)events;
    struct quic_socket *socket = CONTAINER_OF(watch, struct quic_socket, watch);
    socket->is_readable = true;
    quic_socket_schedule(socket);
}

static void on_deadline(struct timer *timer) {
    quic_socket_schedule(CONTAINER_OF(timer, struct quic_socket, timer));
}

static bool open_endpoint(struct quic_socket *socket) {
    struct io *io = socket->loop->io;
    struct {
        char host_key[QUIC_SECRET_SIZE];
        struct quic_endpoint_options options;
    } secrets = {.options.host_key = {secrets.host_key, sizeof secrets.host_key}};
    bool opened = io->backend->random(io, secrets.host_key, sizeof secrets.host_key) &&
                  io->backend->random(io, secrets.options.seed, sizeof secrets.options.seed) &&
                  quic_endpoint_init(&socket->endpoint, socket->loop->memory, &secrets.options);
    memory_wipe(&secrets, sizeof secrets);
    return opened;
}

int quic_socket_open(struct quic_socket *socket, struct quic_connection *connection,
                     const struct transaction *transaction, void (*run)(struct task *)) {
    const struct destination *destination = &transaction->destination;
    struct loop *loop = transaction->options.pools->loop;
    const struct address *peer = &destination->member->endpoint.address;
    if (!destination->tls || destination->member->endpoint.path)
        return -EPROTONOSUPPORT;
    int descriptor = loop->io->backend->connect_datagrams(loop->io, peer, FRAGMENTS_FORBIDDEN,
                                                          destination->connect);
    if (descriptor < 0)
        return descriptor;
    *socket = (struct quic_socket){.endpoint.connections.memory = loop->memory,
                                   .connection = connection,
                                   .loop = loop,
                                   .peer = *peer,
                                   .watch = {.ready = on_ready, .descriptor = descriptor},
                                   .task.run = run,
                                   .timer.expire = on_deadline};
    if (!open_endpoint(socket)) {
        quic_socket_close(socket);
        return -ENOMEM;
    }
    io_watch(loop->io, &socket->watch, IO_READABLE);
    return 0;
}

void quic_socket_close(struct quic_socket *socket) {
    struct loop *loop = socket->loop;
    quic_endpoint_release(&socket->endpoint);
    io_watch(loop->io, &socket->watch, 0);
    loop->io->backend->close(loop->io, socket->watch.descriptor, false);
    task_cancel(&socket->task);
    timer_cancel(&loop->timers, &socket->timer);
}

struct quic_options quic_socket_options(const struct transaction *transaction) {
    const struct settings *settings = transaction->options.settings;
    return (struct quic_options){
        .client_context = transaction->destination.tls->context,
        .server_name = transaction->destination.tls_name,
        .wall_time = loop_wall_time(transaction->options.pools->loop),
        .handshake_timeout = NEVER,
        .idle_timeout = (uint64_t)settings->quic->idle_timeout_ms * MILLISECOND,
        .streams = (uint32_t)settings->limits->http3_streams,
    };
}
