/* Connecting a relay's TCP client to a server, and handing both to a tunnel. */
#include "l4/tcp_relay.h"

#include "exchange/variables.h"

enum {
    /* A step's result for when a server has failed, and the next one should be tried. */
    TRY_NEXT = 3
};

static void log_failure(struct tcp_session *tcp, const char *why) {
    exchange_log(&tcp->session.exchange, EDGE_LOG_ERROR, "upstream %s: can't connect: %s",
                 tcp->destination.member->name.data, why);
}

static int fail_over(struct tcp_session *tcp, const char *why) {
    log_failure(tcp, why);
    member_note_failure(tcp->destination.member);
    if (tcp->upstream)
        pool_discard(tcp->upstream);
    tcp->upstream = NULL;
    return TRY_NEXT;
}

/* Sets `upstream`, or returns a negated errno value. */
static int connect_within_budget(struct tcp_session *tcp) {
    const struct session *client = &tcp->session.exchange.session;
    struct pools *pools = client->services->pools;
    socket_holder holder =
        socket_budget_holder(&pools->budget, address_subscriber(&client->client));
    int error = -EMFILE;
    if (socket_budget_allows(&pools->budget, holder))
        tcp->upstream = pool_connect(pools, &tcp->destination, &tcp->client->channel.task, &error);
    else
        counter_add(&pools->loop->counters, COUNTER_REFUSED_UPSTREAM_SOCKETS, 1);
    if (tcp->upstream)
        pool_charge(tcp->upstream, holder);
    return error;
}

static void aim_at(struct tcp_session *tcp, struct member *member) {
    struct exchange *exchange = &tcp->session.exchange;
    const struct upstream_tls *tls = relay_of(&tcp->session)->tls;
    const struct connect_options *options = &tcp->session.connect;
    bool has_options = options->source.family != ADDRESS_NONE || options->keepalive;
    tcp->destination =
        (struct destination){.member = member, .tls = tls, .connect = has_options ? options : NULL};
    if (!tls)
        return;
    struct text name = tls->name ? template_expand(exchange, tls->name, CONTEXT_PLAIN) : TEXT_NONE;
    if (!uri_parse_host(name, &tcp->destination.tls_name))
        tcp->destination.tls_name = member->server->host;
}

static int dial_next(struct tcp_session *tcp) {
    struct relay_session *session = &tcp->session;
    const edge_relaying_options *settings = relay_of(session)->settings;
    bool is_first = session->selection.count == 0;
    if (is_first && !session->exchange.chosen_upstream &&
        selection_must_wait(&session->selection) && !tcp_connection_is_overdue(tcp->client))
        return RELAY_WAITS;
    struct member *member = relay_next_server(session);
    if (!member && is_first)
        exchange_log(&session->exchange, EDGE_LOG_ERROR, "upstream %s: no server is in service",
                     session->selection.group->upstream->name.data);
    if (!member)
        return 502;
    aim_at(tcp, member);
    tcp->owes_proxy_header = settings->proxy_protocol != EDGE_OFF;
    int error = connect_within_budget(tcp);
    tcp_connection_set_deadline(
        tcp->client, loop_after_ms(tcp->client->channel.loop, settings->connect_timeout_ms));
    if (tcp->upstream)
        return RELAY_WAITS;
    /* A source address that can't be used says nothing about the server. */
    bool is_ours = session->connect.source.family != ADDRESS_NONE && error != -ECONNREFUSED &&
                   error != -ENETUNREACH;
    if (!error_is_shortage(error) && !is_ours)
        return fail_over(tcp, io_error(error).text);
    log_failure(tcp, io_error(error).text);
    return 500;
}

/* The header goes ahead of any TLS. Both of its addresses have to be of one family. */
static bool send_proxy_header(struct tcp_session *tcp) {
    const struct session *client = &tcp->session.exchange.session;
    struct loop *loop = client->services->loop;
    struct relayed relayed = {.source = client->client,
                              .destination =
                                  loop->io->backend->local_address(loop->io, client->socket)};
    if (client->relayed && relayed.source.family != relayed.destination.family)
        relayed.destination = client->relayed->destination;
    buffer_clear(&loop->scratch);
    bool is_first_version = relay_of(&tcp->session)->settings->proxy_protocol == 1;
    (is_first_version ? proxy_protocol_write_v1 : proxy_protocol_write_v2)(&relayed,
                                                                           &loop->scratch);
    struct slice header = slice_borrow(buffer_text(&loop->scratch));
    tcp->owes_proxy_header = false;
    tcp->session.upstream_bytes_sent = header.length;
    return !loop->scratch.failed && channel_write_raw(&tcp->upstream->channel, &header, 1);
}

static int check_dial(struct tcp_session *tcp) {
    struct channel *channel = &tcp->upstream->channel;
    if (tcp->owes_proxy_header && channel_check_socket(channel) == CHANNEL_READY &&
        !send_proxy_header(tcp))
        return fail_over(tcp, "the PROXY protocol header can't be sent");
    enum channel_status status = channel->read_error      ? CHANNEL_FAILED
                                 : tcp->owes_proxy_header ? CHANNEL_WAIT
                                                          : channel_check_connected(channel);
    if (status == CHANNEL_READY)
        return RELAY_GOES_ON;
    if (status == CHANNEL_FAILED)
        return fail_over(tcp, channel_read_failure(channel).text);
    return tcp_connection_is_overdue(tcp->client) ? fail_over(tcp, "it timed out") : RELAY_WAITS;
}

/* In TLS 1.3 a server's ticket comes after the handshake, and ahead of its first bytes. */
static void note_first_reply(struct tunnel_meter *meter, struct upstream_connection *upstream) {
    struct tcp_session *tcp = CONTAINER_OF(meter, struct tcp_session, meter);
    struct attempt *attempt = tcp->session.attempt;
    if (attempt)
        attempt->answered_at = upstream->channel.loop->now;
    pool_keep_ticket(upstream, &tcp->destination);
}

static void end_with_tunnel(struct tunnel_watcher *watcher, struct services *services,
                            uint64_t bytes_sent, bool is_clean) {
    (void)services, (void)is_clean;
    struct tcp_session *tcp = CONTAINER_OF(watcher, struct tcp_session, meter.watcher);
    struct relay_session *session = &tcp->session;
    session->bytes_sent = session->upstream_bytes_received = bytes_sent;
    session->bytes_received = tcp->meter.up.bytes;
    session->upstream_bytes_sent += tcp->meter.up.bytes;
    tcp_session_free(tcp, 200);
}

static int begin_tunnel(struct tcp_session *tcp) {
    struct relay_session *session = &tcp->session;
    const struct relay *relay = relay_of(session);
    struct attempt *attempt = session->attempt;
    if (attempt)
        attempt->connected_at = tcp->client->channel.loop->now;
    member_note_success(tcp->destination.member);
    bool must_last = relay_session_must_last(session) || (relay->tls && relay->tls->resumes);
    if (must_last)
        tcp->meter =
            (struct tunnel_meter){.watcher.end = end_with_tunnel,
                                  .on_first_reply = note_first_reply,
                                  .up.throttle = relay_throttle(session, relay->upload_rate),
                                  .down.throttle = relay_throttle(session, relay->download_rate)};
    if (!tunnel_start_for_relay(tcp->client, tcp->upstream, relay_idle_ms(relay, false),
                                relay->settings->half_close == EDGE_ON,
                                must_last ? &tcp->meter : NULL))
        return 500;
    tcp->upstream = NULL;
    relay_end_selection(session);
    if (!must_last)
        tcp_session_free(tcp, 200);
    return RELAY_HAS_LEFT;
}

int tcp_dial(struct tcp_session *tcp) {
    int result = tcp->upstream ? check_dial(tcp) : TRY_NEXT;
    while (result == TRY_NEXT)
        result = dial_next(tcp);
    return result == RELAY_GOES_ON ? begin_tunnel(tcp) : result;
}
