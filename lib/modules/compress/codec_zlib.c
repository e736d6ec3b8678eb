/* gzip by zlib. */
#include "modules/compress/codec.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* The 16 asks for gzip's header and trailer. */
    MEMORY_LEVEL = 8,                  /* zlib's default: 256 KiB a stream. */
};

static void *allocate(void *memory, unsigned count, unsigned size) {
    return memory_array(memory, count, size);
}

static void release(void *memory, void *pointer) {
    memory_free(memory, pointer);
}

static void *create(const struct memory *memory, int level) {
    z_stream *stream = memory_alloc(memory, sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (z_stream){.zalloc = allocate, .zfree = release, .opaque = (void *)memory};
    if (deflateInit2(stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) == Z_OK)
        return stream;
    memory_free(memory, stream);
    return NULL;
}

static bool begin(void *state, uint64_t length) {
    (void)length;
    return deflateReset(state) == Z_OK;
}

static enum codec_result run(void *state, enum codec_action action, struct text *input,
                             struct buffer *output) {
    static const int modes[] = {Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH};
    z_stream *stream = state;
    stream->next_in = (const Bytef *)input->data;
    stream->avail_in = (uInt)input->length;
    stream->next_out = (Bytef *)output->data + output->length;
    stream->avail_out = (uInt)(output->capacity - output->length);
    int status = deflate(stream, modes[action]);
    codec_advance(input, stream->avail_in, output, stream->avail_out);
    if (status == Z_STREAM_ERROR)
        return CODEC_FAILED;
    return status == Z_STREAM_END || stream->avail_out ? CODEC_DONE : CODEC_AGAIN;
}

static void destroy(void *state, const struct memory *memory) {
    deflateEnd(state);
    memory_free(memory, state);
}

static size_t most_bytes(int level, uint64_t length) {
    (void)level;
    (void)length;
    return 288 * KIB;
}

const struct codec zlib_codec = {create, begin, run, destroy, most_bytes, 6, 16 * KIB, NULL};
