/* Views, the cursor, the buffer and problems. */
#include "support.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/problem.h"

static void views_are_split_trimmed_and_compared(void **state) {
    (void)state;
    struct text rest = TEXT(" a\t,,b");
    assert_text(text_trim(text_split(&rest, ',')), "a");
    assert_text(text_split(&rest, ','), "");
    assert_text(text_split(&rest, ','), "b");
    assert_int_equal(rest.length, 0);
    assert_int_equal(text_find_last(TEXT("a.b.c"), '.'), 3);
    assert_true(text_compare(TEXT("a"), TEXT("ab")) < 0);
    assert_true(text_compare(TEXT("\xff"), TEXT("ab")) > 0);
    assert_true(text_equal_caseless(TEXT("Host"), TEXT("hOST")));
    assert_false(text_equal_caseless(TEXT("["), TEXT("{")));
}

static void a_lower_case_copy_is_whole_or_absent(void **state) {
    (void)state;
    char storage[3];
    assert_text(text_lower_into(TEXT("A[z"), storage, sizeof storage), "a[z");
    assert_non_null(text_lower_into(TEXT_NONE, storage, sizeof storage).data);
    assert_null(text_lower_into(TEXT("ABCD"), storage, sizeof storage).data);
}

static void numbers_end_at_64_bits(void **state) {
    (void)state;
    uint64_t number;
    assert_true(text_to_number(TEXT("18446744073709551615"), &number));
    assert_true(number == UINT64_MAX);
    assert_false(text_to_number(TEXT("18446744073709551616"), &number));
    assert_false(text_to_number(TEXT("1 "), &number));
    assert_false(text_to_number(TEXT_NONE, &number));
}

static void a_failed_read_moves_nothing(void **state) {
    (void)state;
    struct cursor cursor = cursor_of(TEXT("99999999999999999999"));
    struct text taken;
    uint64_t number;
    assert_false(cursor_number(&cursor, &number));
    assert_false(cursor_take(&cursor, 21, &taken));
    assert_false(cursor_integer(&cursor, 9, &number));
    assert_false(cursor_accept_text(&cursor, TEXT("98")));
    assert_int_equal(cursor.rest.length, 20);
}

static void a_cursor_reads_unsigned_bytes_up_to_its_end(void **state) {
    (void)state;
    struct cursor cursor = cursor_of(TEXT("\x80\x01\xff"));
    uint64_t number;
    assert_true(cursor_integer(&cursor, 2, &number));
    assert_int_equal(number, 0x8001);
    assert_int_equal(cursor_next(&cursor), 0xff);
    assert_true(cursor_next(&cursor) == CURSOR_END);
    assert_false(cursor_accept(&cursor, '\xff'));
}

static void a_buffer_stays_failed_until_cleared(void **state) {
    (void)state;
    char storage[4];
    struct buffer out = buffer_over(storage, sizeof storage);
    buffer_append(&out, TEXT("abc"));
    buffer_append(&out, TEXT("de"));
    buffer_append_byte(&out, 'f');
    assert_true(out.failed);
    assert_text(buffer_text(&out), "abc");
    buffer_clear(&out);
    buffer_append_number(&out, 1234);
    assert_false(out.failed);
    assert_null(buffer_string(&out));
}

static void a_buffer_grows_exactly_to_its_limit(void **state) {
    (void)state;
    char storage[4];
    struct buffer out = buffer_growing(storage, sizeof storage, &memory_system, 1000);
    for (size_t i = 0; i < 500; i++)
        buffer_append_hex(&out, TEXT("\xa0"));
    assert_false(out.failed);
    assert_text(text_head(buffer_text(&out), 6), "a0a0a0");
    assert_null(buffer_reserve(&out, 1));
    assert_int_equal(out.capacity, 1000);
    buffer_release(&out);
}

static void a_buffer_keeps_its_contents_when_memory_runs_out(void **state) {
    (void)state;
    size_t allowed = 1;
    struct memory memory = memory_allowing(&allowed);
    struct buffer out = buffer_growing(NULL, 0, &memory, SIZE_MAX);
    buffer_append_number(&out, UINT64_MAX);
    assert_null(buffer_reserve(&out, KIB));
    assert_text(buffer_text(&out), "18446744073709551615");
    buffer_release(&out);
}

static void formatting_keeps_the_part_that_fits(void **state) {
    (void)state;
    char storage[6];
    struct buffer out = buffer_over(storage, sizeof storage);
    buffer_format(&out, "%d", 12);
    assert_false(out.failed);
    buffer_format(&out, "%s", "abcdef");
    assert_true(out.failed);
    assert_text(buffer_text(&out), "12abc");
}

static void a_problem_is_one_line_and_can_quote_itself(void **state) {
    (void)state;
    struct problem problem;
    assert_false(problem_set(&problem, "a\nb"));
    assert_false(problem_set(&problem, "in c: %s", problem.message));
    assert_string_equal(problem.message, "in c: a?b");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_are_split_trimmed_and_compared),
        cmocka_unit_test(a_lower_case_copy_is_whole_or_absent),
        cmocka_unit_test(numbers_end_at_64_bits),
        cmocka_unit_test(a_failed_read_moves_nothing),
        cmocka_unit_test(a_cursor_reads_unsigned_bytes_up_to_its_end),
        cmocka_unit_test(a_buffer_stays_failed_until_cleared),
        cmocka_unit_test(a_buffer_grows_exactly_to_its_limit),
        cmocka_unit_test(a_buffer_keeps_its_contents_when_memory_runs_out),
        cmocka_unit_test(formatting_keeps_the_part_that_fits),
        cmocka_unit_test(a_problem_is_one_line_and_can_quote_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
