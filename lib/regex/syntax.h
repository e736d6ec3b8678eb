/* A pattern as a tree. */
#pragma once

#include "base/vector.h"
#include "regex/bits.h"
#include "regex/regex.h"

enum node_kind {
    NODE_BYTE, /* One byte out of `set`. */
    NODE_SEQUENCE,
    NODE_CHOICE,
    NODE_CAPTURE,
    NODE_REPEAT,
    NODE_START,
    NODE_BOUNDARY, /* Its child is \w. */
    NODE_LOOKAHEAD
};

enum {
    UNBOUNDED = UINT16_MAX,
    NOT_LITERAL = -1
};

struct node {
    enum node_kind kind;
    bool nullable;               /* It may match without taking a byte. */
    bool negated;                /* Of a boundary or lookahead. */
    bool captures;               /* Of a lookahead that sets groups. */
    bool lazy;                   /* Of a repeat. */
    uint16_t least, most;        /* Of a repeat. */
    uint16_t group;              /* Of a capture. */
    size_t offset;               /* Where it is in the pattern. */
    struct byte_set set;         /* Of a byte. */
    int literal;                 /* The set's only member, or NOT_LITERAL. */
    struct node *child;          /* Of a capture, repeat, boundary or lookahead. */
    VECTOR(struct node *) parts; /* Of a sequence or choice. */
};

struct syntax {
    struct node *root;
    size_t group_count;
    struct text names[REGEX_GROUPS]; /* They point into the pattern. */
};

static inline bool is_word_byte(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '_';
}

/* The tree's depth is bounded, so it is safe to recurse over. */
MUST_USE bool syntax_parse(struct syntax *syntax, struct arena *arena, struct text pattern,
                           bool caseless, struct problem *problem);
