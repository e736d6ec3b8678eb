/* A worker's timing, fairness and faults, in virtual time. */
#include "fixture.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: x\r\n\r\n"

static void start(struct fixture *fixture) {
    assert_true(fixture_begin(fixture, &memory_system, 1));
    assert_true(fixture_start(fixture));
}

static void assert_closes_after(struct peer *peer, int64_t milliseconds) {
    fixture_pass_ms(peer->fixture, milliseconds - 1);
    assert_false(peer_is_closed(peer));
    fixture_pass_ms(peer->fixture, 1);
    assert_true(peer_is_closed(peer));
}

static void keep_alive_reply_is_one_read_and_one_write(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, GET("/fixed"));
    assert_int_not_equal(peer_offer(&client, TEXT(GET("/fixed"))), 0);
    memset(&fixture.network->calls, 0, sizeof fixture.network->calls);
    fixture_settle(&fixture);
    assert_int_equal(fixture.network->calls.reads, 1);
    assert_int_equal(fixture.network->calls.writes, 1);
    assert_int_equal(fixture.network->calls.watch_changes, 0);
    peer_close(&client);
    fixture_end(&fixture);
}

static void idle_connection_lasts_75_seconds_from_its_last_request(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, GET("/fixed"));
    fixture_pass_ms(&fixture, 70000);
    peer_send(&client, GET("/fixed"));
    assert_closes_after(&client, 75000);
    peer_close(&client);
    fixture_end(&fixture);
}

enum {
    CROWD = 40
};

/* They share timers, in slabs whose places are given up and taken again. */
static void each_of_many_connections_keeps_its_own_deadline(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer clients[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        clients[i] = peer_connect(&fixture);
    fixture_settle(&fixture);
    for (size_t i = 0; i < CROWD; i += 3) {
        peer_close(&clients[i]);
        fixture_settle(&fixture);
        clients[i] = peer_connect(&fixture);
    }
    for (size_t i = 0; i < CROWD; i++) {
        peer_send(&clients[i * 7 % CROWD], GET("/fixed"));
        fixture_pass_ms(&fixture, 100);
    }
    for (size_t i = 0; i < CROWD; i++)
        assert_closes_after(&clients[i * 7 % CROWD], i ? 100 : 75000 - CROWD * 100);
    for (size_t i = 0; i < CROWD; i++)
        peer_close(&clients[i]);
    fixture_end(&fixture);
}

static void spares_go_after_a_burst_and_then_nothing_wakes_the_worker(void **state) {
    (void)state;
    struct budget budget = {.until_failure = SIZE_MAX};
    struct memory counted = {fail_one_allocation, &budget};
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &counted, 1) && fixture_start(&fixture));
    /* Some blocks are made at the first request, and stay. */
    struct peer first = peer_connect(&fixture);
    peer_send(&first, GET("/fixed"));
    peer_close(&first);
    fixture_settle(&fixture);
    size_t before = budget.live;
    struct peer clients[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        clients[i] = peer_connect(&fixture);
        peer_send(&clients[i], "GET /fixed HTTP/1.1\r\nHost: x\r\n");
    }
    for (size_t i = 0; i < CROWD; i++) {
        peer_send(&clients[i], "\r\n");
        assert_true(peer_has(&clients[i], "200 OK"));
        peer_close(&clients[i]);
    }
    fixture_pass_ms(&fixture, 999);
    assert_true(budget.live >= before);
    fixture_pass_ms(&fixture, 1);
    fixture_pass_ms(&fixture, 1000);
    assert_true(budget.live < before);
    assert_true(loop_next_deadline(&fixture.worker->loop) == NEVER);
    fixture_end(&fixture);
}

static void stray_line_break_leaves_a_connection_idle(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, GET("/fixed") "\r\n");
    assert_closes_after(&client, 75000);
    assert_false(peer_has(&client, "408"));
    peer_close(&client);
    fixture_end(&fixture);
}

static void trickled_head_gets_30_seconds_in_all(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, "GET / HTTP/1.1\r\nA: ");
    for (int second = 0; second < 29; second++) {
        fixture_pass_ms(&fixture, 1000);
        peer_send(&client, "a");
    }
    assert_closes_after(&client, 1000);
    assert_true(peer_has(&client, "HTTP/1.1 408"));
    peer_close(&client);
    fixture_end(&fixture);
}

static bool serves_newcomer(struct fixture *fixture) {
    struct peer newcomer = peer_connect(fixture);
    peer_send(&newcomer, GET("/fixed"));
    bool is_served = peer_has(&newcomer, "HTTP/1.1 200");
    peer_close(&newcomer);
    return is_served;
}

static void body_makes_way_only_after_10_silent_seconds(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_server_configure(fixture.server, EDGE_SERVER(.connections_per_worker = 1));
    assert_true(fixture_start(&fixture));
    struct peer client = peer_connect(&fixture);
    peer_send(&client, "PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n");
    for (int round = 0; round < 3; round++) {
        peer_send(&client, "a");
        fixture_pass_ms(&fixture, 9999);
        assert_false(serves_newcomer(&fixture));
    }
    fixture_pass_ms(&fixture, 1);
    assert_true(serves_newcomer(&fixture));
    assert_true(peer_is_closed(&client));
    peer_close(&client);
    fixture_end(&fixture);
}

static void body_may_be_slow_but_not_stop_for_60_seconds(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n");
    for (int piece = 0; piece < 4; piece++) {
        fixture_pass_ms(&fixture, 59000);
        peer_send(&client, "a");
    }
    assert_closes_after(&client, 60000);
    assert_true(peer_has(&client, "HTTP/1.1 408"));
    peer_close(&client);
    fixture_end(&fixture);
}

static void lingering_ends_after_30_seconds_whatever_comes(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, "POST /fixed HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000\r\n\r\n");
    assert_true(peer_has(&client, "Connection: close"));
    for (int second = 0; second < 30; second++) {
        assert_int_equal(fixture.worker->connection_count, 1);
        peer_send(&client, "a");
        fixture_pass_ms(&fixture, 1000);
    }
    assert_int_equal(fixture.worker->connection_count, 0);
    peer_close(&client);
    fixture_end(&fixture);
}

static void connecting_upstream_gets_5_seconds(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    fixture.network->connections_hang = true;
    peer_send(&client, "GET / HTTP/1.0\r\n\r\n");
    assert_closes_after(&client, 5000);
    assert_true(peer_has(&client, "HTTP/1.1 504"));
    peer_close(&client);
    fixture_end(&fixture);
}

static void pooled_connection_is_dropped_after_60_idle_seconds(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, GET("/"));
    struct peer upstream = peer_accept(&fixture);
    peer_send(&upstream, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    assert_closes_after(&upstream, 60000);
    peer_close(&upstream);
    peer_close(&client);
    fixture_end(&fixture);
}

static void accepting_pauses_while_descriptors_are_out(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    fixture.network->accept_error = -EMFILE;
    peer_send(&client, GET("/fixed"));
    fixture_pass_ms(&fixture, 1000);
    assert_in_range(fixture.network->calls.accepts, 2, 12);
    fixture.network->accept_error = 0;
    fixture_pass_ms(&fixture, 100);
    assert_true(peer_has(&client, "fixed"));
    peer_close(&client);
    fixture_end(&fixture);
}

static void busy_connection_leaves_a_turn_for_others(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer busy = peer_connect(&fixture);
    struct peer other = peer_connect(&fixture);
    fixture_settle(&fixture);
    for (int i = 0; i < 500; i++)
        assert_int_not_equal(peer_offer(&busy, TEXT(GET("/fixed"))), 0);
    assert_int_not_equal(peer_offer(&other, TEXT(GET("/fixed"))), 0);
    size_t writes = fixture.network->calls.writes;
    loop_turn(&fixture.worker->loop, 0);
    assert_in_range(fixture.network->calls.writes - writes, 2, 16);
    assert_true(peer_has(&other, "fixed"));
    peer_close(&busy);
    peer_close(&other);
    fixture_end(&fixture);
}

static void stop_gives_a_stuck_request_10_seconds(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, GET("/"));
    uint64_t began = fixture.network->now;
    edge_stop(fixture.server);
    assert_int_equal(edge_wait(fixture.server), EDGE_OK);
    assert_int_equal(fixture.network->now - began, 10 * SECOND);
    assert_true(peer_is_closed(&client));
    peer_close(&client);
    fixture_end(&fixture);
}

static void stop_gives_a_new_client_half_a_second_to_ask(void **state) {
    (void)state;
    struct fixture fixture;
    start(&fixture);
    struct peer late = peer_connect(&fixture);
    struct peer silent = peer_connect(&fixture);
    edge_stop(fixture.server);
    assert_true(worker_maintain(fixture.worker));
    fixture_settle(&fixture);
    fixture_pass_ms(&fixture, 400);
    peer_send(&late, "GET /fixed HTTP/1.1\r\n");
    assert_closes_after(&silent, 100);
    fixture_pass_ms(&fixture, 2000);
    assert_int_not_equal(peer_offer(&late, TEXT("Host: x\r\n\r\n")), 0);
    assert_int_equal(edge_wait(fixture.server), EDGE_OK);
    assert_true(peer_has(&late, "fixed"));
    peer_close(&late);
    peer_close(&silent);
    fixture_end(&fixture);
}

/* Relays `message` from one peer to the other, which reads when the dice say so. */
static void relay(struct peer *from, struct peer *to, struct text message, uint64_t *seed) {
    for (bool moved = true; message.length || moved;) {
        if (message.length)
            message = text_skip(message, peer_offer(from, message));
        /* A large body goes by way of a file, whose threads take real time. */
        do
            fixture_settle(from->fixture);
        while (from->fixture->worker->loop.jobs);
        if (to->socket < 0)
            *to = peer_accept(from->fixture);
        moved = random_below(seed, 2) == 0 || peer_receive(to);
    }
}

static void write_message(struct buffer *out, const char *start, struct text body) {
    buffer_clear(out);
    buffer_format(out, "%s\r\nHost: x\r\nContent-Length: %zu\r\n\r\n", start, body.length);
    buffer_append(out, body);
    assert_false(out->failed);
}

static void bodies_survive_short_reads_and_writes(void **state) {
    (void)state;
    static char bytes[200000];
    struct buffer message = buffer_growing(NULL, 0, &memory_system, MIB);
    for (uint64_t round = 0, seed = 7; round < 60; round++) {
        struct fixture fixture;
        assert_true(fixture_begin(&fixture, &memory_system, round) && fixture_start(&fixture));
        fixture.network->short_percent = 50;
        fixture.network->socket_capacity = 1000 + random_below(&seed, 100000);
        struct text body = {bytes, 1 + random_below(&seed, sizeof bytes)};
        for (size_t i = 0; i < body.length; i++)
            bytes[i] = (char)random_below(&seed, 256);

        struct peer client = peer_connect(&fixture);
        struct peer upstream = peer_accept(&fixture);
        write_message(&message, "PUT / HTTP/1.1", body);
        relay(&client, &upstream, buffer_text(&message), &seed);
        write_message(&message, "HTTP/1.1 200 OK", body);
        relay(&upstream, &client, buffer_text(&message), &seed);
        if (!text_ends_with(buffer_text(&upstream.received), body) ||
            !text_ends_with(buffer_text(&client.received), body))
            fail_msg("a body was damaged in round %d", (int)round);
        peer_close(&client);
        peer_close(&upstream);
        fixture_end(&fixture);
    }
    buffer_release(&message);
}

static bool proxies_a_request(struct fixture *fixture) {
    struct peer client = peer_connect(fixture);
    peer_send(&client, "POST /a%20b HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
                       "2\r\nab\r\n0\r\n\r\n" GET("/fixed"));
    struct peer upstream = peer_accept(fixture);
    if (upstream.socket >= 0)
        peer_send(&upstream, "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied");
    bool served = peer_has(&client, "proxied") && peer_has(&client, "fixed");
    peer_close(&client);
    peer_close(&upstream);
    return served;
}

static void each_failed_allocation_is_survived_without_a_leak(void **state) {
    (void)state;
    for (size_t failing = 0;; failing++) {
        struct budget budget = {.until_failure = failing};
        struct fixture fixture;
        bool served = fixture_begin(&fixture, &(struct memory){fail_one_allocation, &budget}, 1) &&
                      fixture_start(&fixture) && proxies_a_request(&fixture);
        fixture_end(&fixture);
        assert_int_equal(budget.live, 0);
        if (budget.until_failure <= failing) {
            assert_true(served && failing > 20);
            return;
        }
    }
}

static bool reaches_wildcard(struct fixture *fixture, const char *host) {
    struct peer client = peer_connect(fixture);
    peer_send(&client, "GET /fixed HTTP/1.1\r\nHost: ");
    peer_send(&client, host);
    peer_send(&client, "\r\n\r\n");
    assert_true(peer_has(&client, "200 OK"));
    bool reached = peer_has(&client, "wildcard");
    peer_close(&client);
    return reached;
}

static void wildcard_stands_for_one_label_unless_told_otherwise(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_scope *site = edge_site_add(fixture.server, EDGE_SITE(.names = EDGE_LIST("*.one.test")));
    edge_site_name_add(site, EDGE_SITE_NAME(.name = "*.any.test", .any_depth = EDGE_ON));
    edge_return(site, EDGE_RETURN(.body = "wildcard"));
    assert_true(fixture_start(&fixture));
    assert_true(reaches_wildcard(&fixture, "A.one.test:80"));
    assert_false(reaches_wildcard(&fixture, "b.a.one.test"));
    assert_false(reaches_wildcard(&fixture, "one.test"));
    assert_true(reaches_wildcard(&fixture, "b.a.any.test"));
    fixture_end(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keep_alive_reply_is_one_read_and_one_write),
        cmocka_unit_test(idle_connection_lasts_75_seconds_from_its_last_request),
        cmocka_unit_test(each_of_many_connections_keeps_its_own_deadline),
        cmocka_unit_test(spares_go_after_a_burst_and_then_nothing_wakes_the_worker),
        cmocka_unit_test(stray_line_break_leaves_a_connection_idle),
        cmocka_unit_test(trickled_head_gets_30_seconds_in_all),
        cmocka_unit_test(body_makes_way_only_after_10_silent_seconds),
        cmocka_unit_test(body_may_be_slow_but_not_stop_for_60_seconds),
        cmocka_unit_test(lingering_ends_after_30_seconds_whatever_comes),
        cmocka_unit_test(connecting_upstream_gets_5_seconds),
        cmocka_unit_test(pooled_connection_is_dropped_after_60_idle_seconds),
        cmocka_unit_test(accepting_pauses_while_descriptors_are_out),
        cmocka_unit_test(busy_connection_leaves_a_turn_for_others),
        cmocka_unit_test(stop_gives_a_stuck_request_10_seconds),
        cmocka_unit_test(stop_gives_a_new_client_half_a_second_to_ask),
        cmocka_unit_test(bodies_survive_short_reads_and_writes),
        cmocka_unit_test(each_failed_allocation_is_survived_without_a_leak),
        cmocka_unit_test(wildcard_stands_for_one_label_unless_told_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
