/* Moves TLS records between wolfSSL and the caller's buffers. */
#include "proto/tls/wolfssl/private.h"

/* wolfSSL counts bytes in an int. This is a multiple of the record size, so records stay full. */
#define CALL_LIMIT (1024 * MIB)

int records_pull(WOLFSSL *library, char *data, int size, void *user) {
    (void)library;
    struct wolf_session *wolf = wolf_of(user);
    struct text piece = text_head(wolf->input, (size_t)size);
    if (piece.length == 0)
        return WOLFSSL_CBIO_ERR_WANT_READ;
    memcpy(data, piece.data, piece.length);
    wolf->input = text_skip(wolf->input, piece.length);
    return (int)piece.length;
}

int records_push(WOLFSSL *library, char *data, int size, void *user) {
    (void)library;
    struct tls_session *session = user;
    if (session->wire) {
        buffer_append(session->wire, (struct text){data, (size_t)size});
        if (!session->wire->failed)
            return size;
    }
    session_fail(session, FAILURE_NO_ROOM_TO_SEND);
    return WOLFSSL_CBIO_ERR_GENERAL;
}

/* Sets the status after a call of wolfSSL's that did not succeed. */
static void note_result(struct tls_session *session, int result) {
    int error = wolfSSL_get_error(library_of(session), result);
    if (error == WOLFSSL_ERROR_WANT_READ)
        return;
    if (error == WOLFSSL_ERROR_ZERO_RETURN)
        session_note_close(session);
    else
        session_fail_with(session, result);
}

struct text records_handshake(struct tls_session *session, struct text input) {
    struct wolf_session *wolf = wolf_of(session);
    wolf->input = input;
    second_hello_prepare(session);
    int result = wolfSSL_negotiate(wolf->library);
    if (result == WOLFSSL_SUCCESS) {
        provider_finish_handshake(session);
        leftovers_free(session);
    } else {
        note_result(session, result);
    }
    return wolf->input;
}

bool provider_answer_hello(struct tls_session *session, const struct hello *hello,
                           struct text record, struct text held) {
    bool has_early_data = hello->has_early_data && negotiation_picks_tls13(session->context, hello);
    if (has_early_data && !early_data_decline(session))
        return false;
    records_handshake(session, record);
    held = early_data_skip(session, held);
    if (session->status == TLS_OPEN && held.length)
        records_handshake(session, held);
    wolf_of(session)->input = TEXT_NONE;
    return true;
}

/* wolfSSL reads no further than the record at hand, so it has no work left when the input ends. */
static void decrypt(struct tls_session *session, struct text input, struct buffer *plain) {
    struct wolf_session *wolf = wolf_of(session);
    if (!session_reserve_plain(session, input, plain))
        return;
    wolf->input = input;
    while (wolf->input.length > 0 && session->status == TLS_OPEN) {
        size_t room = MIN(plain->capacity - plain->length, CALL_LIMIT);
        int result = wolfSSL_read(wolf->library, plain->data + plain->length, (int)room);
        if (result > 0)
            plain->length += (size_t)result;
        else
            note_result(session, result);
    }
}

void provider_receive(struct tls_session *session, struct text input, struct buffer *plain) {
    input = session->acceptor ? early_data_skip(session, input) : name_warning_skip(session, input);
    if (session->status == TLS_OPEN && !session->established)
        input = records_handshake(session, input);
    if (session->status == TLS_OPEN && session->established && input.length > 0)
        decrypt(session, input, plain);
    wolf_of(session)->input = TEXT_NONE;
}

void provider_send(struct tls_session *session, struct text plain) {
    while (plain.length > 0 && session->status != TLS_FAILED) {
        int size = (int)MIN(plain.length, CALL_LIMIT);
        int result = wolfSSL_write(library_of(session), plain.data, size);
        if (result != size)
            session_fail_with(session, result);
        plain = text_skip(plain, (size_t)size);
    }
}

void provider_close(struct tls_session *session) {
    /* The result only says whether the peer has closed too. */
    (void)wolfSSL_shutdown(library_of(session));
}
