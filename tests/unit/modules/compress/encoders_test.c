/* Encoders under awkward buffers, reuse, and a shortage of memory. */
#include "../../base/support.h"

#include "edge_features.h"
#include "io/backends.h"
#include "modules/compress/encoders.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    CONTENT_BYTES = 200000,
    GZIP_WINDOW_BITS = 31
};

struct rig {
    struct loop loop;
    struct encoders encoders;
    struct task task;
};

static void do_nothing(struct task *task) {
    (void)task;
}

static void rig_open(struct rig *rig, const struct memory *memory) {
    assert_true(loop_init(&rig->loop, system_factory.create(NULL, &memory_system), memory));
    encoders_init(&rig->encoders, &rig->loop);
    rig->task = (struct task){.run = do_nothing};
}

static void rig_close(struct rig *rig) {
    while (rig->loop.jobs)
        loop_turn(&rig->loop, NEVER);
    assert_int_equal(rig->encoders.busy_bytes, 0);
    task_cancel(&rig->task);
    encoders_release(&rig->encoders);
    loop_release(&rig->loop);
}

/* A client has ten connections: client 0 has 0 to 9. */
static struct encoder *take(struct rig *rig, enum coding coding, int level, uint64_t length,
                            uintptr_t connection) {
    struct address client = {{10, 0, 0, (uint8_t)(connection / 10)}, 0, ADDRESS_IPV4};
    struct encoder_request request = {coding, level, length, connection, &client, &rig->task};
    return encoders_take(&rig->encoders, &request);
}

static enum codec_result run(struct encoder *encoder, enum codec_action action, struct text *input,
                             struct buffer *output) {
    enum codec_result result;
    while ((result = encoder_run(encoder, action, input, output)) == CODEC_WAIT)
        loop_turn(encoder->owner->loop, NEVER);
    return result;
}

struct trial {
    uint64_t seed;
    z_stream inflater;
    char content[CONTENT_BYTES];
    char restored[CONTENT_BYTES + 1];
};

/* Gives the codec rooms of random sizes, and returns the inflater's last status. */
static int encode_and_inflate(struct trial *trial, struct encoder *encoder,
                              enum codec_action action, struct text input) {
    int status = Z_OK;
    for (enum codec_result result = CODEC_AGAIN; result == CODEC_AGAIN;) {
        char storage[1 << 14];
        size_t room = 1 + random_below(&trial->seed, (size_t)16 << random_below(&trial->seed, 11));
        struct buffer output = buffer_over(storage, room);
        result = run(encoder, action, &input, &output);
        assert_int_not_equal(result, CODEC_FAILED);
        trial->inflater.next_in = (const Bytef *)storage;
        trial->inflater.avail_in = (uInt)output.length;
        status = inflate(&trial->inflater, Z_SYNC_FLUSH);
        assert_true(status >= Z_OK || status == Z_BUF_ERROR);
    }
    assert_int_equal(input.length, 0);
    return status;
}

static void check_stream(struct trial *trial, struct encoder *encoder, bool abandons) {
    assert_int_equal(inflateReset(&trial->inflater), Z_OK);
    trial->inflater.next_out = (Bytef *)trial->restored;
    trial->inflater.avail_out = sizeof trial->restored;
    struct text rest = {trial->content, CONTENT_BYTES};
    while (rest.length > CONTENT_BYTES / 4) {
        size_t bound = (size_t)1 << random_below(&trial->seed, 17);
        struct text piece = text_head(rest, 1 + random_below(&trial->seed, bound));
        rest = text_skip(rest, piece.length);
        encode_and_inflate(trial, encoder, CODEC_TAKE, piece);
        if (random_below(&trial->seed, 3))
            continue;
        encode_and_inflate(trial, encoder, CODEC_FLUSH, TEXT_NONE);
        assert_int_equal(trial->inflater.total_out, CONTENT_BYTES - rest.length);
    }
    if (abandons)
        return;
    assert_int_equal(encode_and_inflate(trial, encoder, CODEC_FINISH, rest), Z_STREAM_END);
    assert_memory_equal(trial->restored, trial->content, CONTENT_BYTES);
}

static void gzip_is_whole_at_every_flush_whatever_the_buffers(void **state) {
    (void)state;
    struct trial *trial = memory_zalloc(&memory_system, sizeof *trial);
    assert_non_null(trial);
    assert_int_equal(inflateInit2(&trial->inflater, GZIP_WINDOW_BITS), Z_OK);
    struct rig rig;
    rig_open(&rig, &memory_system);
    static const int levels[] = {1, 2, 3, 7};
    for (int round = 0; round < 80; round++) {
        size_t alphabet = (size_t)1 << random_below(&trial->seed, 9);
        for (size_t i = 0; i < CONTENT_BYTES; i++)
            trial->content[i] = (char)random_below(&trial->seed, alphabet);
        struct encoder *encoder = take(&rig, CODING_GZIP, levels[round % 4], UINT64_MAX, 0);
        assert_non_null(encoder);
        check_stream(trial, encoder, round % 5 == 0);
        encoders_return(encoder, round % 5 != 0);
    }
    rig_close(&rig);
    inflateEnd(&trial->inflater);
    memory_free(&memory_system, trial);
}

static bool compresses_within(size_t allocations, enum coding coding, int level) {
    struct memory memory = memory_allowing(&allocations);
    struct rig rig;
    rig_open(&rig, &memory);
    struct encoder *encoder = take(&rig, coding, level, UINT64_MAX, 0);
    char storage[256];
    struct buffer output = buffer_over(storage, sizeof storage);
    struct text input = TEXT("some text, and then some more text");
    bool is_done = encoder && run(encoder, CODEC_FINISH, &input, &output) == CODEC_DONE;
    if (encoder)
        encoders_return(encoder, is_done);
    rig_close(&rig);
    return is_done;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const bool built[CODING_COUNT] = {
        [CODING_BROTLI] = FEATURE_BROTLI, [CODING_ZSTD] = FEATURE_ZSTD, [CODING_GZIP] = true};
    for (enum coding coding = CODING_BROTLI; coding < CODING_COUNT; coding++) {
        for (int level = 1; level <= 9; level += 4) {
            size_t allocations = 0;
            while (allocations < 100 && !compresses_within(allocations, coding, level))
                allocations++;
            assert_int_equal(allocations > 0 && allocations < 100, built[coding]);
        }
    }
}

static size_t take_all(struct rig *rig, int level, uintptr_t connection, struct encoder **all,
                       size_t *count) {
    size_t before = rig->encoders.busy_bytes;
    while ((all[*count] = take(rig, CODING_GZIP, level, UINT64_MAX, connection)))
        ++*count;
    return rig->encoders.busy_bytes - before;
}

static void no_connection_or_client_can_spend_the_budget(void **state) {
    (void)state;
    static struct encoder *all[1000];
    size_t count = 0;
    struct rig rig;
    rig_open(&rig, &memory_system);
    size_t at_usual_level = take_all(&rig, 6, 0, all, &count);
    size_t at_lowest = take_all(&rig, 1, 0, all, &count);
    assert_true(at_lowest > 0);
    assert_in_range(at_usual_level + at_lowest, 24 * MIB, CONNECTION_ENCODER_BYTES);
    for (uintptr_t connection = 1; connection < 10; connection++)
        take_all(&rig, 1, connection, all, &count);
    assert_in_range(rig.encoders.busy_bytes, CLIENT_ENCODER_BYTES - MIB, CLIENT_ENCODER_BYTES);
    assert_true(take_all(&rig, 6, 10, all, &count) > 0);
    for (uintptr_t connection = 20; connection < 200; connection += 10)
        take_all(&rig, 1, connection, all, &count);
    assert_in_range(rig.encoders.busy_bytes, WORKER_ENCODER_BYTES - MIB, WORKER_ENCODER_BYTES);
    for (size_t i = 0; i < count; i++)
        assert_true(encoder_prepare(all[i]));
    while (count)
        encoders_return(all[--count], true);
    assert_in_range(rig.encoders.idle_bytes, 1, 8 * MIB);
    rig_close(&rig);
}

static void a_busy_connection_does_not_hold_up_another(void **state) {
    (void)state;
    struct rig rig;
    rig_open(&rig, &memory_system);
    struct encoder *streams[20];
    char storage[256];
    struct buffer output = buffer_over(storage, sizeof storage);
    struct text input = TEXT("text");
    rig.encoders.time_in_turn = SECOND;
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i] = take(&rig, CODING_GZIP, 1, UINT64_MAX, i == COUNT_OF(streams) - 1);
        assert_int_equal(encoder_run(streams[i], CODEC_TAKE, &input, &output), CODEC_WAIT);
    }
    loop_turn(&rig.loop, 0);
    assert_int_equal(encoder_run(streams[1], CODEC_TAKE, &input, &output), CODEC_WAIT);
    assert_int_equal(encoder_run(streams[19], CODEC_TAKE, &input, &output), CODEC_DONE);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        encoders_return(streams[i], false);
    rig_close(&rig);
}

static void a_slow_level_leaves_the_worker_and_may_be_given_back_there(void **state) {
    (void)state;
    struct rig rig;
    rig_open(&rig, &memory_system);
    struct encoder *streams[4];
    char storage[256];
    struct buffer output = buffer_over(storage, sizeof storage);
    struct text input = TEXT("text");
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i] = take(&rig, CODING_GZIP, 9, UINT64_MAX, i == 3);
        assert_int_equal(encoder_run(streams[i], CODEC_FINISH, &input, &output), CODEC_WAIT);
    }
    assert_int_equal(rig.loop.jobs, 2);
    encoders_return(streams[0], false);
    encoders_return(streams[1], false);
    encoders_return(streams[3], false);
    assert_int_equal(run(streams[2], CODEC_FINISH, &input, &output), CODEC_DONE);
    encoders_return(streams[2], true);
    rig_close(&rig);
}

#if FEATURE_BROTLI
struct gauge {
    size_t held, peak;
};

static void *measure(void *user, void *pointer, size_t size) {
    struct gauge *gauge = user;
    max_align_t *block = pointer ? (max_align_t *)pointer - 1 : NULL;
    gauge->held += size - (block ? *(size_t *)block : 0);
    gauge->peak = MAX(gauge->peak, gauge->held);
    block = memory_system.resize(NULL, block, size ? sizeof *block + size : 0);
    if (!block || !size)
        return NULL;
    *(size_t *)block = size;
    return block + 1;
}

static size_t peak_of_brotli(int level, size_t length, size_t alphabet) {
    static char page[64 * KIB];
    static char storage[64 * KIB];
    struct gauge gauge = {0};
    struct memory memory = {measure, &gauge};
    uint64_t seed = 1;
    void *brotli = brotli_codec.create(&memory, level);
    assert_true(brotli && brotli_codec.begin(brotli, length));
    while (length) {
        struct text input = text_head((struct text){page, sizeof page}, length);
        for (size_t i = 0; i < input.length; i++)
            page[i] = (char)random_below(&seed, alphabet);
        length -= input.length;
        for (enum codec_result result = CODEC_AGAIN; result == CODEC_AGAIN;) {
            struct buffer output = buffer_over(storage, sizeof storage);
            result = brotli_codec.run(brotli, length ? CODEC_TAKE : CODEC_FINISH, &input, &output);
        }
    }
    brotli_codec.destroy(brotli, &memory);
    return gauge.peak;
}

static void brotli_holds_no_more_than_it_is_charged(void **state) {
    (void)state;
    for (int level = 1; level <= 11; level++) {
        const size_t lengths[] = {SHORT_STREAM, level < 10 ? 1100 * KIB : 300 * KIB};
        for (size_t i = 0; i < 4; i++) {
            size_t charged = brotli_codec.most_bytes(level, lengths[i % 2]);
            assert_in_range(peak_of_brotli(level, lengths[i % 2], i < 2 ? 16 : 256), 1, charged);
        }
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_whole_at_every_flush_whatever_the_buffers),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(no_connection_or_client_can_spend_the_budget),
        cmocka_unit_test(a_busy_connection_does_not_hold_up_another),
        cmocka_unit_test(a_slow_level_leaves_the_worker_and_may_be_given_back_there),
#if FEATURE_BROTLI
        cmocka_unit_test(brotli_holds_no_more_than_it_is_charged),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
