/* Starts a server's handshake: reads the hello, holds it if asked to, and chooses the site. */
#include "base/cursor.h"
#include "proto/tls/provider.h"

enum {
    /* For the early data that may follow a hello while it is held. */
    MOST_HELD_BYTES = 64 * 1024
};

struct tls_session *tls_accept(const struct memory *memory, const struct tls_context *first,
                               const struct tls_acceptor *acceptor, void *user,
                               uint64_t wall_time) {
    struct tls_session *session = session_new(memory, acceptor->select ? NULL : first, wall_time);
    if (!session)
        return NULL;
    session->acceptor = acceptor;
    session->user = user;
    return session;
}

static enum alert refuse(struct tls_session *session, enum alert alert, const char *reason) {
    session_fail(session, reason);
    return alert;
}

static bool select_validation(struct tls_session *session, const struct hello *hello) {
    if (!session->acceptor->find_validation ||
        !hello_offers(hello->protocols, TEXT(TLS_VALIDATION_PROTOCOL)))
        return false;
    struct tls_context *context =
        session->acceptor->find_validation(session->user, hello->server_name);
    if (!context)
        return false;
    if (session->context)
        tls_context_free(session->context);
    session->context = context;
    session->hold = HOLD_ACCEPTED;
    return session->is_validation = true;
}

/* Returns the protocols to offer. */
static unsigned select_context(struct tls_session *session, struct text name) {
    if (!session->acceptor->select)
        return 0;
    char lower[SERVER_NAME_LIMIT];
    name = text_lower_into(name, lower, sizeof lower);

    unsigned protocols = 0;
    const struct tls_context *selected = session->acceptor->select(session->user, name, &protocols);
    if (!selected)
        session->hold = HOLD_REFUSED;
    else if (!session->context)
        session->context = tls_context_share(selected);
    return protocols;
}

static struct text choose_named_protocol(struct tls_session *session, struct text offered) {
    const struct tls_context *context = session->context;
    for (uint8_t i = 0; i < context->named_protocol_count && !session->named_protocol; i++)
        if (hello_offers(offered, context->named_protocols[i]))
            session->named_protocol = (uint8_t)(i + 1);
    return tls_named_protocol(session);
}

enum alert server_begin(struct tls_session *session, struct text message, struct hello *hello) {
    if (!hello_parse(message, hello))
        return refuse(session, ALERT_DECODE_ERROR, "the client's hello is malformed");
    bool keeps_offer =
        session->acceptor->keeps_offer && session->acceptor->keeps_offer(session->user);
    if (!session_set_name(session, hello->server_name) ||
        (keeps_offer && !session_keep_offer(session, hello)))
        return refuse(session, ALERT_INTERNAL_ERROR, "out of memory");

    unsigned protocols =
        select_validation(session, hello) ? 0 : select_context(session, hello->server_name);
    if (session->hold == HOLD_REFUSED || !session->context || !session->context->profile_count)
        return refuse(session, ALERT_UNRECOGNIZED_NAME, "handshakes for this name are rejected");

    struct text protocol = protocols ? protocols_choose(protocols, hello->protocols)
                                     : choose_named_protocol(session, hello->protocols);
    if ((protocols || session->context->named_protocol_count) && hello->protocols.data &&
        !protocol.data)
        return refuse(session, ALERT_NO_APPLICATION_PROTOCOL,
                      "the client offers no protocol that is served here");
    session->protocol = protocol_named(protocol);

    /* A provider might otherwise ask for a share in a group that the client never offered. */
    if (negotiation_picks_tls13(session->context, hello) &&
        !negotiation_has_group(session->context, hello))
        return refuse(session, ALERT_HANDSHAKE_FAILURE, "no group for key exchange in common");

    const struct profile *profile = negotiation_pick_profile(session->context, hello);
    session->is_started = provider_accept(session, profile, hello, protocol);
    return session->is_started ? ALERT_NONE
                               : refuse(session, ALERT_INTERNAL_ERROR, "out of memory");
}

/* The message in the reader's record, without the bytes that are held behind it. */
static struct text whole_hello(const struct tls_session *session) {
    struct cursor record = cursor_of(text_skip(buffer_text(&session->reader.record), 3));
    struct text hello;
    return cursor_vector(&record, 2, &hello) ? hello : TEXT_NONE;
}

static enum alert answer(struct tls_session *session) {
    struct text message = whole_hello(session);
    struct hello hello;
    enum alert alert = server_begin(session, message, &hello);
    struct text records = buffer_text(&session->reader.record);
    size_t first = RECORD_HEADER_SIZE + message.length;
    if (alert == ALERT_NONE && !provider_answer_hello(session, &hello, text_head(records, first),
                                                      text_skip(records, first)))
        return refuse(session, ALERT_INTERNAL_ERROR, "out of memory");
    return alert;
}

static enum alert act_on(struct tls_session *session, enum hello_progress progress) {
    switch (progress) {
    case HELLO_INCOMPLETE:
        return ALERT_NONE;
    case HELLO_COMPLETE:
        return answer(session);
    case HELLO_NOT_TLS:
        return refuse(session, ALERT_NONE, "the client does not speak TLS");
    case HELLO_MALFORMED:
        return refuse(session, ALERT_DECODE_ERROR, "the client's hello is malformed");
    case HELLO_TOO_LARGE:
        return refuse(session, ALERT_DECODE_ERROR, "the client's hello is larger than 16 KiB");
    case HELLO_OUT_OF_MEMORY:
        break;
    }
    return refuse(session, ALERT_INTERNAL_ERROR, "out of memory");
}

static void write_fatal_alert(enum alert alert, struct buffer *wire) {
    /* A record of type alert, version 1.2 and two bytes, of which the first says fatal. */
    buffer_append(wire, TEXT("\x15\x03\x03\x00\x02\x02"));
    buffer_append_byte(wire, (char)alert);
}

/* While a hello is held it counts as incomplete, and what follows it is kept behind it. */
static enum hello_progress take_hello(struct tls_session *session, struct text *input) {
    if (session->hold >= HOLD_ACCEPTED)
        return HELLO_COMPLETE;
    if (session->hold != HOLD_UNDER_WAY) {
        enum hello_progress progress = hello_reader_take(&session->reader, input);
        if (progress != HELLO_COMPLETE || session->hold == HOLD_NONE)
            return progress;
    }
    session->hold = HOLD_UNDER_WAY;
    session->reader.record.limit = MOST_HELD_BYTES;
    buffer_append(&session->reader.record, *input);
    *input = TEXT_NONE;
    return session->reader.record.failed ? HELLO_TOO_LARGE : HELLO_INCOMPLETE;
}

struct text server_receive_hello(struct tls_session *session, struct text input) {
    enum hello_progress progress = take_hello(session, &input);
    if (progress == HELLO_INCOMPLETE)
        return input;

    enum alert alert = act_on(session, progress);
    if (alert != ALERT_NONE)
        write_fatal_alert(alert, session->wire);
    hello_reader_release(&session->reader);
    return input;
}

void tls_hold_hello(struct tls_session *session) {
    session->hold = HOLD_WANTED;
}

struct text tls_held_hello(const struct tls_session *session) {
    return session->hold == HOLD_UNDER_WAY && session->status == TLS_OPEN ? whole_hello(session)
                                                                          : TEXT_NONE;
}

bool tls_note_server_name(struct tls_session *session, struct text name) {
    return session_set_name(session, name);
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
    session->context = tls_context_share(context);
    tls_set_waiter(session, NULL);
}

bool tls_hello_is_settled(const struct tls_session *session) {
    return session->hold >= HOLD_ACCEPTED || session->is_started;
}

bool tls_is_validation(const struct tls_session *session) {
    return session->is_validation;
}
