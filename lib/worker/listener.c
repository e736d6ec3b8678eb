/* A worker listener's life, and its share of the sockets. */
#include "worker/worker.h"

/* After a handover, a client gets this long to send the request that it may have begun. */
#define HANDOVER_GRACE (3 * SECOND)

size_t listener_share(const struct shared_listener *shared, const struct binding *binding,
                      size_t index, size_t workers) {
    size_t sockets = shared->socket_count;
    /* A UDP flow can't move, so its socket stays with its worker even after a reload retires it. */
    if (binding->udp && binding->relay)
        return index < sockets;
    if (index >= workers)
        return 0;
    /* Two workers can accept from one socket, but would each get half of a client's datagrams. */
    if (index >= sockets)
        return !binding->udp;
    return (sockets - index + workers - 1) / workers;
}

static int socket_at(const struct worker_listener *listener, size_t offset) {
    const struct shared_listener *shared = listener->shared;
    return shared->sockets[(listener->worker->index + offset) % shared->socket_count];
}

int listener_socket(const struct worker_listener *listener) {
    return socket_at(listener, 0);
}

static void receive(struct task *task) {
    struct listen_socket *socket = CONTAINER_OF(task, struct listen_socket, task);
    socket->listener->ops->receive(socket);
}

static void on_ready(struct io_watch *watch, unsigned events) {
    (void)events;
    struct listen_socket *socket = CONTAINER_OF(watch, struct listen_socket, watch);
    loop_schedule(&socket->listener->worker->loop, &socket->task);
}

void listener_watch(struct worker_listener *listener, unsigned events) {
    for (struct listen_socket *socket = listener->sockets;
         socket < listener->sockets + listener->socket_count; socket++) {
        socket->listener = listener;
        task_cancel(&socket->task);
        io_watch(listener->worker->loop.io, &socket->watch, events);
    }
}

static void resume(struct timer *timer) {
    listener_watch(CONTAINER_OF(timer, struct worker_listener, resumption), IO_READABLE);
}

static bool open_sockets(struct worker_listener *listener, size_t workers) {
    size_t count =
        listener_share(listener->shared, listener->binding, listener->worker->index, workers);
    listener->sockets =
        memory_array(listener->worker->loop.memory, count, sizeof *listener->sockets);
    for (; listener->sockets && listener->socket_count < count; listener->socket_count++)
        listener->sockets[listener->socket_count] = (struct listen_socket){
            .watch = {.ready = on_ready,
                      .descriptor = socket_at(listener, listener->socket_count * workers)},
            .task.run = receive};
    return listener->sockets != NULL;
}

struct worker_listener *listener_new(struct worker *worker,
                                     const struct listener_options *options) {
    struct worker_listener *listener = memory_alloc(worker->loop.memory, sizeof *listener);
    if (!listener)
        return NULL;
    *listener = (struct worker_listener){.ops = options->ops,
                                         .worker = worker,
                                         .lease = options->lease,
                                         .binding = options->binding,
                                         .shared = options->shared,
                                         .local = options->shared->endpoint.address,

                                         .resumption.expire = resume};
    list_init(&listener->drain.waiters);
    list_init(&listener->drain.endless);
    block_retain(&listener->lease->block);
    shared_listener_hold(listener->shared);
    if (open_sockets(listener, options->workers) &&
        (!listener->ops->open || listener->ops->open(listener, options->only_updates)))
        return listener;
    listener_free(listener);
    return NULL;
}

static void close_sockets(struct worker_listener *listener) {
    listener_watch(listener, 0);
    listener->socket_count = 0;
    timer_cancel(&listener->worker->loop.timers, &listener->resumption);
}

static void leave_listener(struct worker_listener *listener) {
    close_sockets(listener);
    if (listener->ops->close)
        listener->ops->close(listener);
    shared_listener_drop(listener->shared, listener->worker->loop.io);
    listener->shared = NULL;
}

void listener_free(struct worker_listener *listener) {
    if (!listener)
        return;
    const struct memory *memory = listener->worker->loop.memory;
    leave_listener(listener);
    link_remove(&listener->link);
    block_release(&listener->lease->block);
    memory_free(memory, listener->sockets);
    memory_free(memory, listener);
}

void listener_start(struct worker_listener *listener) {
    list_append(&listener->worker->listeners, &listener->link);
    if (listener->ops->start)
        listener->ops->start(listener);
    listener_watch(listener, IO_READABLE);
}

static bool same_quic_identity(const struct quic_identity *a, const struct quic_identity *b) {
    const struct quic_lb_format *format = &a->balancer;
    return text_equal(a->host_key, b->host_key) && quic_lb_same_format(format, &b->balancer) &&
           memcmp(a->server_id, b->server_id, format->server_id_length) == 0;
}

bool listener_suits(const struct worker_listener *listener, const struct binding *binding) {
    const struct binding *own = listener->binding;
    return own->tls == binding->tls && own->proxy_protocol == binding->proxy_protocol &&
           !own->relay == !binding->relay &&
           (!own->quic || same_quic_identity(own->default_site->quic, binding->default_site->quic));
}

void listener_update(struct worker_listener *listener, struct worker_listener *fresh) {
    listener_watch(listener, 0);
    SWAP(struct lease *, listener->lease, fresh->lease);
    SWAP(const struct binding *, listener->binding, fresh->binding);
    SWAP(struct listen_socket *, listener->sockets, fresh->sockets);
    SWAP(size_t, listener->socket_count, fresh->socket_count);
    if (listener->ops->update)
        listener->ops->update(listener, fresh);
    listener_watch(listener, IO_READABLE);
}

/* Closing a socket resets the clients in its queue, who may have sent their requests already. */
static void accept_backlog(struct worker_listener *listener) {
    struct shared_listener *shared = listener->shared;
    for (size_t i = 0; i < listener->socket_count; i++)
        listener_accept_queued(listener, listener->sockets[i].watch.descriptor);
    close_sockets(listener);
    if (!shared_listener_drop_unless_last(shared)) {
        listener->shared = NULL;
        return;
    }
    /* More clients may have come to the sockets of the workers that stopped accepting earlier. */
    for (size_t i = 0; i < shared->socket_count; i++)
        listener_accept_queued(listener, shared->sockets[i]);
}

static void stop_accepting(struct worker_listener *listener, bool is_replaced) {
    /* An adopted socket stays open, and its queue is for the next server. */
    if (listener->shared && !listener->shared->udp && !listener->shared->is_adopted && !is_replaced)
        accept_backlog(listener);
    /* QUIC connections still need the listener's sockets. */
    if (!listener->quic)
        leave_listener(listener);
    else if (is_replaced)
        close_sockets(listener);
}

static void tell_connections(struct worker_listener *listener, uint64_t grace_end,
                             bool keeps_sessions) {
    listener->draining = true;
    listener->grace_end = grace_end;
    listener->keeps_sessions = keeps_sessions;
    if (!keeps_sessions)
        drain_notice_give(&listener->drain, &listener->worker->loop);
    for (size_t i = 0; listener->connection_count && i < CONNECTION_LISTS; i++)
        LIST_FOR_EACH (link, &listener->worker->connections[i])
            if (connection_at(link)->listener == listener)
                connection_at(link)->driver->drain(connection_at(link));
}

void listener_drain(struct worker_listener *listener, bool is_replaced) {
    stop_accepting(listener, is_replaced);
    if (!listener->draining || listener->grace_end)
        tell_connections(listener, 0, false);
}

void listener_hand_over(struct worker_listener *listener, bool keeps_sessions) {
    stop_accepting(listener, listener->shared && listener->shared->is_taken);
    if (!listener->draining)
        tell_connections(listener, listener->worker->loop.now + HANDOVER_GRACE, keeps_sessions);
}

bool listener_is_in_grace(const struct worker_listener *listener) {
    return listener->worker->loop.now < listener->grace_end;
}

uint64_t listener_grace_end(const struct worker_listener *listener, int64_t milliseconds) {
    return MAX(listener->grace_end, loop_after_ms(&listener->worker->loop, milliseconds));
}

bool listener_is_unused(const struct worker_listener *listener) {
    bool takes_clients = listener->socket_count || listener->udp || listener->worker->is_configured;
    return !listener->connection_count && (listener->draining || !takes_clients);
}

struct session listener_session(const struct worker_listener *listener, const struct address *peer,
                                const struct tls_session *tls) {
    return (struct session){
        .services = &listener->worker->services,
        .lease = listener->lease,
        .binding = listener->binding,
        .drain = (struct drain_notice *)&listener->drain,
        .peer = *peer,
        .local = listener->local,
        .client = *peer,
        .socket = IO_NO_DESCRIPTOR,
        .tls = tls,
    };
}
