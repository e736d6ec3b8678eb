/* Reads and writes the capsule (RFC 9297) that closes a session, and passes on the other kinds. */
#include "proto/webtransport/private.h"

#include "base/cursor.h"

enum {
    CAPSULE_CLOSE = 0x2843,
    CODE_SIZE = 4
};

static void enter(struct webtransport_session *session, enum webtransport_state state) {
    session->state = session->closing.failed ? WEBTRANSPORT_BROKEN : state;
    session_wake(session);
}

void webtransport_break(struct webtransport_session *session) {
    if (session->state == WEBTRANSPORT_OPEN)
        enter(session, WEBTRANSPORT_BROKEN);
}

static void take_closing(struct webtransport_session *session, struct text piece) {
    buffer_append(&session->closing, piece);
    if (session->capsule.left && !session->closing.failed)
        return;
    session->peer_closed = true;
    enter(session, session->closing.length < CODE_SIZE ? WEBTRANSPORT_BROKEN : WEBTRANSPORT_CLOSED);
}

/* A capsule has the shape of a frame. */
void webtransport_receive(struct webtransport_session *session, struct text bytes) {
    while (session->state == WEBTRANSPORT_OPEN) {
        struct text piece;
        enum frame_event event = frame_read(&session->capsule, &bytes, &piece);
        if (event == FRAME_WANTS_MORE)
            return;
        if (event == FRAME_PIECE && session->capsule.type == CAPSULE_CLOSE)
            take_closing(session, piece);
        else if (event == FRAME_PIECE)
            flow_take_capsule(session, piece);
    }
}

/* An end without a capsule closes the session with a code of zero and no reason. */
void webtransport_receive_end(struct webtransport_session *session) {
    if (session->state != WEBTRANSPORT_OPEN)
        return;
    session->peer_closed = true;
    enter(session, frame_is_between(&session->capsule) ? WEBTRANSPORT_CLOSED : WEBTRANSPORT_BROKEN);
}

static struct text shorten(struct text reason) {
    size_t length = MIN(reason.length, WEBTRANSPORT_LONGEST_REASON);
    while (length && length < reason.length && (reason.data[length] & 0xc0) == 0x80)
        length--;
    return text_head(reason, length);
}

void webtransport_close(struct webtransport_session *session, uint32_t code, struct text reason) {
    if (session->state != WEBTRANSPORT_OPEN)
        return;
    buffer_clear(&session->closing);
    buffer_append_integer(&session->closing, CODE_SIZE, code);
    buffer_append(&session->closing, shorten(reason));
    enter(session, WEBTRANSPORT_CLOSED);
}

static struct text closing_of(const struct webtransport_session *session) {
    return session->state == WEBTRANSPORT_CLOSED ? buffer_text(&session->closing) : TEXT("");
}

uint32_t webtransport_close_code(const struct webtransport_session *session) {
    struct cursor cursor = cursor_of(closing_of(session));
    uint64_t code = 0;
    return cursor_integer(&cursor, CODE_SIZE, &code) ? (uint32_t)code : 0;
}

struct text webtransport_close_reason(const struct webtransport_session *session) {
    return text_skip(closing_of(session), CODE_SIZE);
}

bool webtransport_closing_capsule(const struct webtransport_session *session, struct slice *slice) {
    *slice = (struct slice){0};
    if (session->peer_closed)
        return true;
    char storage[LONGEST_FRAME_HEADER + CODE_SIZE + WEBTRANSPORT_LONGEST_REASON];
    struct buffer capsule = buffer_over(storage, sizeof storage);
    varint_write(&capsule, CAPSULE_CLOSE);
    varint_write(&capsule, session->closing.length);
    buffer_append(&capsule, buffer_text(&session->closing));
    return slice_copy(slice, session->demux->memory, buffer_text(&capsule));
}
