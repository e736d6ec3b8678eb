/* Guards as a C host sets them, in virtual time and with memory running out. */
#include "../server/fixture.h"
#include "modules/limits/limits.h"
#include "worker/tcp_connection.h"

#define GET(path, fields) "GET " path " HTTP/1.1\r\nHost: x\r\n" fields "\r\n"

static edge_scope *add_secret(struct fixture *fixture) {
    return edge_location_add(fixture->server, EDGE_LOCATION(.exact = "/secret", .body = "secret"));
}

static bool answers(struct peer *client, const char *request, const char *expected) {
    buffer_clear(&client->received);
    peer_send(client, request);
    return peer_has(client, expected);
}

static void burst_is_served_at_once_and_refills_at_the_rate(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_rate_limit_add(add_secret(&fixture), EDGE_RATE_LIMIT(.rate = 2, .burst = 5));
    assert_true(fixture_start(&fixture));
    struct peer client = peer_connect(&fixture);
    for (int i = 0; i < 6; i++)
        assert_true(answers(&client, GET("/secret", ""), "200 OK"));
    fixture_pass_ms(&fixture, 499);
    assert_true(answers(&client, GET("/secret", ""), "Retry-After: 1\r\n"));
    fixture_pass_ms(&fixture, 1);
    assert_true(answers(&client, GET("/secret", ""), "200 OK"));
    assert_true(answers(&client, GET("/secret", ""), "429 Too"));
    assert_int_equal(fixture.worker->loop.counters.values[COUNTER_REFUSED_RATE], 2);
    peer_close(&client);
    fixture_end(&fixture);
}

static void delayed_request_waits_exactly_for_its_turn(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_rate_limit_add(add_secret(&fixture),
                        EDGE_RATE_LIMIT(.rate = 1, .period_ms = 100000, .burst = 2,
                                        .delay = EDGE_ON, .undelayed = 1));
    assert_true(fixture_start(&fixture));
    struct peer client = peer_connect(&fixture);
    for (int i = 0; i < 3; i++)
        assert_int_equal(answers(&client, GET("/secret", ""), "200 OK"), i < 2);
    fixture_pass_ms(&fixture, 99999);
    assert_false(peer_has(&client, "HTTP"));
    fixture_pass_ms(&fixture, 1);
    assert_true(peer_has(&client, "200 OK"));
    peer_close(&client);
    fixture_end(&fixture);
}

static struct zone **zones_of(const struct fixture *fixture) {
    return ((const struct zones *)fixture->runtime->snapshot->modules[MODULE_LIMITS])->all.items;
}

static void zones_keep_their_limit_tables_in_a_later_snapshot(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_zone_add(fixture.server, EDGE_ZONE(.name = "api", .rate = 1));
    edge_rate_limit_add(add_secret(&fixture), EDGE_RATE_LIMIT(.rate = 2));
    assert_true(fixture_start(&fixture));
    struct zone **zones = zones_of(&fixture);
    const struct limit_table *named = zones[0]->table;
    const struct limit_table *own = zones[1]->table;
    assert_int_equal(edge_reload(fixture.server, fixture.server), EDGE_OK);
    zones = zones_of(&fixture);
    assert_ptr_equal(zones[0]->table, named);
    assert_ptr_equal(zones[1]->table, own);

    edge_server *draft = edge_server_new(NULL);
    edge_listen(draft, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_zone_add(draft, EDGE_ZONE(.name = "api", .rate = 5));
    assert_int_equal(edge_reload(fixture.server, draft), EDGE_OK);
    edge_server_free(draft);
    assert_ptr_equal(zones_of(&fixture)[0]->table, named);
    assert_int_equal(
        ((struct zone_store *)fixture.runtime->modules.of[MODULE_LIMITS])->by_identity.count, 1);
    fixture_end(&fixture);
}

static void inherited_password_covers_a_reply_but_no_redirect(void **state) {
    (void)state;
    struct fixture fixture;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_server *server = fixture.server;
    edge_file_add(server, EDGE_FILE(.path = "memory:/users", .text = "ann:{PLAIN}a"));
    edge_set_users(edge_server_scope(server), EDGE_USERS(.file = "memory:/users"));
    edge_basic_auth(edge_server_scope(server), EDGE_BASIC_AUTH());
    edge_location_add(server, EDGE_LOCATION(.exact = "/moved", .redirect = "https://x/"));
    edge_rewrite_add(
        edge_location_add(server, EDGE_LOCATION(.exact = "/old")),
        EDGE_REWRITE(.regex = "^", .replacement = "/", .then = EDGE_REWRITE_PERMANENT));
    edge_basic_auth(edge_location_add(server, EDGE_LOCATION(.exact = "/own", .redirect = "/")),
                    EDGE_BASIC_AUTH());
    assert_true(fixture_start(&fixture));
    struct peer client = peer_connect(&fixture);
    assert_true(answers(&client, GET("/moved", ""), "302 Found"));
    assert_true(answers(&client, GET("/old", ""), "301 Moved"));
    assert_true(answers(&client, GET("/own", ""), "401 Unauthorized"));
    assert_true(answers(&client, GET("/fixed", ""), "401 Unauthorized"));
    assert_true(answers(&client, GET("/fixed", "Authorization: Basic YW5uOmE=\r\n"), "200 OK"));
    peer_close(&client);
    fixture_end(&fixture);
}

static void add_every_guard(struct fixture *fixture) {
    edge_server *server = fixture->server;
    edge_server_configure(server, EDGE_SERVER(.connections_per_address = 1));
    edge_set_real_ip(edge_server_scope(server), EDGE_REAL_IP(.trusted = EDGE_LIST("all")));
    edge_location_add(server, EDGE_LOCATION(.exact = "/no", .status = 403));
    edge_scope *secret = add_secret(fixture);
    edge_rate_limit_add(secret, EDGE_RATE_LIMIT(.rate = 1, .key = "$remote_addr"));
    edge_concurrency_limit_add(secret, EDGE_CONCURRENCY_LIMIT(.requests = 1));
    edge_ip_rule_add(secret, EDGE_IP_RULE(.allow = "192.0.2.0/24"));
    edge_ip_rule_add(secret, EDGE_IP_RULE(.deny = "all"));
    edge_file_add(server, EDGE_FILE(.path = "memory:/users", .text = "ann:{PLAIN}a\nbob:!\n"));
    edge_set_users(secret, EDGE_USERS(.file = "memory:/users"));
    edge_basic_auth(secret, EDGE_BASIC_AUTH());
    edge_auth_request(secret, EDGE_AUTH_REQUEST(.uri = "/no"));
    edge_auth_variable_add(secret, EDGE_AUTH_VARIABLE(.name = "answer", .value = "$status"));
    edge_header_add(secret, EDGE_HEADER(.name = "Answer", .value = "$answer"));
}

static void no_failed_allocation_lets_a_request_in_or_leaks(void **state) {
    (void)state;
    for (size_t failing = 0;; failing++) {
        struct budget budget = {.until_failure = failing};
        struct fixture fixture;
        bool begun = fixture_begin(&fixture, &(struct memory){fail_one_allocation, &budget}, 1);
        add_every_guard(&fixture);
        bool asked = false;
        if (begun && fixture_start(&fixture)) {
            struct peer client = peer_connect(&fixture);
            asked = answers(
                &client,
                GET("/secret", "X-Forwarded-For: 192.0.2.1\r\nAuthorization: Basic YW5uOmE=\r\n"),
                "Answer: 403");
            assert_false(peer_has(&client, "secret"));
            peer_close(&client);
        }
        fixture_end(&fixture);
        assert_int_equal(budget.live, 0);
        if (budget.until_failure <= failing) {
            assert_true(asked && failing > 20);
            return;
        }
    }
}

static void idle_connection_stays_small(void **state) {
    (void)state;
    assert_in_range(sizeof(struct tcp_connection), 1, 216);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(burst_is_served_at_once_and_refills_at_the_rate),
        cmocka_unit_test(delayed_request_waits_exactly_for_its_turn),
        cmocka_unit_test(zones_keep_their_limit_tables_in_a_later_snapshot),
        cmocka_unit_test(inherited_password_covers_a_reply_but_no_redirect),
        cmocka_unit_test(no_failed_allocation_lets_a_request_in_or_leaks),
        cmocka_unit_test(idle_connection_stays_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
