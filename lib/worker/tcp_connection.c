/* A TCP connection's life, whichever protocol it speaks. */
#include "worker/tcp_connection.h"

#include "worker/admission.h"

static const struct address *sender_of(const struct tcp_connection *connection) {
    return connection->is_relayed ? &connection->notes->relayed.source : &connection->peer;
}

bool tcp_connection_set_relayed(struct tcp_connection *connection, const struct relayed *relayed) {
    size_t length = relayed->extensions.length;
    if (!connection->has_notes)
        return false;
    char *copy = length ? memory_alloc(connection->channel.loop->memory, length) : NULL;
    if (length && !copy)
        return false;
    connection->notes->relayed = *relayed;
    connection->notes->relayed.extensions.data =
        copy ? memcpy(copy, relayed->extensions.data, length) : NULL;
    connection->is_relayed = true;
    return true;
}

bool tcp_connection_admit(struct tcp_connection *connection) {
    enum admission admission =
        admission_count(connection->connection.listener, sender_of(connection));
    connection->is_counted = admission == ADMISSION_COUNTED;
    return admission != ADMISSION_REFUSED;
}

void tcp_connection_free(struct tcp_connection *connection, enum ending ending) {
    struct loop *loop = connection->channel.loop;
    timer_cancel(&loop->timers, &connection->timer);
    if (ending == ENDING_CLEAN)
        channel_close_cleanly(&connection->channel);
    else
        channel_close(&connection->channel, ending == ENDING_RESET);
    pools_untie(&connection->connection.listener->worker->pools, connection->number);
    worker_remove_connection(&connection->connection);
    if (connection->is_counted)
        admission_uncount(connection->connection.listener, sender_of(connection));
    if (connection->is_relayed)
        memory_free(loop->memory, (void *)connection->notes->relayed.extensions.data);
    memory_free(loop->memory, connection);
}

void tcp_connection_wake(struct connection *connection) {
    struct channel *channel = &tcp_connection_from(connection)->channel;
    /* A request may have come since the last poll, and closing would lose it. */
    channel->readable = true;
    loop_schedule(channel->loop, &channel->task);
}

static void on_deadline(struct timer *timer) {
    struct channel *channel = &CONTAINER_OF(timer, struct tcp_connection, timer)->channel;
    loop_schedule(channel->loop, &channel->task);
}

struct tcp_connection *tcp_connection_new(struct worker_listener *listener, int socket,
                                          const struct address *peer,
                                          const struct connection_driver *driver,
                                          void (*run)(struct task *task)) {
    struct loop *loop = &listener->worker->loop;
    bool has_notes = listener->binding->proxy_protocol ||
                     (listener->lease->snapshot->variable_flags & VARIABLE_OF_OPENING);
    size_t extra = has_notes ? sizeof(struct connection_notes) : 0;
    struct tcp_connection *connection = memory_zalloc(loop->memory, sizeof *connection + extra);
    if (!connection)
        return NULL;
    connection->number = worker_add_connection(listener, &connection->connection, driver);
    channel_open(&connection->channel, loop, socket, run);
    connection->peer = *peer;
    connection->has_notes = has_notes;
    if (has_notes)
        connection->notes->opened_at_ms = session_clock(loop);
    connection->timer.expire = on_deadline;
    return connection;
}
