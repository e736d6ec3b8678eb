/* An upstream that speaks HTTP/2, on nghttp2's own server side. */
#include "world.h"

#include <nghttp2/nghttp2.h>

/* It lives in the connection's arena. */
struct served_stream {
    struct order *order;
    size_t received, sent;
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user) {
    (void)flags;
    struct served *served = user;
    if (!text_equal(text_of_bytes(name, name_length), TEXT(":path")))
        return 0;
    struct served_stream *state = ARENA_NEW(&served->arena, struct served_stream);
    state->order = order_of_target(served->wire.world, text_of_bytes(value, value_length));
    state->order->arrivals++;
    EXPECT(served->wire.world, state->order->route == ROUTE_HTTP2);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, state);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *user) {
    (void)flags;
    struct served_stream *state = nghttp2_session_get_stream_user_data(session, stream);
    order_take_upload(((struct served *)user)->wire.world, state->order,
                      text_of_bytes(bytes, length), &state->received);
    return 0;
}

static nghttp2_ssize download(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t room,
                              uint32_t *flags, nghttp2_data_source *source, void *user) {
    (void)session, (void)stream;
    struct served_stream *state = source->ptr;
    if (mishap(((struct served *)user)->wire.world, 30))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    size_t count = MIN(room, state->order->download - state->sent);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)body_byte(state->order->page, state->sent++);
    *flags |= state->sent == state->order->download ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (nghttp2_ssize)count;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    if (frame->hd.type > NGHTTP2_HEADERS || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    struct served_stream *state =
        nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    EXPECT(((struct served *)user)->wire.world, state->received == state->order->upload);
    nghttp2_nv status = {(uint8_t *)":status", (uint8_t *)"200", strlen(":status"), 3, 0};
    nghttp2_data_provider2 body = {.source.ptr = state, .read_callback = download};
    return nghttp2_submit_response2(session, frame->hd.stream_id, &status, 1, &body);
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *user) {
    (void)session, (void)frame;
    EXPECT(((struct served *)user)->wire.world, error == 0);
    return 0;
}

static void begin(struct served *served) {
    struct world *world = served->wire.world;
    nghttp2_session_callbacks *callbacks;
    EXPECT(world, nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    EXPECT(world, nghttp2_session_server_new(&served->http2, callbacks, served) == 0);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 2048U << roll(world, 8)};
    nghttp2_submit_settings(served->http2, 0, &window, 1);
}

static void read_http2(struct served *served, struct text *input) {
    if (!served->http2)
        begin(served);
    EXPECT(served->wire.world,
           nghttp2_session_mem_recv2(served->http2, (const uint8_t *)input->data, input->length) >=
               0);
    *input = TEXT("");
    const uint8_t *bytes;
    for (nghttp2_ssize length; (length = nghttp2_session_mem_send2(served->http2, &bytes)) > 0;)
        buffer_append(&served->wire.unsent, text_of_bytes(bytes, (size_t)length));
}

static void close_http2(struct served *served) {
    nghttp2_session_del(served->http2);
}

const struct application http2_application = {read_http2, close_http2};
