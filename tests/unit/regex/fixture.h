/* What the regex tests share: an arena, a scratch, and spans as text. */
#pragma once

#include "base/buffer.h"
#include "regex/regex.h"

#include <setjmp.h>

#include <cmocka.h>

struct fixture {
    struct arena arena;
    struct regex_scratch *scratch;
    struct problem problem;
};

static inline int set_up(void **state) {
    struct fixture *fixture = memory_zalloc(&memory_system, sizeof *fixture);
    assert_non_null(fixture);
    arena_init(&fixture->arena, &memory_system, 64 * MIB);
    fixture->scratch = regex_scratch_new(&memory_system);
    assert_non_null(fixture->scratch);
    *state = fixture;
    return 0;
}

static inline int tear_down(void **state) {
    struct fixture *fixture = *state;
    regex_scratch_free(fixture->scratch);
    arena_release(&fixture->arena);
    memory_free(&memory_system, fixture);
    return 0;
}

#define REGEX_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline const struct regex *must_compile(struct fixture *fixture, const char *pattern) {
    const struct regex *regex =
        regex_compile(&fixture->arena, text_of(pattern), false, &fixture->problem);
    if (!regex)
        fail_msg("%s: %s", pattern, fixture->problem.message);
    return regex;
}

/* `head`, then `count` copies of `unit`, then `tail`. */
static inline const char *repeated(struct fixture *fixture, const char *head, const char *unit,
                                   size_t count, const char *tail) {
    size_t size = strlen(head) + count * strlen(unit) + strlen(tail) + 1;
    struct buffer out = buffer_over(arena_alloc(&fixture->arena, size), size);
    buffer_append(&out, text_of(head));
    for (size_t i = 0; i < count; i++)
        buffer_append(&out, text_of(unit));
    buffer_append(&out, text_of(tail));
    return buffer_string(&out);
}

enum {
    DESCRIPTION_SIZE = 512
};

static inline void describe_span(struct buffer *out, struct regex_span span) {
    if (span.start == REGEX_UNSET && span.end == REGEX_UNSET)
        buffer_append(out, TEXT("(unset)"));
    else
        buffer_format(out, "(%u,%u)", span.start, span.end);
}

/* Such as "(0,2)(unset)", or nothing for no match. The verdict must not depend on `spans`. */
static inline void describe_match(struct buffer *out, struct fixture *fixture,
                                  const struct regex *regex, struct text subject) {
    struct regex_span spans[REGEX_GROUPS];
    enum regex_result result = regex_match(regex, fixture->scratch, subject, spans);
    assert_int_not_equal(result, REGEX_FAILED);
    assert_int_equal(regex_match(regex, fixture->scratch, subject, NULL), result);
    for (size_t group = 0; result == REGEX_MATCH && group < regex_group_count(regex); group++)
        describe_span(out, spans[group]);
}
