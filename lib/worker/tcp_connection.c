/* A TCP connection's life, whichever protocol it speaks. */
#include "worker/tcp_connection.h"

#include "base/quota.h"
#include "worker/admission.h"

#define FULL_SLAB ((1U << SLAB_PLACES) - 1)
#define LARGEST_NUMBER ((UINT64_C(1) << 56) - 1)

static struct tcp_connection *connection_in(struct connection_slab *slab, unsigned place) {
    return (struct tcp_connection *)(void *)slab->places + place;
}

static void on_deadline(struct timer *timer) {
    struct connection_slab *slab = CONTAINER_OF(timer, struct connection_slab, timer);
    unsigned waiting = slab->waiting;
    slab->waiting = 0;
    timer->deadline = NEVER;
    for (unsigned place = 0; place < SLAB_PLACES; place++) {
        if (!(waiting >> place & 1))
            continue;
        struct tcp_connection *connection = connection_in(slab, place);
        if (tcp_connection_is_overdue(connection))
            loop_schedule(connection->channel.loop, &connection->channel.task);
        else
            tcp_connection_set_deadline(connection, connection->deadline);
    }
}

/*
 * A connection with notes is larger than a place, so it gets a slab of its own. So does every
 * connection under a quota, where evicting one has to free its memory.
 */
static struct connection_slab *find_slab(struct worker *worker, bool has_notes) {
    bool is_shared = !has_notes && !quota_applies(worker->loop.memory);
    if (is_shared && !list_is_empty(&worker->open_slabs))
        return CONTAINER_OF(worker->open_slabs.next, struct connection_slab, link);
    size_t size = sizeof(struct tcp_connection) + (has_notes ? sizeof(struct connection_notes) : 0);
    if (is_shared)
        size *= SLAB_PLACES;
    struct connection_slab *slab = memory_alloc(worker->loop.memory, sizeof *slab + size);
    if (!slab)
        return NULL;
    *slab = (struct connection_slab){.timer = {.expire = on_deadline, .deadline = NEVER}};
    if (is_shared)
        list_append(&worker->open_slabs, &slab->link);
    return slab;
}

static struct tcp_connection *take_place(struct worker *worker, bool has_notes) {
    struct connection_slab *slab = find_slab(worker, has_notes);
    if (!slab)
        return NULL;
    uint8_t place = 0;
    while (slab->used >> place & 1)
        place++;
    slab->used |= (uint16_t)(1U << place);
    if (slab->used == FULL_SLAB)
        link_remove(&slab->link);
    struct tcp_connection *connection = connection_in(slab, place);
    *connection = (struct tcp_connection){.has_notes = has_notes, .place = place};
    return connection;
}

static void leave_place(struct worker *worker, struct tcp_connection *connection) {
    struct connection_slab *slab = tcp_connection_slab(connection);
    if (slab->used == FULL_SLAB)
        list_append(&worker->open_slabs, &slab->link);
    slab->used &= (uint16_t) ~(1U << connection->place);
    slab->waiting &= slab->used;
    if (slab->used)
        return;
    link_remove(&slab->link);
    timer_cancel(&worker->loop.timers, &slab->timer);
    memory_free(worker->loop.memory, slab);
}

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
    struct worker *worker = connection->connection.listener->worker;
    if (ending == ENDING_CLEAN)
        channel_close_cleanly(&connection->channel);
    else
        channel_close(&connection->channel, ending == ENDING_RESET);
    pools_untie(&worker->pools, connection->number);
    worker_remove_connection(&connection->connection);
    if (connection->is_counted)
        admission_uncount(connection->connection.listener, sender_of(connection));
    if (connection->is_relayed)
        memory_free(worker->loop.memory, (void *)connection->notes->relayed.extensions.data);
    leave_place(worker, connection);
}

void tcp_connection_wake(struct connection *connection) {
    struct channel *channel = &tcp_connection_from(connection)->channel;
    /* A request may have come since the last poll, and closing would lose it. */
    channel->readable = true;
    loop_schedule(channel->loop, &channel->task);
}

struct tcp_connection *tcp_connection_new(struct worker_listener *listener, int socket,
                                          const struct address *peer,
                                          const struct connection_driver *driver,
                                          void (*run)(struct task *task)) {
    struct loop *loop = &listener->worker->loop;
    bool has_notes = listener->binding->proxy_protocol ||
                     (listener->lease->snapshot->variable_flags & VARIABLE_OF_OPENING);
    struct tcp_connection *connection = take_place(listener->worker, has_notes);
    if (!connection)
        return NULL;
    connection->number =
        worker_add_connection(listener, &connection->connection, driver) & LARGEST_NUMBER;
    channel_open(&connection->channel, loop, socket, run);
    connection->peer = *peer;
    if (has_notes)
        *connection->notes = (struct connection_notes){.opened_at_ms = session_clock(loop)};
    return connection;
}
