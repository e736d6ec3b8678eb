/* A client of HTTP/1.1, which sometimes pipelines. */
#include "world.h"

enum {
    DEEPEST_PIPELINE = 3
};

struct conversation {
    struct order *waiting[DEEPEST_PIPELINE];
    size_t count;
    bool is_reading;
    struct arena arena;
    struct h1_parser parser;
    struct response response;
};

static void open_client(struct client *client) {
    struct conversation *conversation = client->state =
        memory_zalloc(&memory_system, sizeof *conversation);
    arena_init(&conversation->arena, &memory_system, SIZE_MAX);
}

static void ask(struct client *client, struct conversation *conversation) {
    struct world *world = client->wire.world;
    struct buffer *out = &client->wire.unsent;
    struct order *order = order_new(world);
    if (!order)
        return;
    conversation->waiting[conversation->count++] = order;
    bool has_body = order->upload || order->is_chunked;
    buffer_append(out, has_body ? TEXT("POST ") : TEXT("GET "));
    order_write_target(order, out);
    buffer_append(out, TEXT(" HTTP/1.1\r\nHost: a\r\n"));
    if (has_body)
        body_write_framed(world, order->number, order->upload, order->is_chunked, out);
    else
        buffer_append(out, TEXT("\r\n"));
}

static enum h1_result read_head(struct world *world, struct conversation *conversation,
                                struct text *input) {
    struct order *order = conversation->waiting[0];
    struct response *response = &conversation->response;
    if (!conversation->is_reading) {
        arena_release(&conversation->arena);
        *response = (struct response){0};
        h1_begin_response(&conversation->parser, &conversation->arena,
                          (struct head_limits){KIB, KIB, 20}, response, false);
    }
    conversation->is_reading = true;
    enum h1_result result = h1_parse_head(&conversation->parser, input);
    order->status = result == H1_DONE ? response->status : 0;
    for (size_t i = 0; result == H1_DONE && i < response->fields.count; i++)
        order_take_field(world, order, response->fields.items[i].name,
                         response->fields.items[i].value);
    return result;
}

/* Says whether the server will go on. */
static bool read_some(struct world *world, struct conversation *conversation, struct text *input) {
    EXPECT(world, conversation->count > 0);
    struct order *order = conversation->waiting[0];
    struct text data = TEXT_NONE;
    enum h1_result result = order->status
                                ? h1_parse_body(&conversation->parser, input, SIZE_MAX, &data)
                                : read_head(world, conversation, input);
    EXPECT(world, result != H1_INVALID);
    order_take_body(world, order, data);
    if (!order->status || !conversation->parser.body_is_whole)
        return true;
    order->is_complete = order->is_over = true;
    conversation->is_reading = false;
    memmove(conversation->waiting, conversation->waiting + 1,
            --conversation->count * sizeof(void *));
    return conversation->parser.keep_alive;
}

static bool step(struct client *client, bool may_ask) {
    struct world *world = client->wire.world;
    struct conversation *conversation = client->state;
    if (may_ask && conversation->count < DEEPEST_PIPELINE &&
        (!conversation->count || !roll(world, 8)))
        ask(client, conversation);
    wire_pump(&client->wire);
    struct text input = buffer_text(&client->wire.unread);
    while (input.length)
        if (!read_some(world, conversation, &input))
            return false;
    wire_consume(&client->wire, client->wire.unread.length);
    return !client->wire.has_ended;
}

static void close_client(struct client *client) {
    struct conversation *conversation = client->state;
    for (size_t i = 0; i < conversation->count; i++)
        conversation->waiting[i]->is_over = true;
    arena_release(&conversation->arena);
    memory_free(&memory_system, conversation);
}

const struct protocol http1_protocol = {open_client, step, close_client};
