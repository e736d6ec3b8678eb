/*
 * Brotli. The library calls exit() if an allocation returns NULL, so our allocator does a longjmp
 * instead. It keeps a list of the allocations, and freeing those disposes of a stream.
 */
#include "modules/compress/codec.h"

#include "base/list.h"

#include <brotli/encode.h>
#include <setjmp.h>

/*
 * For each level: the level that a long stream really gets, and the most KiB that short and long
 * streams were measured to hold. On a long stream, levels 8, 9 and 11 would take more than a
 * connection may hold, and so would the library's default window of 4 MiB.
 */
static const struct setting {
    uint8_t level;
    uint16_t short_kib;
    uint16_t long_kib;
} settings[] = {
    [1] = {1, 800, 800},      [2] = {2, 950, 2200},     [3] = {3, 950, 2200},
    [4] = {4, 1900, 8200},    [5] = {5, 1900, 5200},    [6] = {6, 1900, 6200},
    [7] = {7, 1900, 12600},   [8] = {7, 1900, 12600},   [9] = {7, 2700, 12600},
    [10] = {10, 3800, 13000}, [11] = {10, 9000, 13000},
};

enum {
    SHORT_WINDOW_BITS = 16,
    LONG_WINDOW_BITS = 18,
};

struct brotli {
    const struct memory *memory;
    int level;
    BrotliEncoderState *encoder;
    struct link allocations;
    jmp_buf out_of_memory;
};

struct allocation {
    struct link link;
    max_align_t bytes[];
};

static void *allocate(void *state, size_t size) {
    struct brotli *self = state;
    struct allocation *made = memory_alloc(self->memory, sizeof *made + size);
    if (!made)
        longjmp(self->out_of_memory, 1);
    list_append(&self->allocations, &made->link);
    return made->bytes;
}

static void release(void *state, void *pointer) {
    if (!pointer)
        return;
    struct allocation *made = CONTAINER_OF(pointer, struct allocation, bytes);
    link_remove(&made->link);
    memory_free(((struct brotli *)state)->memory, made);
}

static void discard_encoder(struct brotli *self) {
    for (struct link *link; (link = list_pop(&self->allocations));)
        memory_free(self->memory, CONTAINER_OF(link, struct allocation, link));
    self->encoder = NULL;
}

static void *create(const struct memory *memory, int level) {
    struct brotli *self = memory_alloc(memory, sizeof *self);
    if (!self)
        return NULL;
    *self = (struct brotli){.memory = memory, .level = level};
    list_init(&self->allocations);
    return self;
}

/* The library can't reset an encoder, so each stream gets a new encoder. */
static bool begin(void *state, uint64_t length) {
    struct brotli *self = state;
    discard_encoder(self);
    if (setjmp(self->out_of_memory))
        return false;
    self->encoder = BrotliEncoderCreateInstance(allocate, release, self);
    const struct setting *setting = &settings[self->level];
    bool is_short = length <= SHORT_STREAM;
    return BrotliEncoderSetParameter(self->encoder, BROTLI_PARAM_QUALITY,
                                     is_short ? (uint32_t)self->level : setting->level) &&
           BrotliEncoderSetParameter(self->encoder, BROTLI_PARAM_LGWIN,
                                     is_short ? SHORT_WINDOW_BITS : LONG_WINDOW_BITS) &&
           BrotliEncoderSetParameter(self->encoder, BROTLI_PARAM_SIZE_HINT,
                                     length > UINT32_MAX ? 0 : (uint32_t)length);
}

static enum codec_result run(void *state, enum codec_action action, struct text *input,
                             struct buffer *output) {
    static const BrotliEncoderOperation operations[] = {
        BROTLI_OPERATION_PROCESS, BROTLI_OPERATION_FLUSH, BROTLI_OPERATION_FINISH};
    struct brotli *self = state;
    if (setjmp(self->out_of_memory))
        return CODEC_FAILED;
    const uint8_t *from = (const uint8_t *)(input->data ? input->data : "");
    size_t unread = input->length;
    uint8_t *to = (uint8_t *)output->data + output->length;
    size_t room = output->capacity - output->length;
    if (!BrotliEncoderCompressStream(self->encoder, operations[action], &unread, &from, &room, &to,
                                     NULL))
        return CODEC_FAILED;
    codec_advance(input, unread, output, room);
    if (action != CODEC_FINISH)
        return unread || BrotliEncoderHasMoreOutput(self->encoder) || !room ? CODEC_AGAIN
                                                                            : CODEC_DONE;
    if (!BrotliEncoderIsFinished(self->encoder))
        return CODEC_AGAIN;
    discard_encoder(self);
    return CODEC_DONE;
}

static void destroy(void *state, const struct memory *memory) {
    discard_encoder(state);
    memory_free(memory, state);
}

static size_t most_bytes(int level, uint64_t length) {
    return (length <= SHORT_STREAM ? settings[level].short_kib : settings[level].long_kib) * KIB;
}

const struct codec brotli_codec = {create, begin, run, destroy, most_bytes, 4, 64 * KIB, NULL};
