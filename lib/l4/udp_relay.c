/* Moving datagrams between clients and their flows, a batch at a time. */
#include "l4/udp_flows.h"

#include "io/file.h"

/* Reading half as many GSO batches as a call could keeps the buffer to 1 MB, mostly untouched. */
enum {
    BATCHES_PER_READ = DATAGRAM_BATCH / 2,
    FLOWS_PER_TURN = 256
};

/* Single datagrams for one socket. GSO batches are split, as the next hop's MTU may be smaller. */
struct outgoing {
    struct udp_relay *relay;
    struct flow *flow; /* NULL towards clients. */
    size_t count;
    struct datagram items[DATAGRAM_BATCH];
};

static void fail_flow(struct flow *flow, int error) {
    if (!member_is_marked_down(flow->member) && worker_may_complain(flow->relay->listener->worker))
        log_write(&flow->relay->loop->log, EDGE_LOG_ERROR, "upstream %s: %s (relay %s)",
                  flow->member->name.data, io_error(error).text,
                  flow->relay->listener->binding->name.data);
    if (!error_is_shortage(error))
        member_note_failure(flow->member);
    flow_close(flow, 502);
}

static void send_outgoing(struct outgoing *outgoing) {
    struct io *io = outgoing->relay->loop->io;
    int socket = outgoing->flow ? outgoing->flow->watch.descriptor
                                : listener_socket(outgoing->relay->listener);
    size_t count = outgoing->count;
    outgoing->count = 0;
    for (size_t done = 0; done < count;) {
        ptrdiff_t sent = io->backend->send(io, socket, outgoing->items + done, count - done);
        size_t lost = sent > 0 ? 0 : sent == IO_AGAIN || sent == -ECONNREFUSED ? count - done : 1;
        done += sent > 0 ? (size_t)sent : lost;
        if (sent == -ECONNREFUSED && outgoing->flow) {
            fail_flow(outgoing->flow, (int)sent);
            outgoing->flow = NULL;
        }
    }
}

static ptrdiff_t receive(struct udp_relay *relay, int socket, struct datagram *batches,
                         size_t first) {
    for (size_t i = first; i < BATCHES_PER_READ; i++)
        batches[i].bytes = relay->room + i * DATAGRAM_ROOM;
    return relay->loop->io->backend->receive(relay->loop->io, socket, batches + first,
                                             BATCHES_PER_READ - first);
}

/* Takes the first datagram off a GSO batch, and says whether that was its last. */
static bool take_first(struct datagram *batch, struct datagram *first) {
    *first = *batch;
    first->length = batch->segment ? MIN(batch->segment, batch->length) : batch->length;
    first->segment = 0;
    batch->bytes += first->length;
    batch->length -= first->length;
    return batch->length == 0;
}

static void add_request(struct outgoing *outgoing, struct flow *flow, struct datagram datagram) {
    outgoing->flow = flow;
    flow_note_request(flow);
    if (flow->has_session && !udp_session_count_request(*flow->session, datagram.length))
        return;
    outgoing->items[outgoing->count++] =
        (struct datagram){.bytes = datagram.bytes, .length = datagram.length};
    if (!flow->has_session || !udp_session_is_complete(*flow->session))
        return;
    send_outgoing(outgoing);
    if (outgoing->flow)
        flow_close(flow, 200);
    outgoing->flow = NULL;
}

static void forward(struct outgoing *outgoing, struct datagram datagram) {
    if (outgoing->count == DATAGRAM_BATCH)
        send_outgoing(outgoing);
    struct flow_key key;
    struct member *named;
    struct flow *flow = flow_find(outgoing->relay, &datagram, &key, &named);
    /* Sending may close the queued datagrams' flow, and with it the member that was found. */
    if (flow != outgoing->flow && outgoing->count) {
        send_outgoing(outgoing);
        flow = flow ? flow : flow_find(outgoing->relay, &datagram, &key, &named);
    }
    outgoing->flow = flow;
    if (flow)
        add_request(outgoing, flow, datagram);
    else
        udp_session_take(outgoing->relay, &key, named,
                         (struct text){datagram.bytes, datagram.length});
}

void udp_forward(struct udp_relay *relay, struct flow *flow, const struct datagram *datagram) {
    struct outgoing outgoing;
    outgoing.relay = relay, outgoing.flow = NULL, outgoing.count = 0;
    if (flow)
        add_request(&outgoing, flow, *datagram);
    else
        forward(&outgoing, *datagram);
    send_outgoing(&outgoing);
}

static void forward_batch(struct outgoing *outgoing, struct datagram batch) {
    struct datagram datagram;
    for (bool last = false; !last; forward(outgoing, datagram))
        last = take_first(&batch, &datagram);
}

static void forward_handed_off(struct worker_listener *listener, const struct datagram *batch) {
    struct outgoing outgoing;
    outgoing.relay = listener->udp, outgoing.flow = NULL, outgoing.count = 0;
    forward_batch(&outgoing, *batch);
    send_outgoing(&outgoing);
}

static void forward_requests(struct listen_socket *socket) {
    struct udp_relay *relay = socket->listener->udp;
    struct datagram batches[BATCHES_PER_READ];
    struct outgoing outgoing;
    outgoing.relay = relay, outgoing.flow = NULL, outgoing.count = 0;
    ptrdiff_t count = receive(relay, socket->watch.descriptor, batches, 0);
    for (ptrdiff_t i = 0; i < count; i++)
        if (!udp_refer(socket->listener, &batches[i]))
            forward_batch(&outgoing, batches[i]);
    send_outgoing(&outgoing);
}

static void queue_replies(struct outgoing *outgoing, struct flow *flow, struct datagram batch) {
    batch.peer = flow->key.client;
    batch.local = flow->key.local;
    for (bool last = false; !last;) {
        if (outgoing->count == DATAGRAM_BATCH)
            send_outgoing(outgoing);
        last = take_first(&batch, &outgoing->items[outgoing->count++]);
    }
}

/* Returns how many GSO batches are then in use. */
static size_t read_flow(struct outgoing *outgoing, struct flow *flow, struct datagram *batches,
                        size_t used) {
    ptrdiff_t count = receive(flow->relay, flow->watch.descriptor, batches, used);
    if (count == -ECONNREFUSED || count == -EHOSTUNREACH || count == -ENETUNREACH)
        fail_flow(flow, (int)count);
    if (count <= 0)
        return used;
    flow_note_reply(flow);
    member_note_success(flow->member);
    for (size_t i = used; i < used + (size_t)count; i++) {
        queue_replies(outgoing, flow, batches[i]);
        if (flow->has_session)
            udp_session_count_replies(*flow->session, &batches[i]);
    }
    if (flow->has_session && udp_session_is_complete(*flow->session))
        flow_close(flow, 200);
    return used + (size_t)count;
}

/* Many flows' replies leave in one call, since they all leave by the listener's socket. */
static void return_replies(struct task *task) {
    struct udp_relay *relay = CONTAINER_OF(task, struct udp_relay, replying);
    struct datagram batches[BATCHES_PER_READ];
    struct outgoing outgoing;
    outgoing.relay = relay, outgoing.flow = NULL, outgoing.count = 0;
    struct link *link;
    for (size_t used = 0, flows = 0; flows < FLOWS_PER_TURN && (link = list_pop(&relay->readable));
         flows++) {
        used = read_flow(&outgoing, CONTAINER_OF(link, struct flow, readable), batches, used);
        if (used == BATCHES_PER_READ) {
            send_outgoing(&outgoing);
            used = 0;
        }
    }
    send_outgoing(&outgoing);
}

static bool open_relay(struct worker_listener *listener, bool only_updates) {
    (void)only_updates;
    struct loop *loop = &listener->worker->loop;
    const struct relay *settings = listener->binding->relay;
    struct udp_relay *relay = memory_alloc(loop->memory, sizeof *relay);
    if (!relay)
        return false;
    *relay = (struct udp_relay){
        .listener = listener,
        .loop = loop,
        .sweeper.expire = flows_sweep,
        .replying.run = return_replies,
        /* Each flow is a descriptor, and a flood of flows must leave some for everything else. */
        .most_flows = MIN((size_t)settings->settings->max_flows, file_descriptor_limit() / 4 * 3),
        .room = memory_alloc(loop->memory, (size_t)BATCHES_PER_READ * DATAGRAM_ROOM),
    };
    table_init(&relay->flows, loop->memory, loop->hash_secret);
    table_init(&relay->waiting, loop->memory, loop->hash_secret);
    list_init(&relay->waiting_in_order);
    referrals_init(&relay->referrals, loop->memory, loop->hash_secret);
    list_init(&relay->by_recency[false]);
    list_init(&relay->by_recency[true]);
    list_init(&relay->readable);
    relay->holder = socket_budget_holder(&listener->worker->pools.budget, listener->binding->name);
    listener->udp = relay;
    return relay->room && (!settings->quic_routing ||
                           quic_lb_init(&relay->routing, settings->quic_routing, loop->memory));
}

static void update_relay(struct worker_listener *listener, struct worker_listener *fresh) {
    struct udp_relay *relay = listener->udp;
    SWAP(struct quic_lb, relay->routing, fresh->udp->routing);
    relay->most_flows = fresh->udp->most_flows;
    /* Flows may now expire sooner. */
    timer_set(&relay->loop->timers, &relay->sweeper, relay->loop->now);
}

static void close_relay(struct worker_listener *listener) {
    struct udp_relay *relay = listener->udp;
    if (!relay)
        return;
    struct loop *loop = relay->loop;
    for (struct flow *flow; (flow = flows_oldest(relay));)
        flow_close(flow, 200);
    udp_sessions_close(relay);
    timer_cancel(&loop->timers, &relay->sweeper);
    task_cancel(&relay->replying);
    table_release(&relay->flows);
    referrals_release(&relay->referrals);
    quic_lb_release(&relay->routing);
    memory_free(loop->memory, relay->room);
    memory_free(loop->memory, relay);
    listener->udp = NULL;
}

const struct listener_ops udp_relay_ops = {.open = open_relay,
                                           .update = update_relay,
                                           .close = close_relay,
                                           .receive = forward_requests,
                                           .forward = forward_handed_off};
