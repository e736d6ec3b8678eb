/* A worker's encoders: how many are at work, and a few idle ones kept for the next response. */
#pragma once

#include "base/list.h"
#include "filters/codec.h"
#include "http/coding.h"

/* Each holds from 250 KiB to a few MiB for as long as its response lasts. */
enum {
    MOST_ENCODERS = 256
};

struct encoder {
    struct link link;
    const struct codec *codec;
    int level;
    void *state;
};

struct encoders {
    const struct memory *memory;
    struct link idle; /* Least recently used first. */
    size_t idle_count;
    size_t busy_count;
};

void encoders_init(struct encoders *encoders, const struct memory *memory);
/* None may be at work. */
void encoders_release(struct encoders *encoders);

/* One that has begun a stream of `length` bytes. NULL, and counted, at the cap or out of memory. */
MUST_USE struct encoder *encoders_take(struct encoders *encoders, enum coding coding, int level,
                                       uint64_t length);
void encoders_give(struct encoders *encoders, struct encoder *encoder);
