/* An HTTP/3 connection's task: one burst a turn, its timer, and its end. */
#include "frontend/h3_driver.h"

#include "metrics/webtransport.h"

enum {
    /* A forged address holds its place until this timeout, so the head's timeout is too long. */
    LONGEST_HANDSHAKE_MS = 10000,
    /* Younger handshakes aren't evicted, or a storm of honest clients would evict each other. */
    SAFE_HANDSHAKE_MS = 1000,
    /* A client that has vanished after its last response holds up a stop no longer than this. */
    LINGER_MS = 2000
};

static struct quic_listener *listener_of(const struct h3_connection *connection) {
    return connection->connection.listener->quic;
}

static void leave_half_open(struct h3_connection *connection) {
    if (!connection->is_half_open)
        return;
    listener_of(connection)->slot->half_open--;
    connection->is_half_open = false;
    link_remove(&connection->half_open);
    list_init(&connection->resets);
}

static void uncount(struct h3_connection *connection) {
    if (connection->admission == ADMISSION_COUNTED)
        admission_uncount(connection->connection.listener, &connection->admitted_from);
}

bool h3_connection_admit(struct h3_connection *connection) {
    struct quic_connection *quic = &connection->session.quic;
    leave_half_open(connection);
    if (quic->state == QUIC_OPEN && !address_equal(&quic->peer, &connection->admitted_from)) {
        uncount(connection);
        connection->admitted_from = quic->peer;
        connection->admission = admission_count(connection->connection.listener, &quic->peer);
    }
    if (connection->admission == ADMISSION_REFUSED)
        quic_close(quic, H3_EXCESSIVE_LOAD, "the address has too many connections");
    return connection->admission != ADMISSION_REFUSED;
}

static void free_connection(struct h3_connection *connection) {
    struct loop *loop = h3_loop(connection);
    if (connection->session.quic.error)
        log_write(&h3_loop(connection)->log, EDGE_LOG_DEBUG, "HTTP/3 with %s ended: %s",
                  print_ip(&connection->session.quic.peer).text, connection->session.quic.error);
    h3_release(&connection->session);
    webtransport_demux_release(&connection->webtransport);
    count_webtransport(&loop->counters, &connection->webtransport);
    uncount(connection);
    leave_half_open(connection);
    task_cancel(&connection->task);
    task_cancel(&connection->handshake);
    link_remove(&connection->waiter.link);
    timer_cancel(&loop->timers, &connection->timer);
    pools_untie(&connection->connection.listener->worker->pools, connection->number);
    worker_remove_connection(&connection->connection);
    memory_free(loop->memory, connection);
}

/* Says whether the outbox took all that there was. */
static bool send_batches(struct h3_connection *connection) {
    struct outbox *outbox = &listener_of(connection)->outbox;
    for (bool more = true; more;) {
        char *room = outbox_room(outbox);
        if (!room)
            return false;
        struct quic_gso_batch batch = {.bytes = (uint8_t *)room, .room = GSO_BATCH_BYTES};
        more = quic_produce(&connection->session.quic, &batch);
        if (batch.length)
            outbox_add(outbox, &(struct datagram){room, batch.length, batch.segment,
                                                  batch.path.peer, batch.path.local});
    }
    return true;
}

static bool is_draining(const struct h3_connection *connection) {
    return connection->connection.listener->draining;
}

static bool gives_up_handshakes(const struct h3_connection *connection) {
    return is_draining(connection) && !listener_is_in_grace(connection->connection.listener);
}

/* When to close a connection that has nothing more to do. */
static uint64_t close_deadline(const struct h3_connection *connection) {
    const struct h3_session *session = &connection->session;
    if (is_draining(connection) && quic_has_sent_all(&session->quic))
        return MAX(connection->active_at + LINGER_MS * MILLISECOND,
                   connection->connection.listener->grace_end);
    if (session->unfinished)
        return NEVER;
    uint64_t deadline = MAX(connection->idle_end, connection->settles_at);
    /* GOAWAY tells a client which requests are safe to repeat, so the close waits for it. */
    bool owes_goaway = session->draining && session->control.quic.unsent;
    return owes_goaway ? deadline + LINGER_MS * MILLISECOND : deadline;
}

static bool is_overdue(const struct h3_connection *connection) {
    return h3_loop(connection)->now >= close_deadline(connection);
}

/* Resets and the close come after a burst, so GOAWAY and a failed response's start go first. */
static bool send_endings(struct h3_connection *connection) {
    struct h3_session *session = &connection->session;
    bool ends = session->quic.state == QUIC_OPEN &&
                (session->quic.established ? h3_is_drained(session) || is_overdue(connection)
                                           : gives_up_handshakes(connection));
    if (ends)
        quic_close(&session->quic, H3_NO_ERROR, NULL);
    return !(h3_carry_out_resets(connection) || ends) || send_batches(connection);
}

void h3_connection_wind_down(struct h3_connection *connection) {
    if (webtransport_demux_has_sessions(&connection->webtransport) ||
        h3_loop(connection)->now < connection->settles_at)
        return;
    if (listener_is_in_grace(connection->connection.listener))
        h3_announce_drain(&connection->session);
    else
        h3_drain(&connection->session);
}

static void run(struct task *task) {
    struct h3_connection *connection = CONTAINER_OF(task, struct h3_connection, task);
    struct h3_session *session = &connection->session;
    struct quic_connection *quic = &session->quic;
    struct loop *loop = h3_loop(connection);
    if (is_draining(connection) && !connection->connection.listener->keeps_sessions)
        webtransport_demux_close_sessions(&connection->webtransport,
                                          TEXT("the server is stopping"));
    if (quic->established && (is_draining(connection) || is_overdue(connection)))
        h3_connection_wind_down(connection);
    quic_keep_alive(quic, session->unfinished > 0);

    quic_begin_burst(quic, loop->now);
    bool sent = send_batches(connection) && send_endings(connection);
    uint64_t deadline = quic_end_burst(quic);
    count_webtransport(&loop->counters, &connection->webtransport);
    if (connection->holds_requests && quic->state == QUIC_OPEN && !quic_is_validating_peer(quic))
        h3_release_requests(connection);
    if (quic->state == QUIC_GONE || (quic->state == QUIC_CLOSING && is_draining(connection))) {
        free_connection(connection);
        return;
    }
    if (!sent)
        outbox_wait(&listener_of(connection)->outbox, &connection->waiter);
    if (quic->state == QUIC_OPEN && quic->established)
        deadline = MIN(deadline, close_deadline(connection));
    if (loop->now < connection->settles_at)
        deadline = MIN(deadline, connection->settles_at);
    if (listener_is_in_grace(connection->connection.listener))
        deadline = MIN(deadline, connection->connection.listener->grace_end);
    timer_set(&loop->timers, &connection->timer, sent ? deadline : NEVER);
}

static void on_deadline(struct timer *timer) {
    struct h3_connection *connection = CONTAINER_OF(timer, struct h3_connection, timer);
    loop_schedule(h3_loop(connection), &connection->task);
}

static bool has_certificate(struct h3_connection *connection) {
    const struct quic_connection *quic = &connection->session.quic;
    const struct worker_listener *listener = connection->connection.listener;
    if (!quic_has_hello(quic) ||
        (!listener->lease->snapshot->asks_for_certificates && !tls_waiter_of(quic->tls)))
        return true;
    struct session session = listener_session(listener, &quic->peer, NULL);
    return session.lease->snapshot->certify(quic->tls, quic_hello(quic), &session,
                                            &connection->handshake);
}

static void shake_hands(struct task *task) {
    struct h3_connection *connection = CONTAINER_OF(task, struct h3_connection, handshake);
    struct loop *loop = h3_loop(connection);
    if (has_certificate(connection))
        quic_answer_hello(&connection->session.quic, loop->now);
    /* Signing takes time, and with a stale clock the next round trip would seem longer. */
    loop_update_time(loop);
    loop_schedule(loop, &connection->task);
}

static void after_input(struct h3_connection *connection) {
    struct loop *loop = h3_loop(connection);
    if (connection->session.quic.established)
        h3_connection_admit(connection);
    connection->active_at = loop->now;
    /* Requeue the task behind the requests that the input woke, to send their answers at once. */
    task_cancel(&connection->task);
    if (quic_has_hello(&connection->session.quic))
        loop_schedule_heavy(loop, &connection->handshake);
    else
        loop_schedule(loop, &connection->task);
}

void h3_connection_receive(struct quic_connection *quic, const struct quic_path *path,
                           struct text datagram) {
    struct h3_connection *connection = CONTAINER_OF(quic, struct h3_connection, session.quic);
    quic_receive(quic, path, datagram, h3_loop(connection)->now);
    after_input(connection);
}

static void wake(struct connection *base) {
    on_deadline(&CONTAINER_OF(base, struct h3_connection, connection)->timer);
}

static void close_now(struct connection *base) {
    struct h3_connection *connection = CONTAINER_OF(base, struct h3_connection, connection);
    quic_close(&connection->session.quic, H3_NO_ERROR, NULL);
    send_batches(connection);
    free_connection(connection);
}

static enum idleness idleness(struct connection *base) {
    struct h3_connection *connection = CONTAINER_OF(base, struct h3_connection, connection);
    enum idleness own =
        MAX(idleness_of_task(&connection->task), idleness_of_task(&connection->handshake));
    enum idleness of_requests = h3_requests_idleness(connection);
    return MAX(own, of_requests);
}

static const struct connection_driver h3_driver = {wake, close_now, idleness, close_now};

static struct h3_connection *oldest_half_open(const struct quic_slot *slot) {
    return CONTAINER_OF(slot->handshakes.next, struct h3_connection, half_open);
}

bool h3_can_evict_half_open(const struct quic_slot *slot) {
    if (!slot->half_open)
        return false;
    /* Until the first request, `idle_end` is one timeout after the first packet. */
    const struct h3_connection *oldest = oldest_half_open(slot);
    int64_t head_ms = listener_settings(oldest->connection.listener)->timeouts->head_ms;
    return loop_after_ms(h3_loop(oldest), head_ms) >=
           oldest->idle_end + SAFE_HANDSHAKE_MS * MILLISECOND;
}

bool h3_evict_half_open(struct quic_slot *slot) {
    if (!h3_can_evict_half_open(slot))
        return false;
    eviction_report(slot->worker, COUNTER_EVICTED_QUIC);
    close_now(&oldest_half_open(slot)->connection);
    return true;
}

static void on_output(struct webtransport_demux *demux) {
    wake(&CONTAINER_OF(demux, struct h3_connection, webtransport)->connection);
}

static struct h3_options options_of(struct h3_connection *connection) {
    struct quic_listener *quic = listener_of(connection);
    const struct settings *settings = listener_settings(quic->listener);
    int64_t handshake_ms = MIN(settings->timeouts->head_ms, LONGEST_HANDSHAKE_MS);
    return (struct h3_options){
        .quic = {.acceptor = &quic->slot->acceptor,
                 .acceptor_user = quic->listener,
                 .handshake_timeout = (uint64_t)handshake_ms * MILLISECOND,
                 .idle_timeout = (uint64_t)settings->quic->idle_timeout_ms * MILLISECOND,
                 .streams = (uint32_t)settings->limits->http3_streams},
        .events = &h3_stream_events,
        .extension = &connection->webtransport.extension,
        .head_bytes = quic->listener->binding->head_limits.bytes,
        .encoder = quic->slot->encoder,
    };
}

void h3_connection_open(struct quic_listener *quic, struct quic_unmatched *unmatched) {
    struct h3_connection *connection = memory_alloc(quic->endpoint.memory, sizeof *connection);
    if (!connection)
        return;
    *connection = (struct h3_connection){
        .task.run = run,
        .handshake.run = shake_hands,
        .waiter.task = &connection->task,
        .timer.expire = on_deadline,
        .idle_end = loop_after_ms(&quic->listener->worker->loop,
                                  listener_settings(quic->listener)->timeouts->head_ms),
        .is_half_open = true,
    };
    list_append(&quic->slot->handshakes, &connection->half_open);
    webtransport_demux_init(&connection->webtransport, &connection->session, quic->endpoint.memory,
                            on_output);
    connection->number = worker_add_connection(quic->listener, &connection->connection, &h3_driver);
    connection->opened_at_ms = session_clock(h3_loop(connection));
    quic->slot->half_open++;
    if (h3_accept(&connection->session, &quic->endpoint, unmatched, options_of(connection)))
        after_input(connection);
    else
        free_connection(connection);
}
