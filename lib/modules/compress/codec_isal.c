/* gzip by ISA-L, which matches zlib's lowest levels at several times their speed. */
#include "modules/compress/codec.h"

#include <isa-l/igzip_lib.h>

#ifdef ISAL_IS_WEAK
#pragma weak isal_deflate
#pragma weak isal_deflate_init

static bool is_missing(void) {
    return !isal_deflate || !isal_deflate_init;
}
#else
#define is_missing NULL
#endif

struct isal {
    struct isal_zstream stream;
    uint32_t level;
    _Alignas(max_align_t) uint8_t tables[ISAL_DEF_LVL3_MEDIUM];
};

static void *create(const struct memory *memory, int level) {
    struct isal *self = memory_zalloc(memory, sizeof *self);
    /* ISA-L's levels 2 and 3 make output no larger than zlib's levels 1 and 2. */
    if (self)
        self->level = (uint32_t)level + 1;
    return self;
}

static bool begin(void *state, uint64_t length) {
    (void)length;
    struct isal *self = state;
    isal_deflate_init(&self->stream);
    self->stream.gzip_flag = IGZIP_GZIP;
    self->stream.level = self->level;
    self->stream.level_buf = self->tables;
    self->stream.level_buf_size = sizeof self->tables;
    return true;
}

static enum codec_result run(void *state, enum codec_action action, struct text *input,
                             struct buffer *output) {
    struct isal_zstream *stream = &((struct isal *)state)->stream;
    stream->next_in = (uint8_t *)(input->data ? input->data : "");
    stream->avail_in = (uint32_t)input->length;
    stream->next_out = (uint8_t *)output->data + output->length;
    stream->avail_out = (uint32_t)(output->capacity - output->length);
    stream->flush = action == CODEC_FLUSH ? SYNC_FLUSH : NO_FLUSH;
    stream->end_of_stream = action == CODEC_FINISH;
    if (isal_deflate(stream) != COMP_OK)
        return CODEC_FAILED;
    codec_advance(input, stream->avail_in, output, stream->avail_out);
    bool done = action == CODEC_FINISH ? stream->internal_state.state == ZSTATE_END
                                       : !stream->avail_in && stream->avail_out;
    return done ? CODEC_DONE : CODEC_AGAIN;
}

static void destroy(void *state, const struct memory *memory) {
    memory_free(memory, state);
}

static size_t most_bytes(int level, uint64_t length) {
    (void)level;
    (void)length;
    return sizeof(struct isal);
}

const struct codec isal_codec = {create,     begin,    run,      destroy,
                                 most_bytes, INT8_MAX, 64 * KIB, is_missing};
