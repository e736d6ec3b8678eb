/* Passing datagrams to the worker that has their connection, after a client's address changed. */
#include "frontend/h3_driver.h"

/* An inbox holds about as much as a socket's own buffer. */
#define MOST_INBOX_BYTES (1 * MIB)

struct routed {
    struct link link;
    struct address address;
    struct quic_path path;
    size_t length;
    char bytes[];
};

static void take_inbox(struct quic_slot *slot, struct link *taken) {
    list_init(taken);
    mutex_lock(&slot->lock);
    for (struct link *link; (link = list_pop(&slot->inbox));)
        list_append(taken, link);
    slot->inbox_bytes = 0;
    slot->is_posted = false;
    mutex_unlock(&slot->lock);
}

/* The newest listener for an address is the one that takes new clients. */
static struct quic_listener *find_listener(struct quic_slot *slot, const struct address *address) {
    for (struct link *link = slot->listeners.previous; link != &slot->listeners;
         link = link->previous) {
        struct quic_listener *quic = CONTAINER_OF(link, struct quic_listener, link);
        if (address_equal(&quic->listener->local, address))
            return quic;
    }
    return NULL;
}

static void collect(struct task *task) {
    struct quic_slot *slot = CONTAINER_OF(task, struct quic_slot, collecting);
    struct link taken;
    take_inbox(slot, &taken);
    for (struct link *link; (link = list_pop(&taken));) {
        struct routed *routed = CONTAINER_OF(link, struct routed, link);
        struct quic_listener *quic = find_listener(slot, &routed->address);
        if (quic)
            quic_listener_deliver(quic, &routed->path,
                                  (struct text){routed->bytes, routed->length});
        memory_free(slot->worker->loop.memory, routed);
    }
}

static bool enqueue(struct quic_slot *slot, struct routed *routed) {
    mutex_lock(&slot->lock);
    bool has_room = slot->inbox_bytes < MOST_INBOX_BYTES;
    bool posts = has_room && !slot->is_posted;
    if (has_room) {
        list_append(&slot->inbox, &routed->link);
        slot->inbox_bytes += sizeof *routed + routed->length;
        slot->is_posted = true;
    }
    mutex_unlock(&slot->lock);
    if (posts)
        loop_post(&slot->worker->loop, &slot->collecting);
    return has_room;
}

bool quic_router_post(struct quic_router *router, unsigned index, const struct address *listener,
                      const struct quic_path *path, struct text datagram) {
    struct quic_slot *slot = index < MOST_WORKERS ? router->slots[index] : NULL;
    if (!slot || !slot->has_listeners)
        return false;
    struct routed *routed = memory_alloc(router->memory, sizeof *routed + datagram.length);
    if (!routed)
        return true;
    *routed = (struct routed){.address = *listener, .path = *path, .length = datagram.length};
    memcpy(routed->bytes, datagram.data, datagram.length);
    if (!enqueue(slot, routed))
        memory_free(router->memory, routed);
    return true;
}

bool quic_router_pass(struct quic_router *router, unsigned index,
                      const struct worker_listener *listener, const struct quic_path *path,
                      struct text datagram) {
    bool is_passed = quic_router_post(router, index, &listener->local, path, datagram);
    counter_add(&listener->worker->loop.counters, COUNTER_QUIC_STEERED, is_passed);
    return is_passed;
}

static const struct tls_context *select_tls(void *user, struct text server_name,
                                            unsigned *protocols) {
    const struct worker_listener *listener = user;
    const struct binding *binding = listener->binding;
    const struct site *site =
        binding_find_site(binding, server_name, listener->worker->services.regex);
    *protocols = TLS_PROTOCOL_HTTP3;
    if (site->scope.settings.http->http3 == EDGE_OFF)
        return NULL;
    return site->tls ? site->tls : binding->default_site->tls;
}

static struct quic_slot *slot_new(const struct memory *memory, struct worker *worker) {
    struct quic_slot *slot = memory_zalloc(memory, sizeof *slot);
    /* This is large, but only the pages that datagrams reach are ever touched. */
    char *receiving = memory_alloc(memory, (size_t)DATAGRAM_BATCH * DATAGRAM_ROOM);
    struct h3_encoder *encoder = h3_encoder_new(memory, true);
    if (!slot || !receiving || !encoder || !mutex_init(&slot->lock)) {
        h3_encoder_free(encoder);
        memory_free(memory, receiving);
        memory_free(memory, slot);
        return NULL;
    }
    slot->worker = worker;
    slot->receiving = receiving;
    slot->encoder = encoder;
    slot->acceptor = (struct tls_acceptor){.select = select_tls,
                                           .keeps_offer = listener_keeps_offer,
                                           .resumption = worker->shared->resumption};
    slot->collecting.run = collect;
    list_init(&slot->handshakes);
    list_init(&slot->listeners);
    list_init(&slot->inbox);
    return slot;
}

static void slot_free(struct quic_slot *slot, const struct memory *memory) {
    for (struct link *link; (link = list_pop(&slot->inbox));)
        memory_free(memory, CONTAINER_OF(link, struct routed, link));
    spares_release(&slot->requests, memory);
    h3_encoder_free(slot->encoder);
    mutex_destroy(&slot->lock);
    memory_free(memory, slot->receiving);
    memory_free(memory, slot);
}

struct quic_slot *quic_router_slot(struct quic_router *router, struct worker *worker) {
    if (!router->slots[worker->index])
        router->slots[worker->index] = slot_new(router->memory, worker);
    return router->slots[worker->index];
}

struct quic_router *quic_router_new(const struct memory *memory, struct io *io) {
    struct quic_router *router = memory_zalloc(memory, sizeof *router);
    if (!router)
        return NULL;
    router->memory = memory;
    if (io->backend->random(io, router->host_key, sizeof router->host_key))
        return router;
    quic_router_free(router);
    return NULL;
}

struct text quic_router_key(const struct quic_router *router) {
    return (struct text){router->host_key, sizeof router->host_key};
}

void quic_router_set_key(struct quic_router *router, struct text key) {
    if (key.length == sizeof router->host_key)
        memcpy(router->host_key, key.data, key.length);
}

void quic_router_free(struct quic_router *router) {
    if (!router)
        return;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        if (router->slots[i])
            slot_free(router->slots[i], router->memory);
    memory_wipe(router->host_key, sizeof router->host_key);
    memory_free(router->memory, router);
}
