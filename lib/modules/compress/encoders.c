/* Choosing a codec, charging its memory, and reusing its state, which is too large to remake. */
#include "modules/compress/encoders.h"

#include "edge_features.h"

/* Most responses are compressed within one turn, so few overlap. */
#define MOST_IDLE_BYTES (8 * MIB)
/* A response also holds a page of input and a page of output. */
#define BYTES_AROUND_CODEC (2 * PAGE_BYTES)

enum {
    /* Above this level, zlib's output is smaller. */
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

static bool is_missing(const struct codec *codec) {
    return codec && codec->is_missing && codec->is_missing();
}

static const struct codec *codec_for(enum coding coding, int level) {
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i].coding == coding && level <= codecs[i].highest_level &&
            !is_missing(codecs[i].codec))
            return codecs[i].codec;
    return NULL;
}

static struct encoder *encoder_at(struct link *link) {
    return CONTAINER_OF(link, struct encoder, link);
}

static void encoder_free(struct encoder *encoder) {
    const struct memory *memory = encoder->owner->loop->memory;
    if (encoder->state)
        encoder->codec->destroy(encoder->state, memory);
    memory_free(memory, encoder->job);
    memory_free(memory, encoder);
}

static struct encoder *encoder_new(const struct encoder *wanted) {
    const struct memory *memory = wanted->owner->loop->memory;
    struct encoder *encoder = memory_alloc(memory, sizeof *encoder);
    if (!encoder)
        return NULL;
    *encoder = *wanted;
    if (encoder->level <= encoder->codec->highest_quick_level ||
        (encoder->job = encoder_job_new(encoder)))
        return encoder;
    encoder_free(encoder);
    return NULL;
}

/* A state that served a longer stream may still hold that much memory, so `bytes` must match. */
static bool is_alike(const struct encoder *a, const struct encoder *b) {
    return a->codec == b->codec && a->level == b->level && a->bytes == b->bytes;
}

/* The most recently used state is the likeliest to be in the processor's cache. */
static void *reuse_state(struct encoders *encoders, const struct encoder *encoder) {
    for (struct link *link = encoders->idle.previous; link != &encoders->idle;
         link = link->previous) {
        struct encoder *idle = encoder_at(link);
        if (!is_alike(idle, encoder))
            continue;
        void *state = idle->state;
        idle->state = NULL;
        link_remove(link);
        encoders->idle_bytes -= idle->bytes;
        encoder_free(idle);
        return state;
    }
    return NULL;
}

bool encoder_prepare(struct encoder *encoder) {
    if (encoder->state)
        return true;
    encoder->state = reuse_state(encoder->owner, encoder);
    if (!encoder->state)
        encoder->state = encoder->codec->create(encoder->owner->loop->memory, encoder->level);
    return encoder->state && encoder->codec->begin(encoder->state, encoder->length);
}

static void trim_idle(struct encoders *encoders, size_t most_bytes) {
    while (encoders->idle_bytes > most_bytes) {
        struct encoder *oldest = encoder_at(list_pop(&encoders->idle));
        encoders->idle_bytes -= oldest->bytes;
        encoder_free(oldest);
    }
}

void encoders_init(struct encoders *encoders, struct loop *loop) {
    *encoders = (struct encoders){.loop = loop, .scheduler.run = encoders_schedule};
    list_init(&encoders->idle);
    list_init(&encoders->groups);
}

void encoders_release(struct encoders *encoders) {
    task_cancel(&encoders->scheduler);
    trim_idle(encoders, 0);
    offload_free(encoders->threads);
}

/* Sums the client's bytes, and finds its connection's group. The budgets keep the list short. */
static struct encoder_group *
find_group(struct encoders *encoders, const struct encoder_request *request, size_t *client_bytes) {
    struct encoder_group *found = NULL;
    LIST_FOR_EACH (link, &encoders->groups) {
        struct encoder_group *group = CONTAINER_OF(link, struct encoder_group, link);
        if (group->connection == request->connection)
            found = group;
        if (text_equal(address_subscriber(&group->client), address_subscriber(request->client)))
            *client_bytes += group->bytes;
    }
    return found;
}

static struct encoder_group *group_new(struct encoders *encoders,
                                       const struct encoder_request *request) {
    struct encoder_group *group = memory_alloc(encoders->loop->memory, sizeof *group);
    if (!group)
        return NULL;
    *group = (struct encoder_group){.connection = request->connection, .client = *request->client};
    list_init(&group->waiting_for_quantum);
    list_init(&group->waiting_for_thread);
    list_append(&encoders->groups, &group->link);
    return group;
}

static bool fits(const struct encoder *wanted, size_t used, size_t budget) {
    return used + wanted->bytes <= (wanted->level == 1 ? budget : budget / 4 * 3);
}

struct encoder *encoders_take(struct encoders *encoders, const struct encoder_request *request) {
    const struct codec *codec = codec_for(request->coding, request->level);
    if (!codec)
        return NULL;
    struct encoder wanted = {.owner = encoders, .codec = codec, .level = request->level};
    wanted.bytes = codec->most_bytes(request->level, request->length) + BYTES_AROUND_CODEC +
                   (request->level > codec->highest_quick_level ? ENCODER_JOB_BYTES : 0);
    size_t client_bytes = 0;
    struct encoder_group *group = find_group(encoders, request, &client_bytes);
    if (!fits(&wanted, encoders->busy_bytes, WORKER_ENCODER_BYTES) ||
        !fits(&wanted, client_bytes, CLIENT_ENCODER_BYTES) ||
        !fits(&wanted, group ? group->bytes : 0, CONNECTION_ENCODER_BYTES))
        return NULL;

    struct encoder *encoder = encoder_new(&wanted);
    if (!encoder)
        return NULL;
    if (!group && !(group = group_new(encoders, request))) {
        encoder_free(encoder);
        return NULL;
    }
    encoder->group = group;
    encoder->task = request->task;
    encoder->length = request->length;
    group->bytes += encoder->bytes;
    encoders->busy_bytes += encoder->bytes;
    return encoder;
}

void encoders_return(struct encoder *encoder, bool is_finished) {
    struct encoders *encoders = encoder->owner;
    encoder->task = NULL;
    if (!encoder->job)
        encoder_unschedule(encoder);
    else if (!encoder_leave_threads(encoder))
        return;
    encoders->busy_bytes -= encoder->bytes;
    encoder->group->bytes -= encoder->bytes;
    if (encoder->group->bytes == 0) {
        link_remove(&encoder->group->link);
        memory_free(encoders->loop->memory, encoder->group);
    }
    if (!is_finished || !encoder->state || encoder->bytes > MOST_IDLE_BYTES) {
        encoder_free(encoder);
        return;
    }
    list_append(&encoders->idle, &encoder->link);
    encoders->idle_bytes += encoder->bytes;
    trim_idle(encoders, MOST_IDLE_BYTES);
}

enum codec_result encoder_run(struct encoder *encoder, enum codec_action action, struct text *input,
                              struct buffer *output) {
    return encoder->job ? encoder_run_on_thread(encoder, action, input, output)
                        : encoder_run_on_worker(encoder, action, input, output);
}
