/* An HTTP/2 connection's task: one read and one write a turn, and its end. */
#include "frontend/h2_driver.h"

#include "io/socket_tuning.h"

/* While lingering, a client that still reads sends window updates, and a finished one closes. */
enum {
    LINGER_IDLE_MS = 2000,
    LINGER_TOTAL_MS = 30000
};

/* An urgent response waits behind all that the kernel holds, which would otherwise be megabytes. */
#define KERNEL_UNSENT_BYTES (128 << 10)

static void close_with(struct h2_connection *connection, enum ending ending) {
    struct tcp_connection *tcp = connection->tcp;
    if (connection->session.error)
        log_write(&connection->tcp->channel.loop->log, EDGE_LOG_DEBUG, "HTTP/2 with %s ended: %s",
                  print_ip(&connection->tcp->peer).text, connection->session.error);
    h2_session_release(&connection->session);
    idle_timeout_release(&connection->sending);
    memory_free(tcp->channel.loop->memory, connection);
    tcp_connection_free(tcp, ending);
}

static void prolong_lingering(struct h2_connection *connection) {
    uint64_t idle_end = loop_after_ms(connection->tcp->channel.loop, LINGER_IDLE_MS);
    tcp_connection_set_deadline(connection->tcp, MIN(connection->linger_end, idle_end));
}

/* Closing with input unread would reset the connection, and could destroy what was sent last. */
static void begin_lingering(struct h2_connection *connection, struct channel *channel) {
    int64_t total_ms = connection->session.error ? LINGER_IDLE_MS : LINGER_TOTAL_MS;
    h2_session_release(&connection->session);
    channel_end_writing(channel);
    connection->linger_end = loop_after_ms(channel->loop, total_ms);
    prolong_lingering(connection);
}

/* Reading goes on while the socket is blocked, so that resets and uploads aren't held up. */
static bool receive(struct h2_connection *connection, struct channel *channel) {
    struct text input;
    enum channel_status status = channel_peek(channel, &input);
    if (status != CHANNEL_READY)
        return status == CHANNEL_WAIT;
    if (connection->linger_end)
        prolong_lingering(connection);
    else
        h2_receive(&connection->session, input, channel->loop->now);
    channel_consume(channel, input.length);
    return true;
}

/* Says whether the connection can go on. */
static bool flush(struct h2_connection *connection, struct channel *channel) {
    /* The kernel reports room only once there is plenty, so try one more write at the deadline. */
    channel->writable = channel->writable || connection->sending.expired;
    if (channel_flush(channel)) {
        connection->flushes++;
        idle_timeout_end(&connection->sending);
    }
    return !channel->write_error;
}

static bool has_only_reset_streams(const struct h2_session *session) {
    LIST_FOR_EACH (link, &session->streams)
        if (!CONTAINER_OF(link, struct h2_stream, link)->resetting)
            return false;
    return !list_is_empty(&session->streams);
}

static bool wait_for_room(struct h2_connection *connection) {
    /* A stop doesn't wait long to tell a client that reads nothing that its streams were cut. */
    if (tcp_connection_is_draining(connection->tcp) &&
        has_only_reset_streams(&connection->session)) {
        if (!connection->sends_only_resets)
            idle_timeout_end(&connection->sending);
        connection->sends_only_resets = true;
        return idle_timeout_wait(&connection->sending, LINGER_IDLE_MS);
    }
    const struct worker_listener *listener = connection->tcp->connection.listener;
    return idle_timeout_wait(&connection->sending, listener_settings(listener)->timeouts->send_ms);
}

static bool write_batch(struct h2_connection *connection, struct channel *channel) {
    struct h2_output output;
    bool more = h2_produce(&connection->session, &channel->loop->scratch, &output);
    bool written = output.count == 0 || channel_write(channel, output.slices, output.count);
    h2_output_release(&output);
    if (!written || channel_is_blocked(channel))
        return written;
    /* Other connections get their turn, and sockets are polled, before the next batch. */
    if (more || h2_invite_writers(&connection->session))
        loop_defer(channel->loop, &channel->task);
    return true;
}

static bool transmit(struct h2_connection *connection, struct channel *channel) {
    struct h2_session *session = &connection->session;
    bool is_draining = tcp_connection_is_draining(connection->tcp);
    if (is_draining && listener_is_in_grace(connection->tcp->connection.listener)) {
        h2_announce_drain(session);
        tcp_connection_hurry(connection->tcp, 0);
        is_draining = false;
    }
    if (is_draining || tcp_connection_is_overdue(connection->tcp))
        h2_drain(session);
    if (!flush(connection, channel) ||
        (!channel_is_blocked(channel) && !write_batch(connection, channel)))
        return false;
    /* After a protocol error, we don't wait for the peer to read the GOAWAY. */
    if (channel_is_blocked(channel))
        return !session->error && wait_for_room(connection);
    if (h2_is_finished(session))
        begin_lingering(connection, channel);
    return true;
}

static bool linger(struct h2_connection *connection, struct channel *channel) {
    return flush(connection, channel) && !tcp_connection_is_overdue(connection->tcp);
}

static void run(struct task *task) {
    struct h2_connection *connection = tcp_connection_of(task)->state;
    struct channel *channel = &connection->tcp->channel;
    bool goes_on =
        receive(connection, channel) &&
        (connection->linger_end ? linger(connection, channel) : transmit(connection, channel));
    if (!goes_on)
        close_with(connection, ENDING_ABRUPT);
    else if (channel->readable || channel->ended || channel->read_error)
        loop_defer(channel->loop, task);
}

static void close_now(struct connection *connection) {
    close_with(tcp_connection_from(connection)->state, ENDING_ABRUPT);
}

static enum idleness idleness(struct connection *base) {
    struct tcp_connection *tcp = tcp_connection_from(base);
    struct h2_connection *connection = tcp->state;
    enum idleness of_streams = h2_streams_idleness(&connection->session);
    /* The end of the last response may be what is waiting for room. */
    enum idleness own =
        connection->sending.waiting
            ? idleness_of_wait(tcp->channel.loop, connection->sending.timer.deadline,
                               listener_settings(base->listener)->timeouts->send_ms)
            : idleness_of_task(&tcp->channel.task);
    return MAX(of_streams, own);
}

/* GOAWAY tells the client that a request which it has just sent can safely be sent again. */
static void evict(struct connection *base) {
    struct tcp_connection *tcp = tcp_connection_from(base);
    struct h2_connection *connection = tcp->state;
    bool is_told = !connection->linger_end && !channel_is_blocked(&tcp->channel);
    if (is_told) {
        h2_terminate(&connection->session, H2_NO_ERROR, NULL);
        is_told = write_batch(connection, &tcp->channel);
    }
    close_with(connection, is_told ? ENDING_CLEAN : ENDING_ABRUPT);
}

static const struct connection_driver h2_driver = {tcp_connection_wake, close_now, idleness, evict};

void h2_driver_start(struct tcp_connection *tcp) {
    struct loop *loop = tcp->channel.loop;
    struct h2_connection *connection = memory_zalloc(loop->memory, sizeof *connection);
    if (!connection) {
        tcp_connection_free(tcp, ENDING_ABRUPT);
        return;
    }
    if (loop->io->backend->has_system_sockets)
        socket_limit_unsent(tcp->channel.watch.descriptor, KERNEL_UNSENT_BYTES);
    connection->tcp = tcp;
    idle_timeout_init(&connection->sending, loop, &tcp->channel.task);
    tcp->state = connection;
    tcp->connection.driver = &h2_driver;
    tcp->channel.task.run = run;
    const edge_limits_options *limits = listener_settings(tcp->connection.listener)->limits;
    struct h2_limits own = {(uint32_t)limits->http2_streams,
                            tcp->connection.listener->binding->head_limits.bytes};
    if (h2_session_init(&connection->session, &loop->recycler, &h2_stream_events, own))
        run(&tcp->channel.task);
    else
        close_with(connection, ENDING_ABRUPT);
}
