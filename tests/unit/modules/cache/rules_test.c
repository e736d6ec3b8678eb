/* The rules of RFC 9111, RFC 5861 and RFC 9213, by section. */
#include "../../base/support.h"

#include "modules/cache/rules/freshness.h"
#include "modules/cache/rules/validation.h"
#include "modules/cache/rules/vary.h"

#include <edge/cache.h>

#define NOW (INT64_C(784111777) * 1000)
#define TODAY "Sun, 06 Nov 1994 08:49:37 GMT"
#define IN_A_MINUTE "Sun, 06 Nov 1994 08:50:37 GMT"
#define A_MINUTE_AGO "Sun, 06 Nov 1994 08:48:37 GMT"
#define CONTROL "Cache-Control: "
#define UNSTORED INT64_MIN

static struct arena arena;
static struct storage_rules rules;

/* The lines are set apart by "|". */
static const struct fields *fields_of(const char *lines) {
    struct fields *fields = ARENA_NEW(&arena, struct fields);
    assert_non_null(fields);
    for (struct text rest = text_of(lines); rest.length;) {
        struct text value = text_split(&rest, '|');
        struct text name = text_split(&value, ':');
        assert_true(fields_add(fields, &arena,
                               (struct field){name, text_trim(value), field_identify(name)}));
    }
    return fields;
}

static const char *judge(const char *request, int status, const char *lines,
                         struct freshness *freshness) {
    struct received response = {fields_of(request), fields_of(lines), status, false, NOW, NOW};
    return response_judge(&rules, &response, freshness);
}

static int64_t seconds_fresh(int status, const char *lines) {
    struct freshness freshness;
    return judge("", status, lines, &freshness) ? UNSTORED : freshness_left(&freshness, NOW) / 1000;
}

static struct freshness stored(const char *lines) {
    struct freshness freshness;
    assert_null(judge("", 200, lines, &freshness));
    return freshness;
}

struct example {
    const char *lines;
    int64_t seconds;
};

static void check_examples(const struct example *examples, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (seconds_fresh(200, examples[i].lines) != examples[i].seconds)
            fail_msg("%s: %lld", examples[i].lines,
                     (long long)seconds_fresh(200, examples[i].lines));
}

#define FRESH_FOR(...)                                    \
    check_examples((const struct example[]){__VA_ARGS__}, \
                   COUNT_OF(((const struct example[]){__VA_ARGS__})))

static void give_lifetime(int status, int64_t seconds) {
    assert_true(
        VECTOR_PUSH(&arena, &rules.lifetimes, (struct lifetime_rule){status, seconds * 1000}));
}

static int set_up(void **state) {
    (void)state;
    arena_init(&arena, &memory_system, SIZE_MAX);
    rules = (struct storage_rules){0};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    arena_release(&arena);
    return 0;
}

static void s1_2_2_seconds_that_overflow_are_two_to_the_31st(void **state) {
    (void)state;
    FRESH_FOR({CONTROL "max-age=2147483647", 2147483647},
              {CONTROL "max-age=2147483649", MOST_SECONDS},
              {CONTROL "max-age=99999999999999999999999", MOST_SECONDS},
              {CONTROL "max-age=99999999999|Age: 99999999999999999999999", UNSTORED});
}

static void s3_only_final_and_whole_responses_are_stored(void **state) {
    (void)state;
    const int refused[] = {100, 103, 206, 304, 412, 416};
    const int taken[] = {200, 203, 204, 299, 301, 302, 307, 400, 404, 499, 500, 503, 599};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_true(seconds_fresh(refused[i], CONTROL "max-age=9") == UNSTORED);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        assert_int_equal(seconds_fresh(taken[i], CONTROL "max-age=9"), 9);
}

static void s3_no_store_and_private_keep_a_response_out_whatever_else_is_said(void **state) {
    (void)state;
    give_lifetime(0, 60);
    FRESH_FOR({"", 60}, {CONTROL "no-store", UNSTORED}, {CONTROL "No-StOrE, max-age=9", UNSTORED},
              {CONTROL "public, max-age=9|" CONTROL "private", UNSTORED},
              {CONTROL "max-age=9, private=\"X-A\"", UNSTORED},
              {CONTROL "max-age=9; private", UNSTORED},
              {CONTROL "private|X-Accel-Expires: 9", UNSTORED}, {"Set-Cookie: a=1", UNSTORED},
              {CONTROL "a=\"no-store, private\"", 60}, {CONTROL "a=\"unclosed, private", UNSTORED},
              {CONTROL "no-stores, not-private", 60});
}

static void s3_1_only_fields_for_one_hop_or_one_client_are_left_out(void **state) {
    (void)state;
    const struct fields *all = fields_of(
        "X-Unknown: 1|Connection: x-hop|X-Hop: 1|Keep-Alive: 1|Transfer-Encoding: chunked|Upgrade: "
        "a|"
        "Proxy-Authenticate: a|Proxy-Authentication-Info: a|Proxy-Authorization: a|Set-Cookie: a");
    VECTOR_FOR_EACH (const struct field, field, all)
        assert_int_equal(field_is_storable(field, all), field == all->items);
}

static void s3_2_an_update_replaces_fields_by_name_but_not_those_of_the_bytes(void **state) {
    (void)state;
    struct fields merged = {0};
    assert_true(validation_merge(
        fields_of("A: 1|a: 2|B: 1|Content-Encoding: gzip|ETag: W/\"x\"|Age: 9|Date: " A_MINUTE_AGO),
        fields_of(
            "A: 3|C: 1|C: 2|Content-Length: 5|Content-Encoding: br|ETag: \"x\"|Connection: D|D: 1"),
        &merged, &arena));
    const struct fields *expected =
        fields_of("B: 1|Content-Encoding: gzip|ETag: W/\"x\"|A: 3|C: 1|C: 2");
    assert_int_equal(merged.count, expected->count);
    for (size_t i = 0; i < merged.count; i++)
        assert_true(text_equal(merged.items[i].name, expected->items[i].name) &&
                    text_equal(merged.items[i].value, expected->items[i].value));
}

static void s3_5_a_response_to_credentials_needs_leave_to_be_shared(void **state) {
    (void)state;
    struct freshness freshness;
    const char *user = "Authorization: Basic YTpi";
    assert_non_null(judge(user, 200, CONTROL "max-age=9", &freshness));
    assert_non_null(judge(user, 200, CONTROL "max-age=9, proxy-revalidate", &freshness));
    assert_null(judge(user, 200, CONTROL "max-age=9, public", &freshness));
    assert_null(judge(user, 200, CONTROL "max-age=9, must-revalidate", &freshness));
    assert_null(judge(user, 200, CONTROL "s-maxage=9", &freshness));
    rules.keys_by_credentials = true;
    assert_null(judge(user, 200, CONTROL "max-age=9", &freshness));
}

static bool selects_alike(const char *vary, const char *first, const char *second) {
    char storage[3][200];
    struct buffer names = buffer_over(storage[0], sizeof *storage);
    struct buffer a = buffer_over(storage[1], sizeof *storage);
    struct buffer b = buffer_over(storage[2], sizeof *storage);
    vary_write_names(fields_of(vary), &names);
    vary_write_selector(buffer_text(&names), fields_of(first), &a);
    vary_write_selector(buffer_text(&names), fields_of(second), &b);
    return text_equal(buffer_text(&a), buffer_text(&b));
}

static void s4_1_requests_match_only_if_every_named_field_does(void **state) {
    (void)state;
    assert_true(selects_alike("Vary: A", "a: 1|B: 1", "A: 1|B: 2"));
    assert_true(selects_alike("Vary: A", "A: 1|A: 2", "A: 1, 2"));
    assert_true(selects_alike("Vary: Accept-Encoding", "Accept-Encoding: GZIP ,, br ; q=1",
                              "Accept-Encoding: gzip|Accept-Encoding: br;q=1"));
    assert_false(selects_alike("Vary: A", "A:", ""));
    assert_false(selects_alike("Vary: A", "A: x", "A: X"));
    assert_false(selects_alike("Vary: A|Vary: B", "A: 1|B: 1", "A: 1|B: 2"));
    assert_false(selects_alike("Vary: A, B", "A: 1", "B: 1"));
    assert_false(selects_alike("Vary: A, B", "A: 1|B: 23", "A: 12|B: 3"));
    assert_false(selects_alike("Vary: X-A", "X_A: 1", "") ||
                 selects_alike("Vary: X-A", "X_A: 1", "X-A: 1"));
}

static void s4_1_a_star_matches_nothing(void **state) {
    (void)state;
    give_lifetime(0, 60);
    FRESH_FOR({"Vary: *", UNSTORED}, {"Vary: A, *", UNSTORED}, {"Vary:|Vary: , *", UNSTORED},
              {"Vary: A B", UNSTORED}, {"Vary: X-Forwarded-For", UNSTORED}, {"Vary: , A", 60});
}

static void s4_2_dates_are_read_in_any_case_and_only_in_gmt(void **state) {
    (void)state;
    FRESH_FOR({"Expires: " IN_A_MINUTE, 60}, {"Expires: SUN, 06 nov 1994 08:50:37 gmt", 60},
              {"Expires: Sunday, 06-Nov-94 08:50:37 GMT", 60},
              {"Expires: Sun Nov  6 08:50:37 1994", 60},
              {"Expires: Sun, 06 Nov 1994 08:50:37 UTC", UNSTORED},
              {"Expires: Sun, 06 Nov 1994 18:50:37 +0100", UNSTORED});
}

static void s4_2_1_the_lifetime_comes_from_the_first_source_that_has_one(void **state) {
    (void)state;
    give_lifetime(200, 1000);
    FRESH_FOR({CONTROL "max-age=5, s-maxage=7|Expires: " IN_A_MINUTE, 7},
              {CONTROL "s-maxage=5, max-age=7", 5}, {CONTROL "max-age=5|Expires: 0", 5},
              {CONTROL "max-age=0|Expires: " IN_A_MINUTE, UNSTORED},
              {"Date: " IN_A_MINUTE "|Expires: Sun, 06 Nov 1994 08:50:47 GMT", 10},
              {"Date: soon|Expires: " IN_A_MINUTE, 60}, {CONTROL "public", 1000},
              {"Age: 5000", 1000}, {CONTROL "no-cache|X-Accel-Expires: 3|Age: 50", 3},
              {"X-Accel-Expires: @784111787", 10}, {"X-Accel-Expires: @5", UNSTORED},
              {"X-Accel-Expires: x", 1000});
    assert_true(seconds_fresh(404, "") == UNSTORED);
}

static void s4_2_1_a_lifetime_that_is_in_doubt_is_over(void **state) {
    (void)state;
    give_lifetime(0, 1000);
    FRESH_FOR({CONTROL "max-age=-5", UNSTORED}, {CONTROL "max-age=5.0", UNSTORED},
              {CONTROL "max-age", UNSTORED}, {CONTROL "max-age='5'", UNSTORED},
              {CONTROL "max-age = 5", UNSTORED}, {CONTROL "max-age=5, max-age=9", UNSTORED},
              {CONTROL "max-age=5|" CONTROL "max-age=5", 5}, {"Expires: 0", UNSTORED},
              {"Expires:", UNSTORED}, {"Expires: " IN_A_MINUTE "|Expires: " TODAY, UNSTORED});
}

static void s4_2_2_heuristics_are_asked_for_and_yield_to_a_stated_lifetime(void **state) {
    (void)state;
    const char *modified = "Last-Modified: " A_MINUTE_AGO;
    assert_true(seconds_fresh(200, modified) == UNSTORED);
    rules.heuristic_percent = 10;
    assert_int_equal(seconds_fresh(410, modified), 6);
    assert_true(seconds_fresh(302, modified) == UNSTORED &&
                seconds_fresh(500, modified) == UNSTORED);
    assert_int_equal(seconds_fresh(599, CONTROL "public|Last-Modified: " A_MINUTE_AGO), 6);
    FRESH_FOR({"Last-Modified: " A_MINUTE_AGO "|Expires: 0", UNSTORED},
              {"Last-Modified: " IN_A_MINUTE, UNSTORED},
              {"Last-Modified: Thu, 01 Jan 1970 00:00:00 GMT", 86400});
}

static void s4_2_3_age_counts_the_date_the_field_the_delay_and_the_stay(void **state) {
    (void)state;
    struct freshness freshness;
    struct received slow = {
        fields_of(""), fields_of(CONTROL "max-age=99|Age: 10"), 200, false, NOW - 2500, NOW};
    assert_null(response_judge(&rules, &slow, &freshness));
    assert_int_equal(freshness_age(&freshness, NOW + 4000), 16500);
    FRESH_FOR({CONTROL "max-age=99|Age: 10|Date: " A_MINUTE_AGO, 39},
              {CONTROL "max-age=99|Age: 70|Date: " A_MINUTE_AGO, 29},
              {CONTROL "max-age=99|Date: " IN_A_MINUTE, 99});
    freshness = stored(CONTROL "max-age=10");
    assert_true(freshness_left(&freshness, NOW + 9999) > 0 &&
                freshness_left(&freshness, NOW + 10000) <= 0);
    assert_true(freshness_left(&freshness, NOW - 3600000) <= 0);
}

static void s4_2_4_no_setting_overrules_a_ban_on_stale_use(void **state) {
    (void)state;
    const char *const strict[] = {
        CONTROL "max-age=1, must-revalidate, stale-if-error=99, stale-while-revalidate=99",
        CONTROL "max-age=1, proxy-revalidate", CONTROL "s-maxage=1",
        CONTROL "no-cache, max-age=99|ETag: \"a\""};
    struct cache_control any_age = cache_control_read(fields_of(CONTROL "max-stale"));
    rules.revalidates = true;
    for (size_t i = 0; i < COUNT_OF(strict); i++) {
        struct freshness freshness = stored(strict[i]);
        assert_false(
            stale_is_allowed_on_error(&freshness, NOW + 5000, EDGE_STALE_ERROR, 502, FROM_FAILURE));
        assert_false(stale_is_allowed_while_revalidating(&freshness, NOW + 5000));
        assert_false(freshness_satisfies(&freshness, &any_age, NOW + 5000));
    }
    struct freshness plain = stored(CONTROL "max-age=1");
    assert_true(stale_is_allowed_on_error(&plain, NOW + 5000, EDGE_STALE_ERROR, 502, FROM_FAILURE));
    assert_false(
        stale_is_allowed_on_error(&plain, NOW + 5000, EDGE_STALE_ERROR, 502, FROM_UPSTREAM));
    assert_false(stale_is_allowed_on_error(&plain, NOW + 5000, 0, 502, FROM_FAILURE));
}

static void s4_3_1_validation_sends_both_validators(void **state) {
    (void)state;
    struct field sent[2];
    assert_int_equal(validation_conditions(fields_of("Date: " TODAY), sent), 0);
    assert_int_equal(
        validation_conditions(fields_of("Last-Modified: " TODAY "|ETag: W/\"a\""), sent), 2);
    assert_true(sent[0].id == FIELD_IF_NONE_MATCH && text_equal(sent[0].value, TEXT("W/\"a\"")));
    assert_true(sent[1].id == FIELD_IF_MODIFIED_SINCE && text_equal(sent[1].value, TEXT(TODAY)));
}

static void s4_3_2_a_clients_tag_goes_before_its_date(void **state) {
    (void)state;
    const struct fields *response = fields_of("ETag: W/\"a\"|Last-Modified: " TODAY);
    assert_true(client_has_response(
        fields_of("If-None-Match: \"b\", \"a\"|If-Modified-Since: " A_MINUTE_AGO), response));
    assert_false(
        client_has_response(fields_of("If-None-Match: \"b\"|If-Modified-Since: " TODAY), response));
    assert_true(client_has_response(fields_of("If-Modified-Since: " IN_A_MINUTE), response));
    assert_false(client_has_response(fields_of("If-Modified-Since: " A_MINUTE_AGO), response));
    assert_true(
        client_has_response(fields_of("If-Modified-Since: " TODAY), fields_of("Date: " TODAY)));
    assert_false(client_has_response(fields_of("If-Modified-Since: " TODAY), fields_of("")));
}

static int range_status(const char *condition, const char *response) {
    struct validators validators = strong_validators(fields_of(response));
    struct byte_ranges ranges;
    const char *lines =
        arena_join(&arena, TEXT("Range: bytes=0-0|If-Range: "), text_of(condition)).data;
    return ranges_evaluate(fields_of(lines), &validators, 9, &ranges);
}

static void s4_3_2_if_range_takes_only_a_strong_validator(void **state) {
    (void)state;
    assert_int_equal(range_status("\"a\"", "ETag: \"a\""), 206);
    assert_int_equal(range_status("W/\"a\"", "ETag: W/\"a\""), 200);
    assert_int_equal(range_status(TODAY, "Last-Modified: " TODAY "|Date: " IN_A_MINUTE), 206);
    assert_int_equal(range_status(TODAY, "Last-Modified: " TODAY "|Date: " TODAY), 200);
    assert_int_equal(range_status("", ""), 200);
}

static void s4_3_4_a_304_updates_only_the_response_that_it_names(void **state) {
    (void)state;
    const struct fields *response = fields_of("ETag: \"a\"|Last-Modified: " TODAY);
    assert_true(validation_confirms(response, fields_of("ETag: \"a\"")));
    assert_true(validation_confirms(response, fields_of("Last-Modified: " TODAY)));
    assert_false(validation_confirms(response, fields_of("ETag: \"b\"|Last-Modified: " TODAY)));
    assert_false(validation_confirms(response, fields_of("Last-Modified: " IN_A_MINUTE)));
}

static void s5_1_age_is_its_first_member_and_ignored_if_not_valid(void **state) {
    (void)state;
    FRESH_FOR({CONTROL "max-age=99|Age: 9, 50", 90}, {CONTROL "max-age=99|Age: 9|Age: 50", 90},
              {CONTROL "max-age=99|Age: -9", 99}, {CONTROL "max-age=99|Age: 9.0", 99},
              {CONTROL "max-age=99|Age: abc", 99}, {CONTROL "max-age=99|Age: 99", UNSTORED});
}

static void s5_2_directives_have_any_case_either_form_and_unknown_company(void **state) {
    (void)state;
    FRESH_FOR({CONTROL "MAX-AGE=5", 5}, {CONTROL "max-age=\"5\"", 5}, {CONTROL "max-age=005", 5},
              {CONTROL ", a, b=c,,max-age=5 ,", 5}, {CONTROL "a=\"\\\", max-age=9\", max-age=5", 5},
              {CONTROL "max-age=5|Pragma: no-cache", 5});
}

static bool satisfies(const char *request, int64_t seconds_later) {
    struct freshness freshness = stored(CONTROL "max-age=100");
    struct cache_control asked = cache_control_read(fields_of(request));
    return freshness_satisfies(&freshness, &asked, NOW + seconds_later * 1000);
}

static void s5_2_1_a_request_can_ask_for_more_or_less_freshness(void **state) {
    (void)state;
    assert_true(satisfies("", 99) && !satisfies("", 100));
    assert_true(satisfies(CONTROL "max-age=10", 10) && !satisfies(CONTROL "max-age=10", 11));
    assert_true(satisfies(CONTROL "min-fresh=10", 89) && !satisfies(CONTROL "min-fresh=10", 91));
    assert_true(satisfies(CONTROL "max-stale=10", 110) && !satisfies(CONTROL "max-stale=10", 111));
    assert_true(satisfies(CONTROL "max-stale", 9999) && !satisfies(CONTROL "no-cache", 0));
    assert_false(request_allows_storing(fields_of(CONTROL "no-store")));
    assert_true(
        request_allows_storing(fields_of(CONTROL "no-cache|Connection: close, TE|TE: trailers")));
}

static void s5_2_2_3_must_understand_lifts_no_store_for_a_known_status(void **state) {
    (void)state;
    assert_int_equal(seconds_fresh(200, CONTROL "max-age=5, no-store, must-understand"), 5);
    assert_true(seconds_fresh(599, CONTROL "max-age=5, no-store, must-understand") == UNSTORED);
}

static void s5_2_2_4_no_cache_is_stored_only_to_be_validated(void **state) {
    (void)state;
    FRESH_FOR({CONTROL "no-cache, max-age=9|ETag: \"a\"", UNSTORED});
    rules.revalidates = true;
    FRESH_FOR({CONTROL "no-cache, max-age=9|ETag: \"a\"", 0},
              {CONTROL "no-cache=\"A\", max-age=9|ETag: \"a\"", 0}, {CONTROL "no-cache", UNSTORED},
              {"ETag: \"a\"", UNSTORED});
}

static void rfc_5861_each_window_ends_on_time(void **state) {
    (void)state;
    struct freshness freshness =
        stored(CONTROL "s-maxage=10, stale-while-revalidate=5, stale-if-error=20");
    assert_true(stale_is_allowed_while_revalidating(&freshness, NOW + 14999));
    assert_false(stale_is_allowed_while_revalidating(&freshness, NOW + 15000));
    assert_true(stale_is_allowed_on_error(&freshness, NOW + 29999, 0, 503, FROM_UPSTREAM));
    assert_false(stale_is_allowed_on_error(&freshness, NOW + 30000, 0, 503, FROM_UPSTREAM));
    assert_false(stale_is_allowed_on_error(&freshness, NOW + 11000, 0, 501, FROM_UPSTREAM));
}

#define TARGETED CONTROL "max-age=50|CDN-Cache-Control: "

static void rfc_9213_a_valid_targeted_field_replaces_the_others(void **state) {
    (void)state;
    FRESH_FOR({TARGETED "max-age=5", 5}, {TARGETED "private", UNSTORED},
              {TARGETED "none|Expires: " IN_A_MINUTE, UNSTORED},
              {TARGETED "max-age=9, max-age=5;a=b, no-store=?0", 5},
              {TARGETED "max-age=5|Age: 2", 3},
              {TARGETED "a=(1 \"b\");c, d=:YQ==:, e=-1.5, f=g/h, max-age=5", 5},
              {TARGETED "a|CDN-Cache-Control: max-age=5", 5}, {TARGETED "max-age=\"5\"", UNSTORED},
              {TARGETED, 50}, {TARGETED "max-age=5,", 50}, {TARGETED "MAX-AGE=5", 50},
              {TARGETED "max-age =5", 50}, {TARGETED "max-age=5, &", 50});
}

static void an_ignored_header_has_no_say(void **state) {
    (void)state;
    give_lifetime(0, 60);
    rules.ignored = ~0U;
    FRESH_FOR({CONTROL "private|CDN-Cache-Control: no-store|Expires: 0|Set-Cookie: a|Vary: *|"
                       "X-Accel-Expires: 0|X-Accel-Buffering: no|X-Accel-Redirect: /",
               60});
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(s1_2_2_seconds_that_overflow_are_two_to_the_31st),
        TEST(s3_only_final_and_whole_responses_are_stored),
        TEST(s3_no_store_and_private_keep_a_response_out_whatever_else_is_said),
        TEST(s3_1_only_fields_for_one_hop_or_one_client_are_left_out),
        TEST(s3_2_an_update_replaces_fields_by_name_but_not_those_of_the_bytes),
        TEST(s3_5_a_response_to_credentials_needs_leave_to_be_shared),
        TEST(s4_1_requests_match_only_if_every_named_field_does),
        TEST(s4_1_a_star_matches_nothing),
        TEST(s4_2_dates_are_read_in_any_case_and_only_in_gmt),
        TEST(s4_2_1_the_lifetime_comes_from_the_first_source_that_has_one),
        TEST(s4_2_1_a_lifetime_that_is_in_doubt_is_over),
        TEST(s4_2_2_heuristics_are_asked_for_and_yield_to_a_stated_lifetime),
        TEST(s4_2_3_age_counts_the_date_the_field_the_delay_and_the_stay),
        TEST(s4_2_4_no_setting_overrules_a_ban_on_stale_use),
        TEST(s4_3_1_validation_sends_both_validators),
        TEST(s4_3_2_a_clients_tag_goes_before_its_date),
        TEST(s4_3_2_if_range_takes_only_a_strong_validator),
        TEST(s4_3_4_a_304_updates_only_the_response_that_it_names),
        TEST(s5_1_age_is_its_first_member_and_ignored_if_not_valid),
        TEST(s5_2_directives_have_any_case_either_form_and_unknown_company),
        TEST(s5_2_1_a_request_can_ask_for_more_or_less_freshness),
        TEST(s5_2_2_3_must_understand_lifts_no_store_for_a_known_status),
        TEST(s5_2_2_4_no_cache_is_stored_only_to_be_validated),
        TEST(rfc_5861_each_window_ends_on_time),
        TEST(rfc_9213_a_valid_targeted_field_replaces_the_others),
        TEST(an_ignored_header_has_no_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
