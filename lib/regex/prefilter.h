/*
 * Cheap tests that every matching subject passes. The backward pass is quick to reject a wrong
 * ending, so these look at the rest: the length, the start, and a literal in between.
 */
#pragma once

#include "regex/program.h"

enum {
    /* Longer than the prefixes that tell routes apart. */
    PREFILTER_HEAD_WORDS = 8,
    /* Bounds the comparisons at each byte of a subject. */
    PREFILTER_LONGEST_LITERAL = 32
};

/* The bits that are the same in eight bytes of every match, which ignores case for free. */
struct head_word {
    uint64_t mask;
    uint64_t value;
};

struct prefilter {
    uint8_t shortest;  /* No match is shorter. */
    uint8_t head_size; /* The bytes that `head` covers; its last word may overlap the one before. */
    uint8_t literal_length;
    uint8_t sought; /* The index of the literal's byte that is searched for. */
    struct head_word head[PREFILTER_HEAD_WORDS];
    char literal[PREFILTER_LONGEST_LITERAL];
};

void prefilter_build(struct prefilter *prefilter, const struct compiled *compiled);
void prefilter_choose_literal(struct prefilter *prefilter, const struct node *root);
bool prefilter_finds_literal(const struct prefilter *prefilter, struct text subject);

/* For a subject of less than a word. A mask is zero past the head. */
static inline bool head_word_admits(const struct head_word *head, struct text subject) {
    const unsigned char *mask = (const unsigned char *)&head->mask;
    const unsigned char *value = (const unsigned char *)&head->value;
    for (size_t i = 0; i < subject.length; i++)
        if (((unsigned char)subject.data[i] & mask[i]) != value[i])
            return false;
    return true;
}

static inline bool prefilter_passes_head(const struct prefilter *prefilter, struct text subject) {
    if (subject.length < prefilter->shortest)
        return false;
    if (subject.length < sizeof(uint64_t))
        return head_word_admits(prefilter->head, subject);
    const struct head_word *head = prefilter->head;
    for (size_t offset = 0; offset < prefilter->head_size; offset += sizeof(uint64_t), head++) {
        uint64_t word;
        memcpy(&word, subject.data + MIN(offset, prefilter->head_size - sizeof word), sizeof word);
        if ((word & head->mask) != head->value)
            return false;
    }
    return true;
}
