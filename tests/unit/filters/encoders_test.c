/* Encoders under awkward buffers, reuse, and a shortage of memory. */
#include "../base/support.h"

#include "edge_features.h"
#include "filters/encoders.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    CONTENT_BYTES = 200000,
    GZIP_WINDOW_BITS = 31
};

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
        result = encoder->codec->run(encoder->state, action, &input, &output);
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
    struct encoders encoders;
    encoders_init(&encoders, &memory_system);
    for (int round = 0; round < 120; round++) {
        size_t alphabet = (size_t)1 << random_below(&trial->seed, 9);
        for (size_t i = 0; i < CONTENT_BYTES; i++)
            trial->content[i] = (char)random_below(&trial->seed, alphabet);
        struct encoder *encoder = encoders_take(&encoders, CODING_GZIP, 1 + round % 3, UINT64_MAX);
        assert_non_null(encoder);
        check_stream(trial, encoder, round % 5 == 0);
        encoders_give(&encoders, encoder);
    }
    assert_int_equal(encoders.idle_count, 3);
    encoders_release(&encoders);
    inflateEnd(&trial->inflater);
    memory_free(&memory_system, trial);
}

static bool compresses_within(size_t allocations, enum coding coding, int level) {
    struct memory memory = memory_allowing(&allocations);
    struct encoders encoders;
    encoders_init(&encoders, &memory);
    struct encoder *encoder = encoders_take(&encoders, coding, level, UINT64_MAX);
    if (!encoder)
        return false;
    char storage[256];
    struct buffer output = buffer_over(storage, sizeof storage);
    struct text input = TEXT("some text, and then some more text");
    enum codec_result result = encoder->codec->run(encoder->state, CODEC_FINISH, &input, &output);
    encoders_give(&encoders, encoder);
    encoders_release(&encoders);
    return result == CODEC_DONE;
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_whole_at_every_flush_whatever_the_buffers),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
