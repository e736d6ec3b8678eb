/* The one-way streams: settings, GOAWAY and QPACK's instructions. */
#include "proto/h3/private.h"

enum {
    TYPE_CONTROL = 0,
    TYPE_PUSH = 1,
    TYPE_ENCODER = 2,
    TYPE_DECODER = 3,

    SETTING_TABLE_CAPACITY = 0x1,
    LAST_HTTP2_SETTING = 0x5,
    SETTING_CONNECT_PROTOCOL = 0x8,
    /* Repeats are looked for among these, which include all that HTTP/3 defines. */
    TRACKED_SETTINGS = 64,
    /* Far more than any client has to say. */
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

void control_open(struct h3_session *session) {
    /* Without QPACK's dynamic table no head can wait for another stream, or expand much. */
    static const uint64_t settings[] = {SETTING_TABLE_CAPACITY, 0, SETTING_CONNECT_PROTOCOL, 1};
    if (!quic_open_one_way(&session->quic, &session->control.quic)) {
        h3_fail(session, H3_GENERAL_PROTOCOL_ERROR, "the client allows no control stream");
        return;
    }
    session->control.role = H3_CONTROL;
    quic_write(&session->control.quic, slice_borrow((struct text){&(char){TYPE_CONTROL}, 1}));
    char storage[COUNT_OF(settings) * LONGEST_VARINT];
    struct buffer payload = buffer_over(storage, sizeof storage);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        varint_write(&payload, settings[i]);
    send_frame(session, H3_SETTINGS, &payload);
}

void control_send_goaway(struct h3_session *session) {
    char storage[LONGEST_VARINT];
    struct buffer payload = buffer_over(storage, sizeof storage);
    varint_write(&payload, (uint64_t)session->next_request);
    send_frame(session, H3_GOAWAY, &payload);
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
    else if (type == H3_CANCEL_PUSH)
        h3_fail(session, H3_ID_ERROR, "nothing was pushed");
    else if (!is_first && frame_type_is_known(type) && type != H3_GOAWAY && type != H3_MAX_PUSH_ID)
        h3_fail(session, H3_FRAME_UNEXPECTED, "a frame is out of place on the control stream");
    else
        h3_charge_idle_frame(session);
}

/* None of the peer's settings changes what we send. */
static void take_setting(struct h3_session *session, uint64_t setting) {
    uint64_t bit = setting < TRACKED_SETTINGS ? UINT64_C(1) << setting : 0;
    if (setting <= LAST_HTTP2_SETTING && setting != SETTING_TABLE_CAPACITY)
        h3_fail(session, H3_SETTINGS_ERROR, "a setting is one of HTTP/2's");
    else if (session->settings_seen & bit)
        h3_fail(session, H3_SETTINGS_ERROR, "a setting is repeated");
    session->settings_seen |= bit;
}

/* SETTINGS is pairs of numbers, and the others one number about pushes, which we never make. */
static void take_numbers(struct h3_session *session, const struct frame_reader *frame,
                         struct text piece) {
    bool is_settings = frame->type == H3_SETTINGS;
    while (varint_read(&session->control_number, &piece))
        if (session->control_numbers++ % 2 == 0 && is_settings)
            take_setting(session, session->control_number.value);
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
        h3_fail(session, H3_STREAM_CREATION_ERROR, "a client can't push");
    } else if (stream->role == H3_IGNORED) {
        quic_stop_reading(&stream->quic, H3_STREAM_CREATION_ERROR);
        h3_charge_idle_frame(session);
    } else if (session->roles_seen & 1U << stream->role) {
        h3_fail(session, H3_STREAM_CREATION_ERROR, "a critical stream was opened twice");
    }
    session->roles_seen |= 1U << stream->role;
}

void control_receive(struct h3_stream *stream, struct text bytes, bool ended) {
    quic_consume(&stream->quic, bytes.length);
    if (stream->role == H3_UNTYPED && varint_read(&stream->frame.number, &bytes))
        take_type(stream, stream->frame.number.value);
    if (stream->role == H3_UNTYPED && ended)
        h3_charge_idle_frame(h3_session_of(stream));
    if (stream->role == H3_UNTYPED || stream->role == H3_IGNORED)
        return;
    if (stream->role == H3_CONTROL)
        read_frames(stream, bytes);
    else
        fields_receive_instructions(stream, bytes);
    if (ended)
        h3_fail(h3_session_of(stream), H3_CLOSED_CRITICAL_STREAM, "a critical stream was closed");
}
