/* Ordering a program's instructions, and working out which of them are live. */
#include "regex/program.h"

enum {
    UNPLACED = UINT16_MAX
};

static bool can_place(const struct instruction *instruction, const uint16_t *places) {
    return instruction->operation == OPERATION_MATCH ||
           (places[instruction->next] != UNPLACED && places[instruction->other] != UNPLACED);
}

/* Only a loop's head refers to a later instruction, so this takes few rounds, and has no cycle. */
static void choose_places(struct program *program, uint16_t *places) {
    uint16_t placed = 0;
    for (size_t i = 0; i < program->count; i++)
        places[i] = program->instructions[i].operation == OPERATION_BYTE ? placed++ : UNPLACED;
    program->byte_count = placed;
    while (placed < program->count)
        for (size_t i = 0; i < program->count; i++)
            if (places[i] == UNPLACED && can_place(&program->instructions[i], places))
                places[i] = placed++;
}

bool program_sort(struct compiled *compiled, struct arena *arena) {
    struct program *program = &compiled->program;
    uint16_t *places = arena_array(arena, program->count, sizeof *places);
    struct instruction *sorted = arena_array(arena, program->count, sizeof *sorted);
    if (!places || !sorted)
        return false;
    choose_places(program, places);
    for (size_t i = 0; i < program->count; i++) {
        struct instruction instruction = program->instructions[i];
        instruction.next = places[instruction.next];
        instruction.other = places[instruction.other];
        sorted[places[i]] = instruction;
        /* Byte instructions keep their order and only move down, so this overwrites none. */
        if (instruction.operation == OPERATION_BYTE)
            compiled->sets[places[i]] = compiled->sets[i];
    }
    program->instructions = sorted;
    program->search = places[program->search];
    program->entry = places[program->entry];
    return true;
}

static bool is_live(const struct instruction *instruction, const uint64_t *row,
                    enum context context) {
    bool next = bits_has(row, instruction->next);
    bool other = bits_has(row, instruction->other);
    bool negated = instruction->argument & ASSERTION_IS_NEGATED;
    switch (instruction->operation) {
    case OPERATION_SPLIT:
        return next || other;
    case OPERATION_SAVE:
        return next;
    case OPERATION_START:
        return next && context == CONTEXT_START;
    case OPERATION_BOUNDARY:
        return next && (other != (context == CONTEXT_WORD)) != negated;
    case OPERATION_LOOKAHEAD:
        return next && other != negated;
    default:
        return true;
    }
}

void program_complete_row(const struct program *program, uint64_t *row, enum context context) {
    for (size_t i = program->byte_count; i < program->count; i++)
        if (is_live(&program->instructions[i], row, context))
            bits_add(row, i);
}

void program_step_back(const struct program *program, const uint64_t *row, uint64_t *earlier) {
    for (size_t word = 0; word < program->row_words; word++) {
        uint64_t bits = 0;
        size_t first = word * WORD_BITS;
        for (size_t i = first; i < MIN(first + WORD_BITS, program->byte_count); i++)
            bits_add_if(&bits, i - first, bits_has(row, program->instructions[i].next));
        earlier[word] = bits;
    }
}
