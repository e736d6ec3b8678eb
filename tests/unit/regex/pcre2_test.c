/* Every group's span against PCRE2's, on seeded random patterns and subjects. */
#include "fixture.h"

#include "regex/engine.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    PATTERN_SIZE = 1024,
    SUBJECTS_PER_PATTERN = 16,
    /* PCRE2 backtracks, so it is told when to give up. */
    ORACLE_STEPS = 100000
};

struct trial {
    struct fixture *fixture;
    uint64_t random;
    struct buffer pattern;
    struct buffer example; /* Likely to match the pattern. */
    bool is_in_repeat;
    size_t matches, misses, abandoned, without_table, refused;
};

static size_t below(struct trial *trial, size_t bound) {
    trial->random = trial->random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(trial->random >> 33) % bound;
}

#define PICK(trial, array) (array)[below(trial, COUNT_OF(array))]

static void put(struct trial *trial, const char *text) {
    buffer_append(&trial->pattern, text_of(text));
}

/* Each with something that it matches. */
static const char *const atoms[][2] = {
    {"a", "a"},
    {"a", "a"},
    {"a", "a"},
    {"b", "b"},
    {"b", "b"},
    {"B", "B"},
    {"/", "/"},
    {".", "a"},
    {".", "\n"},
    {"\\.", "."},
    {"\\n", "\n"},
    {"\\Q.(\\E", ".("},
    {"[\\Q^a-\\E]", "-"},
    {"\\x41", "A"},
    {"ab/1", "ab/1"},
    {"/b.b/aaB-", "/b.b/aaB-"},
    {"[ab]", "b"},
    {"[^a]", "/"},
    {"[^/]", "a"},
    {"[A-b]", "_"},
    {"\\d", "1"},
    {"\\w", "_"},
    {"\\W", "-"},
    {"\\s", " "},
    {"[[:upper:]1]", "B"},
};
static const char *const assertions[] = {"^",   "$",   "\\b",  "\\B",  "\\A",
                                         "\\z", "\\Z", "(?i)", "(?-i)"};
/* No {0}: PCRE2 10.42 takes (a|^b){0}c to be anchored. */
static const char *const quantifiers[] = {"*", "*",   "+",     "+",     "?",
                                          "?", "{2}", "{0,2}", "{1,3}", "{2,}"};
static const char *const openings[] = {"(?:", "(?:", "(?i:", "(?-i:"};

static void put_choice(struct trial *trial, int depth, bool captures);

static void put_group(struct trial *trial, const char *opening, int depth, bool captures) {
    put(trial, opening);
    put_choice(trial, depth - 1, captures);
    put(trial, ")");
}

static void put_atom(struct trial *trial, int depth, bool captures) {
    if (depth > 0 && below(trial, 5) < 2) {
        put_group(trial, captures && below(trial, 4) ? "(" : PICK(trial, openings), depth,
                  captures);
        return;
    }
    const char *const *atom = PICK(trial, atoms);
    put(trial, atom[0]);
    buffer_append(&trial->example, text_of(atom[1]));
}

static void put_term(struct trial *trial, int depth, bool captures) {
    size_t kind = below(trial, 16);
    if (kind < 2) {
        put(trial, PICK(trial, assertions));
    } else if (kind == 2 && depth > 0) {
        bool is_negative = below(trial, 2);
        put_group(trial, is_negative ? "(?!" : "(?=", depth, is_negative || !trial->is_in_repeat);
    } else {
        bool was_in_repeat = trial->is_in_repeat;
        trial->is_in_repeat = was_in_repeat || kind < 10;
        put_atom(trial, depth, captures);
        trial->is_in_repeat = was_in_repeat;
        if (kind < 10)
            put(trial, PICK(trial, quantifiers));
        if (kind < 5)
            put(trial, "?");
    }
}

static void put_choice(struct trial *trial, int depth, bool captures) {
    for (;;) {
        for (size_t terms = below(trial, 4); terms > 0; terms--)
            put_term(trial, depth, captures);
        if (below(trial, 4))
            return;
        put(trial, "|");
    }
}

static void put_pattern(struct trial *trial) {
    put(trial, below(trial, 3) ? "" : "^");
    put_term(trial, 3, true);
    put_choice(trial, 2, true);
    put(trial, below(trial, 3) ? "" : "$");
}

/* A fixed distance before a byte is what multiplies the states of a backward pass. */
static void put_pattern_without_table(struct trial *trial) {
    put(trial, "(?=.{9}a|)");
    put_pattern(trial);
    put(trial, "(.*?)(b|$)");
}

static void put_noise(struct trial *trial) {
    static const char *const pieces[] = {
        "[", "[", "]", "]", "[^", "-", "-", "\\", "(", ")",         "(?", "<",   ">",   "'",
        "P", ":", "=", "!", "i",  "{", "}", ",",  "1", "2",         "a",  "b",   "B",   "d",
        "x", "/", ".", "*", "+",  "?", "|", "^",  "$", "[:alpha:]", ":]", "\\Q", "\\E",
    };
    for (size_t count = 1 + below(trial, 8); count > 0; count--)
        put(trial, PICK(trial, pieces));
    buffer_append(&trial->example, buffer_text(&trial->pattern));
}

/* In 10.42 the start optimisations lose some matches that begin with a lookahead. */
static pcre2_code *oracle_compile(struct text pattern, bool caseless) {
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.length,
                                     PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL | PCRE2_NO_START_OPTIMIZE |
                                         (caseless ? PCRE2_CASELESS : 0),
                                     &error, &offset, NULL);
    if (!code)
        fail_msg("only PCRE2 refuses %.*s", TEXT_ARGUMENTS(pattern));
    return code;
}

/* False when PCRE2 gives up. */
static bool oracle_describe(struct buffer *out, const pcre2_code *code, struct text subject) {
    uint32_t groups;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    pcre2_match_data *data = pcre2_match_data_create_from_pattern(code, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(context, ORACLE_STEPS);
    int result = pcre2_match(code, (PCRE2_SPTR)subject.data, subject.length, 0, 0, data, context);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(data);
    for (size_t i = 0; result > 0 && i < MIN(groups + 1, REGEX_GROUPS); i++)
        describe_span(out, (struct regex_span){(uint32_t)ends[2 * i], (uint32_t)ends[2 * i + 1]});
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    return result > 0 || result == PCRE2_ERROR_NOMATCH;
}

static void compare(struct trial *trial, const struct regex *regex, const pcre2_code *code,
                    struct text subject) {
    char storage[2][DESCRIPTION_SIZE];
    struct buffer ours = buffer_over(storage[0], DESCRIPTION_SIZE);
    struct buffer theirs = buffer_over(storage[1], DESCRIPTION_SIZE);
    describe_match(&ours, trial->fixture, regex, subject);
    if (!oracle_describe(&theirs, code, subject))
        trial->abandoned++;
    else if (!text_equal(buffer_text(&ours), buffer_text(&theirs)))
        fail_msg("%s on \"%.*s\": %s, but PCRE2 gives %s", buffer_string(&trial->pattern),
                 TEXT_ARGUMENTS(subject), buffer_string(&ours), buffer_string(&theirs));
    else if (ours.length)
        trial->matches++;
    else
        trial->misses++;
}

/* Random bytes, or the example with a few changes. Exactly sized, so that ASan sees overreads. */
static void compare_on_random_subject(struct trial *trial, const struct regex *regex,
                                      const pcre2_code *code, size_t longest) {
    static const char bytes[] = {'a', 'a', 'a', 'b', 'b', 'A', 'B', '/', '1', '.', '-', '\n'};
    struct text example = below(trial, 2) ? buffer_text(&trial->example) : TEXT("");
    size_t length = example.length ? example.length + below(trial, 2) : below(trial, longest);
    char *subject = memory_alloc(&memory_system, length);
    assert_non_null(subject);
    for (size_t i = 0; i < length; i++)
        subject[i] =
            *(i < example.length && below(trial, 16) ? &example.data[i] : &PICK(trial, bytes));
    compare(trial, regex, code, (struct text){subject, length});
    memory_free(&memory_system, subject);
}

static void try_pattern(struct trial *trial, size_t longest_subject) {
    struct fixture *fixture = trial->fixture;
    struct text pattern = buffer_text(&trial->pattern);
    bool caseless = below(trial, 4) == 0;
    const struct regex *regex =
        regex_compile(&fixture->arena, pattern, caseless, &fixture->problem);
    if (!regex) {
        assert_non_null(strstr(fixture->problem.message, " at offset "));
        trial->refused++;
        return;
    }
    trial->without_table += !regex->dfa.transitions;
    pcre2_code *code = oracle_compile(pattern, caseless);
    for (size_t i = 0; i < SUBJECTS_PER_PATTERN; i++)
        compare_on_random_subject(trial, regex, code, longest_subject);
    pcre2_code_free(code);
    arena_release(&fixture->arena);
}

static struct trial run(void **state, void (*generate)(struct trial *), size_t patterns,
                        size_t longest_subject) {
    struct trial trial = {.fixture = *state, .random = 1};
    for (size_t i = 0; i < patterns; i++) {
        trial.pattern = buffer_growing(NULL, 0, &memory_system, PATTERN_SIZE);
        trial.example = trial.pattern;
        generate(&trial);
        try_pattern(&trial, longest_subject);
        buffer_release(&trial.pattern);
        buffer_release(&trial.example);
    }
    print_message(
        "%zu matches, %zu misses, %zu abandoned by PCRE2; %zu refused, %zu without table\n",
        trial.matches, trial.misses, trial.abandoned, trial.refused, trial.without_table);
    assert_true(trial.matches > patterns && trial.misses > patterns);
    assert_true(trial.abandoned < trial.matches / 20);
    return trial;
}

static void random_patterns_agree(void **state) {
    assert_in_range(run(state, put_pattern, 5000, 12).refused, 0, 25);
}

static void patterns_without_a_table_agree_across_blocks(void **state) {
    assert_in_range(run(state, put_pattern_without_table, 150, 600).without_table, 120, 150);
}

static void accepted_noise_means_what_it_does_to_pcre2(void **state) {
    assert_in_range(run(state, put_noise, 8000, 4).refused, 1000, 7000);
}

static void compare_on_every_byte(void **state, const char *pattern) {
    struct trial trial = {.fixture = *state};
    for (int caseless = 0; caseless < 2; caseless++) {
        const char *flagged = repeated(*state, "", "(?i)", caseless, pattern);
        const struct regex *regex = must_compile(*state, flagged);
        pcre2_code *code = oracle_compile(text_of(flagged), false);
        char storage[PATTERN_SIZE];
        trial.pattern = buffer_over(storage, sizeof storage);
        put(&trial, flagged);
        for (int byte = 0; byte < BYTE_VALUES; byte++)
            compare(&trial, regex, code, (struct text){&(char){(char)byte}, 1});
        pcre2_code_free(code);
    }
    assert_int_equal(trial.matches + trial.misses, 2 * BYTE_VALUES);
}

static void classes_agree_on_every_byte(void **state) {
    static const char *const names[] = {"alnum", "alpha", "ascii", "blank", "cntrl",
                                        "digit", "graph", "lower", "print", "punct",
                                        "space", "upper", "word",  "xdigit"};
    static const char *const others[] = {
        "\\d",    "\\D",     "\\s",    "\\S",       "\\w",           "\\W",  "\\t",
        "\\n",    "\\r",     "\\f",    "\\v",       "\\b",           ".",    "[]-a]",
        "[^]a-]", "[a-c-e]", "[\\w-]", "[^\\W\\d]", "[\\x7f-\\xFF]", "[Z-a]"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        compare_on_every_byte(state, repeated(*state, "[[:", names[i], 1, ":]]"));
        compare_on_every_byte(state, repeated(*state, "[[:^", names[i], 1, ":]]"));
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        compare_on_every_byte(state, others[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGEX_TEST(random_patterns_agree),
        REGEX_TEST(patterns_without_a_table_agree_across_blocks),
        REGEX_TEST(accepted_noise_means_what_it_does_to_pcre2),
        REGEX_TEST(classes_agree_on_every_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
