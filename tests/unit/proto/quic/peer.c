/* The client that QUIC's tests talk to. */
#include "peer.h"

#include "io/system.h"

static void on_random(uint8_t *bytes, size_t count, const ngtcp2_rand_ctx *context) {
    (void)context;
    assert_true(system_random(NULL, bytes, count));
}

static int on_crypto_data(ngtcp2_conn *ngtcp2, ngtcp2_encryption_level level, uint64_t offset,
                          const uint8_t *bytes, size_t length, void *user) {
    (void)offset;
    struct peer *peer = user;
    bool is_taken =
        ngtcp2_conn_get_handshake_completed2(ngtcp2) ||
        provider_quic_receive(peer->tls, ngtcp2, (int)level, text_of_bytes(bytes, length));
    return is_taken ? 0 : NGTCP2_ERR_CRYPTO;
}

static int on_new_id(ngtcp2_conn *ngtcp2, ngtcp2_cid *id, ngtcp2_stateless_reset_token *token,
                     size_t length, void *user) {
    (void)ngtcp2, (void)user;
    id->datalen = length;
    on_random(id->data, length, NULL);
    on_random(token->data, sizeof token->data, NULL);
    return 0;
}

static int on_data(ngtcp2_conn *ngtcp2, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *bytes, size_t length, void *user, void *stream_user) {
    (void)ngtcp2, (void)stream_user;
    struct peer *peer = user;
    if (id != peer->stream)
        return 0;
    if (offset < sizeof peer->start && length)
        memcpy(peer->start + offset, bytes, MIN(length, sizeof peer->start - (size_t)offset));
    peer->received += length;
    peer->ended = flags & NGTCP2_STREAM_DATA_FLAG_FIN;
    return 0;
}

static const ngtcp2_callbacks callbacks = {
    .client_initial = ngtcp2_crypto_client_initial_cb,
    .recv_crypto_data = on_crypto_data,
    .encrypt = ngtcp2_crypto_encrypt_cb,
    .decrypt = ngtcp2_crypto_decrypt_cb,
    .hp_mask = ngtcp2_crypto_hp_mask_cb,
    .recv_retry = ngtcp2_crypto_recv_retry_cb,
    .update_key = ngtcp2_crypto_update_key_cb,
    .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
    .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
    .get_path_challenge_data2 = ngtcp2_crypto_get_path_challenge_data2_cb,
    .rand = on_random,
    .get_new_connection_id2 = on_new_id,
    .recv_stream_data = on_data,
};

static void open_tls(struct peer *peer) {
    struct problem problem;
    struct tls_context *context = tls_client_context_new(
        &memory_system, &(struct tls_client_options){.versions = TLS_VERSION_1_3}, &problem);
    assert_non_null(context);
    peer->tls = tls_connect(&memory_system, context, TEXT(""), 0);
    assert_non_null(peer->tls);
    tls_context_free(context);
}

void peer_open(struct peer *peer, uint64_t window, uint64_t now) {
    *peer = (struct peer){.stream = -1, .path.peer = {{192, 0, 2, 1}, FIRST_PORT, ADDRESS_IPV4}};
    open_tls(peer);
    path_to_library(&peer->own_path, &peer->path);
    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = now;
    ngtcp2_transport_params parameters;
    ngtcp2_transport_params_default(&parameters);
    parameters.initial_max_data = 1024 * MIB;
    parameters.initial_max_stream_data_bidi_local = window;
    parameters.initial_max_stream_data_uni = KIB;
    parameters.initial_max_streams_uni = 3;

    ngtcp2_cid theirs = {8, "server00"};
    ngtcp2_cid ours = {8, "client00"};
    assert_int_equal(ngtcp2_conn_client_new(&peer->ngtcp2, &theirs, &ours, &peer->own_path.path,
                                            NGTCP2_PROTO_VER_V1, &callbacks, &settings, &parameters,
                                            NULL, peer),
                     0);
    assert_true(provider_quic_attach(peer->tls, peer->ngtcp2));
}

void peer_close(struct peer *peer) {
    tls_session_free(peer->tls);
    ngtcp2_conn_del(peer->ngtcp2);
}

void peer_request(struct peer *peer, struct text bytes) {
    peer->unsent = bytes;
    peer->has_unsent_end = true;
}

struct text peer_produce(struct peer *peer, uint64_t now) {
    if (!peer->error && ngtcp2_conn_get_expiry2(peer->ngtcp2) <= now)
        peer->error = ngtcp2_conn_handle_expiry(peer->ngtcp2, now);
    if (peer->error)
        return TEXT_NONE;
    if (peer->has_unsent_end && peer->stream < 0 &&
        ngtcp2_conn_get_streams_bidi_left2(peer->ngtcp2))
        assert_int_equal(ngtcp2_conn_open_bidi_stream(peer->ngtcp2, &peer->stream, NULL), 0);
    ngtcp2_ssize taken = -1;
    ngtcp2_ssize length = ngtcp2_conn_write_stream(
        peer->ngtcp2, NULL, NULL, peer->packet, sizeof peer->packet, &taken,
        NGTCP2_WRITE_STREAM_FLAG_FIN, peer->has_unsent_end ? peer->stream : -1,
        bytes_of(peer->unsent), peer->unsent.length, now);
    assert_true(length >= 0);
    if (taken >= 0) {
        peer->unsent = text_skip(peer->unsent, (size_t)taken);
        peer->has_unsent_end = peer->unsent.length;
    }
    return text_of_bytes(peer->packet, (size_t)length);
}

void peer_receive(struct peer *peer, struct text datagram, uint64_t now) {
    if (!peer->error)
        peer->error = ngtcp2_conn_read_pkt(peer->ngtcp2, &peer->own_path.path, NULL,
                                           bytes_of(datagram), datagram.length, now);
}

bool endpoint_open(struct quic_endpoint *endpoint, const struct memory *memory,
                   const char *host_key, uint8_t slot) {
    struct quic_endpoint_options options = {
        .host_key = text_of(host_key), .name = TEXT("listener"), .slot = slot, .seed = {slot}};
    return quic_endpoint_init(endpoint, memory, &options);
}
