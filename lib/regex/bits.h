/* Sets of small numbers as arrays of words, and sets of bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WORD_BITS = 64,
    BYTE_VALUES = 256
};

struct byte_set {
    uint64_t bits[BYTE_VALUES / WORD_BITS];
};

static inline bool bits_has(const uint64_t *bits, size_t index) {
    return bits[index / WORD_BITS] >> (index % WORD_BITS) & 1;
}

static inline void bits_add_if(uint64_t *bits, size_t index, bool condition) {
    bits[index / WORD_BITS] |= (uint64_t)condition << (index % WORD_BITS);
}

static inline void bits_add(uint64_t *bits, size_t index) {
    bits_add_if(bits, index, true);
}

static inline void byte_set_merge(struct byte_set *set, const struct byte_set *other) {
    for (size_t i = 0; i < BYTE_VALUES / WORD_BITS; i++)
        set->bits[i] |= other->bits[i];
}

static inline void byte_set_invert(struct byte_set *set) {
    for (size_t i = 0; i < BYTE_VALUES / WORD_BITS; i++)
        set->bits[i] = ~set->bits[i];
}
