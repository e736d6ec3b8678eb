/* Zstandard. Its stable interface takes no allocator, so its memory comes from malloc. */
#include "modules/compress/codec.h"

#include <zstd.h>

enum {
    WINDOW_BITS = 19, /* 512 KiB. */
    /* From this level the match tables would outgrow that window, up to 80 MiB. */
    FIRST_LEVEL_WITH_LARGE_TABLES = 5,
    TABLE_BITS = 18,
};

static bool set(ZSTD_CCtx *context, ZSTD_cParameter parameter, int value) {
    return !ZSTD_isError(ZSTD_CCtx_setParameter(context, parameter, value));
}

static void *create(const struct memory *memory, int level) {
    (void)memory;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context && set(context, ZSTD_c_compressionLevel, level) &&
        set(context, ZSTD_c_windowLog, WINDOW_BITS) &&
        (level < FIRST_LEVEL_WITH_LARGE_TABLES || (set(context, ZSTD_c_hashLog, TABLE_BITS) &&
                                                   set(context, ZSTD_c_chainLog, TABLE_BITS + 1))))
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

/* Measured with ZSTD_sizeof_CCtx(), and rounded up. */
static size_t most_bytes(int level, uint64_t length) {
    if (length <= SHORT_STREAM)
        return level <= 3 ? MIB : 2 * MIB;
    return level == 1 ? 1400 * KIB : level <= 3 ? 2100 * KIB : 5200 * KIB;
}

const struct codec zstd_codec = {create, begin, run, destroy, most_bytes, 6, 64 * KIB, NULL};
