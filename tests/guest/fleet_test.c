/* A host in a fleet whose store never answers: it serves, limits, stops, and leaks nothing. */
#include "client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct store {
    int listener;
    char url[64];
};

static struct store silent_store(void) {
    struct store store = {.listener = socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    assert_int_equal(bind(store.listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(store.listener, (struct sockaddr *)&address, &size), 0);
    snprintf(store.url, sizeof store.url, "redis://127.0.0.1:%d", ntohs(address.sin_port));
    return store;
}

static edge_server *in_fleet(edge_server *server, const struct store *store) {
    edge_set_fleet(server, EDGE_FLEET(.urls = EDGE_LIST(store->url), .interval_ms = 10));
    edge_zone_add(server, EDGE_ZONE(.name = "all", .rate = 1, .period_ms = 60000, .sync = EDGE_ON));
    edge_rate_limit_add(edge_server_scope(server), EDGE_RATE_LIMIT(.zone = "all"));
    return server;
}

static bool polled_fetch_is_admitted(edge_server *server) {
    int client = client_connect(edge_port(server));
    for (client_send(client, "/"); !client_is_answered(client);)
        edge_poll(server, EDGE_POLL(.wait_us = 1000));
    bool is_admitted = strcmp(client_read(client), "ok") == 0;
    close(client);
    return is_admitted;
}

static void a_polled_server_limits_alone_and_stops_in_mid_wait(void **state) {
    (void)state;
    struct ledger ledger = {0};
    struct store store = silent_store();
    assert_int_equal(listen(store.listener, 8), 0);
    edge_server *server = in_fleet(server_saying("ok", COUNTED(&ledger, .workers = 1)), &store);
    assert_int_equal(edge_open(server), EDGE_OK);
    int connection = (int)accept(store.listener, NULL, NULL);
    assert_true(polled_fetch_is_admitted(server));
    assert_false(polled_fetch_is_admitted(server));
    edge_stop(server);
    while (edge_poll(server, EDGE_POLL(.wait_us = 1000)) != EDGE_STOPPED)
        continue;
    edge_server_free(server);
    assert_int_equal(ledger.blocks, 0);
    close(connection);
    close(store.listener);
}

/* The store's port is bound and doesn't listen, so each connection is refused at once. */
static void joining_and_leaving_survive_each_failed_allocation(void **state) {
    (void)state;
    struct store store = silent_store();
    edge_server *joined = in_fleet(server_saying("new", EDGE_SERVER(.workers = 1)), &store);
    edge_server *left_again = server_saying("alone", EDGE_SERVER(.workers = 1));
    size_t descriptors = count_descriptors();
    for (long failing = 1, left = 0; left <= 0; failing++) {
        struct ledger ledger = {0};
        edge_server *server = server_saying("old", COUNTED(&ledger, .workers = 1));
        assert_int_equal(edge_start(server), EDGE_OK);
        ledger.until_failure = failing;
        int status = edge_reload(server, joined);
        left = atomic_exchange(&ledger.until_failure, 0);
        assert_true(status == EDGE_OK || (status == EDGE_ERROR_MEMORY && left <= 0));
        assert_string_equal(fetch(edge_port(server), "/"), status ? "old" : "new");
        assert_int_equal(edge_reload(server, left_again), EDGE_OK);
        assert_string_equal(fetch(edge_port(server), "/"), "alone");
        edge_server_free(server);
        assert_int_equal(ledger.blocks, 0);
    }
    assert_int_equal(count_descriptors(), descriptors);
    edge_server_free(joined);
    edge_server_free(left_again);
    close(store.listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_polled_server_limits_alone_and_stops_in_mid_wait),
        cmocka_unit_test(joining_and_leaving_survive_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
