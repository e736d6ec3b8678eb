/* TCP relays on the in-memory network: exact rates, what a tunnel holds, and failed allocations. */
#include "fixture.h"

#include "worker/tcp_connection.h"

enum {
    RELAY_PORT = 5000
};

#define HELLO                               \
    TEXT("\x16\3\1\0\x3e\1\0\0\x3a\3\3"     \
         "0123456789abcdef0123456789abcdef" \
         "\0\0\2\x13\1\1\0"                 \
         "\0\x0f\0\0\0\x0b\0\x09\0\0\6"     \
         "a.test")

static edge_scope *add_relay(struct fixture *fixture, const char *upstream) {
    return edge_relay_add(fixture->server,
                          EDGE_RELAY(.address = "127.0.0.1:5000", .upstream = upstream));
}

static struct peer connect_to_relay(struct fixture *fixture) {
    struct io *io = &fixture->network->io;
    struct endpoint relay = {.address = {{127, 0, 0, 1}, RELAY_PORT, ADDRESS_IPV4}};
    struct peer peer = {fixture, io->backend->connect(io, &relay, NULL),
                        buffer_growing(NULL, 0, &memory_system, MIB), false};
    fixture_settle(fixture);
    return peer;
}

static void rate_allows_a_second_at_once_and_waiting_is_no_idleness(void **state) {
    (void)state;
    static const char bytes[3000];
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_set_relaying(add_relay(&fixture, "127.0.0.1:3000"),
                      EDGE_RELAYING(.upload_rate = "1000", .idle_timeout_ms = 200));
    assert_true(fixture_start(&fixture));
    struct peer client = connect_to_relay(&fixture);
    struct peer upstream = peer_accept(&fixture);
    assert_int_equal(peer_offer(&client, (struct text){bytes, sizeof bytes}), sizeof bytes);
    fixture_settle(&fixture);
    for (size_t expected = 1000; expected <= sizeof bytes; expected += 50) {
        peer_receive(&upstream);
        assert_int_equal(upstream.received.length, expected);
        fixture_pass_ms(&fixture, 50);
    }
    assert_false(peer_is_closed(&client));
    fixture_pass_ms(&fixture, 200);
    assert_true(peer_is_closed(&client));
    peer_close(&client);
    peer_close(&upstream);
    fixture_end(&fixture);
}

static void route_by_name(struct fixture *fixture) {
    edge_scope *map = edge_map_add(
        fixture->server,
        EDGE_MAP(.name = "target", .source = "$ssl_preread_server_name", .for_relays = EDGE_ON));
    edge_map_entry_add(map, EDGE_MAP_ENTRY(.key = "a.test", .value = "127.0.0.1:3000"));
    edge_set_relaying(add_relay(fixture, "$target"),
                      EDGE_RELAYING(.preread = EDGE_ON, .proxy_protocol = 1));
}

static bool open_tunnel(struct fixture *fixture, struct peer ends[2]) {
    ends[0] = connect_to_relay(fixture);
    peer_offer(&ends[0], text_head(HELLO, 9));
    fixture_settle(fixture);
    peer_offer(&ends[0], text_skip(HELLO, 9));
    fixture_settle(fixture);
    ends[1] = peer_accept(fixture);
    if (ends[1].socket < 0)
        return false;
    peer_send(&ends[1], "answer");
    peer_receive(&ends[1]);
    return text_ends_with(buffer_text(&ends[1].received), HELLO) && peer_has(&ends[0], "answer");
}

static void idle_tunnel_holds_only_its_two_ends(void **state) {
    (void)state;
    struct budget budget = {.until_failure = SIZE_MAX};
    struct fixture fixture;
    struct peer ends[4];
    assert_true(fixture_begin(&fixture, &(struct memory){fail_one_allocation, &budget}, 1));
    route_by_name(&fixture);
    assert_true(fixture_start(&fixture) && open_tunnel(&fixture, ends));
    size_t with_one = budget.live;
    assert_true(open_tunnel(&fixture, ends + 2));
    /* The client's end takes a place in the first client's slab, if that has room. */
    assert_int_equal(budget.live - with_one, SLAB_PLACES > 1 ? 1 : 2);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        peer_close(&ends[i]);
    fixture_end(&fixture);
}

static void each_failed_allocation_is_survived_without_a_leak(void **state) {
    (void)state;
    for (size_t failing = 0;; failing++) {
        struct budget budget = {.until_failure = failing};
        struct fixture fixture;
        struct peer ends[2];
        bool is_begun = fixture_begin(&fixture, &(struct memory){fail_one_allocation, &budget}, 1);
        route_by_name(&fixture);
        edge_set_relaying(edge_relays_scope(fixture.server), EDGE_RELAYING(.download_rate = "1m"));
        bool is_started = is_begun && fixture_start(&fixture);
        bool is_served = is_started && open_tunnel(&fixture, ends);
        for (size_t i = 0; is_started && i < COUNT_OF(ends); i++)
            peer_close(&ends[i]);
        fixture_end(&fixture);
        assert_int_equal(budget.live, 0);
        if (budget.until_failure <= failing) {
            assert_true(is_served);
            return;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rate_allows_a_second_at_once_and_waiting_is_no_idleness),
        cmocka_unit_test(idle_tunnel_holds_only_its_two_ends),
        cmocka_unit_test(each_failed_allocation_is_survived_without_a_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
