/* The classes of bytes that a program can't tell apart. */
#pragma once

#include "regex/program.h"

struct alphabet {
    uint8_t class_of[BYTE_VALUES];
    size_t class_count;
    const uint64_t *takers; /* A row for each class: the byte instructions that take it. */
};

MUST_USE bool alphabet_build(struct alphabet *alphabet, struct arena *arena,
                             const struct compiled *compiled);

/* Writes to `kept` those of the `candidates` that take a byte of the class. */
static inline void alphabet_filter(const struct alphabet *alphabet, size_t byte_class,
                                   size_t row_words, const uint64_t *candidates, uint64_t *kept) {
    for (size_t i = 0; i < row_words; i++)
        kept[i] = candidates[i] & alphabet->takers[byte_class * row_words + i];
}
