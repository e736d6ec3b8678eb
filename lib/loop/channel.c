/* Opening, watching and closing a channel. */
#include "loop/channel.h"

#include "io/socket_tuning.h"

void channel_want(struct channel *channel, unsigned event, bool wanted) {
    unsigned others = channel->watch.wanted & ~event;
    io_watch(channel->loop->io, &channel->watch, wanted ? others | event : others);
}

static void on_ready(struct io_watch *watch, unsigned events) {
    struct channel *channel = CONTAINER_OF(watch, struct channel, watch);
    /*
     * Interest in reading stays on between requests, which saves two system calls on each. It is
     * dropped only when the owner has let an earlier event pass: that is backpressure.
     */
    if ((events & IO_READABLE) && channel->readable && !link_is_listed(&channel->task.link))
        channel_want(channel, IO_READABLE, false);
    if (events & IO_READABLE)
        channel->readable = true;
    if (events & IO_WRITABLE)
        channel->writable = true;

    if (channel->heavy)
        loop_schedule_heavy(channel->loop, &channel->task);
    else
        loop_schedule(channel->loop, &channel->task);
}

void channel_open(struct channel *channel, struct loop *loop, int socket,
                  void (*run)(struct task *task)) {
    *channel = (struct channel){
        .watch = {.ready = on_ready, .descriptor = socket},
        .task.run = run,
        .loop = loop,
        .writable = true,
    };
    channel_want(channel, IO_READABLE, true);
}

int channel_connect(struct channel *channel, struct loop *loop, const struct endpoint *endpoint,
                    const struct connect_options *options, void (*run)(struct task *task)) {
    int socket = loop->io->backend->connect(loop->io, endpoint, options);
    if (socket < 0)
        return socket;
    channel_open(channel, loop, socket, run);
    channel->connecting = true;
    /* On loopback the TCP handshake is over already, which saves changing the watch twice. */
    const struct address *address = &endpoint->address;
    channel->writable = (address_is_loopback(address) || address->family == ADDRESS_UNIX) &&
                        loop->io->backend->is_connected(loop->io, socket);
    if (channel->writable)
        loop_schedule(loop, &channel->task);
    else
        channel_want(channel, IO_WRITABLE, true);
    return 0;
}

enum channel_status channel_check_socket(struct channel *channel) {
    if (!channel->writable)
        return CHANNEL_WAIT;
    struct io *io = channel->loop->io;
    channel_want(channel, IO_WRITABLE, false);
    /* A failure also makes the socket readable, so a socket that isn't readable has connected. */
    if (channel->readable)
        channel->read_error = (int16_t)io->backend->connect_result(io, channel->watch.descriptor);
    return channel->read_error ? CHANNEL_FAILED : CHANNEL_READY;
}

static enum channel_status check_handshake(struct channel *channel) {
    if (!channel->in_handshake)
        channel_send_hello(channel);
    channel->in_handshake = true;
    channel_flush(channel);
    struct text early;
    enum channel_status status = channel_peek(channel, &early);
    channel_consume(channel, 0);
    if (status != CHANNEL_FAILED && tls_is_established(channel->tls))
        return CHANNEL_READY;
    return status == CHANNEL_WAIT ? CHANNEL_WAIT : CHANNEL_FAILED;
}

enum channel_status channel_check_connected(struct channel *channel) {
    if (!channel->connecting)
        return CHANNEL_READY;
    enum channel_status status =
        channel->in_handshake ? CHANNEL_READY : channel_check_socket(channel);
    if (status == CHANNEL_READY && channel->tls)
        status = check_handshake(channel);
    channel->connecting = status != CHANNEL_READY;
    return status;
}

void channel_close(struct channel *channel, bool reset) {
    struct loop *loop = channel->loop;
    io_watch(loop->io, &channel->watch, 0);
    loop->io->backend->close(loop->io, channel->watch.descriptor, reset);
    task_cancel(&channel->task);
    if (channel->tls)
        tls_session_free(channel->tls);
    slice_release(&channel->unread);
    channel_drop_unsent(channel);
}

size_t channel_unacknowledged_bytes(const struct channel *channel) {
    bool is_real = channel->loop->io->backend->has_system_sockets;
    return channel_unsent_bytes(channel) +
           (is_real ? socket_unacknowledged_bytes(channel->watch.descriptor) : 0);
}
