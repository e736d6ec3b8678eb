/* The rules for a response on HTTP/2 and HTTP/3, with no connection around them. */
#include "../base/support.h"

#include "http/response_section.h"

/*
 * Plays words such as "a=b" for a field, "|" for a head's end, "+3" for three bytes of body, and
 * "." for the stream's end. Returns the error, or "whole" or "open".
 */
static const char *verdict_on(const char *script, bool answers_head) {
    struct arena arena;
    arena_init(&arena, &memory_system, MIB);
    struct response_section section = {&arena, {400, 400, 3}, .answers_head = answers_head};
    for (struct text rest = text_of(script); rest.length;) {
        struct text word = text_split(&rest, ' ');
        if (word.data[0] == '|') {
            response_section_end_head(&section);
        } else if (word.data[0] == '.') {
            response_section_end(&section);
        } else if (word.data[0] == '+') {
            bool is_taken = response_section_add_body(&section, (size_t)(word.data[1] - '0'));
            assert_int_equal(is_taken, !section.error);
        } else {
            struct text name = text_split(&word, '=');
            response_section_add(&section, name, word);
        }
    }
    arena_release(&arena);
    return section.error ? section.error : section.stage == RESPONSE_ENDED ? "whole" : "open";
}

#define HINT ":status=103 | "
#define FOUR_HINTS HINT HINT HINT HINT

static void each_script_gets_its_verdict(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {":status=200 | +3 +4 x-sum=1 .", "whole"},
        {HINT ":status=200 content-length=3 content-length=3 | +3 .", "whole"},
        {":status=304 content-length=9 | .", "whole"},
        {":status=200 content-length=3 | +3", "open"},
        {":status=200 content-length=3 | +2 .", "shorter"},
        {":status=200 content-length=3 | +2 +2", "longer"},
        {":status=204 | +1", "longer"},
        {":status=200 content-length=3 content-length=4 |", "Content-Length"},
        {":status=200 content-length=-1 |", "Content-Length"},
        {HINT ".", "without a final head"},
        {HINT "+1", "outside the body"},
        {FOUR_HINTS FOUR_HINTS FOUR_HINTS FOUR_HINTS HINT, "too many interim"},
        {"|", "empty"},
        {"a=b :status=200 |", ":status"},
        {":status=101 |", ":status"},
        {":status=20 |", ":status"},
        {":status=200 A=b |", "malformed"},
        {":status=200 a=b\rc |", "malformed"},
        {":status=200 | :status=200 .", "malformed"},
        {":status=200 connection=close |", "HTTP/1"},
        {":status=200 a=1 a=2 a=3 a=4", "head is too large"},
        {":status=200 a=1 a=2 | a=1 a=2 a=3 a=4", "trailers are too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!strstr(verdict_on(cases[i][0], false), cases[i][1]))
            fail_msg("\"%s\" gives \"%s\"", cases[i][0], verdict_on(cases[i][0], false));
}

static void the_answer_to_a_head_states_a_length_and_has_no_body(void **state) {
    (void)state;
    assert_string_equal(verdict_on(":status=200 content-length=3 | .", true), "whole");
    assert_non_null(strstr(verdict_on(":status=200 content-length=3 | +3", true), "longer"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_script_gets_its_verdict),
        cmocka_unit_test(the_answer_to_a_head_states_a_length_and_has_no_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
