/* Upstream servers that check what they are sent, and now and then stall, break off or reset. */
#include "world.h"

void upstreams_open(struct world *world) {
    struct io *io = &world->network->io;
    for (size_t i = 0; i < UPSTREAMS; i++) {
        struct endpoint endpoint = {
            .address = {{127, 0, 0, 1}, (uint16_t)(FIRST_UPSTREAM_PORT + i), ADDRESS_IPV4}};
        EXPECT(world, io->backend->listen(io, &endpoint, 1, &world->listeners[i], 1) == 0);
    }
}

static void hang_up(struct served *served, bool reset) {
    if (served->application->close)
        served->application->close(served);
    wire_close(&served->wire, reset);
    arena_release(&served->arena);
    served->is_open = false;
}

void served_may_fail(struct served *served, size_t start) {
    struct world *world = served->wire.world;
    struct buffer *out = &served->wire.unsent;
    if (!mishap(world, 8))
        return;
    served->closes = true;
    if (roll(world, 2))
        out->length = start + roll(world, out->length - start);
}

static void answer(struct world *world, struct served *served, const struct order *order) {
    struct buffer *out = &served->wire.unsent;
    size_t start = out->length;
    buffer_append(out, TEXT("HTTP/1.1 200 OK\r\n"));
    if (order->route == ROUTE_CACHED)
        buffer_format(out, "Cache-Control: max-age=%zu, stale-while-revalidate=%zu\r\n",
                      roll(world, 3) * 30, roll(world, 2) * 30);
    body_write_framed(world, order->page, order->download, roll(world, 2), out);
    served_may_fail(served, start);
    served->is_reading = false;
}

static void read_some(struct served *served, struct text *input) {
    struct world *world = served->wire.world;
    struct h1_parser *parser = &served->parser;
    if (!served->is_reading) {
        arena_release(&served->arena);
        served->request = (struct request){0};
        h1_begin_request(parser, &served->arena, (struct head_limits){KIB, KIB, 20},
                         &served->request);
        served->received = 0;
        served->is_reading = true;
    }
    struct text data = TEXT_NONE;
    bool had_head = parser->head_is_whole;
    EXPECT(world, (had_head ? h1_parse_body(parser, input, SIZE_MAX, &data)
                            : h1_parse_head(parser, input)) != H1_INVALID);
    if (!parser->head_is_whole)
        return;
    struct order *order = order_of_target(world, served->request.target);
    order->arrivals += !had_head;
    EXPECT(world, order->route == ROUTE_PROXY || order->route == ROUTE_CACHED);
    order_take_upload(world, order, data, &served->received);
    if (!parser->body_is_whole)
        return;
    EXPECT(world, served->received == order->upload);
    answer(world, served, order);
}

static void read_http1(struct served *served, struct text *input) {
    while (input->length && !served->closes)
        read_some(served, input);
}

const struct application http1_application = {read_http1, NULL};

static void serve(struct world *world, struct served *served) {
    served->is_stalled = served->is_stalled || mishap(world, 300);
    if (served->is_stalled)
        return;
    wire_pump(&served->wire);
    struct text input = buffer_text(&served->wire.unread);
    if (!served->closes)
        served->application->read(served, &input);
    wire_consume(&served->wire, served->wire.unread.length - input.length);
    bool resets = mishap(world, 200);
    if (resets || served->wire.has_ended || (served->closes && !served->wire.unsent.length))
        hang_up(served, resets);
}

static bool take_connection(struct world *world, struct served *served) {
    struct io *io = &world->network->io;
    static const struct application *const by_port[UPSTREAMS] = {
        &http1_application,   &http1_application, &http2_application,
        &fastcgi_application, &scgi_application,  &uwsgi_application};
    struct address peer;
    size_t index = roll(world, UPSTREAMS);
    int socket = io->backend->accept(io, world->listeners[index], &peer);
    if (socket < 0)
        return false;
    *served = (struct served){.application = by_port[index], .is_open = true};
    wire_open(&served->wire, world, socket);
    arena_init(&served->arena, &memory_system, SIZE_MAX);
    return true;
}

void upstreams_step(struct world *world) {
    bool may_accept = true;
    for (struct served *served = world->served; served < world->served + MOST_SERVED; served++) {
        if (!served->is_open && may_accept)
            may_accept = take_connection(world, served);
        if (served->is_open && roll(world, 4))
            serve(world, served);
    }
}

void upstreams_close(struct world *world) {
    for (struct served *served = world->served; served < world->served + MOST_SERVED; served++)
        if (served->is_open)
            hang_up(served, false);
    for (size_t i = 0; i < UPSTREAMS; i++)
        world->network->io.backend->close(&world->network->io, world->listeners[i], false);
}
