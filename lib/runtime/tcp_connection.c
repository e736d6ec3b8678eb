/* The TLS handshake, and the choice of a protocol. */
#include "runtime/tcp_connection.h"

#include "runtime/h1_driver.h"

enum {
    LONGEST_SERVER_NAME = 255
};

const struct tls_context *tcp_select_tls(void *user, struct text server_name, unsigned *protocols) {
    const struct binding *binding = ((struct port *)user)->binding;
    const struct site *site =
        server_name.length ? binding_find_site(binding, server_name) : binding->default_site;
    *protocols = TLS_PROTOCOL_HTTP1;
    return site->tls ? site->tls : binding->default_site->tls;
}

void tcp_connection_free(struct tcp_connection *connection, enum ending ending) {
    struct loop *loop = connection->channel.loop;
    timer_cancel(&loop->timers, &connection->timer);
    if (ending == ENDING_CLEAN)
        channel_close_cleanly(&connection->channel);
    else
        channel_close(&connection->channel, ending == ENDING_RESET);
    worker_remove_connection(&connection->connection);
    memory_free(loop->memory, connection);
}

void tcp_connection_wake(struct connection *connection) {
    struct channel *channel = &CONTAINER_OF(connection, struct tcp_connection, connection)->channel;
    /* A request may have come since the last poll, and closing would lose it. */
    channel->readable = true;
    loop_schedule(channel->loop, &channel->task);
}

static void on_deadline(struct timer *timer) {
    struct channel *channel = &CONTAINER_OF(timer, struct tcp_connection, timer)->channel;
    loop_schedule(channel->loop, &channel->task);
}

static void close_greeting(struct connection *connection) {
    tcp_connection_free(CONTAINER_OF(connection, struct tcp_connection, connection), ENDING_ABRUPT);
}

static const struct connection_driver greeting_driver = {tcp_connection_wake, close_greeting};

static void log_failed_handshake(const struct tcp_connection *connection) {
    char storage[ADDRESS_TEXT_SIZE];
    struct buffer client = buffer_over(storage, sizeof storage);
    address_write_ip(&connection->peer, &client);
    log_write(&connection->channel.loop->log, EDGE_LOG_DEBUG, "TLS handshake with %.*s failed: %s",
              TEXT_ARGUMENTS(buffer_text(&client)), tls_failure(connection->channel.tls));
}

static void greet(struct task *task) {
    struct tcp_connection *connection = tcp_connection_of(task);
    struct channel *channel = &connection->channel;
    channel_flush(channel);
    struct text bytes;
    enum channel_status status = channel_peek(channel, &bytes);
    if (status == CHANNEL_READY || (channel->tls && tls_is_established(channel->tls))) {
        h1_driver_start(connection);
        return;
    }
    /* A handshake that has been answered is a request on its way, even while draining. */
    bool unwanted = tcp_connection_is_draining(connection) && (!channel->tls || channel->heavy);
    if (status == CHANNEL_WAIT && !tcp_connection_is_overdue(connection) && !unwanted)
        return;
    if (channel->read_error == -EPROTO && channel->tls)
        log_failed_handshake(connection);
    tcp_connection_free(connection, ENDING_ABRUPT);
}

bool tcp_connection_open(struct port *port, int socket, const struct address *peer) {
    struct loop *loop = &port->worker->loop;
    struct tcp_connection *connection = memory_zalloc(loop->memory, sizeof *connection);
    struct tls_session *tls = NULL;
    if (connection && port->binding->tls)
        tls = tls_accept(loop->memory, port->binding->default_site->tls,
                         &port->worker->tls_acceptor, port);
    if (!connection || (port->binding->tls && !tls)) {
        memory_free(loop->memory, connection);
        return false;
    }
    worker_add_connection(port, &connection->connection, &greeting_driver);
    channel_open(&connection->channel, loop, socket, tls, greet);
    connection->peer = *peer;
    connection->timer.expire = on_deadline;
    tcp_connection_set_deadline(connection,
                                loop_after_ms(loop, port_settings(port)->timeouts->head_ms));
    /* The request is often there already; if it is also the last, the socket is never polled. */
    if (!tls)
        tcp_connection_wake(&connection->connection);
    return true;
}
