/* Computing rows one from another, a block at a time. */
#include "regex/sweep.h"

enum {
    /* Most paths fit in one block, and the longest subject needs about as many checkpoints. */
    BLOCK_POSITIONS = 256
};

size_t sweep_storage_size(const struct program *program, size_t subject_length) {
    size_t rows = BLOCK_POSITIONS + subject_length / BLOCK_POSITIONS + 1;
    return rows * program->row_words * sizeof(uint64_t);
}

static uint64_t *row_at(const struct sweep *sweep, size_t position) {
    return sweep->storage + position % BLOCK_POSITIONS * sweep->program->row_words;
}

/* The live byte instructions at the block's last position. */
static uint64_t *checkpoint(const struct sweep *sweep, size_t block) {
    return sweep->storage + (BLOCK_POSITIONS + block) * sweep->program->row_words;
}

static void step_back(const struct sweep *sweep, size_t position, uint64_t *earlier) {
    size_t byte_class = sweep->alphabet->class_of[(unsigned char)sweep->subject.data[position - 1]];
    program_step_back(sweep->program, row_at(sweep, position), earlier);
    alphabet_filter(sweep->alphabet, byte_class, sweep->program->row_words, earlier, earlier);
}

static void compute_block(struct sweep *sweep, size_t block) {
    const struct program *program = sweep->program;
    size_t first = block * BLOCK_POSITIONS;
    size_t last = MIN(first + BLOCK_POSITIONS - 1, sweep->subject.length);
    memcpy(row_at(sweep, last), checkpoint(sweep, block), program->row_words * sizeof(uint64_t));
    for (size_t position = last + 1; position-- > first;) {
        program_complete_row(program, row_at(sweep, position),
                             program_context_at(program, sweep->subject, position));
        if (position > 0)
            step_back(sweep, position,
                      position > first ? row_at(sweep, position - 1)
                                       : checkpoint(sweep, block - 1));
    }
    sweep->block = block;
}

bool sweep_run(struct sweep *sweep) {
    size_t last = sweep->subject.length / BLOCK_POSITIONS;
    memset(checkpoint(sweep, last), 0, sweep->program->row_words * sizeof(uint64_t));
    for (size_t block = last + 1; block-- > 0;)
        compute_block(sweep, block);
    return bits_has(row_at(sweep, 0), sweep->program->search);
}

const uint64_t *sweep_row(struct sweep *sweep, size_t position) {
    if (position / BLOCK_POSITIONS != sweep->block)
        compute_block(sweep, position / BLOCK_POSITIONS);
    return row_at(sweep, position);
}
