/* A client of HTTP/2, on nghttp2's own client side. */
#include "world.h"

#include <nghttp2/nghttp2.h>

struct conversation {
    struct world *world;
    nghttp2_session *session;
    struct order *orders[MOST_ORDERS]; /* By stream. */
    size_t uploaded[MOST_ORDERS];
    size_t count;
};

static struct order *order_at(const struct conversation *conversation, int32_t stream) {
    return conversation->orders[stream / 2];
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user) {
    (void)session, (void)flags;
    struct conversation *conversation = user;
    struct order *order = order_at(conversation, frame->hd.stream_id);
    struct text texts[] = {{(const char *)name, name_length}, {(const char *)value, value_length}};
    uint64_t status;
    if (text_equal(texts[0], TEXT(":status")) && text_to_number(texts[1], &status))
        order->status = (int)status;
    order_take_field(conversation->world, order, texts[0], texts[1]);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *user) {
    (void)session, (void)flags;
    struct conversation *conversation = user;
    order_take_body(conversation->world, order_at(conversation, stream),
                    (struct text){(const char *)bytes, length});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    (void)session;
    if (frame->hd.type <= NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        order_at(user, frame->hd.stream_id)->is_complete = true;
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *user) {
    (void)session, (void)frame;
    EXPECT(((struct conversation *)user)->world, error == 0);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t error, void *user) {
    (void)session, (void)error;
    order_at(user, stream)->is_over = true;
    return 0;
}

static nghttp2_ssize upload(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *user) {
    (void)session, (void)source;
    struct conversation *conversation = user;
    const struct order *order = order_at(conversation, stream);
    size_t *done = &conversation->uploaded[stream / 2];
    size_t count = MIN(room, order->upload - *done);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)body_byte(order->number, (*done)++);
    *flags |= *done == order->upload ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (nghttp2_ssize)count;
}

static void open_client(struct client *client) {
    struct conversation *conversation = client->state =
        memory_zalloc(&memory_system, sizeof *conversation);
    struct world *world = conversation->world = client->wire.world;
    nghttp2_session_callbacks *callbacks;
    EXPECT(world, nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    EXPECT(world, nghttp2_session_client_new(&conversation->session, callbacks, conversation) == 0);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 2048U << roll(world, 8)};
    nghttp2_submit_settings(conversation->session, 0, &window, 1);
}

static nghttp2_nv field_of(const char *name, struct text value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value.data, strlen(name), value.length, 0};
}

static void ask(struct conversation *conversation) {
    struct order *order = order_new(conversation->world);
    if (!order)
        return;
    conversation->orders[conversation->count++] = order;
    char storage[2][32];
    struct buffer target = buffer_over(storage[0], sizeof *storage);
    struct buffer length = buffer_over(storage[1], sizeof *storage);
    order_write_target(order, &target);
    buffer_append_number(&length, order->upload);
    bool has_body = order->upload || order->is_chunked;
    nghttp2_nv fields[] = {field_of(":method", has_body ? TEXT("POST") : TEXT("GET")),
                           field_of(":scheme", TEXT("http")), field_of(":authority", TEXT("a")),
                           field_of(":path", buffer_text(&target)),
                           field_of("content-length", buffer_text(&length))};
    nghttp2_data_provider2 body = {.read_callback = upload};
    EXPECT(conversation->world, nghttp2_submit_request2(conversation->session, NULL, fields,
                                                        COUNT_OF(fields) - order->is_chunked,
                                                        has_body ? &body : NULL, NULL) > 0);
}

static void cancel_one(struct conversation *conversation) {
    size_t index = roll(conversation->world, conversation->count);
    conversation->orders[index]->is_over = true;
    nghttp2_submit_rst_stream(conversation->session, 0, (int32_t)(2 * index + 1), NGHTTP2_CANCEL);
}

static bool step(struct client *client, bool may_ask) {
    struct conversation *conversation = client->state;
    struct world *world = conversation->world;
    nghttp2_session *session = conversation->session;
    if (may_ask && !roll(world, 4) && nghttp2_session_check_request_allowed(session))
        ask(conversation);
    if (conversation->count && mishap(world, 40))
        cancel_one(conversation);
    const uint8_t *bytes;
    for (nghttp2_ssize length; (length = nghttp2_session_mem_send2(session, &bytes)) > 0;)
        buffer_append(&client->wire.unsent, (struct text){(const char *)bytes, (size_t)length});
    wire_pump(&client->wire);
    struct text input = buffer_text(&client->wire.unread);
    EXPECT(world,
           nghttp2_session_mem_recv2(session, (const uint8_t *)input.data, input.length) >= 0);
    wire_consume(&client->wire, input.length);
    return !client->wire.has_ended &&
           (nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

static void close_client(struct client *client) {
    struct conversation *conversation = client->state;
    for (size_t i = 0; i < conversation->count; i++)
        conversation->orders[i]->is_over = true;
    nghttp2_session_del(conversation->session);
    memory_free(&memory_system, conversation);
}

const struct protocol http2_protocol = {open_client, step, close_client};
