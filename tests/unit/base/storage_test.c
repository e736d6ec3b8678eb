/* Arenas, vectors and tables. */
#include "support.h"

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

static void a_table_agrees_with_an_array_even_when_growth_fails(void **state) {
    (void)state;
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    char values[2];
    void *model[256] = {0};
    size_t count = 0;
    size_t allowed = 0;
    uint64_t seed = 1;
    struct memory memory = memory_allowing(&allowed);
    struct table table;
    table_init(&table, &memory, 7);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_allocations_are_aligned_and_apart),
        cmocka_unit_test(an_arena_gives_out_its_limit_and_no_more),
        cmocka_unit_test(hooks_run_newest_first_or_at_once_on_failure),
        cmocka_unit_test(a_vector_keeps_its_items_until_memory_runs_out),
        cmocka_unit_test(a_table_agrees_with_an_array_even_when_growth_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
