/* What a request's headers choose: dates, conditions, ranges and codings. */
#include "../base/support.h"

#include "http/coding.h"
#include "http/conditional.h"
#include "http/date.h"

#include <time.h>

enum {
    ROUNDS = 20000
};

#define ONE_FIELD(field_id, text) \
    (&(struct fields){&(struct field){.value = (text), .id = (field_id)}, 1, 1})

static const struct validators current = {TEXT_INIT("\"a,b\""), 784111777, DATE_MATCH_EXACT};

/* The C library of Windows knows no date after the year 3000. */
#ifdef _WIN32
#define DAYS 376000
#else
#define DAYS 2900000
#endif

static void dates_agree_with_the_c_library_and_read_back(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        time_t moment = (time_t)(random_below(&seed, DAYS) * 86400 + random_below(&seed, 86400));
        char expected[64];
        char storage[HTTP_DATE_LENGTH];
        struct buffer date = buffer_over(storage, sizeof storage);
        assert_true(
            strftime(expected, sizeof expected, "%a, %d %b %Y %H:%M:%S GMT", gmtime(&moment)));
        http_date_write(moment, &date);
        assert_text(buffer_text(&date), expected);
        int64_t parsed;
        assert_true(http_date_parse(buffer_text(&date), &parsed));
        assert_int_equal(parsed, moment);
    }
}

static void obsolete_dates_are_read_and_broken_ones_are_not(void **state) {
    (void)state;
    static const char *const obsolete[] = {"Sunday, 06-Nov-94 08:49:37 GMT",
                                           "Sun Nov  6 08:49:37 1994"};
    static const char *const broken[] = {"", "Sun, 06 Nov 1994", "Sun, 32 Nov 1994 08:49:37 GMT",
                                         "Sun, 06 Now 1994 08:49:37 GMT",
                                         "Sun, 06 Nov 1994 24:49:37 GMT"};
    int64_t parsed;
    for (size_t i = 0; i < COUNT_OF(obsolete); i++) {
        assert_true(http_date_parse(text_of(obsolete[i]), &parsed));
        assert_int_equal(parsed, current.modified);
    }
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(http_date_parse(text_of(broken[i]), &parsed));
}

static void only_if_none_match_takes_a_weak_tag(void **state) {
    (void)state;
    static const struct {
        const char *list;
        int if_match, if_none_match;
    } cases[] = {
        {"\"x\" , \"a,b\"", 200, 304}, {"*", 200, 304},   {"W/\"a,b\"", 412, 304},
        {"\"a,b", 412, 200},           {"a,b", 412, 200}, {"\"", 412, 200},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text list = text_of(cases[i].list);
        assert_int_equal(preconditions_evaluate(ONE_FIELD(FIELD_IF_MATCH, list), &current),
                         cases[i].if_match);
        assert_int_equal(preconditions_evaluate(ONE_FIELD(FIELD_IF_NONE_MATCH, list), &current),
                         cases[i].if_none_match);
    }
}

static void ranges_lie_within_the_file_and_add_up_to_no_more(void **state) {
    (void)state;
    static const char *const numbers[] = {"",
                                          "0",
                                          "1",
                                          "50",
                                          "99",
                                          "100",
                                          "9223372036854775807",
                                          "18446744073709551615",
                                          "18446744073709551616"};
    size_t partial = 0;
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
        char storage[256];
        struct buffer asked = buffer_over(storage, sizeof storage);
        buffer_append(&asked, TEXT("bytes="));
        for (size_t count = 1 + random_below(&seed, 3); count; count--) {
            const char *first = numbers[random_below(&seed, COUNT_OF(numbers))];
            buffer_format(&asked, "%s-%s,", first, numbers[random_below(&seed, COUNT_OF(numbers))]);
        }
        struct byte_ranges ranges;
        uint64_t left = 100;
        if (ranges_evaluate(ONE_FIELD(FIELD_RANGE, buffer_text(&asked)), &current, left, &ranges) !=
            206)
            continue;
        partial++;
        for (size_t i = 0; i < ranges.count; i++) {
            assert_in_range(ranges.items[i].end, ranges.items[i].start + 1, 100);
            assert_in_range(ranges.items[i].end - ranges.items[i].start, 1, left);
            left -= ranges.items[i].end - ranges.items[i].start;
        }
    }
    assert_true(partial > ROUNDS / 10);
}

static void codings_are_ordered_by_weight_and_then_as_offered(void **state) {
    (void)state;
    static const struct codings offered = {{CODING_BROTLI, CODING_ZSTD, CODING_GZIP}, 3};
    static const char *const cases[][2] = {
        {"", ""},
        {"gzip,zstd,br", "br zstd gzip "},
        {"X-GZIP ; Q=1.000, br;q=0.999", "gzip br "},
        {"*;q=0.2, zstd;q=0.3, br;q=0", "zstd gzip "},
        {"identity;q=0.5, gzip;q=0.5, br;q=0.4", "gzip "},
        {"br;q=1.1, zstd;q=0.0001, gzip;q=", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct codings taken =
            codings_negotiate(&offered, ONE_FIELD(FIELD_ACCEPT_ENCODING, text_of(cases[i][0])));
        char storage[64];
        struct buffer names = buffer_over(storage, sizeof storage);
        for (size_t place = 0; place < taken.count; place++)
            buffer_format(&names, "%s ", coding_name(taken.items[place]).data);
        assert_text(buffer_text(&names), cases[i][1]);
    }
}

static void one_range_too_many_gets_the_whole_resource(void **state) {
    (void)state;
    char storage[256];
    struct buffer list = buffer_over(storage, sizeof storage);
    buffer_append(&list, TEXT("bytes="));
    for (int count = 1; count <= MOST_RANGES + 1; count++) {
        buffer_format(&list, "%d-%d,", count, count);
        struct byte_ranges ranges;
        assert_int_equal(
            ranges_evaluate(ONE_FIELD(FIELD_RANGE, buffer_text(&list)), &current, 100, &ranges),
            count <= MOST_RANGES ? 206 : 200);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_agree_with_the_c_library_and_read_back),
        cmocka_unit_test(obsolete_dates_are_read_and_broken_ones_are_not),
        cmocka_unit_test(only_if_none_match_takes_a_weak_tag),
        cmocka_unit_test(ranges_lie_within_the_file_and_add_up_to_no_more),
        cmocka_unit_test(codings_are_ordered_by_weight_and_then_as_offered),
        cmocka_unit_test(one_range_too_many_gets_the_whole_resource),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
