/* An HTTP/2 upstream on the in-memory network: idle connections, and running out of memory. */
#include "../server/fixture.h"

#define SETTINGS "\0\0\0\4\0\0\0\0\0"
/* On stream 1: the status 200, the body "ok", and the trailer "a: b". */
#define ANSWER               \
    "\0\0\1\1\4\0\0\0\1\x88" \
    "\0\0\2\0\0\0\0\0\1ok"   \
    "\0\0\5\1\5\0\0\0\1\0\1a\1b"

static void begin(struct fixture *fixture, const struct memory *memory) {
    assert_true(fixture_begin(fixture, memory, 1));
    edge_set_proxy(edge_server_scope(fixture->server), EDGE_PROXY(.http_version = 2));
    assert_true(fixture_start(fixture));
}

static void answer(struct peer *upstream) {
    peer_offer(upstream, TEXT(SETTINGS));
    fixture_settle(upstream->fixture);
    peer_offer(upstream, TEXT(ANSWER));
    fixture_settle(upstream->fixture);
}

#define POST "POST /a HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nbody"
#define END_OF_ANSWER "ok\r\n0\r\na: b\r\n\r\n"

static void an_idle_connection_is_closed_at_its_timeout(void **state) {
    (void)state;
    struct fixture fixture;
    begin(&fixture, &memory_system);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, POST);
    struct peer upstream = peer_accept(&fixture);
    answer(&upstream);
    assert_true(peer_has(&client, END_OF_ANSWER));
    fixture_pass_ms(&fixture, 59999);
    assert_false(peer_is_closed(&upstream));
    fixture_pass_ms(&fixture, 1);
    assert_true(peer_is_closed(&upstream));
    peer_close(&client);
    peer_close(&upstream);
    fixture_end(&fixture);
}

/* Returns whether an allocation failed. */
static bool relay_with_a_failure(size_t allocation) {
    struct budget budget = {.until_failure = SIZE_MAX};
    struct memory memory = {fail_one_allocation, &budget};
    struct fixture fixture;
    begin(&fixture, &memory);
    budget.until_failure = allocation;
    struct peer client = peer_connect(&fixture);
    peer_send(&client, POST);
    /* A head that couldn't be encoded was never sent, so it goes again on a second connection. */
    for (struct peer upstream; (upstream = peer_accept(&fixture)).socket >= 0;) {
        answer(&upstream);
        peer_close(&upstream);
    }
    bool has_failed = budget.until_failure > allocation;
    budget.until_failure = SIZE_MAX;
    assert_true(peer_has(&client, END_OF_ANSWER) ||
                (has_failed && (peer_has(&client, "HTTP/1.1 50") || peer_is_closed(&client))));
    peer_close(&client);
    fixture_end(&fixture);
    assert_int_equal(budget.live, 0);
    return has_failed;
}

static void each_failed_allocation_ends_the_request_and_leaks_nothing(void **state) {
    (void)state;
    size_t allocation = 0;
    while (relay_with_a_failure(allocation))
        allocation++;
    assert_true(allocation > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_connection_is_closed_at_its_timeout),
        cmocka_unit_test(each_failed_allocation_ends_the_request_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
