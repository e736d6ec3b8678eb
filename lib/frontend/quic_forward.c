/*
 * Passing datagrams to the older server that has their connection. An ID doesn't say which server
 * made it, so each passes on what it doesn't know to the newest of its predecessors.
 *
 * Servers of different releases exchange these messages: a slot's number in one byte, the addresses
 * of the listener, the peer and the packet's destination, and then the datagram.
 */
#include "frontend/h3_driver.h"

#include "base/cursor.h"

enum {
    ADDRESS_BYTES = 1 + 2 + 16,
    HEAD_BYTES = 1 + 3 * ADDRESS_BYTES
};

static void write_address(const struct address *address, struct buffer *out) {
    buffer_append_integer(out, 1, address->family);
    buffer_append_integer(out, 2, address->port);
    buffer_append(out, text_of_bytes(address->ip, sizeof address->ip));
}

static bool read_address(struct cursor *cursor, struct address *address) {
    uint64_t family, port;
    struct text ip;
    if (!cursor_integer(cursor, 1, &family) || family > ADDRESS_IPV6 ||
        !cursor_integer(cursor, 2, &port) || !cursor_take(cursor, sizeof address->ip, &ip))
        return false;
    *address = (struct address){.port = (uint16_t)port, .family = (uint16_t)family};
    memcpy(address->ip, ip.data, ip.length);
    return true;
}

/* Returns false if the predecessor has ended. If it is only busy, the datagram is dropped. */
static bool send_to(struct predecessor *predecessor, struct io *io, const struct slice slices[2]) {
    if (predecessor->is_gone)
        return false;
    ptrdiff_t sent = io->backend->write(io, predecessor->datagrams, slices, 2, false);
    if (sent >= 0 || sent == IO_AGAIN || sent == -ENOBUFS || sent == -ENOMEM || sent == -EMSGSIZE)
        return true;
    predecessor->is_gone = true;
    return false;
}

bool quic_forward(const struct worker_listener *listener, const struct quic_path *path,
                  struct text datagram) {
    const struct worker *worker = listener->worker;
    struct succession *succession = worker->shared->succession;
    if (!succession->predecessor_count || datagram.length > QUIC_LARGEST_PACKET)
        return false;
    char storage[HEAD_BYTES];
    struct buffer head = buffer_over(storage, sizeof storage);
    buffer_append_integer(&head, 1, worker->index);
    write_address(&listener->local, &head);
    write_address(&path->peer, &head);
    write_address(&path->local, &head);
    const struct slice slices[] = {slice_borrow(buffer_text(&head)), slice_borrow(datagram)};
    for (size_t i = 0; i < succession->predecessor_count; i++)
        if (send_to(&succession->predecessors[i], worker->loop.io, slices))
            return true;
    return false;
}

static void deliver(struct quic_router *router, struct text message) {
    struct cursor cursor = cursor_of(message);
    uint64_t slot;
    struct address listener;
    struct quic_path path;
    if (!cursor_integer(&cursor, 1, &slot) || !read_address(&cursor, &listener) ||
        !read_address(&cursor, &path.peer) || !read_address(&cursor, &path.local))
        return;
    /* The first slot lasts the longest, and passes on what an ID sends elsewhere. */
    if (!quic_router_post(router, (unsigned)slot, &listener, &path, cursor.rest))
        quic_router_post(router, 0, &listener, &path, cursor.rest);
}

bool quic_receive_forwarded(struct quic_router *router, struct io *io, int socket) {
    char message[HEAD_BYTES + QUIC_LARGEST_PACKET];
    ptrdiff_t length = io->backend->read(io, socket, message, sizeof message);
    if (length > 0 && router)
        deliver(router, (struct text){message, (size_t)length});
    return length > 0;
}
