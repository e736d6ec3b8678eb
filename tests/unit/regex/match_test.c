/* What patterns match, and where their groups lie. */
#include "fixture.h"

#include "regex/engine.h"

static void expect_text(void **state, const char *pattern, struct text subject, const char *spans) {
    char storage[DESCRIPTION_SIZE];
    struct buffer out = buffer_over(storage, sizeof storage);
    describe_match(&out, *state, must_compile(*state, pattern), subject);
    if (!text_equal(buffer_text(&out), text_of(spans)))
        fail_msg("%s gave \"%s\", not \"%s\"", pattern, buffer_string(&out), spans);
}

static void expect(void **state, const char *pattern, const char *subject, const char *spans) {
    expect_text(state, pattern, text_of(subject), spans);
}

static void routes_match_with_their_groups(void **state) {
    expect(state, "^/users/(\\d+)/avatar$", "/users/42/avatar", "(0,16)(7,9)");
    expect(state, "^/users/(\\d+)/avatar$", "/users/me/avatar", "");
    expect(state, "\\.(png|jpe?g)$", "/a.png/b.jpeg", "(8,13)(9,13)");
    expect(state, "^/old/(.*)$", "/old/", "(0,5)(5,5)");
    expect(state, "/wp-admin/", "/wp-/wp-admin/", "(4,14)");
    expect(state, "^/(?!api/)(?=.*\\.js$)(\\w+)", "/app/x.js", "(0,4)(1,4)");
    expect(state, "^/(?!api/)(?=.*\\.js$)(\\w+)", "/api/x.js", "");
}

static void the_leftmost_and_then_the_preferred_match_wins(void **state) {
    expect(state, "b|ab|abc", "xabc", "(1,3)");
    expect(state, "(a+?)(a*)", "aaa", "(0,3)(0,1)(1,3)");
    expect(state, "(a)|(b)", "b", "(0,1)(unset)(0,1)");
    expect(state, "(?:(a)|b)+", "ab", "(0,2)(0,1)");
}

static void a_loop_ends_after_an_empty_pass(void **state) {
    expect(state, "(a*)*", "aab", "(0,2)(2,2)");
    expect(state, "(|a)+", "aa", "(0,0)(0,0)");
    expect(state, "(|a)+$", "aa", "(0,2)(2,2)");
}

static void a_count_of_zero_leaves_its_group_out(void **state) {
    expect(state, "(a|^b){0}c", "ac", "(1,2)(unset)");
}

static void a_newline_does_not_slip_past(void **state) {
    expect(state, "\\.png$", "/a.png\n", "");
    expect(state, "^/admin/.*$", "/admin/\nx", "(0,9)");
    expect(state, "^b", "a\nb", "");
    expect(state, "a\\Z", "a\n", "(0,1)");
    expect(state, "a\\Z", "a\n\n", "");
}

static void subjects_are_any_bytes(void **state) {
    expect_text(state, "^a\\x00.\\xff$", TEXT("a\0\0\xff"), "(0,4)");
    expect_text(state, "^$", TEXT_NONE, "(0,0)");
    expect(state, "(?i)\\xe9", "\xc9", "");
}

static void a_flag_holds_to_the_end_of_its_group(void **state) {
    expect(state, "(?:a(?i)b|c)d", "Cd", "(0,2)");
    expect(state, "(?:a(?i)b|c)d", "aBD", "");
    expect(state, "(?i)a(?-i:b)c", "AbC", "(0,3)");
    expect(state, "(?i)[^a]", "A", "");
}

static void braces_without_a_count_are_literals(void **state) {
    expect(state, "^/{id}/a{,}{1", "/{id}/a{,}{1", "(0,12)");
}

static void groups_are_named_in_three_ways(void **state) {
    char pattern[] = "(?<one>a)(b)(?P<two>c)(?'_3'd)";
    const struct regex *regex = must_compile(*state, pattern);
    memset(pattern, 0, sizeof pattern);
    assert_int_equal(regex_group_count(regex), 5);
    assert_true(text_equal(regex_group_name(regex, 1), TEXT("one")));
    assert_true(text_equal(regex_group_name(regex, 3), TEXT("two")));
    assert_true(text_equal(regex_group_name(regex, 4), TEXT("_3")));
    assert_null(regex_group_name(regex, 0).data);
    assert_null(regex_group_name(regex, 2).data);
    assert_null(regex_group_name(regex, 5).data);
}

static void groups_past_the_limit_match_without_capturing(void **state) {
    struct fixture *fixture = *state;
    const struct regex *regex = must_compile(fixture, repeated(fixture, "", "(a)", 40, ""));
    struct text subject = text_of(repeated(fixture, "", "a", 41, ""));
    struct regex_span spans[REGEX_GROUPS];
    assert_int_equal(regex_group_count(regex), REGEX_GROUPS);
    assert_int_equal(regex_match(regex, fixture->scratch, subject, spans), REGEX_MATCH);
    assert_int_equal(spans[0].end, 40);
    assert_int_equal(spans[31].start, 30);
}

/* A backtracking engine would never finish these. */
static void ambiguous_patterns_finish_on_the_longest_subject(void **state) {
    const char *good = repeated(*state, "/", "a", REGEX_LONGEST_SUBJECT - 1, "");
    const char *bad_end = repeated(*state, "/", "a", REGEX_LONGEST_SUBJECT - 2, "!");
    const char *bad_start = repeated(*state, "/!", "a", REGEX_LONGEST_SUBJECT - 2, "");
    expect(state, "^/(a|aa)+$", good, "(0,131072)(131071,131072)");
    expect(state, "^/(a|aa)+$", bad_end, "");
    expect(state, "^/(a|aa)+$", bad_start, "");
    expect(state, "^/(a*)*$", bad_end, "");
    expect(state, "(?:(?=a*!)(a))+", bad_end, "(1,131071)(131070,131071)");
}

static void a_pattern_too_big_for_a_table_still_matches(void **state) {
    const char *pattern = "^(.{12})/(a|aa)+\\b";
    assert_null(must_compile(*state, pattern)->dfa.transitions);
    expect(state, pattern, repeated(*state, "0123456789ab/", "a", REGEX_LONGEST_SUBJECT - 13, ""),
           "(0,131072)(0,12)(131071,131072)");
    expect(state, pattern, repeated(*state, "0123456789ab/", "a", 64 * KIB, "b"), "");
    expect(state, "^a{1,1000}", repeated(*state, "", "a", 1100, ""), "(0,1000)");
}

static void usual_routes_get_a_table(void **state) {
    static const char *const patterns[] = {
        "(?i)\\.(png|jpe?g|gif|ico|svg|webp|css|js|woff2?|ttf|eot|mp4|webm|pdf|zip)$",
        "^/app123/(\\d+)/(.*)$",
        "^/(a|aa)+$",
        "^(.+\\.php)(/.+)$",
        "/\\.(?!well-known)",
        "^/([0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})/(.*)$",
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        assert_non_null(must_compile(*state, patterns[i])->dfa.transitions);
}

static void the_prefilter_rejects_a_wrong_start_or_a_missing_literal(void **state) {
    const struct prefilter *anchored = &must_compile(*state, "(?i)^/app123/(\\d+)/")->prefilter;
    assert_true(prefilter_passes_head(anchored, TEXT("/APP123/7/x")));
    assert_false(prefilter_passes_head(anchored, TEXT("/app124/7/x")));
    assert_false(prefilter_passes_head(anchored, TEXT("/app123/")));
    const struct prefilter *brief = &must_compile(*state, "^/a/")->prefilter;
    assert_true(prefilter_passes_head(brief, TEXT("/a/x")));
    assert_false(prefilter_passes_head(brief, TEXT("/b/x")));
    const struct prefilter *inner = &must_compile(*state, "^/\\w+/(admin)/.*$")->prefilter;
    assert_true(prefilter_finds_literal(inner, TEXT("/m/admin/")));
    assert_false(prefilter_finds_literal(inner, TEXT("/m/admins/")));
}

static void an_overlong_subject_fails(void **state) {
    struct fixture *fixture = *state;
    struct text subject = text_of(repeated(fixture, "", "a", REGEX_LONGEST_SUBJECT + 1, ""));
    assert_int_equal(regex_match(must_compile(fixture, "a"), fixture->scratch, subject, NULL),
                     REGEX_FAILED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGEX_TEST(routes_match_with_their_groups),
        REGEX_TEST(the_leftmost_and_then_the_preferred_match_wins),
        REGEX_TEST(a_loop_ends_after_an_empty_pass),
        REGEX_TEST(a_count_of_zero_leaves_its_group_out),
        REGEX_TEST(a_newline_does_not_slip_past),
        REGEX_TEST(subjects_are_any_bytes),
        REGEX_TEST(a_flag_holds_to_the_end_of_its_group),
        REGEX_TEST(braces_without_a_count_are_literals),
        REGEX_TEST(groups_are_named_in_three_ways),
        REGEX_TEST(groups_past_the_limit_match_without_capturing),
        REGEX_TEST(ambiguous_patterns_finish_on_the_longest_subject),
        REGEX_TEST(a_pattern_too_big_for_a_table_still_matches),
        REGEX_TEST(usual_routes_get_a_table),
        REGEX_TEST(the_prefilter_rejects_a_wrong_start_or_a_missing_literal),
        REGEX_TEST(an_overlong_subject_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
