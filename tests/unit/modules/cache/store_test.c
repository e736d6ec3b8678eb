/* The eviction policy, the index and the log of purges, each by itself. */
#include "../../base/support.h"

#include "modules/cache/store/index.h"
#include "modules/cache/store/purge_log.h"

#include <stdlib.h>

enum {
    KEYS = 10000,
    CAPACITY = KEYS / 10,
    REQUESTS = 200000
};

static struct s3fifo_item items[KEYS];

static uint64_t hash_of(size_t key) {
    return table_hash(text_of_bytes(&key, sizeof key), 1);
}

static bool request_from_policy(struct s3fifo *policy, size_t key) {
    if (link_is_listed(&items[key].link)) {
        s3fifo_use(&items[key]);
        return true;
    }
    s3fifo_add(policy, &items[key], hash_of(key), 1);
    while (policy->weight > CAPACITY) {
        struct s3fifo_item *victim = s3fifo_choose(policy);
        s3fifo_remember(policy, hash_of((size_t)(victim - items)));
        s3fifo_remove(policy, victim);
    }
    return false;
}

static struct s3fifo *new_policy(void) {
    static struct s3fifo policy;
    memset(items, 0, sizeof items);
    s3fifo_init(&policy, &memory_system);
    return &policy;
}

/* Each doubling of the rank is as likely as the last, which is Zipf's distribution. */
static size_t skewed_key(size_t number) {
    for (uint64_t bits = hash_of(number);; bits = hash_of((size_t)bits)) {
        size_t start = (size_t)1 << bits % 14;
        size_t rank = start + (size_t)(bits >> 8) % start;
        if (rank < KEYS)
            return rank;
    }
}

static size_t hits_of_lru(void) {
    static struct link links[KEYS];
    struct link order;
    size_t hits = 0, count = 0;
    list_init(&order);
    for (size_t i = 0; i < REQUESTS; i++) {
        struct link *link = &links[skewed_key(i)];
        hits += link_is_listed(link);
        if (!link_is_listed(link) && count++ >= CAPACITY)
            list_pop(&order);
        link_remove(link);
        list_append(&order, link);
    }
    return hits;
}

static void a_skewed_trace_has_more_hits_than_with_lru(void **state) {
    (void)state;
    struct s3fifo *policy = new_policy();
    size_t hits = 0;
    for (size_t i = 0; i < REQUESTS; i++)
        hits += request_from_policy(policy, skewed_key(i));
    assert_true(hits > hits_of_lru());
    assert_int_equal(policy->count, CAPACITY);
    s3fifo_release(policy);
}

static void a_scan_leaves_the_items_that_are_in_demand(void **state) {
    (void)state;
    struct s3fifo *policy = new_policy();
    for (size_t i = 0; i < CAPACITY; i++)
        request_from_policy(policy, i % (CAPACITY / 2));
    for (size_t key = CAPACITY; key < KEYS; key++)
        assert_false(request_from_policy(policy, key));
    for (size_t key = 0; key < CAPACITY / 2; key++)
        assert_true(request_from_policy(policy, key));
    s3fifo_release(policy);
}

static void an_item_that_comes_back_soon_skips_the_small_queue(void **state) {
    (void)state;
    struct s3fifo *policy = new_policy();
    for (size_t key = 0; key <= CAPACITY; key++)
        request_from_policy(policy, key);
    assert_false(request_from_policy(policy, 0));
    assert_true(items[0].is_in_main && !items[CAPACITY].is_in_main);
    s3fifo_release(policy);
}

static void the_index_finds_each_entry_as_it_grows_and_the_newest_variant(void **state) {
    (void)state;
    struct cache_index index;
    struct cache_entry *entries = calloc(KEYS, sizeof *entries);
    assert_true(index_init(&index, &memory_system) && entries);
    for (size_t i = 0; i < KEYS; i++) {
        entries[i].id = (struct entry_id){hash_of(i / 4), UINT64_C(7) << 32 | i % 4, i};
        entries[i].item.uses = i % 4 != 2;
        index_add(&index, &entries[i]);
    }
    assert_in_range(index.capacity, KEYS, 2 * KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        const struct entry_id *id = &entries[i].id;
        assert_ptr_equal(index_find_id(&index, id), &entries[i]);
        assert_ptr_equal(index_find(&index, id->key, id->variant, VARIANT_BEFORE_VARY),
                         &entries[i | 3]);
        assert_null(index_find(&index, id->key, 0, VARIANT_BEFORE_VARY));
        assert_ptr_equal(index_find_surplus(&index, id->key, 4), &entries[i - i % 4 + 2]);
        assert_null(index_find_surplus(&index, id->key, 5));
    }
    for (size_t i = 0; i < KEYS; i += 2)
        index_remove(&index, &entries[i]);
    for (size_t i = 0; i < KEYS; i++)
        assert_int_equal(index_find_id(&index, &entries[i].id) != NULL, i % 2);
    index_release(&index);
    free(entries);
}

static const struct record response = {
    .key = TEXT_INIT("key"), .url = TEXT_INIT("a.test/dir/page"), .tags = TEXT_INIT("red blue ")};

static void a_purge_covers_what_it_names_and_was_stored_before_it(void **state) {
    (void)state;
    const struct {
        struct purge purge;
        enum purge_effect effect;
    } cases[] = {
        {{PURGE_KEY, TEXT("key"), false}, PURGE_REMOVES},
        {{PURGE_URL, TEXT("key"), false}, PURGE_MISSES},
        {{PURGE_URL, TEXT("a.test/dir/"), false}, PURGE_MISSES},
        {{PURGE_URL_PREFIX, TEXT("a.test/dir/"), true}, PURGE_EXPIRES},
        {{PURGE_KEY_PREFIX, TEXT(""), false}, PURGE_REMOVES},
        {{PURGE_TAG, TEXT("blue"), false}, PURGE_REMOVES},
        {{PURGE_TAG, TEXT("blu"), false}, PURGE_MISSES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct purge_log log;
        purge_log_init(&log, &memory_system, 1);
        purge_log_add(&log, &cases[i].purge, 10);
        assert_int_equal(purge_log_judge(&log, &response, 9), cases[i].effect);
        assert_int_equal(purge_log_judge(&log, &response, 10), PURGE_MISSES);
        purge_log_release(&log);
    }
}

static void a_saved_log_keeps_a_hard_purge_behind_a_soft_one(void **state) {
    (void)state;
    struct purge_log log, again;
    char storage[200];
    struct buffer saved = buffer_over(storage, sizeof storage);
    purge_log_init(&log, &memory_system, 1);
    purge_log_init(&again, &memory_system, 2);
    purge_log_add(&log, &(struct purge){PURGE_TAG, TEXT("red"), false}, 10);
    purge_log_add(&log, &(struct purge){PURGE_TAG, TEXT("red"), true}, 20);
    purge_log_write(&log, &saved);
    assert_true(purge_log_read(&again, buffer_text(&saved)));
    assert_int_equal(purge_log_judge(&again, &response, 5), PURGE_REMOVES);
    assert_int_equal(purge_log_judge(&again, &response, 15), PURGE_EXPIRES);
    purge_log_retire(&again, 20);
    assert_int_equal(again.bytes, 0);
    purge_log_release(&log);
    purge_log_release(&again);
}

static void a_full_log_takes_its_forgotten_purges_to_cover_everything(void **state) {
    (void)state;
    struct purge_log log;
    purge_log_init(&log, &memory_system, 1);
    for (uint64_t stamp = 1; stamp < 100000; stamp++)
        purge_log_add(&log, &(struct purge){PURGE_URL, text_of_bytes(&stamp, sizeof stamp), false},
                      stamp);
    assert_true(log.bytes <= PURGE_LOG_BYTES);
    assert_int_equal(purge_log_judge(&log, &response, 5), PURGE_REMOVES);
    assert_int_equal(purge_log_judge(&log, &response, 99000), PURGE_MISSES);
    purge_log_release(&log);
}

#define TEST(name) cmocka_unit_test(name)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_skewed_trace_has_more_hits_than_with_lru),
        TEST(a_scan_leaves_the_items_that_are_in_demand),
        TEST(an_item_that_comes_back_soon_skips_the_small_queue),
        TEST(the_index_finds_each_entry_as_it_grows_and_the_newest_variant),
        TEST(a_purge_covers_what_it_names_and_was_stored_before_it),
        TEST(a_saved_log_keeps_a_hard_purge_behind_a_soft_one),
        TEST(a_full_log_takes_its_forgotten_purges_to_cover_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
