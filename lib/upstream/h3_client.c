/*
 * HTTP/3 as an upstream protocol, on a UDP socket of its own. Each session has its own connection,
 * so none is held up by another's flow control, and the server sees each as a client.
 */
#include "upstream/transaction.h"

#include "metrics/webtransport.h"
#include "proto/webtransport/client.h"

struct h3_client {
    struct webtransport_client core;
    struct quic_endpoint endpoint;
    struct loop *loop;
    struct member *member;
    struct task *owner;
    struct io_watch watch;
    struct task task;
    struct timer timer;
    struct socket_budget *budget;
    socket_holder holder;
    uint64_t leaves_at; /* NEVER until the transaction is closed. */
    bool is_readable;
    bool is_refused; /* The system says that nobody has the server's port. */
};

/* Time for the last packets to be lost a few times. */
#define LINGER SECOND

enum {
    BATCHES_PER_TURN = 16
};

/* Connections keep no buffers of their own. They all use the worker's scratch buffer. */
static char *scratch_room(struct loop *loop, size_t size) {
    buffer_clear(&loop->scratch);
    return buffer_reserve(&loop->scratch, size);
}

static void deliver_batch(struct h3_client *client, const struct datagram *batch) {
    struct quic_path path = {.peer = client->member->endpoint.address};
    struct text rest = {batch->bytes, batch->length};
    for (; rest.length; rest = text_skip(rest, batch->segment))
        quic_receive(&client->core.h3.quic, &path, text_head(rest, batch->segment),
                     client->loop->now);
}

static void receive(struct h3_client *client) {
    struct io *io = client->loop->io;
    char *room = scratch_room(client->loop, (size_t)BATCHES_PER_TURN * DATAGRAM_ROOM);
    if (!room)
        return;
    struct datagram batches[BATCHES_PER_TURN];
    for (size_t i = 0; i < BATCHES_PER_TURN; i++)
        batches[i].bytes = room + i * DATAGRAM_ROOM;
    ptrdiff_t count = io->backend->receive(io, client->watch.descriptor, batches, BATCHES_PER_TURN);
    for (ptrdiff_t i = 0; i < count; i++)
        deliver_batch(client, &batches[i]);

    /* A closed port is reported ahead of queued datagrams, which may hold the server's close. */
    if (client->is_refused && count == IO_AGAIN)
        webtransport_client_fail(&client->core, "its port is closed");
    client->is_refused = client->is_refused || count == -ECONNREFUSED;
    client->is_readable = client->is_refused && !client->core.error && count != IO_AGAIN;
}

/* A socket has room for many windows of one connection. What it doesn't take counts as lost. */
static void send_batches(struct h3_client *client) {
    struct io *io = client->loop->io;
    char *room = scratch_room(client->loop, GSO_BATCH_BYTES);
    for (bool more = room != NULL; more;) {
        struct quic_gso_batch batch = {.bytes = (uint8_t *)room, .room = GSO_BATCH_BYTES};
        more = quic_produce(&client->core.h3.quic, &batch);
        struct datagram datagram = {
            .bytes = room, .length = batch.length, .segment = batch.segment};
        if (batch.length &&
            io->backend->send(io, client->watch.descriptor, &datagram, 1) == -ECONNREFUSED)
            client->is_refused = client->is_readable = true;
    }
}

static void free_client(struct h3_client *client) {
    struct loop *loop = client->loop;
    if (client->core.demux.h3) {
        webtransport_client_release(&client->core);
        count_webtransport(&loop->counters, &client->core.demux);
    }
    quic_endpoint_release(&client->endpoint);
    io_watch(loop->io, &client->watch, 0);
    loop->io->backend->close(loop->io, client->watch.descriptor, false);
    socket_budget_refund(client->budget, client->holder);
    task_cancel(&client->task);
    timer_cancel(&loop->timers, &client->timer);
    block_release(&client->member->block);
    memory_free(loop->memory, client);
}

static void schedule(struct h3_client *client) {
    if (client->core.h3.quic.established)
        loop_schedule(client->loop, &client->task);
    else
        loop_schedule_heavy(client->loop, &client->task);
}

static uint64_t send_burst(struct h3_client *client) {
    struct quic_connection *quic = &client->core.h3.quic;
    webtransport_client_advance(&client->core);
    if (client->core.is_left && (client->is_refused || client->loop->now >= client->leaves_at))
        quic_close(quic, H3_NO_ERROR, NULL);
    quic_begin_burst(quic, client->loop->now);
    send_batches(client);
    uint64_t deadline = quic_end_burst(quic);
    if (quic->state == QUIC_OPEN)
        return MIN(deadline, client->leaves_at);
    webtransport_client_advance(&client->core);
    return quic->state == QUIC_ENDING ? deadline : NEVER;
}

static void run(struct task *task) {
    struct h3_client *client = CONTAINER_OF(task, struct h3_client, task);
    struct loop *loop = client->loop;
    if (client->is_readable)
        receive(client);
    timer_set(&loop->timers, &client->timer, send_burst(client));
    count_webtransport(&loop->counters, &client->core.demux);
    if (client->core.is_left && client->core.h3.quic.state >= QUIC_CLOSING) {
        loop->jobs--;
        free_client(client);
    } else if (client->is_readable) {
        loop_defer(loop, task);
    }
}

static void on_ready(struct io_watch *watch, unsigned events) {
    (void)events;
    struct h3_client *client = CONTAINER_OF(watch, struct h3_client, watch);
    client->is_readable = true;
    schedule(client);
}

static void on_deadline(struct timer *timer) {
    schedule(CONTAINER_OF(timer, struct h3_client, timer));
}

static void on_output(struct webtransport_demux *demux) {
    schedule(CONTAINER_OF(demux, struct h3_client, core.demux));
}

static void wake_owner(void *user) {
    struct h3_client *client = user;
    loop_schedule(client->loop, client->owner);
}

static bool open_endpoint(struct h3_client *client) {
    struct io *io = client->loop->io;
    struct {
        char host_key[QUIC_SECRET_SIZE];
        struct quic_endpoint_options options;
    } secrets = {.options.host_key = {secrets.host_key, sizeof secrets.host_key}};
    bool opened = io->backend->random(io, secrets.host_key, sizeof secrets.host_key) &&
                  io->backend->random(io, secrets.options.seed, sizeof secrets.options.seed) &&
                  quic_endpoint_init(&client->endpoint, client->loop->memory, &secrets.options);
    memory_wipe(&secrets, sizeof secrets);
    return opened;
}

static bool open_core(struct h3_client *client, struct transaction *transaction) {
    const struct transaction_options *given = &transaction->options;
    const struct settings *settings = given->settings;
    struct webtransport_client_options options = {
        /* The transaction limits how long connecting takes. */
        .quic = {.client_context = transaction->destination.tls->context,
                 .server_name = transaction->destination.tls_name,
                 .wall_time = loop_wall_time(client->loop),
                 .handshake_timeout = NEVER,
                 .idle_timeout = (uint64_t)settings->quic->idle_timeout_ms * MILLISECOND,
                 .streams = (uint32_t)settings->limits->http3_streams},
        .limits = given->head_limits,
        .request = given->only_connects ? NULL : &transaction->request,
        .response = &transaction->response,
        .arena = given->arena,
        .wake = wake_owner,
        .user = client,
        .has_output = on_output,
    };
    return webtransport_client_open(&client->core, &client->endpoint,
                                    &client->member->endpoint.address, &options, client->loop->now);
}

static struct h3_client *client_new(struct transaction *transaction, int socket) {
    struct member *member = transaction->destination.member;
    struct loop *loop = member->loop;
    struct h3_client *client = memory_alloc(loop->memory, sizeof *client);
    if (!client) {
        loop->io->backend->close(loop->io, socket, false);
        return NULL;
    }
    *client = (struct h3_client){
        .endpoint.connections.memory = loop->memory,
        .loop = loop,
        .member = member,
        .owner = transaction->options.task,
        .budget = &transaction->options.pools->budget,
        .watch = {.ready = on_ready, .descriptor = socket},
        .task.run = run,
        .timer.expire = on_deadline,
        .leaves_at = NEVER,
    };
    block_retain(&member->block);
    /* A failure after TLS has been set up is the configuration's, and is reported as usual. */
    if (open_endpoint(client) && (open_core(client, transaction) || client->core.h3.quic.tls))
        return client;
    free_client(client);
    return NULL;
}

static int open_connection(struct transaction *transaction) {
    struct member *member = transaction->destination.member;
    struct io *io = member->loop->io;
    int socket =
        io->backend->connect_datagrams(io, &member->endpoint.address, FRAGMENTS_FORBIDDEN, NULL);
    struct h3_client *client = socket < 0 ? NULL : client_new(transaction, socket);
    if (!client)
        return socket < 0 ? socket : -ENOMEM;
    transaction->state = &client->core;
    transaction->request_is_sent = transaction->response_is_whole = true;
    client->holder = transaction->options.holder;
    /* A health probe has no client, and doesn't count as load on the server. */
    if (client->holder)
        member_begin_use(member);
    pools_charge(transaction->options.pools, client->holder);
    io_watch(io, &client->watch, IO_READABLE);
    schedule(client);
    return 0;
}

/* Returns whether the connection has got that far, and otherwise reports its error if it has one.
 */
static bool has_reached(struct transaction *transaction, enum webtransport_client_stage stage) {
    const struct webtransport_client *core = transaction->state;
    transaction->head_is_sent = core->stage >= CLIENT_ASKED;
    if (core->stage >= stage || !core->error)
        return core->stage >= stage;
    if (webtransport_client_lacked_memory(core))
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't connect", core->error);
    if (core->answer_is_invalid)
        return transaction_fail(transaction, FAILURE_INVALID, "invalid response", core->error);
    return transaction_fail(transaction, FAILURE_ERROR,
                            transaction->head_is_sent ? "no response" : "can't connect",
                            core->error);
}

static bool is_connected(struct transaction *transaction) {
    return has_reached(transaction,
                       transaction->options.only_connects ? CLIENT_CONNECTED : CLIENT_ASKED);
}

static bool receive_head(struct transaction *transaction) {
    return has_reached(transaction, CLIENT_ANSWERED);
}

/* The client frees itself once the server has heard how the session ended, or after LINGER. */
static void close_connection(struct transaction *transaction, bool may_reuse) {
    (void)may_reuse;
    struct h3_client *client = CONTAINER_OF(transaction->state, struct h3_client, core);
    transaction->state = NULL;
    if (client->holder)
        member_end_use(client->member);
    /* Counting as a job keeps a stopping worker alive until the server has been told. */
    client->loop->jobs++;
    client->leaves_at = client->loop->now + LINGER;
    webtransport_client_leave(&client->core);
}

const struct upstream_protocol upstream_webtransport = {
    .open = open_connection,
    .is_connected = is_connected,
    .receive_head = receive_head,
    .close = close_connection,
};
