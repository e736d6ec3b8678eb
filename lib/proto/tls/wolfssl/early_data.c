/*
 * Skips early data, which a client sends under a ticket that it got from another server. wolfSSL
 * would fail to decrypt it and give up. So such a client is asked for a second hello, and all that
 * it has encrypted before that hello is dropped unread (RFC 8446, 4.2.10).
 */
#include "proto/tls/wolfssl/private.h"

enum {
    RECORD_CHANGE_CIPHER_SPEC = 20,
    RECORD_APPLICATION_DATA = 23
};

bool early_data_decline(struct tls_session *session) {
    wolf_of(session)->early_bytes_left = MOST_EARLY_BYTES;
    return wolfSSL_send_hrr_cookie(library_of(session), NULL, 0) == WOLFSSL_SUCCESS;
}

static void count(struct tls_session *session, size_t bytes) {
    if (bytes >= wolf_of(session)->early_bytes_left)
        session_fail(session, "the client sends too much early data");
    else
        wolf_of(session)->early_bytes_left -= (uint32_t)bytes;
}

struct text early_data_skip(struct tls_session *session, struct text input) {
    struct hello_reader *reader = &session->reader;
    while (input.length && wolf_of(session)->early_bytes_left && session->status == TLS_OPEN) {
        if (reader->fragment_left) {
            size_t skipped = MIN(reader->fragment_left, input.length);
            reader->fragment_left -= skipped;
            input = text_skip(input, skipped);
        } else if (reader->header_length == 0 && input.data[0] != RECORD_APPLICATION_DATA &&
                   input.data[0] != RECORD_CHANGE_CIPHER_SPEC) {
            wolf_of(session)->early_bytes_left = 0;
        } else if (hello_reader_take_header(reader, &input)) {
            count(session, RECORD_HEADER_SIZE + reader->fragment_left);
        }
    }
    return input;
}
