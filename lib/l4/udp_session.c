/* A UDP client until its flow is open, and after that if a log, a limit or a count needs it. */
#include "l4/udp_flows.h"

#include "base/cursor.h"
#include "exchange/variables.h"

enum {
    /* New clients may all be forged, so those that have to wait make way for each other. */
    MOST_WAITING_SESSIONS = 256,
    LENGTH_BYTES = 2,
    MOST_QUEUED_BYTES = DATAGRAM_ROOM + LENGTH_BYTES
};

enum udp_stage {
    UDP_ADMISSION,
    UDP_PREREAD,
    UDP_HOOKS,
    UDP_TARGET,
    UDP_CONNECT,
};

struct udp_session {
    struct relay_session session;
    struct udp_relay *relay;
    struct flow_key key;
    struct task task;
    struct timer timer; /* Ends a wait; once the flow is open, a pause in reading replies. */

    /* Until the flow is open. */
    enum udp_stage stage;
    struct link waiting;
    struct member *named; /* Held. The server that a QUIC connection ID names, or NULL. */
    struct buffer queue;  /* The client's datagrams, each behind its length. */
    size_t preread_end;   /* The preread has seen the queue up to here. */
    struct quic_preread preread;

    struct flow *flow;
    uint64_t requests, responses;
    struct throttle upload, download;
};

static void stop_waiting(struct udp_session *udp) {
    if (link_is_listed(&udp->waiting))
        table_remove(&udp->relay->waiting, flow_key_bytes(&udp->key));
    link_remove(&udp->waiting);
    timer_cancel(&udp->relay->loop->timers, &udp->timer);
    task_cancel(&udp->task);
    quic_preread_release(&udp->preread);
    buffer_release(&udp->queue);
    if (udp->named)
        block_release(&udp->named->block);
    udp->named = NULL;
}

void udp_session_end(struct udp_session *udp, int status) {
    stop_waiting(udp);
    relay_session_end(&udp->session, status);
    memory_free(udp->relay->loop->memory, udp);
}

static struct udp_session *longest_waiting(const struct udp_relay *relay) {
    return CONTAINER_OF(relay->waiting_in_order.next, struct udp_session, waiting);
}

void udp_sessions_close(struct udp_relay *relay) {
    while (!list_is_empty(&relay->waiting_in_order))
        udp_session_end(longest_waiting(relay), 500);
    table_release(&relay->waiting);
}

static const edge_relaying_options *settings_of(const struct udp_session *udp) {
    return relay_of(&udp->session)->settings;
}

static void wait_at_most(struct udp_session *udp, int64_t milliseconds) {
    struct loop *loop = udp->relay->loop;
    timer_set(&loop->timers, &udp->timer, loop_after_ms(loop, milliseconds));
}

static bool is_overdue(const struct udp_session *udp) {
    return udp->relay->loop->now >= udp->timer.deadline;
}

static int admit(struct udp_session *udp) {
    if (settings_of(udp)->preread == EDGE_ON)
        wait_at_most(udp, settings_of(udp)->preread_timeout_ms);
    return relay_admit(&udp->session);
}

static int preread(struct udp_session *udp) {
    if (settings_of(udp)->preread != EDGE_ON)
        return RELAY_GOES_ON;
    struct cursor cursor = cursor_of(text_skip(buffer_text(&udp->queue), udp->preread_end));
    udp->preread_end = udp->queue.length;
    for (struct text datagram; cursor_vector(&cursor, LENGTH_BYTES, &datagram);) {
        struct preread_facts facts;
        enum preread_status status = quic_preread_take(&udp->preread, datagram, &facts);
        if (status != PREREAD_INCOMPLETE)
            return status == PREREAD_DONE ? relay_follow_hello(&udp->session, &facts) : 500;
    }
    if (udp->session.bytes_received >= (uint64_t)settings_of(udp)->preread_bytes)
        return 400;
    return is_overdue(udp) ? 200 : RELAY_WAITS;
}

static int send_text(struct udp_session *udp, const struct template *template) {
    struct io *io = udp->relay->loop->io;
    struct text text = template_expand(&udp->session.exchange, template, CONTEXT_PLAIN);
    struct datagram reply = {(char *)text.data, text.length, 0, udp->key.client, udp->key.local};
    if (!text.data || (text.length &&
                       io->backend->send(io, listener_socket(udp->relay->listener), &reply, 1) < 1))
        return 500;
    udp->session.bytes_sent = text.length;
    return 200;
}

static int go_to_target(struct udp_session *udp) {
    const struct relay *relay = relay_of(&udp->session);
    if (relay->reply)
        return send_text(udp, relay->reply->body);
    int status = relay_choose_upstream(&udp->session);
    if (!status)
        wait_at_most(udp, udp->session.selection.group->upstream->settings.resolver->timeout_ms);
    return status;
}

static bool must_last(const struct udp_session *udp) {
    return relay_session_must_last(&udp->session) || settings_of(udp)->requests != EDGE_OFF ||
           settings_of(udp)->responses;
}

/* Datagrams go to the addresses that are already known, and wait for DNS only if there is none. */
static int connect_flow(struct udp_session *udp) {
    struct relay_session *session = &udp->session;
    struct member *member = udp->named;
    if (member)
        relay_record_attempt(session, member);
    else if (selection_must_wait(&session->selection) && !session->selection.group->member_count &&
             !is_overdue(udp))
        return RELAY_WAITS;
    else
        member = relay_next_server(session);
    udp->flow =
        flow_open(udp->relay, &udp->key, member, &session->connect, must_last(udp) ? udp : NULL);
    return udp->flow ? RELAY_GOES_ON : 502;
}

static int take_step(struct udp_session *udp) {
    switch (udp->stage) {
    case UDP_ADMISSION:
        return admit(udp);
    case UDP_PREREAD:
        return preread(udp);
    case UDP_HOOKS:
        return relay_ask_host(&udp->session);
    case UDP_TARGET:
        return go_to_target(udp);
    default:
        return connect_flow(udp);
    }
}

static void begin_counting(struct udp_session *udp) {
    struct relay_session *session = &udp->session;
    struct attempt *attempt = session->attempt;
    if (attempt)
        attempt->connected_at = udp->relay->loop->now;
    session->bytes_received = 0;
    udp->upload = relay_throttle(session, relay_of(session)->upload_rate);
    udp->download = relay_throttle(session, relay_of(session)->download_rate);
    relay_end_selection(session);
    stop_waiting(udp);
}

/* Sending may end the flow and its session, so the queue is taken out of the session first. */
static void send_queue(struct udp_session *udp) {
    struct flow *flow = udp->flow;
    struct udp_relay *relay = udp->relay;
    struct datagram datagram = {.peer = udp->key.client, .local = udp->key.local};
    struct buffer queue = udp->queue;
    udp->queue = (struct buffer){0};
    if (flow->has_session)
        begin_counting(udp);
    else
        udp_session_end(udp, 200);
    struct cursor cursor = cursor_of(buffer_text(&queue));
    for (struct text bytes; cursor_vector(&cursor, LENGTH_BYTES, &bytes); flow = NULL) {
        datagram.bytes = (char *)bytes.data;
        datagram.length = bytes.length;
        udp_forward(relay, flow, &datagram);
    }
    buffer_release(&queue);
}

static bool keep_waiting(struct udp_session *udp) {
    struct udp_relay *relay = udp->relay;
    if (link_is_listed(&udp->waiting))
        return true;
    if (relay->waiting.count == MOST_WAITING_SESSIONS)
        udp_session_end(longest_waiting(relay), 503);
    if (!table_put(&relay->waiting, flow_key_bytes(&udp->key), udp))
        return false;
    list_append(&relay->waiting_in_order, &udp->waiting);
    return true;
}

static void advance(struct task *task) {
    struct udp_session *udp = CONTAINER_OF(task, struct udp_session, task);
    int result = RELAY_GOES_ON;
    while (!udp->flow && (result = take_step(udp)) == RELAY_GOES_ON)
        udp->stage++;
    if (udp->flow)
        send_queue(udp);
    else if (result != RELAY_WAITS || !keep_waiting(udp))
        udp_session_end(udp, result == RELAY_WAITS ? 500 : result);
}

static void on_timer(struct timer *timer) {
    struct udp_session *udp = CONTAINER_OF(timer, struct udp_session, timer);
    if (udp->flow)
        io_watch(udp->relay->loop->io, &udp->flow->watch, IO_READABLE);
    else
        loop_schedule(udp->relay->loop, &udp->task);
}

static void wake(struct task *task) {
    /* A host's late call may still schedule the task of a session whose flow is open. */
    if (!CONTAINER_OF(task, struct udp_session, task)->flow)
        advance(task);
}

static struct udp_session *session_new(struct udp_relay *relay, const struct flow_key *key,
                                       struct member *named) {
    const struct memory *memory = relay->loop->memory;
    struct udp_session *udp = memory_alloc(memory, sizeof *udp);
    if (!udp)
        return NULL;
    *udp = (struct udp_session){.relay = relay,
                                .key = *key,
                                .task.run = wake,
                                .timer.expire = on_timer,
                                .named = named,
                                .queue = buffer_growing(NULL, 0, memory, MOST_QUEUED_BYTES),
                                .preread.memory = memory};
    if (named)
        block_retain(&named->block);
    struct session client = listener_session(relay->listener, &key->client, NULL);
    if (key->local.family != ADDRESS_NONE)
        memcpy(client.local.ip, key->local.ip, sizeof client.local.ip);
    client.connection_number = worker_number_connection(relay->listener->worker);
    relay_session_begin(&udp->session, &client, &udp->task);
    return udp;
}

void udp_session_take(struct udp_relay *relay, const struct flow_key *key, struct member *named,
                      struct text datagram) {
    struct udp_session *udp = table_find(&relay->waiting, flow_key_bytes(key));
    if (!udp && !(udp = session_new(relay, key, named)))
        return;
    if (LENGTH_BYTES + datagram.length > udp->queue.limit - udp->queue.length)
        return;
    buffer_append_integer(&udp->queue, LENGTH_BYTES, datagram.length);
    buffer_append(&udp->queue, datagram);
    udp->session.bytes_received += datagram.length;
    if (udp->queue.failed)
        udp_session_end(udp, 500);
    else if (udp->stage <= UDP_PREREAD)
        advance(&udp->task);
}

bool udp_session_count_request(struct udp_session *udp, size_t length) {
    uint64_t now = udp->relay->loop->now;
    if (!throttle_allowance(&udp->upload, now))
        return false;
    throttle_spend(&udp->upload, now, length);
    udp->session.bytes_received += length;
    udp->session.upstream_bytes_sent += length;
    if ((int64_t)++udp->requests == settings_of(udp)->requests)
        flow_detach(udp->flow);
    return true;
}

void udp_session_count_replies(struct udp_session *udp, const struct datagram *batch) {
    struct loop *loop = udp->relay->loop;
    struct attempt *attempt = udp->session.attempt;
    if (attempt && !udp->responses)
        attempt->answered_at = loop->now;
    udp->responses +=
        batch->segment && batch->length ? (batch->length - 1) / batch->segment + 1 : 1;
    udp->session.bytes_sent += batch->length;
    udp->session.upstream_bytes_received += batch->length;
    throttle_spend(&udp->download, loop->now, batch->length);
    if (throttle_allowance(&udp->download, loop->now))
        return;
    /* Further replies wait in the socket, for as long as it has room. */
    io_watch(loop->io, &udp->flow->watch, 0);
    timer_set(&loop->timers, &udp->timer, throttle_resumes_at(&udp->download));
}

bool udp_session_lacks_replies(const struct udp_session *udp) {
    return udp->responses < (uint64_t)MAX(settings_of(udp)->responses, 0) * udp->requests;
}

bool udp_session_is_complete(const struct udp_session *udp) {
    const edge_relaying_options *settings = settings_of(udp);
    return settings->responses && (int64_t)udp->requests >= settings->requests &&
           !udp_session_lacks_replies(udp);
}
