/* A client that writes frames by hand, and a server that only records its session's events. */
#pragma once

#include "base/cursor.h"
#include "proto/h2/session.h"

#include "../../base/support.h"

enum {
    DATA = 0,
    HEADERS = 1,
    RST_STREAM = 3,
    SETTINGS = 4,
    PING = 6,
    GOAWAY = 7,
    WINDOW_UPDATE = 8,
    CONTINUATION = 9,
    PRIORITY_UPDATE = 16,
    FRAME_TYPES = 17,

    END_STREAM = 1,
    END_HEADERS = 4,
    STREAM_LIMIT = 8,
    RECORDS = 16,
    NO_GOAWAY = -1,
};

/* What happened on one stream, at both ends. */
struct record {
    struct h2_stream stream;
    struct peer *peer;
    size_t fields, received, invitations, invited_as;
    bool ended, closed, answered;
    bool head_is_sent; /* With a head, at least. */

    size_t heads, body, credit;
    bool end_was_sent, body_ended, was_reset;
    uint64_t reset_code;
};

struct peer {
    struct h2_session session;
    struct recycler recycler;
    struct record records[RECORDS]; /* By stream, wrapping around. */
    struct record connection;
    bool keeps_work; /* Closed streams are not released. */
    size_t opened, invited;
    uint64_t now;
    const char *first_shared;
    size_t frames[FRAME_TYPES];
    int64_t goaway_code;
    uint64_t goaway_last;
};

static inline struct record *record_of(struct peer *peer, uint64_t id) {
    return id ? &peer->records[id / 2 % RECORDS] : &peer->connection;
}

#define RECORD(pointer) CONTAINER_OF(pointer, struct record, stream)

static struct h2_stream *on_open(struct h2_session *session) {
    struct peer *peer = CONTAINER_OF(session, struct peer, session);
    struct record *record = record_of(peer, (uint64_t)session->last_accepted);
    *record = (struct record){.peer = peer};
    peer->opened++;
    return &record->stream;
}

static void on_field(struct h2_stream *stream, struct text name, struct text value) {
    RECORD(stream)->fields += name.length && value.length;
}

static void on_head(struct h2_stream *stream, bool ended) {
    RECORD(stream)->ended = ended;
}

static void on_data(struct h2_stream *stream, struct text bytes) {
    RECORD(stream)->received += bytes.length;
}

static void on_end(struct h2_stream *stream) {
    RECORD(stream)->ended = true;
}

static void on_writable(struct h2_stream *stream) {
    RECORD(stream)->invitations++;
    RECORD(stream)->invited_as = RECORD(stream)->peer->invited++;
}

static void on_closed(struct h2_stream *stream) {
    struct record *record = RECORD(stream);
    record->closed = true;
    record->answered = stream->output_ended;
    if (!record->peer->keeps_work)
        h2_stream_release(&record->peer->session);
}

static inline void send_frame(struct peer *peer, int type, int flags, uint32_t id,
                              struct text payload) {
    size_t length = payload.length;
    char header[] = {(char)(length >> 16), (char)(length >> 8), (char)length,
                     (char)type,           (char)flags,         (char)(id >> 24),
                     (char)(id >> 16),     (char)(id >> 8),     (char)id};
    h2_receive(&peer->session, (struct text){header, sizeof header}, peer->now);
    if (length)
        h2_receive(&peer->session, payload, peer->now);
}

static inline void send_number(struct peer *peer, int type, uint32_t id, uint32_t number) {
    char bytes[] = {(char)(number >> 24), (char)(number >> 16), (char)(number >> 8), (char)number};
    send_frame(peer, type, 0, id, (struct text){bytes, sizeof bytes});
}

/* GET http:// with the path "/", from HPACK's static table. */
static inline struct record *send_request(struct peer *peer, uint32_t id, int flags) {
    send_frame(peer, HEADERS, END_HEADERS | flags, id, TEXT("\x82\x86\x84"));
    return record_of(peer, id);
}

static inline uint64_t take_integer(struct cursor *cursor, size_t width) {
    uint64_t number = 0;
    assert_true(cursor_integer(cursor, width, &number));
    return number;
}

static inline void read_frame(struct peer *peer, struct cursor *wire) {
    uint64_t length = take_integer(wire, 3);
    uint64_t type = take_integer(wire, 1);
    uint64_t flags = take_integer(wire, 1);
    struct record *record = record_of(peer, take_integer(wire, 4));
    struct cursor payload = {0};
    assert_true(cursor_take(wire, length, &payload.rest));
    peer->frames[type % FRAME_TYPES]++;
    record->heads += type == HEADERS;
    record->body += type == DATA ? length : 0;
    record->body_ended |= type <= HEADERS && (flags & END_STREAM);
    record->was_reset |= type == RST_STREAM;
    if (type == RST_STREAM)
        record->reset_code = take_integer(&payload, 4);
    if (type == WINDOW_UPDATE)
        record->credit += take_integer(&payload, 4);
    if (type == GOAWAY) {
        peer->goaway_last = take_integer(&payload, 4);
        peer->goaway_code = (int64_t)take_integer(&payload, 4);
    }
}

static inline void read_output(struct peer *peer) {
    struct buffer frames = buffer_growing(NULL, 0, peer->session.memory, MIB);
    struct buffer wire = buffer_growing(NULL, 0, &memory_system, 16 * MIB);
    for (bool more = true; more;) {
        struct h2_output output;
        more = h2_produce(&peer->session, &frames, &output);
        for (size_t i = 0; i < output.count; i++) {
            if (output.slices[i].owner && !peer->first_shared)
                peer->first_shared = output.slices[i].data;
            buffer_append(&wire, slice_text(&output.slices[i]));
        }
        h2_output_release(&output);
    }
    for (struct cursor cursor = cursor_of(buffer_text(&wire)); !cursor_at_end(&cursor);)
        read_frame(peer, &cursor);
    buffer_release(&frames);
    buffer_release(&wire);
    h2_invite_writers(&peer->session);
}

static inline bool peer_start(struct peer *peer, const struct memory *memory) {
    static const struct h2_events events = {on_open, on_field,    on_head,  on_data,
                                            on_end,  on_writable, on_closed};
    *peer = (struct peer){.recycler.source = memory, .goaway_code = NO_GOAWAY};
    if (!h2_session_init(&peer->session, &peer->recycler, &events,
                         (struct h2_limits){STREAM_LIMIT, 16 * KIB}))
        return false;
    h2_receive(&peer->session, TEXT(H2_PREFACE), 0);
    send_frame(peer, SETTINGS, 0, 0, TEXT(""));
    read_output(peer);
    return true;
}

static inline void peer_release(struct peer *peer) {
    h2_session_release(&peer->session);
    recycler_empty(&peer->recycler);
}
