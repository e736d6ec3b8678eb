/* Adding, draining and removing upstream servers while running. */
#include "client.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

struct farm {
    edge_server *proxy;
    edge_server
        *backends[3]; /* They say "a", "b" and "c". The third answers only when it is polled. */
    char addresses[3][32];
};

static int start_farm(void **state) {
    static struct farm farm;
    static const char *const bodies[] = {"a", "b", "c"};
    for (size_t i = 0; i < 3; i++) {
        farm.backends[i] = server_saying(bodies[i], NULL);
        assert_int_equal((i < 2 ? edge_start : edge_open)(farm.backends[i]), EDGE_OK);
        snprintf(farm.addresses[i], sizeof *farm.addresses, "127.0.0.1:%d",
                 edge_port(farm.backends[i]));
    }
    edge_server *proxy = farm.proxy = edge_server_new(EDGE_SERVER(.workers = 3));
    edge_listen(proxy, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_upstream_add(proxy, EDGE_UPSTREAM(.name = "app", .servers = EDGE_LIST(farm.addresses[0])));
    edge_upstream_add(proxy, EDGE_UPSTREAM(.name = "empty", .may_be_empty = EDGE_ON));
    edge_location_add(proxy, EDGE_LOCATION(.prefix = "/", .proxy_pass = "http://app"));
    edge_location_add(proxy, EDGE_LOCATION(.prefix = "/empty", .proxy_pass = "http://empty"));
    *state = &farm;
    return edge_start(proxy);
}

static int end_farm(void **state) {
    struct farm *farm = *state;
    edge_server_free(farm->proxy);
    for (size_t i = 0; i < 3; i++)
        edge_server_free(farm->backends[i]);
    return 0;
}

/* Of 24 requests on one connection. */
static int answers_from(const struct farm *farm, const char *body) {
    int client = client_connect(edge_port(farm->proxy));
    int count = 0;
    for (int i = 0; i < 24; i++) {
        client_send(client, "/");
        count += strcmp(client_read(client), body) == 0;
    }
    close(client);
    return count;
}

static int join(struct farm *farm, const char *upstream, size_t index, int64_t weight) {
    return edge_upstream_join(
        farm->proxy, upstream,
        EDGE_UPSTREAM_SERVER(.address = farm->addresses[index], .weight = weight));
}

static void changes_hold_at_once_and_across_reloads(void **state) {
    struct farm *farm = *state;
    assert_int_equal(answers_from(farm, "a"), 24);
    assert_int_equal(join(farm, "app", 1, 1), EDGE_OK);
    assert_int_equal(answers_from(farm, "b"), 12);
    assert_int_equal(join(farm, "app", 1, 3), EDGE_OK);
    assert_int_equal(answers_from(farm, "b"), 18);

    assert_int_equal(edge_upstream_remove(farm->proxy, "app", farm->addresses[0]), EDGE_OK);
    assert_int_equal(edge_reload(farm->proxy, farm->proxy), EDGE_OK);
    assert_int_equal(answers_from(farm, "b"), 24);

    assert_int_equal(join(farm, "app", 0, 0), EDGE_OK);
    assert_int_equal(edge_upstream_remove(farm->proxy, "app", farm->addresses[1]), EDGE_OK);
    assert_int_equal(answers_from(farm, "a"), 24);
}

static int active_on(const struct farm *farm, size_t index) {
    double active;
    const char *const *labels = EDGE_LIST("server", farm->addresses[index]);
    assert_int_equal(
        edge_read_metric(farm->proxy, "edge_upstream_requests_active", labels, &active), EDGE_OK);
    return (int)active;
}

static void drained_server_finishes_its_requests_and_gets_no_more(void **state) {
    struct farm *farm = *state;
    assert_non_null(strstr(fetch(edge_port(farm->proxy), "/empty"), "502"));
    assert_int_equal(join(farm, "empty", 2, 0), EDGE_OK);
    int client = client_connect(edge_port(farm->proxy));
    for (client_send(client, "/empty"); active_on(farm, 2) != 1;)
        sched_yield();
    assert_int_equal(edge_upstream_drain(farm->proxy, "empty", farm->addresses[2]), EDGE_OK);
    assert_non_null(strstr(fetch(edge_port(farm->proxy), "/empty"), "502"));
    while (!client_is_answered(client))
        edge_poll(farm->backends[2], EDGE_POLL(.wait_us = 1000));
    assert_string_equal(client_read(client), "c");
    while (active_on(farm, 2) != 0)
        sched_yield();
    close(client);
}

static void wrong_changes_are_refused_and_do_not_stick(void **state) {
    struct farm *farm = *state;
    assert_int_equal(join(farm, "other", 1, 1), EDGE_ERROR_INVALID);
    assert_int_equal(join(farm, "app", 1, -4), EDGE_ERROR_INVALID);
    assert_int_equal(
        edge_upstream_join(farm->proxy, "app", EDGE_UPSTREAM_SERVER(.address = "a.test:80")),
        EDGE_ERROR_INVALID);
    assert_int_equal(edge_upstream_drain(farm->proxy, "app", farm->addresses[1]),
                     EDGE_ERROR_INVALID);
    assert_int_equal(edge_upstream_remove(farm->proxy, "app", NULL), EDGE_ERROR_INVALID);
    assert_int_equal(edge_reload(farm->proxy, farm->proxy), EDGE_OK);
    assert_int_equal(answers_from(farm, "a"), 24);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_farm, end_farm)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(changes_hold_at_once_and_across_reloads),
        TEST(drained_server_finishes_its_requests_and_gets_no_more),
        TEST(wrong_changes_are_refused_and_do_not_stick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
