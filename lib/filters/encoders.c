/* Choosing a codec, and reusing its state, which is too large to allocate for each response. */
#include "filters/encoders.h"

#include "edge_features.h"

enum {
    /* Most responses are compressed within one turn, so few overlap. */
    MOST_IDLE = 8,
    /* Above it, zlib's output is the smaller. */
    HIGHEST_ISAL_LEVEL = 2,
};

/* In order of preference. */
static const struct {
    enum coding coding;
    int highest_level;
    const struct codec *codec;
} codecs[] = {
#if FEATURE_ISAL
    {CODING_GZIP, HIGHEST_ISAL_LEVEL, &isal_codec},
#endif
#if FEATURE_GZIP
    {CODING_GZIP, INT8_MAX, &zlib_codec},
#endif
#if FEATURE_BROTLI
    {CODING_BROTLI, INT8_MAX, &brotli_codec},
#endif
#if FEATURE_ZSTD
    {CODING_ZSTD, INT8_MAX, &zstd_codec},
#endif
    {CODING_IDENTITY, 0, NULL},
};

static const struct codec *codec_for(enum coding coding, int level) {
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i].coding == coding && level <= codecs[i].highest_level)
            return codecs[i].codec;
    return NULL;
}

static struct encoder *encoder_at(struct link *link) {
    return CONTAINER_OF(link, struct encoder, link);
}

static void encoder_free(struct encoder *encoder, const struct memory *memory) {
    encoder->codec->destroy(encoder->state, memory);
    memory_free(memory, encoder);
}

static struct encoder *encoder_new(const struct codec *codec, int level,
                                   const struct memory *memory) {
    struct encoder *encoder = memory_alloc(memory, sizeof *encoder);
    void *state = encoder ? codec->create(memory, level) : NULL;
    if (!state) {
        memory_free(memory, encoder);
        return NULL;
    }
    *encoder = (struct encoder){.codec = codec, .level = level, .state = state};
    return encoder;
}

static struct encoder *reuse_or_make(struct encoders *encoders, const struct codec *codec,
                                     int level) {
    /* The last to be used is the likeliest to be in the processor's cache. */
    for (struct link *link = encoders->idle.previous; link != &encoders->idle;
         link = link->previous) {
        if (encoder_at(link)->codec != codec || encoder_at(link)->level != level)
            continue;
        link_remove(link);
        encoders->idle_count--;
        return encoder_at(link);
    }
    return encoder_new(codec, level, encoders->memory);
}

void encoders_init(struct encoders *encoders, const struct memory *memory) {
    *encoders = (struct encoders){.memory = memory};
    list_init(&encoders->idle);
}

void encoders_release(struct encoders *encoders) {
    for (; encoders->idle_count; encoders->idle_count--)
        encoder_free(encoder_at(list_pop(&encoders->idle)), encoders->memory);
}

struct encoder *encoders_take(struct encoders *encoders, enum coding coding, int level,
                              uint64_t length) {
    const struct codec *codec = codec_for(coding, level);
    struct encoder *encoder = codec && encoders->busy_count < MOST_ENCODERS
                                  ? reuse_or_make(encoders, codec, level)
                                  : NULL;
    if (encoder && codec->begin(encoder->state, length)) {
        encoders->busy_count++;
        return encoder;
    }
    if (encoder)
        encoder_free(encoder, encoders->memory);
    return NULL;
}

void encoders_give(struct encoders *encoders, struct encoder *encoder) {
    encoders->busy_count--;
    list_append(&encoders->idle, &encoder->link);
    if (encoders->idle_count < MOST_IDLE)
        encoders->idle_count++;
    else
        encoder_free(encoder_at(list_pop(&encoders->idle)), encoders->memory);
}
