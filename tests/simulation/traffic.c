/* Dice, connections, and what requests and their bodies look like. */
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

void world_fail(const struct world *world, const char *property, const char *file, int line) {
    fprintf(stderr, "%s:%d: with seed %ju it is not so that %s\n", file, line,
            (uintmax_t)world->seed, property);
    abort();
}

size_t roll(struct world *world, size_t bound) {
    world->dice = world->dice * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(world->dice >> 33) % bound;
}

bool mishap(struct world *world, size_t odds) {
    return world->has_faults && roll(world, odds) == 0;
}

void wire_open(struct wire *wire, struct world *world, int socket) {
    struct buffer empty = buffer_growing(NULL, 0, &memory_system, 64 * MIB);
    *wire = (struct wire){world, socket, empty, empty, false};
}

static void drop_start(struct buffer *buffer, size_t count) {
    buffer->length -= count;
    if (count)
        memmove(buffer->data, buffer->data + count, buffer->length);
}

void wire_consume(struct wire *wire, size_t count) {
    drop_start(&wire->unread, count);
}

void wire_pump(struct wire *wire) {
    struct io *io = &wire->world->network->io;
    struct slice slice = slice_borrow(buffer_text(&wire->unsent));
    ptrdiff_t count = slice.length ? io->backend->write(io, wire->socket, &slice, 1, false) : 0;
    drop_start(&wire->unsent, count >= 0 ? (size_t)count : count == IO_AGAIN ? 0 : slice.length);

    size_t room = (size_t)512 << roll(wire->world, 8);
    count = io->backend->read(io, wire->socket, buffer_reserve(&wire->unread, room), room);
    wire->unread.length += count > 0 ? (size_t)count : 0;
    wire->has_ended = count <= 0 && count != IO_AGAIN;
}

void wire_close(struct wire *wire, bool reset) {
    struct io *io = &wire->world->network->io;
    io->backend->close(io, wire->socket, reset);
    buffer_release(&wire->unsent);
    buffer_release(&wire->unread);
}

char body_byte(unsigned number, size_t offset) {
    return (char)(number * 37 + offset + offset / 251);
}

void body_write(unsigned number, size_t start, size_t length, struct buffer *out) {
    char *room = buffer_reserve(out, length + 1);
    for (size_t i = 0; i < length; i++)
        room[i] = body_byte(number, start + i);
    out->length += length;
}

void body_write_framed(struct world *world, unsigned number, size_t length, bool chunked,
                       struct buffer *out) {
    if (!chunked) {
        buffer_format(out, "Content-Length: %zu\r\n\r\n", length);
        body_write(number, 0, length, out);
        return;
    }
    buffer_append(out, TEXT("Transfer-Encoding: chunked\r\n\r\n"));
    for (size_t done = 0, size; done < length; done += size) {
        size = 1 + roll(world, length - done);
        buffer_format(out, "%zx\r\n", size);
        body_write(number, done, size, out);
        buffer_append(out, TEXT("\r\n"));
    }
    buffer_append(out, TEXT("0\r\n\r\n"));
}

/* Mostly small, and now and then past every buffer and window. */
size_t some_size(struct world *world) {
    return roll(world, roll(world, 24) ? (size_t)1 << roll(world, 13) : 150000);
}

struct order *order_new(struct world *world) {
    if (world->order_count == MOST_ORDERS)
        return NULL;
    struct order *order = &world->orders[world->order_count];
    order->number = world->order_count++;
    order->route = roll(world, 2)   ? (enum route)roll(world, ROUTES)
                   : roll(world, 2) ? ROUTE_PROXY
                                    : ROUTE_CACHED;
    bool has_upload = (order->route < ROUTE_CACHED || order->route == ROUTE_HOST) && roll(world, 2);
    order->upload = has_upload ? some_size(world) : 0;
    order->download = order->route == ROUTE_FILE ? FILE_BYTES : some_size(world);
    order->page = order->route == ROUTE_FILE ? FILE_NUMBER : order->number;
    if (order->route == ROUTE_CACHED) {
        size_t index = roll(world, CACHED_PAGES);
        order->page = FILE_NUMBER + 1 + (unsigned)index;
        order->download = world->page_sizes[index];
    }
    order->is_chunked = has_upload && roll(world, 2);
    order->least_generation = world->generation;
    return order;
}

void order_write_target(const struct order *order, struct buffer *out) {
    static const char *const paths[ROUTES] = {"/proxy",  "/http2", "/fastcgi", "/scgi",  "/uwsgi",
                                              "/cached", "/file",  "/host",    "/denied"};
    buffer_append(out, text_of(paths[order->route]));
    if (order->route == ROUTE_CACHED)
        buffer_append_number(out, order->page);
    buffer_format(out, "?n=%u", order->number);
}

struct order *order_of_target(struct world *world, struct text target) {
    uint64_t number = 0;
    text_split(&target, '=');
    EXPECT(world, text_to_number(target, &number) && number < world->order_count);
    return &world->orders[number];
}

void order_take_field(struct world *world, struct order *order, struct text name,
                      struct text value) {
    uint64_t number = 0;
    if (text_equal_caseless(name, TEXT("Number")))
        EXPECT(world, text_to_number(value, &number) && number == order->number);
    if (text_equal_caseless(name, TEXT("Generation")))
        EXPECT(world, text_to_number(value, &number) && number >= order->least_generation);
}

void order_take_body(struct world *world, struct order *order, struct text bytes) {
    if (order->status != 200)
        return;
    EXPECT(world, order->received + bytes.length <= order->download);
    for (size_t i = 0; i < bytes.length; i++)
        EXPECT(world, bytes.data[i] == body_byte(order->page, order->received + i));
    order->received += bytes.length;
}

void order_take_upload(struct world *world, const struct order *order, struct text bytes,
                       size_t *received) {
    EXPECT(world, *received + bytes.length <= order->upload);
    for (size_t i = 0; i < bytes.length; i++)
        EXPECT(world, bytes.data[i] == body_byte(order->number, (*received)++));
}
