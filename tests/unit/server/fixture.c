/* The fixture's worker and peers. */
#include "fixture.h"

/* Far more than any settling needs: a worker that is still busy then is spinning. */
enum {
    MOST_TURNS = 200000
};

static struct endpoint endpoint_at(uint16_t port) {
    return (struct endpoint){.address = {{127, 0, 0, 1}, port, ADDRESS_IPV4}};
}

bool fixture_begin(struct fixture *fixture, const struct memory *memory, uint64_t seed) {
    *fixture = (struct fixture){.network = memory_network_new(&memory_system, seed)};
    assert_non_null(fixture->network);
    struct io *io = &fixture->network->io;
    struct endpoint upstream = endpoint_at(UPSTREAM_PORT);
    assert_int_equal(io->backend->listen(io, &upstream, 1, &fixture->upstream, 1), 0);

    edge_server *server = server_new(memory, memory_network_factory(fixture->network));
    fixture->server = server;
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_location_add(server, EDGE_LOCATION(.exact = "/fixed", .body = "fixed"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .proxy_pass = "http://127.0.0.1:3000"));
    return server != NULL;
}

bool fixture_start(struct fixture *fixture) {
    if (edge_open(fixture->server) != EDGE_OK)
        return false;
    fixture->runtime = fixture->server->runtime;
    fixture->worker = fixture->runtime->workers.items[0];
    return true;
}

void fixture_end(struct fixture *fixture) {
    edge_stop(fixture->server);
    edge_wait(fixture->server);
    edge_server_free(fixture->server);
    struct io *io = &fixture->network->io;
    io->backend->close(io, fixture->upstream, false);
    assert_int_equal(fixture->network->open_sockets, 0);
    memory_network_free(fixture->network);
}

static size_t calls_made(const struct memory_network *network) {
    return network->calls.reads + network->calls.writes + network->calls.accepts +
           network->calls.watch_changes;
}

void fixture_settle(struct fixture *fixture) {
    struct loop *loop = &fixture->worker->loop;
    for (int turns = 0; turns < MOST_TURNS; turns++) {
        size_t before = calls_made(fixture->network);
        loop_turn(loop, 0);
        assert_true(worker_maintain(fixture->worker));
        if (calls_made(fixture->network) == before && list_is_empty(&loop->ready) &&
            list_is_empty(&loop->deferred))
            return;
    }
    fail_msg("the worker never came to rest");
}

void fixture_pass_ms(struct fixture *fixture, int64_t milliseconds) {
    uint64_t until = fixture->network->now + (uint64_t)milliseconds * MILLISECOND;
    for (int turns = 0; fixture->network->now < until; turns++) {
        assert_true(turns < MOST_TURNS);
        loop_turn(&fixture->worker->loop, until);
    }
    fixture_settle(fixture);
}

static struct peer peer_on(struct fixture *fixture, int socket) {
    return (struct peer){fixture, socket, buffer_growing(NULL, 0, &memory_system, 64 * MIB), false};
}

static struct io *io_of(const struct peer *peer) {
    return &peer->fixture->network->io;
}

struct peer peer_connect(struct fixture *fixture) {
    struct io *io = &fixture->network->io;
    struct endpoint server = endpoint_at(SERVER_PORT);
    struct peer peer = peer_on(fixture, io->backend->connect(io, &server, NULL));
    assert_true(peer.socket >= 0);
    return peer;
}

struct peer peer_accept(struct fixture *fixture) {
    struct io *io = &fixture->network->io;
    struct address address;
    return peer_on(fixture, io->backend->accept(io, fixture->upstream, &address));
}

size_t peer_offer(struct peer *peer, struct text bytes) {
    struct slice slice = slice_borrow(bytes);
    ptrdiff_t taken = io_of(peer)->backend->write(io_of(peer), peer->socket, &slice, 1, false);
    return taken > 0 ? (size_t)taken : 0;
}

void peer_send(struct peer *peer, const char *bytes) {
    struct text rest = text_of(bytes);
    for (size_t taken = 1; rest.length && taken; rest = text_skip(rest, taken)) {
        taken = peer_offer(peer, rest);
        fixture_settle(peer->fixture);
    }
}

bool peer_receive(struct peer *peer) {
    size_t before = peer->received.length;
    while (peer->socket >= 0 && !peer->ended) {
        char *room = buffer_reserve(&peer->received, PAGE_BYTES);
        assert_non_null(room);
        ptrdiff_t count = io_of(peer)->backend->read(io_of(peer), peer->socket, room, PAGE_BYTES);
        if (count == IO_AGAIN)
            break;
        peer->ended = count <= 0;
        peer->received.length += count > 0 ? (size_t)count : 0;
    }
    return peer->received.length > before;
}

bool peer_has(struct peer *peer, const char *expected) {
    peer_receive(peer);
    const char *received = buffer_string(&peer->received);
    return received && strstr(received, expected);
}

bool peer_is_closed(struct peer *peer) {
    peer_receive(peer);
    return peer->ended;
}

void peer_close(struct peer *peer) {
    if (peer->socket >= 0)
        io_of(peer)->backend->close(io_of(peer), peer->socket, false);
    peer->socket = IO_NO_DESCRIPTOR;
    buffer_release(&peer->received);
}
