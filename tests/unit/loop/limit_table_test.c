/* The shared tables: their bounds, their counters, and threads that race for one bucket. */
#include "../base/support.h"
#include "io/thread.h"
#include "loop/limit_table.h"

static uint64_t key_of(const struct limit_table *table, size_t number) {
    return limit_table_key(table, (struct text){(const char *)&number, sizeof number});
}

static bool takes(struct limit_table *table, size_t number, uint64_t burst, uint64_t now) {
    uint64_t wait;
    return limit_table_take_turn(table, key_of(table, number), (struct pace){1000, burst}, now,
                                 &wait);
}

static void a_flood_of_keys_is_bounded_and_leaves_a_busy_key_limited(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new(&memory_system, 20000, 1);
    assert_true(takes(table, 0, 0, 1));
    for (size_t i = 1; i < 60000; i++) {
        assert_true(takes(table, i, 0, 1));
        assert_false(takes(table, 0, 0, 1));
        if (i == 20000)
            assert_int_equal(limit_table_usage(table).evictions, 0);
    }
    struct limit_table_usage usage = limit_table_usage(table);
    assert_in_range(usage.keys, 20000, 22500);
    assert_int_equal(usage.evictions, 60000 - usage.keys);
    limit_table_free(table);
}

static void refilled_buckets_go_without_counting_as_evicted(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new(&memory_system, 4, 1);
    for (size_t i = 0; i < 100; i++)
        assert_true(takes(table, i, 0, i * 1000));
    assert_int_equal(limit_table_usage(table).keys, 1);
    assert_int_equal(limit_table_usage(table).evictions, 0);
    limit_table_free(table);
}

static void a_mark_lasts_its_lifetime_however_often_it_is_used(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new(&memory_system, 4, 1);
    limit_table_mark(table, 7, 10, 5);
    assert_false(limit_table_is_marked(table, 8, 10));
    assert_true(limit_table_is_marked(table, 7, 14));
    assert_false(limit_table_is_marked(table, 7, 15));
    limit_table_free(table);
}

static void counts_agree_with_a_plain_array(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new(&memory_system, 70, 1);
    size_t counts[100] = {0};
    size_t keys = 0;
    uint64_t seed = 1;
    for (int step = 0; step < 50000; step++) {
        size_t i = random_below(&seed, COUNT_OF(counts));
        if (counts[i] && random_below(&seed, 2)) {
            limit_table_release(table, key_of(table, i));
            keys -= --counts[i] == 0;
            continue;
        }
        enum limit_table_hold expected = counts[i] == 2             ? LIMIT_TABLE_AT_LIMIT
                                         : !counts[i] && keys == 70 ? LIMIT_TABLE_FULL
                                                                    : LIMIT_TABLE_HELD;
        assert_int_equal(limit_table_hold(table, key_of(table, i), 2), expected);
        keys += expected == LIMIT_TABLE_HELD && counts[i]++ == 0;
    }
    assert_int_equal(limit_table_usage(table).keys, keys);
    assert_int_not_equal(limit_table_usage(table).overflows, 0);
    limit_table_free(table);
}

struct racer {
    struct thread thread;
    struct limit_table *table;
    uint64_t now;
    size_t taken;
};

static void race(void *user) {
    struct racer *racer = user;
    for (int i = 0; i < 20000; i++)
        racer->taken += takes(racer->table, 0, 29999, racer->now);
}

static void threads_with_lagging_clocks_share_one_burst(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new(&memory_system, 4, 1);
    struct racer racers[4];
    size_t taken = takes(table, 0, 0, 9000);
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (struct racer){.table = table, .now = i * 1000};
        assert_int_equal(thread_start(&racers[i].thread, race, &racers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        thread_join(&racers[i].thread);
        taken += racers[i].taken;
    }
    assert_int_equal(taken, 30000);
    limit_table_free(table);
}

static size_t collect(struct limit_table *table, uint64_t now, struct limit_report *reports,
                      size_t most) {
    limit_table_begin_round(table);
    return limit_table_collect(table, now, reports, most);
}

static void shared_buckets_report_their_turns_and_wait_for_the_others(void **state) {
    (void)state;
    struct limit_table *here = limit_table_new_shared(&memory_system, 8, 1, true);
    struct limit_table *there = limit_table_new_shared(&memory_system, 8, 2, true);
    struct limit_report reports[8];
    assert_int_not_equal(key_of(here, 0), key_of(there, 0));
    assert_true(takes(here, 0, 0, 100));
    /* The bucket has refilled by now, and another key's arrival must not lose its turn. */
    assert_true(takes(here, 1, 0, 5000));
    limit_table_return_turn(here, key_of(here, 1), (struct pace){1000, 0});
    assert_true(takes(here, 0, 0, 5000));
    assert_int_equal(collect(here, 6000, reports, 8), 2);
    assert_int_equal(reports[0].amount, 2000);
    assert_int_equal(reports[0].age, 5900);
    assert_int_equal(reports[1].amount, 0);
    assert_int_equal(collect(here, 6000, reports + 2, 6), 0);

    reports[0].answer = 3000;
    limit_table_learn(there, 6000, reports, 2);
    assert_true(takes(there, 1, 0, 6000));
    assert_false(takes(there, 0, 0, 8999));
    assert_true(takes(there, 0, 0, 9000));
    limit_table_free(here);
    limit_table_free(there);
}

static void a_round_that_is_cut_short_loses_no_turn(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new_shared(&memory_system, 20000, 1, true);
    struct limit_report reports[300];
    uint64_t total = 0;
    for (size_t i = 0; i < 30000; i++) {
        assert_true(takes(table, i % 10000, 5, 1));
        for (size_t count = i % 1000 ? 0 : collect(table, 1, reports, 300); count;)
            total += reports[--count].amount;
    }
    for (size_t count; (count = collect(table, 1, reports, 300));)
        while (count)
            total += reports[--count].amount;
    assert_int_equal(total, 30000 * 1000);
    limit_table_free(table);
}

static void shared_counts_include_the_others_and_are_reported_until_zero(void **state) {
    (void)state;
    struct limit_table *table = limit_table_new_shared(&memory_system, 2, 1, false);
    uint64_t key = key_of(table, 0);
    struct limit_report report;
    assert_int_equal(limit_table_hold(table, key, 3), LIMIT_TABLE_HELD);
    assert_int_equal(collect(table, SECOND, &report, 1), 1);
    assert_int_equal(report.amount, 1);
    assert_int_equal(collect(table, SECOND, &(struct limit_report){0}, 1), 0);
    assert_int_equal(collect(table, SECOND + LIMIT_REPORT_INTERVAL, &report, 1), 1);
    report.answer = 2;
    limit_table_learn(table, 0, &report, 1);
    assert_int_equal(limit_table_hold(table, key, 3), LIMIT_TABLE_AT_LIMIT);

    /* Counts that are back at zero never keep another key out. */
    for (size_t i = 1; i < 100; i++) {
        assert_int_equal(limit_table_hold(table, key_of(table, i), 1), LIMIT_TABLE_HELD);
        limit_table_release(table, key_of(table, i));
    }
    limit_table_release(table, key);
    struct limit_report reports[2];
    assert_int_equal(collect(table, 10 * SECOND, reports, 2), 2);
    assert_int_equal(reports[0].amount + reports[1].amount, 0);
    assert_int_equal(collect(table, 20 * SECOND, reports, 2), 0);
    assert_int_equal(limit_table_usage(table).keys, 0);
    limit_table_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_keys_is_bounded_and_leaves_a_busy_key_limited),
        cmocka_unit_test(refilled_buckets_go_without_counting_as_evicted),
        cmocka_unit_test(a_mark_lasts_its_lifetime_however_often_it_is_used),
        cmocka_unit_test(counts_agree_with_a_plain_array),
        cmocka_unit_test(threads_with_lagging_clocks_share_one_burst),
        cmocka_unit_test(shared_buckets_report_their_turns_and_wait_for_the_others),
        cmocka_unit_test(a_round_that_is_cut_short_loses_no_turn),
        cmocka_unit_test(shared_counts_include_the_others_and_are_reported_until_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
