/* Each worker's inbox, and the choice of a worker. */
#include "worker/worker.h"

/* An inbox holds about as much as a socket's own buffer. */
#define MOST_DATAGRAM_BYTES (1 * MIB)

enum {
    /* A smaller lead in connections isn't worth waking another thread for. */
    TOLERATED_LEAD = 8
};

struct item {
    struct link link;
    const struct shared_listener *shared; /* Only compared, since it may have been freed. */
    int socket;                           /* IO_NO_DESCRIPTOR for datagrams. */
    struct datagram batch;                /* With a socket, only `peer` is set. */
    char bytes[];
};

static struct worker_listener *find_listener(struct worker *worker,
                                             const struct shared_listener *shared) {
    LIST_FOR_EACH (link, &worker->listeners)
        if (listener_at(link)->shared == shared && !listener_at(link)->draining)
            return listener_at(link);
    return NULL;
}

static void deliver(struct worker *worker, struct item *item) {
    struct worker_listener *listener = find_listener(worker, item->shared);
    if (item->socket == IO_NO_DESCRIPTOR) {
        if (listener && listener->udp)
            listener->ops->forward(listener, &item->batch);
        return;
    }
    if (listener)
        listener_admit(listener, item->socket, &item->batch.peer);
    else
        worker->loop.io->backend->close(worker->loop.io, item->socket, false);
    atomic_fetch_sub(&worker->handoff.sockets_waiting, 1);
}

static void deliver_all(struct worker *worker) {
    struct handoff_inbox *inbox = &worker->handoff;
    struct link taken;
    list_init(&taken);
    mutex_lock(&inbox->lock);
    for (struct link *link; (link = list_pop(&inbox->items));)
        list_append(&taken, link);
    inbox->datagram_bytes = 0;
    mutex_unlock(&inbox->lock);
    for (struct link *link; (link = list_pop(&taken));) {
        struct item *item = CONTAINER_OF(link, struct item, link);
        deliver(worker, item);
        memory_free(worker->loop.memory, item);
    }
}

static void set_flag(struct handoff_inbox *inbox, bool *flag, bool value) {
    mutex_lock(&inbox->lock);
    *flag = value;
    mutex_unlock(&inbox->lock);
}

static void run(struct task *task) {
    struct worker *worker = CONTAINER_OF(task, struct worker, handoff.task);
    set_flag(&worker->handoff, &worker->handoff.is_posted, false);
    deliver_all(worker);
}

bool handoff_init(struct handoff_inbox *inbox) {
    *inbox = (struct handoff_inbox){.task.run = run};
    if (!mutex_init(&inbox->lock))
        return false;
    list_init(&inbox->items);
    return true;
}

void handoff_release(struct handoff_inbox *inbox) {
    if (link_is_listed(&inbox->items))
        mutex_destroy(&inbox->lock);
}

/* A retired worker may drop its listener at any time, so it takes only its clients' datagrams. */
void handoff_open(struct worker *worker) {
    set_flag(&worker->handoff, &worker->handoff.takes_sockets, worker->is_configured);
    set_flag(&worker->handoff, &worker->handoff.is_open, true);
}

void handoff_close(struct worker *worker) {
    set_flag(&worker->handoff, &worker->handoff.is_open, false);
    deliver_all(worker);
}

/* Says whether the inbox is open to such an item, and takes the item in any case. */
static bool send_item(struct worker *target, struct item *item) {
    struct handoff_inbox *inbox = &target->handoff;
    bool is_socket = item->socket != IO_NO_DESCRIPTOR;
    mutex_lock(&inbox->lock);
    bool is_open = inbox->is_open && (!is_socket || inbox->takes_sockets);
    bool takes = is_open && (is_socket || inbox->datagram_bytes < MOST_DATAGRAM_BYTES);
    bool posts = takes && !inbox->is_posted;
    if (takes) {
        list_append(&inbox->items, &item->link);
        inbox->datagram_bytes += is_socket ? 0 : sizeof *item + item->batch.length;
        atomic_fetch_add(&inbox->sockets_waiting, is_socket);
        inbox->is_posted = true;
    }
    mutex_unlock(&inbox->lock);
    if (posts)
        loop_post(&target->loop, &inbox->task);
    if (!takes)
        memory_free(target->loop.memory, item);
    return is_open;
}

bool handoff_is_needed(const struct worker_listener *listener) {
    return listener->shared->socket_count < listener->worker->configured_count;
}

size_t handoff_choose(const struct worker_listener *listener, const struct address *client) {
    return (size_t)(table_hash((struct text){(const char *)client, sizeof *client}, 0) %
                    listener->worker->configured_count);
}

static size_t load_of(const struct worker *worker) {
    return atomic_load_explicit(&worker->handoff.connections, memory_order_relaxed) +
           atomic_load_explicit(&worker->handoff.sockets_waiting, memory_order_relaxed);
}

/* The worker with the fewest connections, if it has fewer than `bound`. */
static struct worker *least_loaded(const struct worker *self, size_t bound) {
    struct worker *least = NULL;
    for (size_t i = 0; i < self->configured_count; i++) {
        struct worker *other = self->shared->workers->items[i];
        size_t load = load_of(other);
        if (other != self && load < bound) {
            least = other;
            bound = load;
        }
    }
    return least;
}

bool handoff_socket(struct worker_listener *listener, int socket, const struct address *peer) {
    struct worker *self = listener->worker;
    size_t own = load_of(self);
    bool is_full = own >= self->capacity.connections;
    if (!is_full && (!handoff_is_needed(listener) || own <= TOLERATED_LEAD))
        return false;
    struct worker *target =
        least_loaded(self, is_full ? self->capacity.connections : own - TOLERATED_LEAD);
    struct item *item = target ? memory_alloc(self->loop.memory, sizeof *item) : NULL;
    if (!item)
        return false;
    *item = (struct item){.shared = listener->shared, .socket = socket, .batch.peer = *peer};
    return send_item(target, item);
}

bool handoff_datagrams(struct worker_listener *listener, size_t worker,
                       const struct datagram *batch) {
    struct item *item = memory_alloc(listener->worker->loop.memory, sizeof *item + batch->length);
    if (!item)
        return true;
    *item = (struct item){.shared = listener->shared, .socket = IO_NO_DESCRIPTOR, .batch = *batch};
    item->batch.bytes = memcpy(item->bytes, batch->bytes, batch->length);
    return send_item(listener->worker->shared->workers->items[worker], item);
}
