/* Keeping a server's handshake at its hello, while its owner finds out what to answer with. */
#include "proto/tls/session.h"

#include "base/cursor.h"

void tls_hold_hello(struct tls_session *session) {
    session->hold = HOLD_WANTED;
}

struct text session_whole_hello(const struct tls_session *session) {
    struct cursor record = cursor_of(text_skip(buffer_text(&session->reader.record), 3));
    uint64_t length;
    struct text hello;
    return cursor_integer(&record, 2, &length) && cursor_take(&record, (size_t)length, &hello)
               ? hello
               : TEXT_NONE;
}

struct text tls_held_hello(const struct tls_session *session) {
    return session->hold == HOLD_UNDER_WAY && session->status == TLS_OPEN
               ? session_whole_hello(session)
               : TEXT_NONE;
}

void tls_set_waiter(struct tls_session *session, struct tls_waiter *waiter) {
    struct tls_waiter *last = session->waiter;
    session->waiter = waiter;
    if (last)
        last->end(last);
}

struct tls_waiter *tls_waiter_of(const struct tls_session *session) {
    return session->waiter;
}

void tls_settle_hello(struct tls_session *session, bool is_welcome,
                      const struct tls_context *context) {
    session->hold = is_welcome ? HOLD_ACCEPTED : HOLD_REFUSED;
    session->context = context_retain(context);
    tls_set_waiter(session, NULL);
}

bool tls_hello_is_settled(const struct tls_session *session) {
    return session->hold >= HOLD_ACCEPTED || session->library;
}

struct tls_context *tls_context_share(const struct tls_context *context) {
    return context_retain(context);
}
