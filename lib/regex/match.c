/* Matching: the prefilter, the backward pass for the verdict, and the forward walk for groups. */
#include "base/buffer.h"
#include "regex/engine.h"
#include "regex/sweep.h"

/* More than the longest subject needs, for a trail or for a sweep of the largest program. */
#define SCRATCH_LIMIT (256 * KIB)

struct regex_scratch {
    struct buffer storage;
};

/* What the backward pass left: a trail of states, or else a sweep. */
struct rows {
    const uint8_t *trail;
    struct sweep *sweep;
};

struct regex_scratch *regex_scratch_new(const struct memory *memory) {
    struct regex_scratch *scratch = memory_alloc(memory, sizeof *scratch);
    if (scratch)
        scratch->storage = buffer_growing(NULL, 0, memory, SCRATCH_LIMIT);
    return scratch;
}

void regex_scratch_free(struct regex_scratch *scratch) {
    if (!scratch)
        return;
    const struct memory *memory = scratch->storage.memory;
    buffer_release(&scratch->storage);
    memory_free(memory, scratch);
}

static void *reserve(struct regex_scratch *scratch, size_t size) {
    buffer_clear(&scratch->storage);
    return buffer_reserve(&scratch->storage, size);
}

static const uint64_t *row_at(const struct regex *regex, struct rows rows, struct text subject,
                              size_t position) {
    if (!rows.trail)
        return sweep_row(rows.sweep, position);
    return dfa_row(&regex->dfa, &regex->program, rows.trail[position],
                   program_context_at(&regex->program, subject, position));
}

static void save(struct regex_span *spans, unsigned slot, uint32_t position) {
    if (slot % 2)
        spans[slot / 2].end = position;
    else
        spans[slot / 2].start = position;
}

/* Every instruction on the way is live, so bytes and assertions need no second look. */
static void walk_from(const struct regex *regex, struct rows rows, struct text subject,
                      struct regex_span *restrict spans, uint16_t entry, uint32_t position) {
    const struct instruction *instructions = regex->program.instructions;
    for (const struct instruction *at = &instructions[entry]; at->operation != OPERATION_MATCH;) {
        if (at->operation == OPERATION_BYTE) {
            position++;
        } else if (at->operation == OPERATION_SAVE) {
            save(spans, at->argument, position);
        } else if (at->operation == OPERATION_SPLIT &&
                   !bits_has(row_at(regex, rows, subject, position), at->next)) {
            at = &instructions[at->other];
            continue;
        } else if (at->operation == OPERATION_LOOKAHEAD && (at->argument & ASSERTION_CAPTURES)) {
            walk_from(regex, rows, subject, spans, at->other, position);
        }
        at = &instructions[at->next];
    }
}

static void walk(const struct regex *regex, struct rows rows, struct text subject,
                 struct regex_span *spans) {
    for (size_t group = 0; group < regex->group_count; group++)
        spans[group] = (struct regex_span){REGEX_UNSET, REGEX_UNSET};
    walk_from(regex, rows, subject, spans, regex->program.search, 0);
}

static enum regex_result match_by_table(const struct regex *regex, struct regex_scratch *scratch,
                                        struct text subject, struct regex_span *spans) {
    uint8_t *trail = spans ? reserve(scratch, subject.length + 1) : NULL;
    if (spans && !trail)
        return REGEX_FAILED;
    if (!dfa_run(&regex->dfa, &regex->alphabet, subject, trail))
        return REGEX_NO_MATCH;
    if (spans)
        walk(regex, (struct rows){.trail = trail}, subject, spans);
    return REGEX_MATCH;
}

static enum regex_result match_by_sweep(const struct regex *regex, struct regex_scratch *scratch,
                                        struct text subject, struct regex_span *spans) {
    struct sweep sweep = {
        .program = &regex->program,
        .alphabet = &regex->alphabet,
        .subject = subject,
        .storage = reserve(scratch, sweep_storage_size(&regex->program, subject.length))};
    if (!sweep.storage)
        return REGEX_FAILED;
    if (!sweep_run(&sweep))
        return REGEX_NO_MATCH;
    if (spans)
        walk(regex, (struct rows){.sweep = &sweep}, subject, spans);
    return REGEX_MATCH;
}

enum regex_result regex_match(const struct regex *regex, struct regex_scratch *scratch,
                              struct text subject, struct regex_span *spans) {
    const struct prefilter *prefilter = &regex->prefilter;
    if (subject.length > REGEX_LONGEST_SUBJECT)
        return REGEX_FAILED;
    if (!prefilter_passes_head(prefilter, subject) ||
        (prefilter->literal_length && !prefilter_finds_literal(prefilter, subject)))
        return REGEX_NO_MATCH;
    return regex->dfa.transitions ? match_by_table(regex, scratch, subject, spans)
                                  : match_by_sweep(regex, scratch, subject, spans);
}
