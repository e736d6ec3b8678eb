/* Slices and their queue. */
#include "support.h"

#include "base/slice_queue.h"

static void close_file(struct block *block) {
    block->file = 0;
}

static void a_file_lives_until_its_last_slice_goes(void **state) {
    (void)state;
    struct block block = {close_file, 1, 7};
    struct slice rest = {.owner = &block, .offset = UINT32_MAX, .length = 10};
    struct slice front = slice_cut(&rest, 4);
    assert_true(front.offset == UINT32_MAX && front.length == 4);
    assert_true(rest.offset == UINT64_C(4) + UINT32_MAX && rest.length == 6);
    slice_release(&front);
    struct slice all = slice_cut(&rest, SIZE_MAX);
    slice_release(&rest);
    assert_int_equal(block.file, 7);
    slice_release(&all);
    assert_int_equal(block.file, 0);
}

static void keeping_copies_only_borrowed_bytes(void **state) {
    (void)state;
    char bytes[] = "abc";
    struct slice borrowed = slice_borrow(text_of(bytes));
    struct slice copy;
    struct slice shared;
    assert_true(slice_keep(&copy, &memory_system, &borrowed));
    assert_true(slice_keep(&shared, &memory_system, &copy));
    assert_ptr_equal(shared.data, copy.data);
    memset(bytes, 0, sizeof bytes);
    slice_release(&copy);
    assert_text(slice_text(&shared), "abc");
    slice_release(&shared);
}

/* The stream is the bytes 0, 1, 2 and so on, wrapping around. */
static size_t push_some(struct slice_queue *queue, const struct memory *memory, size_t pushed,
                        size_t count) {
    char bytes[16];
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)(pushed + i);
    struct slice slice = slice_borrow((struct text){bytes, count});
    return slice_queue_push(queue, memory, &slice) ? count : 0;
}

static size_t pop_some(struct slice_queue *queue, size_t popped, size_t limit) {
    struct slice slice = slice_queue_pop(queue, limit);
    size_t length = slice.length;
    assert_true(length <= limit);
    for (size_t i = 0; i < length; i++)
        assert_int_equal((uint8_t)slice.data[i], (uint8_t)(popped + i));
    slice_release(&slice);
    return length;
}

static void a_queue_keeps_bytes_in_order_even_when_pushes_fail(void **state) {
    (void)state;
    size_t allowed = 0;
    struct memory memory = memory_allowing(&allowed);
    struct slice_queue queue = {0};
    size_t pushed = 0;
    size_t popped = 0;
    uint64_t seed = 1;
    for (size_t step = 0; step < 20000; step++) {
        size_t count = random_below(&seed, 16);
        allowed = random_below(&seed, 8);
        if (random_below(&seed, 2))
            pushed += push_some(&queue, &memory, pushed, count);
        else
            popped += pop_some(&queue, popped, count);
        assert_int_equal(queue.bytes, pushed - popped);
    }
    assert_true(popped > 20000);
    slice_queue_drop(&queue, queue.bytes - 1);
    assert_int_equal(pop_some(&queue, pushed - 1, SIZE_MAX), 1);
    slice_queue_release(&queue, &memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_lives_until_its_last_slice_goes),
        cmocka_unit_test(keeping_copies_only_borrowed_bytes),
        cmocka_unit_test(a_queue_keeps_bytes_in_order_even_when_pushes_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
