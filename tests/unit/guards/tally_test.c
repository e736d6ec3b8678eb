/* The shared tables: their bounds, their counters, and threads that race for one bucket. */
#include "../base/support.h"
#include "guards/tally.h"
#include "io/thread.h"

static uint64_t key_of(const struct tally *tally, size_t number) {
    return tally_key(tally, (struct text){(const char *)&number, sizeof number});
}

static bool takes(struct tally *tally, size_t number, uint64_t burst, uint64_t now) {
    uint64_t wait;
    return tally_take_turn(tally, key_of(tally, number), (struct pace){1000, burst}, now, &wait);
}

static void a_flood_of_keys_is_bounded_and_leaves_a_busy_key_limited(void **state) {
    (void)state;
    struct tally *tally = tally_new(&memory_system, 20000, 1);
    assert_true(takes(tally, 0, 0, 1));
    for (size_t i = 1; i < 60000; i++) {
        assert_true(takes(tally, i, 0, 1));
        assert_false(takes(tally, 0, 0, 1));
        if (i == 20000)
            assert_int_equal(tally_usage(tally).evictions, 0);
    }
    struct tally_usage usage = tally_usage(tally);
    assert_in_range(usage.keys, 20000, 22500);
    assert_int_equal(usage.evictions, 60000 - usage.keys);
    tally_free(tally);
}

static void refilled_buckets_go_without_counting_as_evicted(void **state) {
    (void)state;
    struct tally *tally = tally_new(&memory_system, 4, 1);
    for (size_t i = 0; i < 100; i++)
        assert_true(takes(tally, i, 0, i * 1000));
    assert_int_equal(tally_usage(tally).keys, 1);
    assert_int_equal(tally_usage(tally).evictions, 0);
    tally_free(tally);
}

static void a_mark_lasts_its_lifetime_however_often_it_is_used(void **state) {
    (void)state;
    struct tally *tally = tally_new(&memory_system, 4, 1);
    tally_mark(tally, 7, 10, 5);
    assert_false(tally_is_marked(tally, 8, 10));
    assert_true(tally_is_marked(tally, 7, 14));
    assert_false(tally_is_marked(tally, 7, 15));
    tally_free(tally);
}

static void counts_agree_with_a_plain_array(void **state) {
    (void)state;
    struct tally *tally = tally_new(&memory_system, 70, 1);
    size_t counts[100] = {0};
    size_t keys = 0;
    uint64_t seed = 1;
    for (int step = 0; step < 50000; step++) {
        size_t i = random_below(&seed, COUNT_OF(counts));
        if (counts[i] && random_below(&seed, 2)) {
            tally_release(tally, key_of(tally, i));
            keys -= --counts[i] == 0;
            continue;
        }
        enum tally_hold expected = counts[i] == 2             ? TALLY_AT_LIMIT
                                   : !counts[i] && keys == 70 ? TALLY_FULL
                                                              : TALLY_HELD;
        assert_int_equal(tally_hold(tally, key_of(tally, i), 2), expected);
        keys += expected == TALLY_HELD && counts[i]++ == 0;
    }
    assert_int_equal(tally_usage(tally).keys, keys);
    assert_int_not_equal(tally_usage(tally).overflows, 0);
    tally_free(tally);
}

struct racer {
    struct thread thread;
    struct tally *tally;
    uint64_t now;
    size_t taken;
};

static void race(void *user) {
    struct racer *racer = user;
    for (int i = 0; i < 20000; i++)
        racer->taken += takes(racer->tally, 0, 29999, racer->now);
}

static void threads_with_lagging_clocks_share_one_burst(void **state) {
    (void)state;
    struct tally *tally = tally_new(&memory_system, 4, 1);
    struct racer racers[4];
    size_t taken = takes(tally, 0, 0, 9000);
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (struct racer){.tally = tally, .now = i * 1000};
        assert_int_equal(thread_start(&racers[i].thread, race, &racers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        thread_join(&racers[i].thread);
        taken += racers[i].taken;
    }
    assert_int_equal(taken, 30000);
    tally_free(tally);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_keys_is_bounded_and_leaves_a_busy_key_limited),
        cmocka_unit_test(refilled_buckets_go_without_counting_as_evicted),
        cmocka_unit_test(a_mark_lasts_its_lifetime_however_often_it_is_used),
        cmocka_unit_test(counts_agree_with_a_plain_array),
        cmocka_unit_test(threads_with_lagging_clocks_share_one_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
