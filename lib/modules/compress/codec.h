/* The compression libraries, behind one interface. Each is used only in its own codec file. */
#pragma once

#include "base/buffer.h"

enum codec_action {
    CODEC_TAKE,   /* The codec may hold the input back. */
    CODEC_FLUSH,  /* All the input so far can be decoded from the output. */
    CODEC_FINISH, /* This is the last input. */
};

enum codec_result {
    CODEC_DONE,
    CODEC_AGAIN, /* Repeat the action, with what is left of the input and with room for output. */
    CODEC_WAIT,  /* Only from encoder_run(). */
    CODEC_FAILED,
};

struct codec {
    /* Returns NULL when memory is out. */
    void *(*create)(const struct memory *memory, int level);
    /* Starts a stream, even if the last was unfinished. `length` is exact, or LENGTH_UNKNOWN. */
    bool (*begin)(void *state, uint64_t length);
    /* Advances `input`, and appends to `output` within its capacity. Both are under 4 GiB. */
    enum codec_result (*run)(void *state, enum codec_action action, struct text *input,
                             struct buffer *output);
    void (*destroy)(void *state, const struct memory *memory);
    /* The most memory that a stream of that length holds. */
    size_t (*most_bytes)(int level, uint64_t length);
    /* Up to this level, a call with `step` bytes of input takes a few milliseconds at the most. */
    int highest_quick_level;
    size_t step;
    /* Optional: whether the program was linked without the codec's library. */
    bool (*is_missing)(void);
};

/* A stream of up to this many bytes needs much less memory than a longer one. */
#define SHORT_STREAM (63 * KIB)

/* Each exists only in a build with its library. */
extern const struct codec isal_codec, zlib_codec, brotli_codec, zstd_codec;

/* Records a library's progress, given the input that is unread and the output room that is left. */
static inline void codec_advance(struct text *input, size_t unread, struct buffer *output,
                                 size_t room) {
    *input = text_skip(*input, input->length - unread);
    output->length = output->capacity - room;
}
