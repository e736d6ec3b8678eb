/* Arenas, vectors, tables and the recycler. */
#include "support.h"

#include "base/recycler.h"
#include "base/table.h"
#include "base/vector.h"

#include <stdalign.h>

static void arena_allocations_are_aligned_and_apart(void **state) {
    (void)state;
    struct arena arena;
    alignas(max_align_t) char storage[100];
    char *blocks[200];
    arena_init(&arena, &memory_system, MIB);
    arena_seed(&arena, storage, sizeof storage);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = arena_alloc(&arena, i * 13);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        memset(blocks[i], (int)i, i * 13);
    }
    assert_ptr_equal(blocks[0], storage);
    for (size_t i = 1; i < COUNT_OF(blocks); i++)
        assert_true(blocks[i][0] == (char)i && blocks[i][i * 13 - 1] == (char)i);
    arena_release(&arena);
}

static void an_arena_gives_out_its_limit_and_no_more(void **state) {
    (void)state;
    static const size_t limits[] = {KIB, 4 * KIB, 64 * KIB, 100 * KIB};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct arena arena;
        size_t given = 0;
        arena_init(&arena, &memory_system, limits[i]);
        assert_null(arena_alloc(&arena, SIZE_MAX));
        assert_null(arena_array(&arena, SIZE_MAX / 2 + 2, 2));
        while (given <= limits[i] && arena_alloc(&arena, 64))
            given += 64;
        arena_release(&arena);
        assert_int_equal(given, limits[i]);
    }
}

static void append_one(void *number) {
    *(int *)number = *(int *)number * 10 + 1;
}

static void append_two(void *number) {
    *(int *)number = *(int *)number * 10 + 2;
}

static void hooks_run_newest_first_or_at_once_on_failure(void **state) {
    (void)state;
    size_t allowed = 1;
    struct memory memory = memory_allowing(&allowed);
    struct arena arena;
    int order = 0;
    arena_init(&arena, &memory, MIB);
    assert_true(arena_on_release(&arena, append_one, &order));
    assert_true(arena_on_release(&arena, append_two, &order));
    arena_release(&arena);
    assert_int_equal(order, 21);
    assert_false(arena_on_release(&arena, append_one, &order));
    assert_int_equal(order, 211);
}

static void a_vector_keeps_its_items_until_memory_runs_out(void **state) {
    (void)state;
    struct arena arena;
    VECTOR(uint32_t) numbers = {0};
    arena_init(&arena, &memory_system, 16 * KIB);
    while (VECTOR_PUSH(&arena, &numbers, numbers.count))
        assert_true(numbers.count <= numbers.capacity);
    assert_true(numbers.count >= 1024);
    for (uint32_t i = 0; i < numbers.count; i++)
        assert_int_equal(numbers.items[i], i);
    arena_release(&arena);
}

static void compare_table_with_array(uint64_t secret) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    char values[2];
    void *model[256] = {0};
    size_t count = 0;
    size_t allowed = 0;
    uint64_t seed = 1;
    struct memory memory = memory_allowing(&allowed);
    struct table table;
    table_init(&table, &memory, secret);
    for (size_t step = 0; step < 50000; step++) {
        size_t index = random_below(&seed, COUNT_OF(model));
        struct text key = {letters + index % 16, 1 + index / 16};
        assert_ptr_equal(table_find(&table, key), model[index]);
        count -= model[index] != NULL;
        allowed = random_below(&seed, 4) == 0;
        if (random_below(&seed, 2)) {
            table_remove(&table, key);
            model[index] = NULL;
        } else if (table_put(&table, key, &values[step % 2])) {
            model[index] = &values[step % 2];
        }
        count += model[index] != NULL;
        assert_int_equal(table.count, count);
    }
    assert_true(count > 64);
    table_release(&table);
}

static void a_table_agrees_with_an_array_even_when_growth_fails(void **state) {
    (void)state;
    compare_table_with_array(0);
    compare_table_with_array(7);
}

/* The published vectors for SipHash-1-3: the key is the bytes 0 to 15, the input 0 to length - 1.
 */
static void siphash_matches_its_test_vectors(void **state) {
    (void)state;
    static const struct {
        size_t length;
        uint64_t hash;
    } vectors[] = {{0, 0xabac0158050fc4dc}, {1, 0xc9f49bf37d57ca93},  {2, 0x82cb9b024dc7d44d},
                   {3, 0x8bf80ab8e7ddf7fb}, {4, 0xcf75576088d38328},  {5, 0xdef9d52f49533b67},
                   {6, 0xc50d2b50c59f22a7}, {7, 0xd3927d989bb11140},  {8, 0x369095118d299a8e},
                   {9, 0x25a48eb36c063de4}, {15, 0xd320d86d2a519956}, {16, 0xcc4fdd1a7d908b66},
                   {63, 0x9d199062b7bbb3a8}};
    char input[64];
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = (char)i;
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        assert_int_equal(siphash((struct text){input, vectors[i].length}, 0x0706050403020100,
                                 0x0f0e0d0c0b0a0908),
                         vectors[i].hash);
}

static void *resize_counting(void *user, void *pointer, size_t size) {
    *(size_t *)user += (size_t)(pointer == NULL) - (size_t)(size == 0);
    return memory_system.resize(NULL, pointer, size);
}

static void recycled_blocks_keep_their_bytes_and_are_all_freed(void **state) {
    (void)state;
    size_t held = 0;
    struct memory memory = {resize_counting, &held};
    struct recycler recycler = {.source = &memory};
    unsigned char *blocks[64] = {0};
    size_t sizes[64] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t i = random_below(&seed, COUNT_OF(blocks));
        size_t size = random_below(&seed, 700);
        bool resizes = random_below(&seed, 4) == 0;
        if (!resizes)
            recycler_free(blocks[i], &recycler);
        blocks[i] = resizes ? recycler_realloc(blocks[i], size, &recycler)
                            : recycler_calloc(1, size, &recycler);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        for (size_t at = 0; at < (resizes ? MIN(size, sizes[i]) : size); at++)
            assert_int_equal(blocks[i][at], resizes ? i + 1 : 0);
        memset(blocks[i], (int)i + 1, sizes[i] = size);
    }
    assert_null(recycler_calloc(SIZE_MAX / 2, 4, &recycler));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        recycler_free(blocks[i], &recycler);
    recycler_empty(&recycler);
    assert_int_equal(held, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_allocations_are_aligned_and_apart),
        cmocka_unit_test(an_arena_gives_out_its_limit_and_no_more),
        cmocka_unit_test(hooks_run_newest_first_or_at_once_on_failure),
        cmocka_unit_test(a_vector_keeps_its_items_until_memory_runs_out),
        cmocka_unit_test(a_table_agrees_with_an_array_even_when_growth_fails),
        cmocka_unit_test(recycled_blocks_keep_their_bytes_and_are_all_freed),
        cmocka_unit_test(siphash_matches_its_test_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
