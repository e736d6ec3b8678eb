/* A relay's TCP connection until its target is known: guards, TLS, the preread and fixed texts. */
#include "l4/tcp_relay.h"

#include "exchange/variables.h"
#include "frontend/frontend.h"
#include "frontend/proxy_header.h"
#include "worker/eviction.h"

enum {
    /* At a stop, a client that has only just connected may be about to send its hello. */
    STOP_GRACE_MS = 1000,
    LINGER_MS = 5000
};

static void wait_at_most(struct tcp_connection *client, int64_t milliseconds) {
    tcp_connection_set_deadline(client, loop_after_ms(client->channel.loop, milliseconds));
}

static void hurry(struct connection *connection) {
    tcp_connection_hurry(tcp_connection_from(connection), STOP_GRACE_MS);
}

/* This driver is for a connection with no session: before its PROXY header, or after its text. */
static void close_bare(struct connection *connection) {
    struct tcp_connection *client = tcp_connection_from(connection);
    proxy_header_release(client);
    tcp_connection_free(client, ENDING_ABRUPT);
}

static enum idleness bare_idleness(struct connection *connection) {
    return idleness_of_task(&tcp_connection_from(connection)->channel.task);
}

static const struct connection_driver bare_driver = {hurry, close_bare, bare_idleness, close_bare};

static void release_preread(struct tcp_session *tcp) {
    tls_preread_release(&tcp->preread);
    buffer_release(&tcp->preread_bytes);
}

void tcp_session_free(struct tcp_session *tcp, int status) {
    const struct memory *memory = tcp->client->channel.loop->memory;
    if (tcp->upstream)
        pool_discard(tcp->upstream);
    if (tcp->stage == TCP_PREREAD)
        release_preread(tcp);
    relay_session_end(&tcp->session, status);
    memory_free(memory, tcp);
}

static void give_up(struct tcp_connection *client, int status) {
    tcp_session_free(client->state, status);
    tcp_connection_free(client, ENDING_ABRUPT);
}

static void close_session(struct connection *connection) {
    give_up(tcp_connection_from(connection), 500);
}

static bool waits_for_client(struct connection *connection) {
    const struct tcp_session *tcp = tcp_connection_from(connection)->state;
    return tcp->stage <= TCP_PREREAD;
}

static void drain_session(struct connection *connection) {
    if (waits_for_client(connection))
        hurry(connection);
}

static enum idleness session_idleness(struct connection *connection) {
    return waits_for_client(connection) ? bare_idleness(connection) : IDLE_NOT;
}

static const struct connection_driver session_driver = {drain_session, close_session,
                                                        session_idleness, close_session};

static const edge_relaying_options *settings_of(const struct tcp_session *tcp) {
    return relay_of(&tcp->session)->settings;
}

static int admit(struct tcp_session *tcp) {
    struct tcp_connection *client = tcp->client;
    int status = relay_admit(&tcp->session);
    if (status || !tcp->session.exchange.session.binding->tls)
        return status;
    wait_at_most(client, settings_of(tcp)->handshake_timeout_ms);
    return tcp_begin_tls(client) ? RELAY_GOES_ON : 500;
}

static int shake_hands(struct tcp_session *tcp) {
    struct exchange *exchange = &tcp->session.exchange;
    struct channel *channel = &tcp->client->channel;
    if (!exchange->session.binding->tls)
        return RELAY_GOES_ON;
    channel_flush(channel);
    struct text early;
    enum channel_status status = channel_peek(channel, &early);
    channel_consume(channel, 0);
    if (tls_is_established(channel->tls) && tls_is_validation(channel->tls))
        return 403;
    if (tls_is_established(channel->tls)) {
        struct tls_details details;
        tls_describe(channel->tls, &details);
        exchange->session.tls = channel->tls;
        return relay_follow_name(&tcp->session, details.server_name);
    }
    if (status == CHANNEL_WAIT)
        tcp_answer_held_hello(tcp->client);
    bool is_open = status == CHANNEL_WAIT && !channel->read_error;
    if (is_open && !tcp_connection_is_overdue(tcp->client))
        return RELAY_WAITS;
    exchange_log(exchange, EDGE_LOG_DEBUG, "the TLS handshake failed: %s",
                 is_open ? "it timed out" : channel_read_failure(channel).text);
    return 500;
}

static void begin_preread(struct tcp_session *tcp) {
    const struct memory *memory = tcp->client->channel.loop->memory;
    tcp->preread = tls_preread_of(memory);
    tcp->preread_bytes = buffer_growing(NULL, 0, memory, (size_t)settings_of(tcp)->preread_bytes);
    wait_at_most(tcp->client, settings_of(tcp)->preread_timeout_ms);
}

/* The bytes go back into the channel, from where the tunnel or another listener takes them. */
static int end_preread(struct tcp_session *tcp, const struct preread_facts *facts) {
    bool is_back = channel_put_back(&tcp->client->channel, buffer_text(&tcp->preread_bytes));
    int status = is_back ? relay_follow_hello(&tcp->session, facts) : 500;
    release_preread(tcp);
    return status;
}

static int preread(struct tcp_session *tcp) {
    struct channel *channel = &tcp->client->channel;
    struct buffer *taken = &tcp->preread_bytes;
    if (settings_of(tcp)->preread != EDGE_ON)
        return RELAY_GOES_ON;
    channel_flush(channel);
    struct text bytes;
    enum channel_status input = channel_peek(channel, &bytes);
    /* As in nginx, a client that leaves or stays silent has done nothing wrong. */
    if (input != CHANNEL_READY)
        return input == CHANNEL_WAIT && !tcp_connection_is_overdue(tcp->client) ? RELAY_WAITS : 200;
    bytes = text_head(bytes, taken->limit - taken->length);
    struct preread_facts facts;
    enum preread_status status = tls_preread_take(&tcp->preread, bytes, &facts);
    buffer_append(taken, bytes);
    channel_consume(channel, bytes.length);
    tcp->session.bytes_received = taken->length;
    if (status == PREREAD_OUT_OF_MEMORY || taken->failed)
        return 500;
    if (status == PREREAD_DONE)
        return end_preread(tcp, &facts);
    if (taken->length == taken->limit) {
        exchange_log(&tcp->session.exchange, EDGE_LOG_ERROR,
                     "the client's hello is larger than preread_buffer_size");
        return 400;
    }
    loop_defer(channel->loop, &channel->task);
    return RELAY_WAITS;
}

/* Closing with bytes unread would reset the connection, and the client could lose the text. */
static void linger(struct task *task) {
    struct tcp_connection *client = tcp_connection_of(task);
    struct channel *channel = &client->channel;
    channel_flush(channel);
    struct text bytes;
    enum channel_status status = channel_peek(channel, &bytes);
    channel_consume(channel, bytes.length);
    if (status == CHANNEL_FAILED || (status == CHANNEL_END && !channel_is_blocked(channel)) ||
        tcp_connection_is_overdue(client))
        close_bare(&client->connection);
    else if (status == CHANNEL_READY)
        loop_defer(channel->loop, task);
}

static int send_text(struct tcp_session *tcp, const struct template *template) {
    struct tcp_connection *client = tcp->client;
    struct text text = template_expand(&tcp->session.exchange, template, CONTEXT_PLAIN);
    struct slice slice = slice_borrow(text);
    if (!text.data || (text.length && !channel_write(&client->channel, &slice, 1)))
        return 500;
    tcp->session.bytes_sent = text.length;
    tcp_session_free(tcp, 200);
    channel_end_writing(&client->channel);
    client->state = NULL;
    client->connection.driver = &bare_driver;
    client->channel.task.run = linger;
    eviction_note_idle(&client->connection);
    wait_at_most(client, LINGER_MS);
    loop_schedule(client->channel.loop, &client->channel.task);
    return RELAY_HAS_LEFT;
}

static int go_to_target(struct tcp_session *tcp) {
    const struct relay *relay = relay_of(&tcp->session);
    if (relay->reply)
        return send_text(tcp, relay->reply->body);
    if (relay->listener)
        return tcp_pass(tcp);
    int status = relay_choose_upstream(&tcp->session);
    if (!status)
        wait_at_most(tcp->client,
                     tcp->session.selection.group->upstream->settings.resolver->timeout_ms);
    return status;
}

static int take_step(struct tcp_session *tcp) {
    switch (tcp->stage) {
    case TCP_ADMISSION:
        return admit(tcp);
    case TCP_HANDSHAKE:
        return shake_hands(tcp);
    case TCP_PREREAD:
        return preread(tcp);
    case TCP_HOOKS:
        return relay_ask_host(&tcp->session);
    case TCP_TARGET:
        return go_to_target(tcp);
    default:
        return tcp_dial(tcp);
    }
}

static void run(struct task *task) {
    struct tcp_connection *client = tcp_connection_of(task);
    struct tcp_session *tcp = client->state;
    int result;
    while ((result = take_step(tcp)) == RELAY_GOES_ON)
        if (++tcp->stage == TCP_PREREAD && settings_of(tcp)->preread == EDGE_ON)
            begin_preread(tcp);
    if (result == RELAY_WAITS && tcp_connection_is_draining(client))
        drain_session(&client->connection);
    if (result != RELAY_WAITS && result != RELAY_HAS_LEFT)
        give_up(client, result);
}

void tcp_session_start(struct tcp_connection *client, unsigned passes) {
    struct loop *loop = client->channel.loop;
    struct tcp_session *tcp = memory_alloc(loop->memory, sizeof *tcp);
    if (!tcp) {
        worker_note_refusal(client->connection.listener->worker, false);
        tcp_connection_free(client, ENDING_ABRUPT);
        return;
    }
    memset(tcp, 0, offsetof(struct tcp_session, session));
    tcp->client = client;
    tcp->passes = passes;
    struct session session = tcp_connection_session(client);
    relay_session_begin(&tcp->session, &session, &client->channel.task);
    client->state = tcp;
    client->connection.driver = &session_driver;
    client->channel.task.run = run;
    loop_schedule(loop, &client->channel.task);
}

static void await_proxy_header(struct task *task) {
    struct tcp_connection *client = tcp_connection_of(task);
    enum channel_status status = proxy_header_read(client);
    if (status == CHANNEL_READY) {
        proxy_header_release(client);
        tcp_session_start(client, 0);
    } else if (status != CHANNEL_WAIT) {
        close_bare(&client->connection);
    }
}

static bool serve(struct worker_listener *listener, int socket, const struct address *peer) {
    struct tcp_connection *client =
        tcp_connection_new(listener, socket, peer, &bare_driver, await_proxy_header);
    if (!client)
        return false;
    if (!tcp_is_admitted(client))
        tcp_connection_free(client, ENDING_ABRUPT);
    else if (listener->binding->proxy_protocol)
        wait_at_most(client, listener->binding->relay->settings->proxy_protocol_timeout_ms);
    else
        tcp_session_start(client, 0);
    return true;
}

const struct listener_ops tcp_relay_ops = {.receive = listener_accept, .serve = serve};
