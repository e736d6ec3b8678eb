/* A pattern and its subjects. Asking for groups doesn't change the verdict. */
#include "fuzz.h"

#include "regex/regex.h"

static void try_subject(const struct regex *regex, struct regex_scratch *scratch,
                        struct text subject) {
    struct regex_span spans[REGEX_GROUPS];
    enum regex_result result = regex_match(regex, scratch, subject, spans);
    INSIST(result != REGEX_FAILED && result == regex_match(regex, scratch, subject, NULL));
    for (size_t i = 0; result == REGEX_MATCH && i < regex_group_count(regex); i++)
        INSIST((i > 0 && spans[i].start == REGEX_UNSET && spans[i].end == REGEX_UNSET) ||
               (spans[i].start <= spans[i].end && spans[i].end <= subject.length));
}

void fuzz(struct text input) {
    struct arena arena;
    struct problem problem;
    arena_init(&arena, &memory_system, SIZE_MAX);
    struct text pattern = isolate(take_part(&input));
    const struct regex *regex = regex_compile(&arena, pattern, input.length % 2, &problem);
    free((void *)pattern.data);
    struct regex_scratch *scratch = regex_scratch_new(&memory_system);
    while (regex && input.length) {
        struct text subject = isolate(take_part(&input));
        try_subject(regex, scratch, subject);
        free((void *)subject.data);
    }
    regex_scratch_free(scratch);
    arena_release(&arena);
}
