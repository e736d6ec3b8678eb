/* Data, and the ways that it ends. */
#include "loop/channel.h"
#include "memory_backend.h"
#include "pair.h"
#include "support.h"

/* What a record adds to its plaintext, at most, counting a key update that falls due. */
enum {
    TLS_RECORD_OVERHEAD = 96
};

static struct text pattern(size_t length) {
    static char bytes[100 * KIB];
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(i % 251);
    return (struct text){bytes, length};
}

static void connect_with(struct pair *pair, unsigned version) {
    TRUST(pair, .versions = version, .verify = true);
    assert_true(pair_connect(pair, "site.test"));
}

static void input_may_be_split_anywhere(void **state) {
    struct pair *pair = *state;
    const size_t sizes[] = {1, 2, 5, 7, 1460, TLS_RECORD_SIZE, SIZE_MAX};
    struct text body = pattern(50 * KIB);
    FOR_EACH_VERSION (version) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            pair->piece_size = sizes[i];
            connect_with(pair, version);
            assert_true(tls_send(pair->client.session, body, &pair->client.wire));
            assert_true(tls_send(pair->server.session, body, &pair->server.wire));
            pair_flush(pair);
            assert_true(text_equal(buffer_text(&pair->server.plain), body));
            assert_true(text_equal(buffer_text(&pair->client.plain), body));
        }
    }
}

static void the_stated_buffer_sizes_are_enough(void **state) {
    struct pair *pair = *state;
    static char wire_storage[2 * (TLS_RECORD_SIZE + TLS_RECORD_OVERHEAD)];
    static char plain_storage[sizeof wire_storage + TLS_READ_SLACK];
    struct text body = pattern(2 * (size_t)TLS_RECORD_SIZE);
    FOR_EACH_VERSION (version) {
        connect_with(pair, version);
        struct buffer wire = buffer_over(wire_storage, sizeof wire_storage);
        assert_true(tls_send(pair->client.session, body, &wire));
        end_receive(pair, &pair->server, text_head(buffer_text(&wire), wire.length - 1));

        struct buffer plain = buffer_over(plain_storage, 1 + TLS_READ_SLACK);
        struct text last_byte = text_skip(buffer_text(&wire), wire.length - 1);
        assert_int_equal(tls_receive(pair->server.session, last_byte, 0, &plain, &wire), TLS_OPEN);
        assert_true(text_equal(buffer_text(&plain), text_skip(body, TLS_RECORD_SIZE)));
    }
}

static void a_request_may_arrive_with_the_end_of_the_handshake(void **state) {
    struct pair *pair = *state;
    pair_start(pair, "site.test");
    assert_false(tls_send(pair->client.session, TEXT("early"), &pair->client.wire));
    end_receive(pair, &pair->server, buffer_text(&pair->client.wire));
    buffer_clear(&pair->client.wire);
    end_receive(pair, &pair->client, buffer_text(&pair->server.wire));
    assert_false(tls_is_established(pair->server.session));
    assert_true(tls_send(pair->client.session, TEXT("request"), &pair->client.wire));
    end_receive(pair, &pair->server, buffer_text(&pair->client.wire));
    assert_text(buffer_text(&pair->server.plain), "request");
}

static void close_notify_ends_one_direction_only(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        connect_with(pair, version);
        assert_true(tls_send(pair->client.session, TEXT("last"), &pair->client.wire));
        tls_close(pair->client.session, &pair->client.wire);
        assert_false(tls_send(pair->client.session, TEXT("more"), &pair->client.wire));
        pair_flush(pair);
        assert_int_equal(pair->server.status, TLS_CLOSED);
        assert_text(buffer_text(&pair->server.plain), "last");

        assert_true(tls_send(pair->server.session, TEXT("reply"), &pair->server.wire));
        tls_close(pair->server.session, &pair->server.wire);
        pair_flush(pair);
        assert_int_equal(pair->client.status, TLS_CLOSED);
        assert_text(buffer_text(&pair->client.plain), "reply");
        assert_true(
            text_equal(end_details(&pair->server).cipher, end_details(&pair->client).cipher));
    }
}

static void a_stream_that_just_stops_is_not_closed(void **state) {
    struct pair *pair = *state;
    connect_with(pair, TLS_VERSION_1_3);
    assert_true(tls_send(pair->server.session, TEXT("all"), &pair->server.wire));
    tls_close(pair->server.session, &pair->server.wire);
    pair->server.wire.length--;
    pair_flush(pair);
    end_receive(pair, &pair->client, TEXT(""));
    assert_text(buffer_text(&pair->client.plain), "all");
    assert_int_equal(pair->client.status, TLS_OPEN);
}

static void a_close_notify_in_the_clear_is_not_believed(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        connect_with(pair, version);
        end_receive(pair, &pair->client, TEXT("\x15\x03\x03\x00\x02\x01\x00"));
        assert_int_equal(pair->client.status, TLS_FAILED);
    }
}

static void a_damaged_record_fails_both_ends_for_good(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        connect_with(pair, version);
        assert_true(tls_send(pair->client.session, TEXT("secret"), &pair->client.wire));
        pair->client.wire.data[pair->client.wire.length - 1] ^= 1;
        assert_true(tls_send(pair->client.session, TEXT("intact"), &pair->client.wire));
        pair_flush(pair);
        assert_int_equal(pair->server.status, TLS_FAILED);
        assert_int_equal(pair->client.status, TLS_FAILED);
        assert_int_equal(pair->server.plain.length, 0);
        assert_false(tls_send(pair->server.session, TEXT("reply"), &pair->server.wire));
    }
}

static void a_full_wire_fails_the_session(void **state) {
    struct pair *pair = *state;
    connect_with(pair, TLS_VERSION_1_3);
    char storage[64];
    struct buffer wire = buffer_over(storage, sizeof storage);
    assert_false(tls_send(pair->server.session, pattern(100), &wire));
    assert_mentions(tls_failure(pair->server.session), "no room");

    pair_start(pair, "site.test");
    buffer_clear(&wire);
    assert_int_equal(tls_receive(pair->server.session, buffer_text(&pair->client.wire), 0,
                                 &pair->server.plain, &wire),
                     TLS_FAILED);
}

static void a_key_update_is_answered(void **state) {
    struct pair *pair = *state;
    connect_with(pair, TLS_VERSION_1_3);
    support_update_keys(pair->client.session, &pair->client.wire);
    assert_true(tls_send(pair->client.session, TEXT("new keys"), &pair->client.wire));
    end_receive(pair, &pair->server, buffer_text(&pair->client.wire));
    buffer_clear(&pair->client.wire);
    assert_text(buffer_text(&pair->server.plain), "new keys");
    assert_true(pair->server.wire.length > 0);

    assert_true(tls_send(pair->server.session, TEXT("mine too"), &pair->server.wire));
    pair_flush(pair);
    assert_text(buffer_text(&pair->client.plain), "mine too");
}

static void a_key_update_behind_a_large_write_is_not_a_flood(void **state) {
    struct pair *pair = *state;
    connect_with(pair, TLS_VERSION_1_3);
    struct memory_network *network = memory_network_new(&memory_system, 1);
    struct loop loop;
    assert_true(network && loop_init(&loop, &network->io, &memory_system));
    /* It is blocked, and so never touches its socket. */
    struct channel channel = {
        .loop = &loop, .tls = pair->server.session, .watch.wanted = IO_WRITABLE};
    static const char batch[300 * KIB];
    struct slice unsent = slice_borrow((struct text){batch, sizeof batch});
    channel_queue(&channel, &unsent);

    support_update_keys(pair->client.session, &pair->client.wire);
    assert_true(channel_inject(&channel, buffer_text(&pair->client.wire)));
    assert_int_equal(channel.read_error, 0);
    assert_true(channel_unsent_bytes(&channel) > sizeof batch);
    channel_drop_unsent(&channel);
    loop_release(&loop);
    memory_network_free(network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PAIR_TEST(input_may_be_split_anywhere),
        PAIR_TEST(the_stated_buffer_sizes_are_enough),
        PAIR_TEST(a_request_may_arrive_with_the_end_of_the_handshake),
        PAIR_TEST(close_notify_ends_one_direction_only),
        PAIR_TEST(a_stream_that_just_stops_is_not_closed),
        PAIR_TEST(a_close_notify_in_the_clear_is_not_believed),
        PAIR_TEST(a_damaged_record_fails_both_ends_for_good),
        PAIR_TEST(a_full_wire_fails_the_session),
        PAIR_TEST(a_key_update_is_answered),
        PAIR_TEST(a_key_update_behind_a_large_write_is_not_a_flood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
