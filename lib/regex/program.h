/*
 * A pattern as a graph of instructions.
 *
 * An instruction is *live* at a position in the subject if a match can be finished from there. The
 * live set at one position, its *row*, follows from the next position's row and the bytes around
 * it, so one backward pass finds all rows. That settles every lookahead and the verdict. Groups
 * then come from one forward walk, which takes the preferred live branch and never backtracks.
 */
#pragma once

#include "regex/syntax.h"

enum {
    /* Bounds the work for each byte of a subject, and has room for x{1,1000}. */
    MOST_INSTRUCTIONS = 2048,
    MOST_ROW_WORDS = MOST_INSTRUCTIONS / WORD_BITS
};

enum operation {
    OPERATION_BYTE,
    OPERATION_MATCH,
    OPERATION_SPLIT, /* Prefers `next` to `other`. */
    OPERATION_SAVE,
    OPERATION_START,
    OPERATION_BOUNDARY, /* `other` is live before a word byte. */
    OPERATION_LOOKAHEAD /* `other` is what it looks for. */
};

enum assertion_flags {
    ASSERTION_IS_NEGATED = 1 << 0,
    ASSERTION_CAPTURES = 1 << 1
};

struct instruction {
    uint8_t operation;
    uint8_t argument; /* A save's 2 * group, plus 1 for its end; or an assertion's flags. */
    uint16_t next;
    uint16_t other;
};

/* What precedes a position. */
enum context {
    CONTEXT_START,
    CONTEXT_OTHER,
    CONTEXT_WORD /* Used only by programs with a boundary. */
};

struct program {
    /* Byte instructions come first. Each of the rest comes after those that it leads to. */
    const struct instruction *instructions;
    uint16_t count;
    uint16_t byte_count;
    uint16_t search; /* The entry that tries each start in turn. */
    uint16_t entry;  /* The entry for one start. */
    uint16_t row_words;
    bool has_boundary;
};

/* A program and what each of its byte instructions takes. */
struct compiled {
    struct program program;
    const struct byte_set **sets;
};

MUST_USE bool program_compile(struct compiled *compiled, struct arena *arena,
                              const struct node *root, struct problem *problem);
/* Puts the instructions, which may be in any order, in the one that `struct program` promises. */
MUST_USE bool program_sort(struct compiled *compiled, struct arena *arena);

/* Completes a row that holds just its byte instructions. */
void program_complete_row(const struct program *program, uint64_t *row, enum context context);
/* The byte instructions that would be live one position before `row`, if each took any byte. */
void program_step_back(const struct program *program, const uint64_t *row, uint64_t *earlier);

static inline enum context program_context_after(const struct program *program, int byte) {
    return program->has_boundary && is_word_byte(byte) ? CONTEXT_WORD : CONTEXT_OTHER;
}

static inline enum context program_context_at(const struct program *program, struct text subject,
                                              size_t position) {
    return position ? program_context_after(program, (unsigned char)subject.data[position - 1])
                    : CONTEXT_START;
}
