/* Zstandard. Its stable interface takes no allocator, so its memory comes from malloc. */
#include "filters/codec.h"

#include <zstd.h>

/* 512 KiB, which also bounds the match tables at the high levels. */
enum {
    WINDOW_BITS = 19
};

static void *create(const struct memory *memory, int level) {
    (void)memory;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context && !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level)) &&
        !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_BITS)))
        return context;
    ZSTD_freeCCtx(context);
    return NULL;
}

static bool begin(void *state, uint64_t length) {
    _Static_assert(ZSTD_CONTENTSIZE_UNKNOWN == UINT64_MAX, "it is LENGTH_UNKNOWN");
    return !ZSTD_isError(ZSTD_CCtx_reset(state, ZSTD_reset_session_only)) &&
           !ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(state, length));
}

static enum codec_result run(void *state, enum codec_action action, struct text *input,
                             struct buffer *output) {
    static const ZSTD_EndDirective modes[] = {ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end};
    ZSTD_inBuffer from = {input->data, input->length, 0};
    ZSTD_outBuffer to = {output->data, output->capacity, output->length};
    size_t unflushed = ZSTD_compressStream2(state, &to, &from, modes[action]);
    if (ZSTD_isError(unflushed))
        return CODEC_FAILED;
    codec_advance(input, from.size - from.pos, output, to.size - to.pos);
    return input->length || (action != CODEC_TAKE && unflushed) ? CODEC_AGAIN : CODEC_DONE;
}

static void destroy(void *state, const struct memory *memory) {
    (void)memory;
    ZSTD_freeCCtx(state);
}

const struct codec zstd_codec = {create, begin, run, destroy};
