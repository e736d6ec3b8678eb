/* Moves TLS records between OpenSSL and the caller's buffers. */
#include "proto/tls/openssl/private.h"

enum {
    /* AES-GCM is safe for 2^24.5 full records a key (RFC 8446, 5.5). OpenSSL doesn't count. */
    MOST_RECORDS_PER_KEY = 1 << 24
};

static int pull(BIO *bio, char *data, size_t size, size_t *count) {
    struct ossl_session *ossl = ossl_of(BIO_get_data(bio));
    struct text piece = text_head(ossl->input, size);
    *count = piece.length;
    if (piece.length == 0) {
        BIO_set_retry_read(bio);
        return false;
    }
    memcpy(data, piece.data, piece.length);
    ossl->input = text_skip(ossl->input, piece.length);
    return true;
}

static int push(BIO *bio, const char *data, size_t size, size_t *count) {
    struct tls_session *session = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (session->wire)
        buffer_append(session->wire, (struct text){data, size});
    bool is_written = session->wire && !session->wire->failed;
    if (!is_written)
        session_fail(session, FAILURE_NO_ROOM_TO_SEND);
    *count = is_written ? size : 0;
    return is_written;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* The method takes no index, since those are a stock that the whole process shares. */
BIO_METHOD *records_method_new(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "libedge");
    if (method && BIO_meth_set_read_ex(method, pull) && BIO_meth_set_write_ex(method, push) &&
        BIO_meth_set_ctrl(method, control))
        return method;
    BIO_meth_free(method);
    return NULL;
}

/* Sets the status after a call of OpenSSL's that did not succeed. */
static void note_result(struct tls_session *session, int result) {
    int error = SSL_get_error(ssl_of(session), result);
    if (error == SSL_ERROR_ZERO_RETURN)
        session_note_close(session);
    else if (error != SSL_ERROR_WANT_READ)
        session_fail_with_error(session);
}

static void shake_hands(struct tls_session *session) {
    int result = SSL_do_handshake(ssl_of(session));
    if (result == 1)
        provider_finish_handshake(session);
    else
        note_result(session, result);
}

bool provider_answer_hello(struct tls_session *session, const struct hello *hello,
                           struct text record, struct text held) {
    (void)hello;
    struct host_errors *errors = errors_set_aside();
    ossl_of(session)->input = record;
    shake_hands(session);
    ossl_of(session)->input = held;
    if (session->status == TLS_OPEN && held.length)
        shake_hands(session);
    ossl_of(session)->input = TEXT_NONE;
    errors_restore(errors);
    return true;
}

static void update_key(struct tls_session *session) {
    SSL *ssl = ssl_of(session);
    ossl_of(session)->records_sent = 0;
    if (!SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) || SSL_do_handshake(ssl) != 1)
        session_fail_with_error(session);
}

/* OpenSSL reads no further than the record at hand, so it has no work left when the input ends. */
static void decrypt(struct tls_session *session, struct buffer *plain) {
    struct ossl_session *ossl = ossl_of(session);
    if (!session_reserve_plain(session, ossl->input, plain))
        return;
    while (ossl->input.length > 0 && session->status == TLS_OPEN) {
        size_t count = 0;
        if (SSL_read_ex(ossl->ssl, plain->data + plain->length, plain->capacity - plain->length,
                        &count))
            plain->length += count;
        else
            note_result(session, 0);
    }
    /* OpenSSL would answer a request for new keys only with the next data, which may never come. */
    if (session->status == TLS_OPEN && !session->close_sent && SSL_is_init_finished(ossl->ssl) &&
        SSL_get_key_update_type(ossl->ssl) != SSL_KEY_UPDATE_NONE)
        update_key(session);
}

void provider_receive(struct tls_session *session, struct text input, struct buffer *plain) {
    struct ossl_session *ossl = ossl_of(session);
    if (input.length == 0 && (session->established || session->acceptor))
        return;
    struct host_errors *errors = errors_set_aside();
    ossl->input = input;
    if (!session->established)
        shake_hands(session);
    if (session->status == TLS_OPEN && session->established && ossl->input.length > 0)
        decrypt(session, plain);
    ossl->input = TEXT_NONE;
    errors_restore(errors);
}

static void count_records(struct tls_session *session, size_t bytes) {
    struct ossl_session *ossl = ossl_of(session);
    size_t records = (bytes + TLS_RECORD_SIZE - 1) / TLS_RECORD_SIZE;
    ossl->records_sent += (uint32_t)MIN(records, MOST_RECORDS_PER_KEY);
    if (ossl->records_sent >= MOST_RECORDS_PER_KEY && SSL_version(ossl->ssl) == TLS1_3_VERSION &&
        SSL_is_init_finished(ossl->ssl))
        update_key(session);
}

void provider_send(struct tls_session *session, struct text plain) {
    if (plain.length == 0)
        return;
    struct host_errors *errors = errors_set_aside();
    size_t count = 0;
    if (SSL_write_ex(ssl_of(session), plain.data, plain.length, &count))
        count_records(session, count);
    else
        session_fail_with_error(session);
    errors_restore(errors);
}

void provider_close(struct tls_session *session) {
    struct host_errors *errors = errors_set_aside();
    /* The result only says whether the peer has closed too. */
    (void)SSL_shutdown(ssl_of(session));
    errors_restore(errors);
}
