/* Collecting a PROXY protocol header from the socket itself, since the channel would decrypt it. */
#include "frontend/proxy_header.h"

struct proxy_header {
    size_t length;
    char bytes[PROXY_PROTOCOL_LONGEST];
};

void proxy_header_release(struct tcp_connection *connection) {
    memory_free(connection->channel.loop->memory, connection->state);
    connection->state = NULL;
}

static bool keep_client(struct tcp_connection *connection, const struct relayed *relayed) {
    if (relayed->source.family == ADDRESS_NONE)
        return true;
    return tcp_connection_set_relayed(connection, relayed) && tcp_connection_admit(connection);
}

static enum channel_status refuse(struct tcp_connection *connection, const char *reason) {
    struct worker *worker = connection->connection.listener->worker;
    counter_add(&worker->loop.counters, COUNTER_REFUSED_PROXY_PROTOCOL, 1);
    log_write(&worker->loop.log, EDGE_LOG_DEBUG, "the PROXY protocol header from %s is %s",
              print_ip(&connection->peer).text, reason);
    return CHANNEL_FAILED;
}

static enum channel_status take_header(struct tcp_connection *connection, struct text bytes) {
    struct relayed relayed;
    enum proxy_protocol_status status = proxy_protocol_read(&bytes, &relayed);
    if (status == PROXY_PROTOCOL_MALFORMED)
        return refuse(connection, "malformed");
    if (status == PROXY_PROTOCOL_PARTIAL)
        return tcp_connection_is_overdue(connection) ? refuse(connection, "late") : CHANNEL_WAIT;
    return keep_client(connection, &relayed) && channel_inject(&connection->channel, bytes)
               ? CHANNEL_READY
               : CHANNEL_FAILED;
}

enum channel_status proxy_header_read(struct tcp_connection *connection) {
    struct channel *channel = &connection->channel;
    struct io *io = channel->loop->io;
    if (!connection->state)
        connection->state = memory_zalloc(channel->loop->memory, sizeof(struct proxy_header));
    struct proxy_header *proxy_header = connection->state;
    if (!proxy_header)
        return CHANNEL_FAILED;
    size_t room = sizeof proxy_header->bytes - proxy_header->length;
    ptrdiff_t count = io->backend->read(io, channel->watch.descriptor,
                                        proxy_header->bytes + proxy_header->length, room);
    if (count <= 0 && count != IO_AGAIN)
        return refuse(connection, "cut short");
    channel->readable = count == (ptrdiff_t)room;
    proxy_header->length += count > 0 ? (size_t)count : 0;
    return take_header(connection, (struct text){proxy_header->bytes, proxy_header->length});
}
