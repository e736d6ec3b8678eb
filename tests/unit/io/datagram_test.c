/* The system's UDP sockets, on loopback. */
#include "../base/support.h"

#include "io/backends.h"
#include "io/system.h"

static char room[DATAGRAM_ROOM];
static struct io *io;

static struct address loopback(const char *ip) {
    struct address address;
    assert_true(address_parse_ip(text_of(ip), &address));
    return address;
}

static void note_readiness(struct io_watch *watch, unsigned events) {
    (void)watch, (void)events;
}

static struct datagram receive(int socket) {
    struct datagram datagram = {.bytes = room};
    struct io_watch watch = {.ready = note_readiness, .descriptor = socket};
    io_watch(io, &watch, IO_READABLE);
    ptrdiff_t count;
    for (uint64_t deadline = system_now(io) + 10 * SECOND;
         (count = system_receive(NULL, socket, &datagram, 1)) == IO_AGAIN &&
         system_now(io) < deadline;)
        io->backend->wait(io, deadline);
    io_watch(io, &watch, 0);
    assert_int_equal(count, 1);
    return datagram;
}

static void a_wildcard_socket_answers_from_the_address_that_was_written_to(void **state) {
    (void)state;
    struct address bound = loopback("0.0.0.0");
    int server = IO_NO_DESCRIPTOR;
    assert_int_equal(system_bind_datagrams(NULL, &bound, FRAGMENTS_FORBIDDEN, &server, 1), 0);
#ifdef _WIN32
    /* Wine reports the address, but ignores the one that a reply is to come from. */
    struct address target = loopback("127.0.0.1");
#else
    struct address target = loopback("127.0.0.2");
#endif
    target.port = bound.port;
    int client = system_connect_datagrams(NULL, &target, FRAGMENTS_ALLOWED, NULL);

    assert_int_equal(system_send(NULL, client, &(struct datagram){.bytes = room}, 1), 1);
    struct datagram request = receive(server);
    assert_int_equal(request.length, 0);
    assert_memory_equal(request.local.ip, target.ip, sizeof target.ip);
    assert_int_equal(system_send(NULL, server, &request, 1), 1);
    struct datagram reply = receive(client);
    assert_true(address_equal(&reply.peer, &target));
    assert_int_equal(system_receive(NULL, client, &reply, 1), IO_AGAIN);
    system_close(NULL, client, false);
    system_close(NULL, server, false);
}

static void a_gso_batch_keeps_its_boundaries(void **state) {
    (void)state;
    struct address bound = loopback("127.0.0.1");
    int server = IO_NO_DESCRIPTOR;
    assert_int_equal(system_bind_datagrams(NULL, &bound, FRAGMENTS_FORBIDDEN, &server, 1), 0);
    int client = system_connect_datagrams(NULL, &bound, FRAGMENTS_FORBIDDEN, NULL);
    struct datagram batch = {.bytes = room, .length = 2500, .segment = 1000};
    assert_int_equal(system_send(NULL, client, &batch, 1), 1);

    for (size_t left = batch.length; left > 0;) {
        struct datagram part = receive(server);
        assert_int_equal(part.segment, MIN(left, batch.segment));
        left -= part.length;
    }
    system_close(NULL, client, false);
    system_close(NULL, server, false);
}

static void the_probe_notices_a_group_that_could_be_joined(void **state) {
    (void)state;
    struct address bound = loopback("127.0.0.1");
    int sockets[2];
    size_t count = system_has_socket_groups() ? 2 : 1;
    assert_int_equal(system_bind_datagrams(NULL, &bound, FRAGMENTS_ALLOWED, sockets, count), 0);
    assert_int_equal(system_probe_datagrams(NULL, &bound), -EADDRINUSE);
    while (count)
        system_close(NULL, sockets[--count], false);
    assert_int_equal(system_probe_datagrams(NULL, &bound), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wildcard_socket_answers_from_the_address_that_was_written_to),
        cmocka_unit_test(a_gso_batch_keeps_its_boundaries),
        cmocka_unit_test(the_probe_notices_a_group_that_could_be_joined),
    };
    io = system_factory.create(NULL, &memory_system);
    if (!io)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    io->backend->destroy(io);
    return failures;
}
