/*
 * Replaces texts in a stream, however it is split. Each text has its own Knuth-Morris-Pratt search,
 * which never reads a byte twice, so the time is linear in the stream for any input.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum {
    MOST_REPLACEMENTS = UINT8_MAX
};

struct replacement {
    struct text match; /* In lower case. An empty one never matches. */
    struct text text;

    /* replacer_begin() sets the rest. */
    uint32_t *borders; /* For each prefix of `match`, its longest end that is a prefix too. */
    size_t matched;    /* How much of `match` the latest bytes are. */
    bool is_spent;
};

struct replacer {
    struct replacement *replacements;
    size_t count;
    bool once;

    struct buffer window; /* Input, of which the bytes before `taken` have been passed on. */
    struct buffer marks;  /* For each of those bytes, 1 + the first replacement to match there. */
    size_t taken;
    size_t settled; /* No match that starts before this offset is still to be found. */
    bool has_ended;
};

/* The first three members are set. Call replacer_release() afterwards, even on failure. */
MUST_USE bool replacer_begin(struct replacer *self, struct arena *arena);
void replacer_release(struct replacer *self);

/* Call this only once replacer_next() has nothing. It fails for lack of memory. */
MUST_USE bool replacer_feed(struct replacer *self, struct text input, bool is_last);
/* The next piece of output, which is valid until the next feed. Empty if there is none yet. */
struct text replacer_next(struct replacer *self);
