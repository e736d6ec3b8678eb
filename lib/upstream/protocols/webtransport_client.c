/*
 * WebTransport as an upstream protocol. Each session has its own connection, so none is held up by
 * another's flow control, and the server sees each as a client.
 */
#include "upstream/protocols/quic_socket.h"

#include "metrics/webtransport.h"
#include "proto/webtransport/client.h"

struct session_client {
    struct webtransport_client core;
    struct quic_socket socket;
    struct member *member;
    struct task *owner;
    struct socket_budget *budget;
    socket_holder holder;
    uint64_t leaves_at; /* NEVER until the transaction is closed. */
};

/* Time for the last packets to be lost a few times. */
#define LINGER SECOND

static void free_client(struct session_client *client) {
    struct loop *loop = client->socket.loop;
    webtransport_client_release(&client->core);
    count_webtransport(&loop->counters, &client->core.demux);
    quic_socket_close(&client->socket);
    socket_budget_refund(client->budget, client->holder);
    block_release(&client->member->block);
    memory_free(loop->memory, client);
}

static uint64_t send_burst(struct session_client *client) {
    struct quic_connection *quic = &client->core.h3.quic;
    struct quic_socket *socket = &client->socket;
    webtransport_client_advance(&client->core);
    if (client->core.is_left && (socket->is_refused || socket->loop->now >= client->leaves_at))
        quic_close(quic, H3_NO_ERROR, NULL);
    uint64_t deadline = quic_socket_send(socket);
    if (quic->state == QUIC_OPEN)
        return MIN(deadline, client->leaves_at);
    webtransport_client_advance(&client->core);
    return quic->state == QUIC_ENDING ? deadline : NEVER;
}

static void run(struct task *task) {
    struct session_client *client = CONTAINER_OF(task, struct session_client, socket.task);
    struct quic_socket *socket = &client->socket;
    struct loop *loop = socket->loop;
    if (!quic_socket_receive(socket))
        webtransport_client_fail(&client->core, "its port is closed");
    timer_set(&loop->timers, &socket->timer, send_burst(client));
    count_webtransport(&loop->counters, &client->core.demux);
    if (client->core.is_left && client->core.h3.quic.state >= QUIC_CLOSING) {
        loop->jobs--;
        free_client(client);
    } else if (socket->is_readable && !client->core.error) {
        loop_defer(loop, task);
    }
}

static void on_output(struct webtransport_demux *demux) {
    quic_socket_schedule(&CONTAINER_OF(demux, struct session_client, core.demux)->socket);
}

static void wake_owner(void *user) {
    struct session_client *client = user;
    loop_schedule(client->socket.loop, client->owner);
}

static bool open_core(struct session_client *client, struct transaction *transaction) {
    const struct transaction_options *given = &transaction->options;
    struct quic_socket *socket = &client->socket;
    struct webtransport_client_options options = {
        .quic = quic_socket_options(transaction),
        .limits = given->head_limits,
        .request = given->only_connects ? NULL : &transaction->request,
        .response = &transaction->response,
        .arena = given->arena,
        .wake = wake_owner,
        .user = client,
        .has_output = on_output,
    };
    return webtransport_client_open(&client->core, &socket->endpoint, &socket->peer, &options,
                                    socket->loop->now);
}

static int open_connection(struct transaction *transaction) {
    const struct transaction_options *options = &transaction->options;
    const struct memory *memory = options->pools->loop->memory;
    struct session_client *client = memory_zalloc(memory, sizeof *client);
    int error = client ? quic_socket_open(&client->socket, &client->core.h3.quic, transaction, run)
                       : -ENOMEM;
    if (error) {
        memory_free(memory, client);
        return error;
    }
    client->member = transaction->destination.member;
    client->owner = options->task;
    client->budget = &options->pools->budget;
    client->leaves_at = NEVER;
    block_retain(&client->member->block);
    /* A failure after TLS has been set up is the configuration's, and is reported as usual. */
    if (!open_core(client, transaction) && !client->core.h3.quic.tls) {
        free_client(client);
        return -ENOMEM;
    }
    transaction->state = &client->core;
    transaction->request_is_sent = transaction->response_is_whole = true;
    client->holder = options->holder;
    /* A health probe has no client, and doesn't count as load on the server. */
    if (client->holder)
        member_begin_use(client->member);
    pools_charge(options->pools, client->holder);
    quic_socket_schedule(&client->socket);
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
    struct session_client *client = CONTAINER_OF(transaction->state, struct session_client, core);
    transaction->state = NULL;
    if (client->holder)
        member_end_use(client->member);
    /* Counting as a job keeps a stopping worker alive until the server has been told. */
    client->socket.loop->jobs++;
    client->leaves_at = client->socket.loop->now + LINGER;
    webtransport_client_leave(&client->core);
}

const struct upstream_protocol upstream_webtransport = {
    .is_over_quic = true,
    .open = open_connection,
    .is_connected = is_connected,
    .receive_head = receive_head,
    .close = close_connection,
};
