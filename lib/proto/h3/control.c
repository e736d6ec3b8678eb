/* The one-way streams: settings, GOAWAY and QPACK's instructions. */
#include "proto/h3/private.h"

/* WebTransport's drafts each announce themselves by a setting. Two of them count sessions. */
#define SETTING_WEBTRANSPORT_02 UINT64_C(0x2b603742)
#define SETTING_WEBTRANSPORT_SESSIONS_07 UINT64_C(0xc671706a)
#define SETTING_WT_MAX_SESSIONS_13 UINT64_C(0x14e9cd29)
#define SETTING_WT_ENABLED_15 UINT64_C(0x2c7cf000)
#define SETTING_WT_ENABLED_17 UINT64_C(0x20b8933b)

enum {
    TYPE_CONTROL = 0,
    TYPE_PUSH = 1,
    TYPE_ENCODER = 2,
    TYPE_DECODER = 3,

    SETTING_TABLE_CAPACITY = 0x1,
    LAST_HTTP2_SETTING = 0x5,
    SETTING_BLOCKED_STREAMS = 0x7,
    SETTING_CONNECT_PROTOCOL = 0x8,
    SETTING_DATAGRAMS = 0x33,
    SETTING_WT_INITIAL_MAX_DATA = 0x2b61,
    SETTING_WT_INITIAL_MAX_STREAMS_UNI = 0x2b64,
    SETTING_WT_INITIAL_MAX_STREAMS_BIDI = 0x2b65,
    /* What a session may send before it is accepted, when a capsule raises the limit. */
    FIRST_SESSION_BYTES = 16 << 20,
    /* A browser's usual fields and 4 KB of cookies fit, with room for the paths that it adds. */
    TABLE_BYTES = 8 * KIB,
    /* Duplicates are detected among the IDs below this, which include all that HTTP/3 defines. */
    TRACKED_SETTINGS = 64,
    /* This is far more than any real peer sends. */
    LONGEST_SETTINGS = 4096
};

void h3_write_frame_header(struct h3_stream *stream, enum h3_frame_type type, size_t length) {
    char storage[LONGEST_FRAME_HEADER];
    struct buffer header = buffer_over(storage, sizeof storage);
    varint_write(&header, type);
    varint_write(&header, length);
    quic_write(&stream->quic, slice_borrow(buffer_text(&header)));
}

static void send_frame(struct h3_session *session, enum h3_frame_type type,
                       const struct buffer *payload) {
    h3_write_frame_header(&session->control, type, payload->length);
    quic_write(&session->control.quic, slice_borrow(buffer_text(payload)));
}

static bool open_stream(struct h3_session *session, struct h3_stream *stream, enum h3_role role,
                        char type) {
    stream->quic.events = &h3_quic_stream_events;
    if (!quic_open(&session->quic, &stream->quic, QUIC_ONE_WAY))
        return false;
    stream->role = role;
    quic_set_priority(&stream->quic, critical_priority);
    quic_write(&stream->quic, slice_borrow((struct text){&type, 1}));
    return true;
}

void control_send_settings(struct h3_session *session) {
    if (session->has_sent_settings)
        return;
    session->has_sent_settings = true;
    /*
     * Chromium makes no use of a table unless its requests may wait for the entries. But curl 8.14
     * with OpenSSL's QUIC sometimes never sends its one-way streams, and its request would then
     * wait for ever. So only a client whose SETTINGS came with its handshake may block.
     */
    session->allows_blocking = session->table_bytes && session->has_settings;
    const uint64_t settings[][2] = {
        {SETTING_TABLE_CAPACITY, session->table_bytes},
        {SETTING_BLOCKED_STREAMS, session->allows_blocking ? session->most_streams : 0},
        {SETTING_CONNECT_PROTOCOL, 1},
        {SETTING_DATAGRAMS, 1},
        {SETTING_WEBTRANSPORT_02, 1},
        {SETTING_WEBTRANSPORT_SESSIONS_07, session->most_streams},
        {SETTING_WT_MAX_SESSIONS_13, session->most_streams},
        {SETTING_WT_ENABLED_15, 1},
        {SETTING_WT_ENABLED_17, 1},
        {SETTING_WT_INITIAL_MAX_DATA, FIRST_SESSION_BYTES},
        {SETTING_WT_INITIAL_MAX_STREAMS_UNI, session->most_streams},
        {SETTING_WT_INITIAL_MAX_STREAMS_BIDI, session->most_streams},
    };
    char storage[COUNT_OF(settings) * 2 * LONGEST_VARINT];
    struct buffer payload = buffer_over(storage, sizeof storage);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        /* A server would choose a later draft, and might then insist on RESET_STREAM_AT. */
        if (session->quic.is_client && settings[i][0] == SETTING_WT_MAX_SESSIONS_13)
            break;
        varint_write(&payload, settings[i][0]);
        varint_write(&payload, settings[i][1]);
    }
    send_frame(session, H3_SETTINGS, &payload);
}

void control_open(struct h3_session *session) {
    if (!open_stream(session, &session->control, H3_CONTROL, TYPE_CONTROL)) {
        h3_fail(session, H3_GENERAL_PROTOCOL_ERROR, "the peer allows no control stream");
        return;
    }
    /* Requests repeat their cookies. An upstream's responses have too little in common. */
    if (!session->quic.is_client &&
        open_stream(session, &session->decoder_stream, H3_DECODER, TYPE_DECODER))
        session->table_bytes = TABLE_BYTES;
    session->decoder_stream.quic.only_acknowledges = true;
}

void control_send_goaway(struct h3_session *session, uint64_t first_refused) {
    control_send_settings(session);
    char storage[LONGEST_VARINT];
    struct buffer payload = buffer_over(storage, sizeof storage);
    varint_write(&payload, first_refused);
    send_frame(session, H3_GOAWAY, &payload);
}

static bool may_follow_settings(const struct h3_session *session, uint64_t type) {
    bool is_clients = type == H3_MAX_PUSH_ID || type == H3_PRIORITY_UPDATE;
    return !frame_type_is_known(type) || type == H3_GOAWAY ||
           (is_clients && !session->quic.is_client);
}

static void begin_frame(struct h3_session *session, const struct frame_reader *frame) {
    uint64_t type = frame->type;
    bool is_first = !session->has_settings;
    session->has_settings = true;
    session->control_numbers = 0;
    if (is_first && type != H3_SETTINGS)
        h3_fail(session, H3_MISSING_SETTINGS, "the first frame is not SETTINGS");
    else if (is_first && frame->left > LONGEST_SETTINGS)
        h3_fail(session, H3_EXCESSIVE_LOAD, "SETTINGS is too long");
    else if (type == H3_CANCEL_PUSH ||
             (type == H3_PUSH_PRIORITY_UPDATE && !session->quic.is_client))
        h3_fail(session, H3_ID_ERROR, "nothing was pushed");
    else if (!is_first && !may_follow_settings(session, type))
        h3_fail(session, H3_FRAME_UNEXPECTED, "a frame is out of place on the control stream");
    else
        h3_charge_idle_frame(session);
}

static void take_setting(struct h3_session *session, uint64_t setting) {
    uint64_t bit = setting < TRACKED_SETTINGS ? UINT64_C(1) << setting : 0;
    if (setting <= LAST_HTTP2_SETTING && setting != SETTING_TABLE_CAPACITY)
        h3_fail(session, H3_SETTINGS_ERROR, "a setting is one of HTTP/2's");
    else if (session->settings_seen & bit)
        h3_fail(session, H3_SETTINGS_ERROR, "a setting is repeated");
    session->settings_seen |= bit;
    session->setting = setting;
}

static void take_session_limit(struct h3_session *session, uint64_t value) {
    uint64_t setting = session->setting;
    if (setting == SETTING_WT_INITIAL_MAX_STREAMS_BIDI)
        session->peer_session_limits[H3_LIMIT_TWO_WAY] = value;
    else if (setting == SETTING_WT_INITIAL_MAX_STREAMS_UNI)
        session->peer_session_limits[H3_LIMIT_ONE_WAY] = value;
    else if (setting == SETTING_WT_INITIAL_MAX_DATA)
        session->peer_session_limits[H3_LIMIT_DATA] = value;
    /* In drafts 13 and 14, allowing several sessions asks for flow control too. */
    else if (setting != SETTING_WT_MAX_SESSIONS_13 || value == 1)
        return;
    session->has_session_limits = session->has_session_limits || value;
}

static bool announces_later_draft(uint64_t setting) {
    return setting == SETTING_WEBTRANSPORT_SESSIONS_07 || setting == SETTING_WT_MAX_SESSIONS_13 ||
           setting == SETTING_WT_ENABLED_15 || setting == SETTING_WT_ENABLED_17;
}

static void take_value(struct h3_session *session, uint64_t value) {
    session->peer_has_later_draft |= value && announces_later_draft(session->setting);
    if (session->setting == SETTING_DATAGRAMS && value > 1)
        h3_fail(session, H3_SETTINGS_ERROR, "the setting for datagrams is neither 0 nor 1");
    else if (session->setting == SETTING_DATAGRAMS)
        session->peer_takes_datagrams = value;
    else if (session->setting == SETTING_WEBTRANSPORT_02 ||
             session->setting == SETTING_WEBTRANSPORT_SESSIONS_07)
        session->peer_has_webtransport = session->peer_has_webtransport || value;
    else if (!session->quic.is_client)
        take_session_limit(session, value);
}

static void take_goaway(struct h3_session *session, uint64_t id) {
    if (id % 4 || (session->peer_is_going_away && id > session->first_unprocessed)) {
        h3_fail(session, H3_ID_ERROR, "GOAWAY names no request, or a later one than before");
        return;
    }
    session->peer_is_going_away = true;
    session->first_unprocessed = id;
}

/* SETTINGS holds pairs of numbers. The other frames hold one number. */
static void take_numbers(struct h3_session *session, const struct frame_reader *frame,
                         struct text piece) {
    bool is_settings = frame->type == H3_SETTINGS;
    while (varint_read(&session->control_number, &piece)) {
        bool is_value = session->control_numbers++ % 2;
        if (is_settings)
            (is_value ? take_value : take_setting)(session, session->control_number.value);
        else if (frame->type == H3_GOAWAY && session->quic.is_client)
            take_goaway(session, session->control_number.value);
    }
    if (!session->knows_peer && !frame->left) {
        session->knows_peer = true;
        session->extension->may_open(session->extension);
    }
    bool fits = is_settings ? session->control_numbers % 2 == 0 : session->control_numbers == 1;
    if (!frame->left && (!fits || session->control_number.missing))
        h3_fail(session, H3_FRAME_ERROR, "a frame's length doesn't fit its contents");
}

static void read_frames(struct h3_stream *stream, struct text bytes) {
    struct h3_session *session = h3_session_of(stream);
    while (session_is_open(session)) {
        struct text piece;
        enum frame_event event = frame_read(&stream->frame, &bytes, &piece);
        if (event == FRAME_WANTS_MORE)
            return;
        if (event == FRAME_BEGUN)
            begin_frame(session, &stream->frame);
        else if (stream->frame.type == H3_PRIORITY_UPDATE)
            priority_take_update(session, piece, !stream->frame.left);
        else if (frame_type_is_known(stream->frame.type))
            take_numbers(session, &stream->frame, piece);
    }
}

static void take_type(struct h3_stream *stream, uint64_t type) {
    struct h3_session *session = h3_session_of(stream);
    stream->role = type == TYPE_CONTROL   ? H3_CONTROL
                   : type == TYPE_ENCODER ? H3_ENCODER
                   : type == TYPE_DECODER ? H3_DECODER
                                          : H3_IGNORED;
    if (type == TYPE_PUSH) {
        h3_fail(session, session->quic.is_client ? H3_ID_ERROR : H3_STREAM_CREATION_ERROR,
                "no push was allowed");
    } else if (stream->role == H3_IGNORED) {
        quic_stop_reading(&stream->quic, H3_STREAM_CREATION_ERROR);
        h3_charge_idle_frame(session);
    } else if (session->roles_seen & 1U << stream->role) {
        h3_fail(session, H3_STREAM_CREATION_ERROR, "a critical stream was opened twice");
    }
    session->roles_seen |= 1U << stream->role;
}

void control_receive(struct h3_stream *stream, struct text bytes, bool ended) {
    size_t length = bytes.length;
    bool is_typed = stream->role == H3_UNTYPED && varint_read(&stream->frame.number, &bytes);
    if (is_typed && stream->frame.number.value == H3_WEBTRANSPORT_ONE_WAY) {
        quic_consume(&stream->quic, length - bytes.length);
        h3_hand_over(stream, bytes, ended);
        return;
    }
    quic_consume(&stream->quic, length);
    if (is_typed)
        take_type(stream, stream->frame.number.value);
    if (stream->role == H3_UNTYPED && ended)
        h3_charge_idle_frame(h3_session_of(stream));
    if (stream->role == H3_UNTYPED || stream->role == H3_IGNORED)
        return;
    if (stream->role == H3_CONTROL) {
        read_frames(stream, bytes);
    } else if (stream->role == H3_DECODER) {
        encoder_receive_instructions(h3_session_of(stream), bytes);
    } else {
        decoder_receive_instructions(h3_session_of(stream), bytes);
        request_unblock_all(h3_session_of(stream));
    }
    if (ended)
        h3_fail(h3_session_of(stream), H3_CLOSED_CRITICAL_STREAM, "a critical stream was closed");
}
