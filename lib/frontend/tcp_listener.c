/* A new HTTP connection until its protocol is known: the PROXY header, and the TLS handshake. */
#include "frontend/frontend.h"

#include "edge_features.h"
#include "frontend/h1_driver.h"
#include "frontend/h2_driver.h"
#include "frontend/proxy_header.h"
#include "worker/admission.h"
#include "worker/eviction.h"

enum {
    /* At a stop, a client that has only just connected may be about to send its request. */
    SILENT_GRACE_MS = 500
};

const struct tls_context *tcp_select_tls(void *user, struct text server_name, unsigned *protocols) {
    const struct worker_listener *listener = user;
    const struct binding *binding = listener->binding;
    const struct site *site =
        binding_find_site(binding, server_name, listener->worker->services.regex);
    *protocols =
        TLS_PROTOCOL_HTTP1 | (binding_offers_http2(binding, site) ? TLS_PROTOCOL_HTTP2 : 0);
    if (binding->relay)
        *protocols = 0;
    return site->tls ? site->tls : binding->default_site->tls;
}

struct tls_context *tcp_find_validation(void *user, struct text server_name) {
    const struct snapshot *snapshot = ((const struct worker_listener *)user)->lease->snapshot;
    return snapshot->find_validation ? snapshot->find_validation(snapshot, server_name) : NULL;
}

bool listener_keeps_offer(void *user) {
    const struct worker_listener *listener = user;
    return listener->lease->snapshot->variable_flags & VARIABLE_OF_HELLO;
}

static void close_unopened(struct connection *connection) {
    struct tcp_connection *tcp = tcp_connection_from(connection);
    proxy_header_release(tcp);
    tcp_connection_free(tcp, ENDING_ABRUPT);
}

static enum idleness opening_idleness(struct connection *connection) {
    return idleness_of_task(&tcp_connection_from(connection)->channel.task);
}

static const struct connection_driver opening_driver = {tcp_connection_wake, close_unopened,
                                                        opening_idleness, close_unopened};

static void start_driver(struct tcp_connection *connection, bool http2) {
#if FEATURE_HTTP2
    if (http2) {
        h2_driver_start(connection);
        return;
    }
#endif
    (void)http2;
    h1_driver_start(connection);
}

/* No HTTP/1 request starts with these bytes. */
#define HTTP2_START text_head(TEXT(H2_PREFACE), 4)

/* A channel reads on only once it is empty, so bytes that fit both protocols are set aside. */
static enum channel_status peek_first_bytes(struct tcp_connection *connection, struct text *bytes) {
    struct channel *channel = &connection->channel;
    const struct binding *binding = connection->connection.listener->binding;
    enum channel_status status = channel_peek(channel, bytes);
    if (status != CHANNEL_READY || channel->tls ||
        !binding_offers_http2(binding, binding->default_site))
        return status;
    struct text aside = text_head(HTTP2_START, connection->bytes_set_aside);
    struct text rest = text_skip(HTTP2_START, aside.length);
    if (bytes->length < rest.length && text_starts_with(rest, *bytes)) {
        connection->bytes_set_aside = (aside.length + bytes->length) & 3;
        channel_consume(channel, bytes->length);
        return CHANNEL_WAIT;
    }
    connection->bytes_set_aside = 0;
    return channel_put_back(channel, aside) ? channel_peek(channel, bytes) : CHANNEL_FAILED;
}

static bool speaks_http2(const struct tcp_connection *connection, struct text first_bytes) {
    const struct binding *binding = connection->connection.listener->binding;
    if (connection->channel.tls)
        return tls_chosen_protocol(connection->channel.tls) == TLS_PROTOCOL_HTTP2;
    return text_starts_with(first_bytes, HTTP2_START) &&
           binding_offers_http2(binding, binding->default_site);
}

void tcp_answer_held_hello(struct tcp_connection *connection) {
    struct channel *channel = &connection->channel;
    struct text hello = tls_held_hello(channel->tls);
    if (!hello.data)
        return;
    struct session session = tcp_connection_session(connection);
    if (session.lease->snapshot->certify(channel->tls, hello, &session, &channel->task))
        channel_send_hello(channel);
}

/* Once a ClientHello has been answered, a request is on its way. */
static bool is_silent(const struct channel *channel) {
    return !channel->tls || channel->heavy;
}

/* At a stop, sets the deadline of a client that was silent until this turn. */
static void set_deadline_for_stop(struct tcp_connection *connection, bool has_spoken) {
    struct loop *loop = connection->channel.loop;
    int64_t head_ms = listener_settings(connection->connection.listener)->timeouts->head_ms;
    if (has_spoken)
        tcp_connection_set_deadline(connection, loop_after_ms(loop, head_ms));
    else
        tcp_connection_hurry(connection, SILENT_GRACE_MS);
}

static void choose_protocol(struct task *task) {
    struct tcp_connection *connection = tcp_connection_of(task);
    struct channel *channel = &connection->channel;
    bool was_silent = is_silent(channel);
    channel_flush(channel);
    struct text bytes;
    enum channel_status status = peek_first_bytes(connection, &bytes);
    if (status == CHANNEL_WAIT && channel->tls) {
        tcp_answer_held_hello(connection);
        status = channel->read_error ? CHANNEL_FAILED : status;
    }
    if (was_silent && tcp_connection_is_draining(connection))
        set_deadline_for_stop(connection, status == CHANNEL_READY || !is_silent(channel));
    if (status == CHANNEL_READY || (channel->tls && tls_is_established(channel->tls))) {
        if (channel->tls && tls_is_validation(channel->tls))
            tcp_connection_free(connection, ENDING_CLEAN);
        else
            start_driver(connection, speaks_http2(connection, bytes));
        return;
    }
    if (status == CHANNEL_WAIT && !tcp_connection_is_overdue(connection))
        return;
    if (channel->read_error == -EPROTO && channel->tls)
        log_write(&connection->channel.loop->log, EDGE_LOG_DEBUG,
                  "TLS handshake with %s failed: %s", print_ip(&connection->peer).text,
                  tls_failure(connection->channel.tls));
    tcp_connection_free(connection, ENDING_ABRUPT);
}

static void await_proxy_header(struct task *task) {
    struct tcp_connection *connection = tcp_connection_of(task);
    enum channel_status status = proxy_header_read(connection);
    if (status == CHANNEL_WAIT && !tcp_connection_is_draining(connection))
        return;
    if (status != CHANNEL_READY) {
        close_unopened(&connection->connection);
        return;
    }
    proxy_header_release(connection);
    task->run = choose_protocol;
    choose_protocol(task);
}

bool tcp_is_admitted(struct tcp_connection *connection) {
    struct worker_listener *listener = connection->connection.listener;
    if (!listener->binding->proxy_protocol)
        return tcp_connection_admit(connection);
    bool trusted = admission_is_trusted(listener, &connection->peer);
    if (!trusted)
        counter_add(&listener->worker->loop.counters, COUNTER_REFUSED_PROXY_PROTOCOL, 1);
    return trusted;
}

/* A relay may have read the hello already. No plain text can come before our answer to it. */
static bool decrypt_unread(struct channel *channel) {
    struct slice unread = channel->unread;
    channel->unread = (struct slice){0};
    bool is_taken = true;
    for (struct text rest = slice_text(&unread); is_taken && rest.length;
         rest = text_skip(rest, TLS_RECORD_SIZE))
        is_taken = channel_inject(channel, text_head(rest, TLS_RECORD_SIZE));
    slice_release(&unread);
    return is_taken;
}

bool tcp_begin_tls(struct tcp_connection *connection) {
    struct worker_listener *listener = connection->connection.listener;
    struct channel *channel = &connection->channel;
    channel->tls = tls_accept(channel->loop->memory, NULL, &listener->worker->tls_acceptor,
                              listener, loop_wall_time(channel->loop));
    channel->heavy = true;
    channel->may_be_plain =
        !listener->binding->relay; /* So that such a client can be told of its mistake. */
    if (channel->tls && listener->lease->snapshot->asks_for_certificates)
        tls_hold_hello(channel->tls);
    return channel->tls && decrypt_unread(channel);
}

static bool serve(struct worker_listener *listener, int socket, const struct address *peer) {
    struct loop *loop = &listener->worker->loop;
    bool tls = listener->binding->tls;
    struct tcp_connection *connection = tcp_connection_new(
        listener, socket, peer, &opening_driver,
        listener->binding->proxy_protocol ? await_proxy_header : choose_protocol);
    if (!connection)
        return false;
    tcp_connection_set_deadline(
        connection, loop_after_ms(loop, listener_settings(listener)->timeouts->head_ms));
    if (!tcp_is_admitted(connection) || (tls && !tcp_begin_tls(connection))) {
        tcp_connection_free(connection, ENDING_ABRUPT);
        return true;
    }
    /* The request is often there already; if it is also the last, the socket is never polled. */
    if (!tls)
        tcp_connection_wake(&connection->connection);
    return true;
}

void http_take_over(struct tcp_connection *connection) {
    struct worker_listener *listener = connection->connection.listener;
    struct channel *channel = &connection->channel;
    connection->connection.driver = &opening_driver;
    channel->task.run = choose_protocol;
    tcp_connection_set_deadline(
        connection, loop_after_ms(channel->loop, listener_settings(listener)->timeouts->head_ms));
    if (listener->binding->tls && !tcp_begin_tls(connection))
        tcp_connection_free(connection, ENDING_ABRUPT);
    else
        tcp_connection_wake(&connection->connection);
}

const struct listener_ops http_listener_ops = {.receive = listener_accept, .serve = serve};
