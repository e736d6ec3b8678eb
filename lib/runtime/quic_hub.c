/* Passing datagrams to the worker that has their connection, after a client's address changed. */
#include "runtime/h3_driver.h"

/* As much as a socket's own buffer holds. */
#define MOST_STRAY_BYTES (1 * MIB)

struct stray {
    struct link link;
    size_t port_index;
    struct quic_path path;
    size_t length;
    char bytes[];
};

static void take_strays(struct quic_slot *slot, struct link *taken) {
    list_init(taken);
    mutex_lock(&slot->lock);
    for (struct link *link; (link = list_pop(&slot->strays));)
        list_append(taken, link);
    slot->stray_bytes = 0;
    slot->is_called = false;
    mutex_unlock(&slot->lock);
}

static void collect(struct task *task) {
    struct quic_slot *slot = CONTAINER_OF(task, struct quic_slot, collecting);
    struct link taken;
    take_strays(slot, &taken);
    for (struct link *link; (link = list_pop(&taken));) {
        struct stray *stray = CONTAINER_OF(link, struct stray, link);
        struct quic_port *port = slot->worker->ports[stray->port_index].quic;
        if (port)
            quic_port_deliver(port, &stray->path, (struct text){stray->bytes, stray->length});
        memory_free(slot->worker->loop.memory, stray);
    }
}

static bool enqueue(struct quic_slot *slot, struct stray *stray) {
    mutex_lock(&slot->lock);
    bool has_room = slot->stray_bytes < MOST_STRAY_BYTES;
    bool calls = has_room && !slot->is_called;
    if (has_room) {
        list_append(&slot->strays, &stray->link);
        slot->stray_bytes += sizeof *stray + stray->length;
        slot->is_called = true;
    }
    mutex_unlock(&slot->lock);
    if (calls)
        loop_post(&slot->worker->loop, &slot->collecting);
    return has_room;
}

void quic_hub_pass(struct quic_hub *hub, unsigned slot, const struct port *port,
                   const struct quic_path *path, struct text datagram) {
    counter_add(&port->worker->loop.counters, COUNTER_QUIC_STEERED, 1);
    struct stray *stray = memory_alloc(hub->memory, sizeof *stray + datagram.length);
    if (!stray)
        return;
    *stray = (struct stray){.port_index = (size_t)(port - port->worker->ports),
                            .path = *path,
                            .length = datagram.length};
    memcpy(stray->bytes, datagram.data, datagram.length);
    if (!enqueue(&hub->slots[slot], stray))
        memory_free(hub->memory, stray);
}

static const struct tls_context *select_tls(void *user, struct text server_name,
                                            unsigned *protocols) {
    const struct binding *binding = ((struct port *)user)->binding;
    const struct site *site =
        server_name.length ? binding_find_site(binding, server_name) : binding->default_site;
    *protocols = TLS_PROTOCOL_HTTP3;
    if (site->scope.settings.http->http3 == EDGE_OFF)
        return NULL;
    return site->tls ? site->tls : binding->default_site->tls;
}

static bool add_slot(struct quic_hub *hub, struct worker *worker) {
    struct quic_slot *slot = &hub->slots[hub->count];
    if (!mutex_init(&slot->lock))
        return false;
    hub->count++;
    slot->worker = worker;
    slot->acceptor = (struct tls_acceptor){select_tls, worker->shared->ticket_keys};
    slot->collecting.run = collect;
    list_init(&slot->strays);
    /* Only the pages that datagrams reach are ever touched. */
    slot->receiving = memory_alloc(hub->memory, (size_t)DATAGRAM_BATCH * DATAGRAM_ROOM);
    return slot->receiving != NULL;
}

struct quic_hub *quic_hub_new(const struct memory *memory, struct worker *const *workers,
                              size_t count) {
    struct quic_hub *hub = memory_zalloc(memory, sizeof *hub + count * sizeof *hub->slots);
    if (!hub)
        return NULL;
    hub->memory = memory;
    struct io *io = workers[0]->loop.io;
    bool made = io->backend->random(io, hub->host_key, sizeof hub->host_key);
    for (size_t i = 0; made && i < count; i++)
        made = add_slot(hub, workers[i]);
    if (made)
        return hub;
    quic_hub_free(hub);
    return NULL;
}

void quic_hub_free(struct quic_hub *hub) {
    if (!hub)
        return;
    for (size_t i = 0; i < hub->count; i++) {
        struct quic_slot *slot = &hub->slots[i];
        for (struct link *link; (link = list_pop(&slot->strays));)
            memory_free(hub->memory, CONTAINER_OF(link, struct stray, link));
        spares_release(&slot->requests, hub->memory);
        mutex_destroy(&slot->lock);
        memory_free(hub->memory, slot->receiving);
    }
    memory_wipe(hub->host_key, sizeof hub->host_key);
    memory_free(hub->memory, hub);
}
