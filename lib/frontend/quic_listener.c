/* Receiving a batch of datagrams a turn, and finding where each belongs. */
#include "frontend/h3_driver.h"

enum {
    /* Limits on each worker's handshakes under way. A low connection limit lowers these too. */
    /* Forged addresses can hold no more than this many, since they can't answer a Retry. */
    RETRY_FROM = 128,
    MOST_HALF_OPEN = 1024,
    /* A bit in a packet's first byte, which only the handshake's packets have. */
    LONG_HEADER = 0x80
};

static bool has_most_half_open(const struct quic_listener *quic) {
    size_t limit = quic->listener->worker->capacity.connections;
    return quic->slot->half_open >= MIN(MOST_HALF_OPEN, limit / 2 + 1);
}

/* A connection is evicted only for a client that has proved its address. */
static enum quic_admission admission_of(const struct quic_listener *quic) {
    const struct worker *worker = quic->listener->worker;
    const struct settings *settings = listener_settings(quic->listener);
    bool is_full = !worker_has_room(worker);
    if (quic->listener->draining || (is_full && !eviction_is_possible(worker)))
        return QUIC_ADMIT_NONE;
    if (has_most_half_open(quic) && !h3_can_evict_half_open(quic->slot))
        return QUIC_ADMIT_LATER;
    if (is_full || settings->quic->retry == EDGE_ON ||
        quic->slot->half_open >= MIN(RETRY_FROM, worker->capacity.connections / 4))
        return QUIC_ADMIT_PROVEN;
    return QUIC_ADMIT_ALL;
}

static bool make_room(struct quic_listener *quic) {
    return (!has_most_half_open(quic) || h3_evict_half_open(quic->slot)) &&
           eviction_make_room(quic->listener->worker);
}

static void send_answer(struct quic_listener *quic, const struct quic_unmatched *unmatched) {
    char *room = unmatched->answer_length ? outbox_room(&quic->outbox) : NULL;
    if (!room)
        return;
    memcpy(room, unmatched->answer, unmatched->answer_length);
    outbox_add(&quic->outbox, &(struct datagram){.bytes = room,
                                                 .length = unmatched->answer_length,
                                                 .peer = unmatched->path.peer,
                                                 .local = unmatched->path.local});
}

static void answer_new_client(struct quic_listener *quic, const struct quic_path *path,
                              struct text datagram) {
    struct worker *worker = quic->listener->worker;
    struct io *io = worker->loop.io;
    struct quic_unmatched unmatched = {.datagram = datagram,
                                       .path = *path,
                                       .now = worker->loop.now,
                                       .wall_time = io->backend->wall_time(io)};
    enum quic_admission admission = admission_of(quic);
    bool is_admitted = quic_admit(&quic->endpoint, &unmatched, admission);
    if (is_admitted && !make_room(quic)) {
        admission = QUIC_ADMIT_NONE;
        is_admitted = quic_admit(&quic->endpoint, &unmatched, admission);
    }
    if (is_admitted)
        h3_connection_open(quic, &unmatched);
    else if (unmatched.answer_length && admission == QUIC_ADMIT_NONE && !worker_has_room(worker))
        worker_note_refusal(worker, true);
    send_answer(quic, &unmatched);
}

static bool has_long_header(struct text datagram) {
    return datagram.length && (unsigned char)datagram.data[0] & LONG_HEADER;
}

/*
 * Servers that share a socket have one key, so none may reset a connection that another could have.
 * A handshake's packet may be a new client's as well as a predecessor's, and so goes to both.
 */
static void take_unmatched(struct quic_listener *quic, const struct quic_path *path,
                           struct text datagram) {
    const struct succession *succession = quic->listener->worker->shared->succession;
    bool may_be_anothers =
        quic_forward(quic->listener, path, datagram) || succession->has_successor;
    if (!succession->is_handed_over && (!may_be_anothers || has_long_header(datagram)))
        answer_new_client(quic, path, datagram);
}

/* If a reload changes how IDs are made, existing connections stay with an older listener. */
static struct quic_connection *find_connection(struct quic_listener *quic, struct text datagram) {
    struct quic_connection *connection = quic_find(&quic->endpoint, datagram);
    for (struct link *link = quic->link.previous; !connection && link != &quic->slot->listeners;
         link = link->previous) {
        struct quic_listener *older = CONTAINER_OF(link, struct quic_listener, link);
        if (older->listener->shared == quic->listener->shared)
            connection = quic_find(&older->endpoint, datagram);
    }
    return connection;
}

void quic_listener_deliver(struct quic_listener *quic, const struct quic_path *path,
                           struct text datagram) {
    struct quic_connection *connection = find_connection(quic, datagram);
    if (connection) {
        h3_connection_receive(connection, path, datagram);
        return;
    }
    /* Only the slot that an ID names can know that its connection is gone, and reset it. */
    struct quic_router *router = quic->listener->worker->shared->quic_router;
    unsigned slot = quic_slot_of(&quic->endpoint, datagram);
    if (slot == quic->endpoint.slot ||
        !quic_router_pass(router, slot, quic->listener, path, datagram))
        take_unmatched(quic, path, datagram);
}

/* Chooses a new client's worker by its address, so that all its first packets go there. */
static bool hand_off(struct quic_listener *quic, const struct quic_path *path,
                     struct text datagram) {
    const struct worker *worker = quic->listener->worker;
    if (!has_long_header(datagram) || !handoff_is_needed(quic->listener) ||
        find_connection(quic, datagram) ||
        quic_slot_of(&quic->endpoint, datagram) != quic->endpoint.slot)
        return false;
    size_t chosen = handoff_choose(quic->listener, &path->peer);
    return chosen != worker->index &&
           quic_router_pass(worker->shared->quic_router, (unsigned)chosen, quic->listener, path,
                            datagram);
}

static void deliver_batch(struct quic_listener *quic, const struct datagram *batch) {
    struct quic_path path = {batch->peer, batch->local};
    struct text rest = {batch->bytes, batch->length};
    for (; rest.length; rest = text_skip(rest, batch->segment))
        if (!hand_off(quic, &path, text_head(rest, batch->segment)))
            quic_listener_deliver(quic, &path, text_head(rest, batch->segment));
}

static void receive(struct listen_socket *socket) {
    struct quic_listener *quic = socket->listener->quic;
    struct io *io = quic->listener->worker->loop.io;
    struct datagram batches[DATAGRAM_BATCH];
    for (size_t i = 0; i < DATAGRAM_BATCH; i++)
        batches[i].bytes = quic->slot->receiving + i * DATAGRAM_ROOM;
    ptrdiff_t count = io->backend->receive(io, socket->watch.descriptor, batches, DATAGRAM_BATCH);
    for (ptrdiff_t i = 0; i < count; i++)
        deliver_batch(quic, &batches[i]);
}

static void on_room(struct io_watch *watch, unsigned events) {
    (void)events;
    struct quic_listener *quic = CONTAINER_OF(watch, struct quic_listener, watch);
    loop_schedule(&quic->listener->worker->loop, &quic->outbox.task);
}

static bool open_endpoint(struct quic_listener *quic) {
    const struct worker *worker = quic->listener->worker;
    const struct quic_router *router = worker->shared->quic_router;
    const struct quic_identity *identity = quic->listener->binding->default_site->quic;
    const struct address *address = &quic->listener->local;
    struct quic_endpoint_options options = {
        .host_key = identity->host_key.data ? identity->host_key : quic_router_key(router),
        .name = {(const char *)address, sizeof *address},
        .slot = (uint8_t)worker->index,
        .balancer = identity->balancer.server_id_length ? &identity->balancer : NULL,
        .server_id = identity->server_id,
    };
    struct io *io = worker->loop.io;
    bool opened = io->backend->random(io, options.seed, sizeof options.seed) &&
                  quic_endpoint_init(&quic->endpoint, worker->loop.memory, &options);
    memory_wipe(options.seed, sizeof options.seed);
    return opened;
}

static bool open_listener(struct worker_listener *listener, bool only_updates) {
    if (only_updates)
        return true;
    struct worker *worker = listener->worker;
    struct quic_listener *quic = listener->quic = memory_alloc(worker->loop.memory, sizeof *quic);
    if (!quic)
        return false;
    *quic = (struct quic_listener){
        .listener = listener,
        .slot = quic_router_slot(worker->shared->quic_router, worker),
        .endpoint.connections.memory = worker->loop.memory,
        .watch = {.ready = on_room, .descriptor = listener_socket(listener)},
    };
    return outbox_init(&quic->outbox, &worker->loop, &quic->watch) && quic->slot &&
           open_endpoint(quic);
}

/* From here on, other workers pass datagrams to this listener too. */
static void start_listener(struct worker_listener *listener) {
    list_append(&listener->quic->slot->listeners, &listener->quic->link);
    listener->quic->slot->has_listeners = true;
}

static void close_listener(struct worker_listener *listener) {
    struct loop *loop = &listener->worker->loop;
    struct quic_listener *quic = listener->quic;
    if (!quic)
        return;
    outbox_release(&quic->outbox);
    io_watch(loop->io, &quic->watch, 0);
    link_remove(&quic->link);
    if (quic->slot)
        quic->slot->has_listeners = !list_is_empty(&quic->slot->listeners);
    quic_endpoint_release(&quic->endpoint);
    memory_free(loop->memory, quic);
    listener->quic = NULL;
}

static void free_spares(struct worker_listener *listener) {
    struct quic_listener *quic = listener->quic;
    if (!quic || !quic->slot)
        return;
    spares_release(&quic->slot->requests, listener->worker->loop.memory);
    recycler_empty(&quic->endpoint.recycler);
}

const struct listener_ops quic_listener_ops = {.open = open_listener,
                                               .start = start_listener,
                                               .close = close_listener,
                                               .receive = receive,
                                               .reclaim = free_spares};
