/* Compiling a regex stage by stage, keeping only what matching needs. */
#include "regex/engine.h"

/* Several times what the largest pattern needs. */
#define TEMPORARY_LIMIT (4 * MIB)

static void *keep(struct arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size);
    return copy ? memcpy(copy, data, size) : NULL;
}

static bool keep_names(struct regex *regex, struct arena *arena, const struct syntax *syntax) {
    struct text *names = arena_array(arena, syntax->group_count, sizeof *names);
    if (!names)
        return false;
    for (size_t group = 0; group < syntax->group_count; group++) {
        if (!syntax->names[group].data)
            continue;
        names[group] = arena_copy(arena, syntax->names[group]);
        if (!names[group].data)
            return false;
    }
    regex->names = names;
    regex->group_count = syntax->group_count;
    return true;
}

static bool keep_program(struct regex *regex, struct arena *arena, const struct program *program) {
    regex->program = *program;
    regex->program.instructions =
        keep(arena, program->instructions, program->count * sizeof(struct instruction));
    return regex->program.instructions != NULL;
}

static bool build_backward_pass(struct regex *regex, struct arena *arena, struct arena *temporary,
                                const struct compiled *compiled) {
    struct alphabet *alphabet = &regex->alphabet;
    if (!alphabet_build(alphabet, temporary, compiled) ||
        !dfa_build(&regex->dfa, arena, temporary, &compiled->program, alphabet))
        return false;
    size_t size = alphabet->class_count * compiled->program.row_words * sizeof(uint64_t);
    alphabet->takers = regex->dfa.transitions ? NULL : keep(arena, alphabet->takers, size);
    return regex->dfa.transitions || alphabet->takers;
}

static const struct regex *build(struct arena *arena, struct arena *temporary,
                                 const struct syntax *syntax, struct problem *problem) {
    struct compiled compiled;
    if (!program_compile(&compiled, temporary, syntax->root, problem))
        return NULL;
    struct regex *regex = ARENA_NEW(arena, struct regex);
    if (!regex || !build_backward_pass(regex, arena, temporary, &compiled) ||
        !keep_program(regex, arena, &compiled.program) || !keep_names(regex, arena, syntax)) {
        problem_out_of_memory(problem);
        return NULL;
    }
    prefilter_build(&regex->prefilter, &compiled);
    prefilter_choose_literal(&regex->prefilter, syntax->root);
    return regex;
}

const struct regex *regex_compile(struct arena *arena, struct text pattern, bool caseless,
                                  struct problem *problem) {
    struct arena temporary;
    struct syntax syntax;
    const struct regex *regex = NULL;
    arena_init(&temporary, arena->memory, TEMPORARY_LIMIT);
    if (syntax_parse(&syntax, &temporary, pattern, caseless, problem))
        regex = build(arena, &temporary, &syntax, problem);
    arena_release(&temporary);
    return regex;
}

size_t regex_group_count(const struct regex *regex) {
    return regex->group_count;
}

struct text regex_group_name(const struct regex *regex, size_t group) {
    return group < regex->group_count ? regex->names[group] : TEXT_NONE;
}
