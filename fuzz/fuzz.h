/* What every target has: one function of some bytes, and a way to insist on a property. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

/* Called by entry.c, for libFuzzer, or by replay.c. */
void fuzz(struct text input);

#define INSIST(property)                                                                     \
    do {                                                                                     \
        if (!(property)) {                                                                   \
            fprintf(stderr, "%s:%d: it is not so that %s\n", __FILE__, __LINE__, #property); \
            abort();                                                                         \
        }                                                                                    \
    } while (0)

/* Zero once the input has run out. */
static inline unsigned take_byte(struct text *input) {
    unsigned byte = input->length ? (unsigned char)input->data[0] : 0;
    *input = text_skip(*input, 1);
    return byte;
}

static inline struct text take_bytes(struct text *input, size_t count) {
    struct text taken = text_head(*input, count);
    *input = text_skip(*input, count);
    return taken;
}

/* An input's parts are set off by this byte, which no protocol here needs. */
static inline struct text take_part(struct text *input) {
    return text_split(input, '\xfe');
}

static inline struct buffer roomy_buffer(void) {
    return buffer_growing(NULL, 0, &memory_system, 64 * MIB);
}

/* A copy with nothing around it, so that the sanitizer sees a read one byte too far. Free `data`.
 */
static inline struct text isolate(struct text text) {
    char *copy = malloc(text.length ? text.length : 1);
    INSIST(copy);
    return (struct text){text.length ? memcpy(copy, text.data, text.length) : copy, text.length};
}

/* Reads `input` in pieces of `step` bytes, and writes down all that came of it. */
typedef void transcriber(struct text input, size_t step, struct buffer *transcript);

static inline void insist_that_splitting_changes_nothing(transcriber *transcribe, struct text input,
                                                         size_t step) {
    struct buffer whole = roomy_buffer();
    struct buffer split = roomy_buffer();
    transcribe(input, SIZE_MAX, &whole);
    transcribe(input, step, &split);
    INSIST(text_equal(buffer_text(&whole), buffer_text(&split)));
    buffer_release(&whole);
    buffer_release(&split);
}
