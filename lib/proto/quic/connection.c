/* A connection's beginning, its input and its end. */
#include "proto/quic/private.h"

enum {
    /* A stream's window starts small, and doubles while its reader keeps up. */
    FIRST_STREAM_WINDOW = 64 << 10,
    WIDEST_STREAM_WINDOW = 2 << 20,
    /*
     * This bounds a connection's memory. It is twice what the usual 128 streams hold if all stall.
     */
    CONNECTION_WINDOW = 16 << 20,
    /* Beyond the application's streams, HTTP/3 needs three, and peers may try unknown kinds. */
    SPARE_ONE_WAY_STREAMS = 8,
    /* This value allows any frame that fits in a packet (RFC 9221, 3). */
    LARGEST_DATAGRAM_FRAME = 65535,
    UNSENT_DATAGRAM_BYTES = 256 << 10,
    /* The most that ngtcp2 allows. The peer can then change its address a few times in a row. */
    PEER_IDS = 8,
    /* The peer waits this much longer before it repeats a lost last packet. The default is 25. */
    LONGEST_ACK_DELAY_MS = 5,
    /* The default of 333 makes one lost packet of the handshake cost a second. */
    FIRST_ROUND_TRIP_MS = 100,
    /* RFC 9000, 10.2. */
    CLOSING_PROBE_TIMEOUTS = 3
};

/* ngtcp2 asks only for bytes that need not be secret, and has no way to hear of a failure. */
static void on_random(uint8_t *bytes, size_t count, const ngtcp2_rand_ctx *context) {
    if (!endpoint_random(context->native_handle, bytes, count))
        memset(bytes, 0, count);
}

static int on_challenge(ngtcp2_conn *ngtcp2, ngtcp2_path_challenge_data *challenge, void *user) {
    (void)ngtcp2;
    struct quic_connection *connection = user;
    bool made = endpoint_random(connection->endpoint, challenge->data, sizeof challenge->data);
    return made ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

static bool issue_id(struct quic_connection *connection, ngtcp2_cid *id, uint8_t *reset_token) {
    return endpoint_make_id(connection->endpoint, id) &&
           token_for_reset(connection->endpoint, text_of_bytes(id->data, id->datalen),
                           reset_token) &&
           endpoint_add_id(connection, id);
}

static int on_new_id(ngtcp2_conn *ngtcp2, ngtcp2_cid *id, ngtcp2_stateless_reset_token *token,
                     size_t length, void *user) {
    (void)ngtcp2, (void)length;
    return issue_id(user, id, token->data) ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

static int on_retired_id(ngtcp2_conn *ngtcp2, const ngtcp2_cid *id, void *user) {
    (void)ngtcp2;
    endpoint_remove_id(user, id);
    return 0;
}

static void prove_peer(struct quic_connection *connection) {
    connection->peer = connection->transport->unproven;
    connection->transport->unproven = (struct address){0};
}

static int on_validation_begun(ngtcp2_conn *ngtcp2, uint32_t flags, const ngtcp2_path *path,
                               const ngtcp2_path *fallback, void *user) {
    (void)flags, (void)fallback;
    struct quic_connection *connection = user;
    struct quic_transport *transport = connection->transport;
    recovery_begin(connection);
    /* ngtcp2 also validates the path that the peer has left, which is of no interest here. */
    if (!ngtcp2_path_eq(path, ngtcp2_conn_get_path2(ngtcp2)))
        return 0;
    /* A second validation with no verdict on the first means a small challenge was answered. */
    struct address peer = path_from_library(path).peer;
    bool has_answered = transport->is_validating && address_equal(&peer, &transport->unproven);
    transport->unproven = peer;
    transport->is_validating = !has_answered;
    if (has_answered)
        prove_peer(connection);
    return 0;
}

static int on_validation_ended(ngtcp2_conn *ngtcp2, uint32_t flags, const ngtcp2_path *path,
                               const ngtcp2_path *fallback, ngtcp2_path_validation_result result,
                               void *user) {
    (void)flags, (void)fallback;
    struct quic_connection *connection = user;
    if (connection->transport->is_validating && result == NGTCP2_PATH_VALIDATION_RESULT_SUCCESS &&
        ngtcp2_path_eq(path, ngtcp2_conn_get_path2(ngtcp2)))
        prove_peer(connection);
    connection->transport->is_validating = false;
    return 0;
}

/* ngtcp2 has no callback for a return to a path that it validated earlier, so we look for that. */
static void follow_peer(struct quic_connection *connection) {
    struct address current = path_from_library(ngtcp2_conn_get_path2(ngtcp2_of(connection))).peer;
    if (!address_equal(&current, &connection->transport->unproven))
        connection->peer = current;
}

bool quic_is_validating_peer(const struct quic_connection *connection) {
    const struct quic_transport *transport = connection->transport;
    return transport && (transport->is_validating || transport->is_reading_elsewhere);
}

static ngtcp2_callbacks all_callbacks(void) {
    ngtcp2_callbacks callbacks = {
        .rand = on_random,
        .get_path_challenge_data2 = on_challenge,
        .get_new_connection_id2 = on_new_id,
        .remove_connection_id = on_retired_id,
        .begin_path_validation = on_validation_begun,
        .path_validation = on_validation_ended,
    };
    handshake_set_callbacks(&callbacks);
    streams_set_callbacks(&callbacks);
    datagrams_set_callbacks(&callbacks);
    return callbacks;
}

/* Sets the limits that are the same for a client and a server. */
static void set_limits(struct quic_connection *connection, const struct quic_options *options,
                       ngtcp2_settings *settings, ngtcp2_transport_params *parameters) {
    connection->streams_are_independent = options->streams_are_independent;
    ngtcp2_settings_default(settings);
    settings->initial_ts = connection->now;
    settings->rand_ctx.native_handle = connection->endpoint;
    settings->handshake_timeout = options->handshake_timeout;
    path_choose_probes(&connection->peer, settings);
    /* CUBIC takes every loss for congestion, and gets a fraction of a path that loses 1%. */
    settings->cc_algo = NGTCP2_CC_ALGO_BBR;
    settings->initial_rtt = FIRST_ROUND_TRIP_MS * MILLISECOND;
    /* Otherwise a response leaves without the acknowledgement. output.c does the delaying. */
    settings->ack_thresh = 1;
    settings->max_stream_window = WIDEST_STREAM_WINDOW;

    ngtcp2_transport_params_default(parameters);
    parameters->initial_max_data = CONNECTION_WINDOW;
    parameters->initial_max_stream_data_bidi_local = FIRST_STREAM_WINDOW;
    parameters->initial_max_stream_data_bidi_remote = FIRST_STREAM_WINDOW;
    parameters->initial_max_stream_data_uni = FIRST_STREAM_WINDOW;
    parameters->initial_max_streams_bidi = options->streams;
    parameters->initial_max_streams_uni = options->streams + SPARE_ONE_WAY_STREAMS;
    parameters->max_datagram_frame_size = LARGEST_DATAGRAM_FRAME;
    parameters->max_idle_timeout = options->idle_timeout;
    parameters->max_ack_delay = LONGEST_ACK_DELAY_MS * MILLISECOND;
    parameters->active_connection_id_limit = PEER_IDS;
}

static void set_origin(const struct quic_unmatched *unmatched, const ngtcp2_pkt_hd *header,
                       ngtcp2_settings *settings, ngtcp2_transport_params *parameters) {
    parameters->original_dcid = header->dcid;
    parameters->original_dcid_present = true;
    if (unmatched->proof == QUIC_UNPROVEN)
        return;
    settings->token = header->token;
    settings->tokenlen = header->tokenlen;
    settings->token_type = NGTCP2_TOKEN_TYPE_NEW_TOKEN;
    if (unmatched->proof != QUIC_PROVEN_BY_RETRY)
        return;
    settings->token_type = NGTCP2_TOKEN_TYPE_RETRY;
    ngtcp2_cid_init(&parameters->original_dcid, bytes_of(unmatched->original_id),
                    unmatched->original_id.length);
    parameters->retry_scid = header->dcid;
    parameters->retry_scid_present = true;
}

static bool start(struct quic_connection *connection, struct quic_endpoint *endpoint,
                  const struct quic_options *options, uint64_t now) {
    const struct memory *memory = endpoint->memory;
    *connection =
        (struct quic_connection){.endpoint = endpoint, .events = options->events, .now = now};
    list_init(&connection->ids);
    list_init(&connection->streams);
    list_init(&connection->ready);
    list_init(&connection->waiting);
    datagram_queue_init(&connection->datagrams, memory, UNSENT_DATAGRAM_BYTES,
                        &connection->datagrams_dropped);
    connection->transport = memory_alloc(memory, sizeof *connection->transport);
    if (!connection->transport)
        return false;
    *connection->transport = (struct quic_transport){
        .allocator = {RECYCLER_HOOKS(&endpoint->recycler)},
        .hello = buffer_growing(NULL, 0, memory, TLS_RECORD_SIZE),
        .next_probe = NEVER,
        .streams_granted = options->streams,
    };
    return true;
}

static bool start_server(struct quic_connection *connection, const struct quic_unmatched *unmatched,
                         const ngtcp2_pkt_hd *header, const struct quic_options *options) {
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    connection->peer = unmatched->path.peer;
    connection->local = unmatched->path.local;
    set_limits(connection, options, &settings, &parameters);
    set_origin(unmatched, header, &settings, &parameters);
    ngtcp2_cid id;
    parameters.stateless_reset_token_present = true;
    if (!endpoint_add_id(connection, &header->dcid) ||
        !issue_id(connection, &id, parameters.stateless_reset_token))
        return false;

    ngtcp2_callbacks callbacks = all_callbacks();
    ngtcp2_path_storage path;
    path_to_library(&path, &unmatched->path);
    ngtcp2_conn *made = NULL;
    if (ngtcp2_conn_server_new(&made, &header->scid, &id, &path.path, header->version, &callbacks,
                               &settings, &parameters, &connection->transport->allocator,
                               connection) != 0)
        return false;
    connection->transport->ngtcp2 = made;
    internals_widen_window(made);
    connection->transport->wall_time = unmatched->wall_time;
    connection->tls = tls_accept(connection->endpoint->memory, NULL, options->acceptor,
                                 options->acceptor_user, unmatched->wall_time);
    return connection->tls != NULL;
}

static int read_datagram(struct quic_connection *connection, const struct quic_path *path,
                         struct text datagram) {
    struct quic_transport *transport = connection->transport;
    if (!transport->unanswered)
        transport->unanswered_since = connection->now;
    transport->unanswered += datagram.length;
    ngtcp2_path_storage storage;
    path_to_library(&storage, path);
    internals_swap_buffers(connection);
    int result = ngtcp2_conn_read_pkt(ngtcp2_of(connection), &storage.path, NULL,
                                      bytes_of(datagram), datagram.length, connection->now);
    internals_swap_buffers(connection);
    return result;
}

bool quic_accept(struct quic_connection *connection, struct quic_endpoint *endpoint,
                 struct quic_unmatched *unmatched, const struct quic_options *options) {
    ngtcp2_pkt_hd header;
    if (!start(connection, endpoint, options, unmatched->now) ||
        ngtcp2_accept(&header, bytes_of(unmatched->datagram), unmatched->datagram.length) != 0 ||
        !start_server(connection, unmatched, &header, options))
        return false;
    int result = read_datagram(connection, &unmatched->path, unmatched->datagram);
    /* ngtcp2 asks for a Retry if an unproven address sends a later part of its hello first. */
    if (result == NGTCP2_ERR_RETRY)
        admission_retry(endpoint, unmatched, &header);
    connection_check(connection, result);
    return connection->state != QUIC_GONE;
}

static bool start_client(struct quic_connection *connection, const struct quic_options *options) {
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    set_limits(connection, options, &settings, &parameters);
    ngtcp2_cid ours;
    ngtcp2_cid theirs = {.datalen = NGTCP2_MIN_INITIAL_DCIDLEN};
    if (!endpoint_make_id(connection->endpoint, &ours) || !endpoint_add_id(connection, &ours) ||
        !endpoint_random(connection->endpoint, theirs.data, theirs.datalen))
        return false;

    ngtcp2_callbacks callbacks = all_callbacks();
    ngtcp2_path_storage path;
    path_to_library(&path, &(struct quic_path){.peer = connection->peer});
    ngtcp2_conn *made = NULL;
    if (ngtcp2_conn_client_new(&made, &theirs, &ours, &path.path, NGTCP2_PROTO_VER_V1, &callbacks,
                               &settings, &parameters, &connection->transport->allocator,
                               connection) != 0)
        return false;
    connection->transport->ngtcp2 = made;
    connection->tls = tls_connect(connection->endpoint->memory, options->client_context,
                                  options->server_name, options->wall_time);
    return connection->tls != NULL;
}

bool quic_connect(struct quic_connection *connection, struct quic_endpoint *endpoint,
                  const struct address *peer, const struct quic_options *options, uint64_t now) {
    bool started = start(connection, endpoint, options, now);
    connection->is_client = true;
    connection->peer = *peer;
    if (started && start_client(connection, options) && handshake_begin_client(connection))
        return true;
    connection->state = QUIC_GONE;
    connection->error = connection->tls ? tls_failure(connection->tls) : "out of memory";
    return false;
}

static void release_transport(struct quic_connection *connection) {
    struct quic_transport *transport = connection->transport;
    if (!transport)
        return;
    streams_close_all(connection);
    datagram_queue_clear(&connection->datagrams);
    tls_session_free(connection->tls);
    ngtcp2_conn_del(transport->ngtcp2);
    buffer_release(&transport->hello);
    memory_free(connection->endpoint->memory, transport);
    connection->transport = NULL;
    connection->tls = NULL;
}

void quic_release(struct quic_connection *connection) {
    connection->state = QUIC_GONE;
    release_transport(connection);
    endpoint_remove_id(connection, NULL);
    memory_free(connection->endpoint->memory, connection->close_packet);
    connection->close_packet = NULL;
}

void connection_begin_closing(struct quic_connection *connection) {
    connection->state = QUIC_CLOSING;
    connection->closing_ends =
        connection->now + CLOSING_PROBE_TIMEOUTS * ngtcp2_conn_get_pto2(ngtcp2_of(connection));
    release_transport(connection);
}

/* A server has no need to know why a client left. */
static const char *explain(const struct quic_connection *connection, int result) {
    if (result != NGTCP2_ERR_IDLE_CLOSE && result != NGTCP2_ERR_DRAINING)
        return ngtcp2_strerror(result);
    if (!connection->is_client)
        return NULL;
    if (result == NGTCP2_ERR_IDLE_CLOSE)
        return "the peer fell silent";
    const ngtcp2_ccerr *cause = ngtcp2_conn_get_ccerr2(ngtcp2_of(connection));
    bool is_alert = cause->type == NGTCP2_CCERR_TYPE_TRANSPORT &&
                    (cause->error_code & ~(uint64_t)UINT8_MAX) == NGTCP2_CRYPTO_ERROR;
    return is_alert ? "the peer refused the TLS handshake" : "the peer closed the connection";
}

void connection_check(struct quic_connection *connection, int result) {
    if (result == 0 || connection->state != QUIC_OPEN)
        return;
    ngtcp2_ccerr *ending = &connection->transport->ending;
    bool silent = result == NGTCP2_ERR_IDLE_CLOSE || result == NGTCP2_ERR_HANDSHAKE_TIMEOUT ||
                  result == NGTCP2_ERR_DROP_CONN || result == NGTCP2_ERR_RETRY;
    connection->state = silent ? QUIC_GONE : QUIC_ENDING;
    if (result == NGTCP2_ERR_CRYPTO) {
        connection->error = tls_failure(connection->tls);
        ngtcp2_ccerr_set_tls_alert(ending, ngtcp2_conn_get_tls_alert2(ngtcp2_of(connection)), NULL,
                                   0);
        return;
    }
    connection->error = explain(connection, result);
    ngtcp2_ccerr_set_liberr(ending, result, NULL, 0);
}

void quic_close(struct quic_connection *connection, uint64_t code, const char *reason) {
    if (connection->state != QUIC_OPEN)
        return;
    connection->state = QUIC_ENDING;
    connection->error = reason;
    struct text phrase = text_of(reason);
    ngtcp2_ccerr_set_application_error(&connection->transport->ending, code, bytes_of(phrase),
                                       phrase.length);
}

void quic_receive(struct quic_connection *connection, const struct quic_path *path,
                  struct text datagram, uint64_t now) {
    struct quic_close_packet *close_packet = connection->close_packet;
    connection->now = now;
    if (connection->state == QUIC_OPEN) {
        bool is_elsewhere = !address_equal(&path->peer, &connection->peer);
        connection->transport->is_reading_elsewhere = is_elsewhere;
        connection_check(connection, read_datagram(connection, path, datagram));
        connection->transport->is_reading_elsewhere = false;
        handshake_tidy(connection);
        if (is_elsewhere) {
            connection->transport->ration += datagram.length;
            follow_peer(connection);
        }
    } else if (close_packet) {
        /* The close is repeated after the first datagram, the second, the fourth and so on. */
        close_packet->heard++;
        close_packet->is_due =
            close_packet->is_due || (close_packet->heard & (close_packet->heard - 1)) == 0;
    }
}

void quic_keep_alive(struct quic_connection *connection, bool on) {
    if (connection->state != QUIC_OPEN || !connection->established ||
        connection->transport->keeps_alive == on)
        return;
    ngtcp2_conn *ngtcp2 = ngtcp2_of(connection);
    uint64_t ours = ngtcp2_conn_get_local_transport_params2(ngtcp2)->max_idle_timeout;
    uint64_t theirs = ngtcp2_conn_get_remote_transport_params2(ngtcp2)->max_idle_timeout;
    /* A peer can't make us ping it much more often by asking for a tiny timeout. */
    uint64_t timeout = theirs ? MIN(ours, MAX(theirs, SECOND)) : ours;
    connection->transport->keeps_alive = on;
    ngtcp2_conn_set_keep_alive_timeout(ngtcp2, on ? timeout / 2 : UINT64_MAX);
}
