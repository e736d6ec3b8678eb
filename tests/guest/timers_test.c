/* Timers and fetches: when their callbacks come, and that the final one always does. */
#include "client.h"

#include <stdio.h>
#include <string.h>

struct record {
    edge_server *server;
    int64_t id;
    _Atomic int fires;
    _Atomic int ends;
    int result;
    int order; /* Among all that have fired. */
    char body[16];
};

static int all_fires;

static void fire(void *user) {
    struct record *record = user;
    record->order = ++all_fires;
    if (++record->fires == 3)
        assert_int_equal(edge_cancel(record->server, record->id), EDGE_OK);
}

static void end(void *user, int result) {
    struct record *record = user;
    record->result = result;
    record->ends++;
}

static int add(struct record *record, int64_t delay_ms, int64_t interval_ms) {
    return edge_timer_add(record->server, EDGE_TIMER(.on_fire = fire, .on_end = end, .user = record,
                                                     .id = &record->id, .delay_ms = delay_ms,
                                                     .interval_ms = interval_ms));
}

/* Each poll would wait for a day, so this ends only if the work wakes it. */
static void poll_until_ended(const struct record *record) {
    while (!record->ends)
        assert_true(edge_poll(record->server, EDGE_POLL(.wait_us = INT64_C(86400000000))) >= 0);
}

static void timers_fire_in_order_and_end_once(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", NULL);
    struct record late = {.server = server}, early = late, beat = late, never = late, left = late;
    assert_int_equal(add(&late, 300, 0), EDGE_OK);
    add(&early, 1, 0);
    add(&never, 1, 0);
    add(&left, 3600000, 0);
    assert_int_equal(edge_cancel(server, never.id), EDGE_OK);
    assert_int_equal(edge_open(server), EDGE_OK);
    poll_until_ended(&late);
    add(&beat, 0, 2);
    poll_until_ended(&beat);
    assert_true(early.order < late.order);
    assert_true(early.fires == 1 && late.fires == 1 && beat.fires == 3 && never.fires == 0);
    assert_true(late.result == EDGE_OK && beat.result == EDGE_ERROR_CLOSED &&
                never.result == EDGE_ERROR_CLOSED);
    assert_int_equal(edge_cancel(server, late.id), EDGE_ERROR_CLOSED);
    assert_int_equal(left.ends, 0);
    edge_server_free(server);
    assert_true(left.ends == 1 && left.result == EDGE_ERROR_CLOSED && early.ends == 1 &&
                never.ends == 1);
}

static void stop_server(void *server) {
    edge_stop(server);
}

static void timer_from_another_thread_survives_a_reload(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", EDGE_SERVER(.workers = 2));
    assert_int_equal(edge_start(server), EDGE_OK);
    struct record kept = {.server = server};
    add(&kept, 3600000, 0);
    assert_int_equal(edge_reload(server, server), EDGE_OK);
    assert_int_equal(kept.ends, 0);
    edge_timer_add(server, EDGE_TIMER(.on_fire = stop_server, .user = server));
    assert_int_equal(edge_wait(server), EDGE_OK);
    assert_int_equal(kept.ends, 1);
    add(&kept, 1, 0);
    edge_server_free(server);
    assert_true(kept.ends == 2 && kept.fires == 0);
}

static void bad_timer_is_refused_with_a_message(void **state) {
    (void)state;
    struct record record = {.server = edge_server_new(NULL)};
    assert_int_equal(add(&record, -1, 0), EDGE_ERROR_INVALID);
    assert_int_equal(edge_timer_add(record.server, NULL), EDGE_ERROR_INVALID);
    assert_non_null(strstr(edge_server_error(record.server), "edge_timer_add"));
    edge_server_free(record.server);
    assert_int_equal(record.ends, 0);
}

static void take_response(void *user, const edge_fetch_response *response) {
    struct record *record = user;
    assert_int_equal(response->error == NULL, response->result == EDGE_OK);
    snprintf(record->body, sizeof record->body, "%s", response->body);
    end(user, (int)response->result);
}

static void fetch_ends_once_whichever_allocation_fails(void **state) {
    (void)state;
    edge_server *origin = server_saying("fetched", NULL);
    assert_int_equal(edge_start(origin), EDGE_OK);
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", edge_port(origin));
    for (long failing = 1, left = 0; left <= 0; failing++) {
        struct ledger ledger = {0};
        struct record record = {.server = server_saying("ok", COUNTED(&ledger, .workers = 1))};
        assert_int_equal(edge_open(record.server), EDGE_OK);
        ledger.until_failure = failing;
        int status =
            edge_fetch(record.server, EDGE_FETCH(.url = url, .text = "a",
                                                 .on_response = take_response, .user = &record));
        if (status == EDGE_OK)
            poll_until_ended(&record);
        left = ledger.until_failure;
        assert_string_equal(record.body, left > 0 || (status == EDGE_OK && record.result == EDGE_OK)
                                             ? "fetched"
                                             : "");
        edge_server_free(record.server);
        assert_int_equal(record.ends, status == EDGE_OK);
        assert_int_equal(ledger.blocks, 0);
    }
    edge_server_free(origin);
}

static void stop_ends_the_fetches_and_their_number_is_limited(void **state) {
    (void)state;
    struct record record = {.server = server_saying("ok", NULL)};
    edge_server *silent = server_saying("never polled", NULL);
    assert_int_equal(edge_open(silent), EDGE_OK);
    char url[32];
    snprintf(url, sizeof url, "https://127.0.0.1:%d/", edge_port(silent));
    assert_int_equal(edge_open(record.server), EDGE_OK);
    const edge_fetch_options *options =
        EDGE_FETCH(.url = url, .on_response = take_response, .user = &record);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(edge_fetch(record.server, options), EDGE_OK);
    assert_int_equal(edge_fetch(record.server, options), EDGE_ERROR_FULL);
    edge_poll(record.server, NULL);
    edge_stop(record.server);
    assert_int_equal(edge_wait(record.server), EDGE_OK);
    assert_int_equal(record.ends, 1000);
    edge_server_free(record.server);
    edge_server_free(silent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_and_end_once),
        cmocka_unit_test(timer_from_another_thread_survives_a_reload),
        cmocka_unit_test(bad_timer_is_refused_with_a_message),
        cmocka_unit_test(fetch_ends_once_whichever_allocation_fails),
        cmocka_unit_test(stop_ends_the_fetches_and_their_number_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
