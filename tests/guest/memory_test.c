/* The host's allocator: nothing leaks, nothing grows, failures are errors, and the limit holds. */
#include "client.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void thousand_runs_leave_no_block_or_descriptor(void **state) {
    (void)state;
    struct ledger ledger = {0};
#ifdef _WIN32
    /* Winsock keeps a handle of its own from the first use of a socket on. */
    edge_server *first = server_saying("ok", NULL);
    assert_int_equal(edge_start(first), EDGE_OK);
    assert_string_equal(fetch(edge_port(first), "/"), "ok");
    edge_server_free(first);
#endif
    size_t descriptors = count_descriptors();
    for (int i = 0; i < 1000; i++) {
        edge_server *server = server_saying("ok", COUNTED(&ledger, .workers = 1 + i % 2));
        assert_int_equal(edge_start(server), EDGE_OK);
        assert_string_equal(fetch(edge_port(server), "/"), "ok");
        assert_true(ledger.blocks > 0);
        edge_stop(server);
        assert_int_equal(edge_wait(server), EDGE_OK);
        edge_server_free(server);
        assert_int_equal(ledger.blocks, 0);
    }
    assert_int_equal(count_descriptors(), descriptors);
}

/* Its names change with `round`, so that whatever is kept by name has to be let go. */
static edge_server *busy_draft(int round, int64_t workers) {
    char name[32];
    char url[64];
    snprintf(name, sizeof name, "name%04d", round);
    snprintf(url, sizeof url, "http://%s", name);
    edge_server *draft = server_saying(name, EDGE_SERVER(.workers = workers));
    edge_site_name_add(edge_default_site(draft), EDGE_SITE_NAME(.name = name));
    edge_zone_add(draft, EDGE_ZONE(.name = name, .rate = 1));
    edge_upstream_add(draft, EDGE_UPSTREAM(.name = name, .servers = EDGE_LIST("127.0.0.1:1")));
    edge_location_add(draft, EDGE_LOCATION(.regex = "^/up(.*)", .proxy_pass = url));
    return draft;
}

static void memory_is_flat_over_thousands_of_reloads(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", EDGE_SERVER(.memory_limit_bytes = 1 << 30));
    assert_int_equal(edge_open(server), EDGE_OK);
    int client = client_connect(edge_port(server));
    size_t settled = 0;
    /* Metrics remember the last thousand upstream servers that have gone. */
    for (int round = 0; round < 2200; round++) {
        edge_server *draft = busy_draft(round, 1);
        assert_int_equal(edge_reload(server, draft), EDGE_OK);
        edge_server_free(draft);
        for (client_send(client, "/"); !client_is_answered(client);)
            edge_poll(server, EDGE_POLL(.wait_us = 1000));
        assert_int_equal(strtol(client_read(client) + strlen("name"), NULL, 10), round);
        settled = round == 1200 ? edge_memory_used(server) : settled;
    }
    assert_int_equal(edge_memory_used(server), settled);
    close(client);
    edge_server_free(server);
}

static void reload_that_runs_out_of_memory_changes_nothing(void **state) {
    (void)state;
    edge_server *draft = busy_draft(7, 3);
    edge_listen(draft, EDGE_LISTEN(.address = "127.0.0.2:0"));
    edge_access_log_add(edge_server_scope(draft), EDGE_ACCESS_LOG(.path = "/dev/null"));
    size_t descriptors = count_descriptors();
    for (long failing = 1, left = 0; left <= 0; failing++) {
        struct ledger ledger = {0};
        edge_server *server = server_saying("old", COUNTED(&ledger, .workers = 2));
        assert_int_equal(edge_start(server), EDGE_OK);
        ledger.until_failure = failing;
        int status = edge_reload(server, draft);
        left = atomic_exchange(&ledger.until_failure, 0);
        assert_true(status == EDGE_OK || (status == EDGE_ERROR_MEMORY && left <= 0));
        assert_string_equal(fetch(edge_port(server), "/"), status ? "old" : "name0007");
        edge_server_free(server);
        assert_int_equal(ledger.blocks, 0);
    }
    assert_int_equal(count_descriptors(), descriptors);
    edge_server_free(draft);
}

static void near_the_limit_stalled_clients_make_way_for_others(void **state) {
    (void)state;
    enum {
        LIMIT = 400 * 1024,
        MOST_CLIENTS = 400
    };
    edge_server *server = server_saying("ok", EDGE_SERVER(.memory_limit_bytes = LIMIT));
    assert_int_equal(edge_start(server), EDGE_OK);
    int clients[MOST_CLIENTS];
    size_t count = 0;
    for (; count < MOST_CLIENTS; count++) {
        client_send(clients[count] = client_connect(edge_port(server)), "/");
        assert_string_equal(client_read(clients[count]), "ok");
        /* Half a head holds a request's memory. */
        assert_true(count == 0 || write(clients[count], "GET", 3) == 3);
        client_send(clients[0], "/");
        assert_string_equal(client_read(clients[0]), "ok");
        assert_true(edge_memory_used(server) <= LIMIT);
    }
    assert_true(read(clients[1], &(char){0}, 1) <= 0);
    while (count)
        close(clients[--count]);
    while (edge_memory_used(server) > LIMIT / 4 * 3)
        sched_yield();
    assert_string_equal(fetch(edge_port(server), "/"), "ok");
    edge_server_free(server);
}

static size_t memory_after_one_request(void) {
    edge_server *server = server_saying("ok", EDGE_SERVER(.memory_limit_bytes = 1 << 30));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/"), "ok");
    size_t used = edge_memory_used(server);
    edge_server_free(server);
    return used;
}

static void near_the_limit_idle_clients_make_way_for_others(void **state) {
    (void)state;
    /* Connections are evicted from seven eighths of the limit, which leaves room for about 100. */
    int64_t limit = (int64_t)(memory_after_one_request() + 30000) / 7 * 8;
    edge_server *server = server_saying("ok", EDGE_SERVER(.memory_limit_bytes = limit));
    assert_int_equal(edge_start(server), EDGE_OK);
    int clients[300];
    size_t count = 0;
    for (; count < sizeof clients / sizeof *clients; count++) {
        client_send(clients[count] = client_connect(edge_port(server)), "/");
        assert_string_equal(client_read(clients[count]), "ok");
    }
    assert_true(read(clients[0], &(char){0}, 1) <= 0);
    while (count)
        close(clients[--count]);
    edge_server_free(server);
}

static void only_a_new_server_takes_an_allocator(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    assert_int_equal(edge_server_configure(server, EDGE_SERVER(.allocator = allocate_counted)),
                     EDGE_ERROR_INVALID);
    edge_server_free(server);
    assert_null(edge_server_new(EDGE_SERVER(.memory_limit_bytes = 1)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousand_runs_leave_no_block_or_descriptor),
        cmocka_unit_test(memory_is_flat_over_thousands_of_reloads),
        cmocka_unit_test(reload_that_runs_out_of_memory_changes_nothing),
        cmocka_unit_test(near_the_limit_stalled_clients_make_way_for_others),
        cmocka_unit_test(near_the_limit_idle_clients_make_way_for_others),
        cmocka_unit_test(only_a_new_server_takes_an_allocator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
