/* Reading the small pieces of a pattern: byte sets, escapes and quantifiers. */
#pragma once

#include "base/cursor.h"
#include "regex/syntax.h"

struct reader {
    struct cursor cursor;
    size_t length; /* Of the whole pattern. */
    bool caseless;
    struct problem *problem;
    bool is_quoting; /* Between \Q and \E, where every byte is a literal. */
};

static inline size_t reader_offset(const struct reader *reader) {
    return reader->length - reader->cursor.rest.length;
}

static inline bool reader_refuse(struct reader *reader, size_t offset, const char *reason) {
    problem_set(reader->problem, "%s at offset %zu", reason, offset);
    return false;
}

struct byte_set byte_set_of_words(void);

/* Skips any \Q and \E that come next. As in PCRE2, a \E with no \Q before it means nothing. */
void reader_skip_quote_marks(struct reader *reader);

/* A literal, a dot, an escape or a bracketed class, into the node's `set` and `literal`. */
MUST_USE bool reader_byte_set(struct reader *reader, struct node *node);

bool reader_at_quantifier(const struct reader *reader);
/* Where reader_at_quantifier holds: reads the node's `least`, `most` and `lazy`. */
MUST_USE bool reader_quantifier(struct reader *reader, struct node *node);
