/* Patterns that are refused, and running out of memory. */
#include "fixture.h"

static void refused(void **state, const char *pattern, const char *reason, size_t offset) {
    struct fixture *fixture = *state;
    if (regex_compile(&fixture->arena, text_of(pattern), false, &fixture->problem))
        fail_msg("%s compiled", pattern);
    char storage[DESCRIPTION_SIZE];
    struct buffer ending = buffer_over(storage, sizeof storage);
    buffer_format(&ending, " at offset %zu", offset);
    const char *message = fixture->problem.message;
    if (!strstr(message, reason) || !text_ends_with(text_of(message), buffer_text(&ending)))
        fail_msg("%s: %s", pattern, message);
    assert_false(fixture->problem.out_of_memory);
}

static void features_outside_the_subset_are_refused(void **state) {
    refused(state, "(a)\\1", "backreferences", 3);
    refused(state, "(?<n>a)\\k<n>", "backreferences", 7);
    refused(state, "(?<n>a)(?P=n)", "backreferences", 7);
    refused(state, "a(?<=a)", "lookbehind", 1);
    refused(state, "a(?<!a)", "lookbehind", 1);
    refused(state, "(?>a)", "atomic", 0);
    refused(state, "(?(1)a)", "conditional", 0);
    refused(state, "(*UTF)a", "verbs", 0);
    refused(state, "a++", "possessive", 1);
    refused(state, "a{2}+", "possessive", 1);
    refused(state, "(?:(?=(a)).)*", "can't capture", 12);
    refused(state, "(?s)a", "the flag i", 0);
    refused(state, "a(?R)", "the flag i", 1);
    refused(state, "\\p{L}", "Unicode", 0);
    refused(state, "a\\Gb", "\\G is not supported", 1);
    refused(state, "[\\b]", "\\b is not supported", 1);
    refused(state, "[[.a.]]", "collating", 1);
}

static void malformed_groups_are_refused(void **state) {
    refused(state, "a(b", "missing )", 1);
    refused(state, "a)b", "unmatched )", 1);
    refused(state, "(?<>a)", "expected a name", 3);
    refused(state, "(?<1a>a)", "expected a name", 3);
    refused(state, "(?'a>a)", "expected a name", 3);
    refused(state, "(?<n>a)(?<n>b)", "same name", 10);
}

static void malformed_classes_and_escapes_are_refused(void **state) {
    refused(state, "a[b", "missing ]", 1);
    refused(state, "[]", "missing ]", 0);
    refused(state, "[\\Qa]", "missing ]", 0);
    refused(state, "[a-", "missing ]", 0);
    refused(state, "[z-a]", "out of order", 1);
    refused(state, "[\\w-.]", "can't end a range", 1);
    refused(state, "[a-\\d]", "can't end a range", 1);
    refused(state, "[[:alfa:]]", "unknown POSIX class", 1);
    refused(state, "[:alpha:]", "goes in brackets", 0);
    refused(state, "a\\", "nothing follows", 1);
    refused(state, "\\x4", "two hexadecimal digits", 0);
    refused(state, "\\x{41}", "two hexadecimal digits", 0);
}

static void malformed_repeats_are_refused(void **state) {
    refused(state, "*a", "nothing to repeat", 0);
    refused(state, "a**", "nothing to repeat", 2);
    refused(state, "a(?i)+", "nothing to repeat", 5);
    refused(state, "^*", "assertion", 1);
    refused(state, "(?=a)?", "assertion", 5);
    refused(state, "a{2,1}", "expected {n}", 1);
    refused(state, "a{,2}", "expected {n}", 1);
    refused(state, "a{1, 2}", "expected {n}", 1);
    refused(state, "a{99999999999999999999999}", "expected {n}", 1);
}

static void limits_are_exact(void **state) {
    must_compile(*state, repeated(*state, "", "a", 1024, ""));
    refused(state, repeated(*state, "", "a", 1025, ""), "past 1024 bytes", 1024);
    must_compile(*state, repeated(*state, "", "(", 32, repeated(*state, "", ")", 32, "")));
    refused(state, repeated(*state, "", "(", 33, ""), "nested", 32);
    must_compile(*state, repeated(*state, "", "()", 30, "(?<n>)"));
    refused(state, repeated(*state, "", "()", 31, "(?<n>)"), "first 31", 62);
    must_compile(*state, repeated(*state, "(?<", "n", 32, ">)"));
    refused(state, repeated(*state, "(?<", "n", 33, ">)"), "expected a name", 3);
    must_compile(*state, "a{1000}");
    refused(state, "a{1001}", "m <= 1000", 1);
    must_compile(*state, "a{43}b{1000}c{1000}");
    refused(state, "a{44}b{1000}c{1000}", "2048 instructions", 1);
}

static void the_largest_trees_fit_the_working_memory(void **state) {
    must_compile(*state, repeated(*state, "", "\\Z", 250, ""));
    must_compile(*state, repeated(*state, "", "|", 1024, ""));
}

static void repeats_of_nothing_do_not_stall_the_compiler(void **state) {
    refused(state, "(?:(?:(?:(?:){999}){999}){999}){999}", "expands", 13);
}

/* Fails one allocation, after `countdown` others. */
static void *resize_or_fail(void *user, void *pointer, size_t size) {
    int *countdown = user;
    if (size && (*countdown)-- == 0)
        return NULL;
    return memory_system.resize(NULL, pointer, size);
}

/* Tells whether it met a failure. A scratch that has failed must work the next time. */
static bool compile_and_match(struct arena *arena, const char *pattern) {
    struct problem problem = {0};
    const struct regex *regex = regex_compile(arena, text_of(pattern), false, &problem);
    assert_int_equal(problem.out_of_memory, regex == NULL);
    struct regex_scratch *scratch = regex ? regex_scratch_new(arena->memory) : NULL;
    if (!scratch)
        return true;
    struct text subject = TEXT("/0123456789ab/x");
    struct regex_span spans[REGEX_GROUPS];
    enum regex_result first = regex_match(regex, scratch, subject, spans);
    assert_int_not_equal(first, REGEX_NO_MATCH);
    assert_int_equal(regex_match(regex, scratch, subject, spans), REGEX_MATCH);
    assert_int_equal(spans[1].end, 13);
    regex_scratch_free(scratch);
    return first == REGEX_FAILED;
}

static void fail_each_allocation(const char *pattern) {
    bool failed = true;
    for (int allowed = 0; failed; allowed++) {
        int countdown = allowed;
        struct memory memory = {resize_or_fail, &countdown};
        struct arena arena;
        arena_init(&arena, &memory, MIB);
        failed = compile_and_match(&arena, pattern);
        assert_int_equal(failed, countdown < 0);
        arena_release(&arena);
    }
}

static void every_failed_allocation_is_reported(void **state) {
    fail_each_allocation("^/(?<id>.{12})/(?!y)\\b(x|z)*\\Z");
    /* Padding moves the ends of the arena's chunks across the parser's allocations. */
    for (size_t padding = 0; padding < 24; padding++)
        fail_each_allocation(repeated(*state, "", "y?", padding, "/(?<id>\\w+)/(?!y)\\b(x|z)*\\Z"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGEX_TEST(features_outside_the_subset_are_refused),
        REGEX_TEST(malformed_groups_are_refused),
        REGEX_TEST(malformed_classes_and_escapes_are_refused),
        REGEX_TEST(malformed_repeats_are_refused),
        REGEX_TEST(limits_are_exact),
        REGEX_TEST(the_largest_trees_fit_the_working_memory),
        REGEX_TEST(repeats_of_nothing_do_not_stall_the_compiler),
        REGEX_TEST(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
