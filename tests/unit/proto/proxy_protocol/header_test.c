/* PROXY protocol headers, written and read back, cut short and damaged. */
#include "../../base/support.h"
#include "proto/proxy_protocol/proxy_protocol.h"

#define V2 "\r\n\r\n\0\r\nQUIT\n"

static const struct address four = {{192, 0, 2, 1}, 65535, ADDRESS_IPV4};
static const struct address six = {{0x20, 1, 0xd, 0xb8, [15] = 1}, 0, ADDRESS_IPV6};

static void headers_are_written_as_specified(void **state) {
    (void)state;
    char storage[107];
    struct buffer out = buffer_over(storage, sizeof storage);
    proxy_protocol_write_v1(&(struct relayed){.source = four, .destination = four}, &out);
    assert_text(buffer_text(&out), "PROXY TCP4 192.0.2.1 192.0.2.1 65535 65535\r\n");
    buffer_clear(&out);
    proxy_protocol_write_v2(&(struct relayed){.source = four, .destination = four}, &out);
    assert_true(text_equal(buffer_text(&out),
                           TEXT(V2 "\x21\x11\0\x0c\xc0\0\2\1\xc0\0\2\1\xff\xff\xff\xff")));
}

static void assert_reads_back(struct text header_and_more, const struct relayed *expected) {
    struct relayed read;
    for (size_t length = 0; length < header_and_more.length - 1; length++) {
        struct text part = text_head(header_and_more, length);
        assert_int_equal(proxy_protocol_read(&part, &read), PROXY_PROTOCOL_PARTIAL);
    }
    assert_int_equal(proxy_protocol_read(&header_and_more, &read), PROXY_PROTOCOL_WHOLE);
    assert_text(header_and_more, "!");
    assert_true(address_equal(&read.source, &expected->source));
    assert_true(address_equal(&read.destination, &expected->destination));
    assert_int_equal(read.extensions.length, 0);
}

static void what_is_written_reads_back_once_it_is_whole(void **state) {
    (void)state;
    const struct relayed pairs[] = {{.source = four, .destination = four},
                                    {.source = six, .destination = six},
                                    {.source = four, .destination = six},
                                    {.source.family = ADDRESS_UNIX, .destination = four}};
    for (size_t i = 0; i < 2 * COUNT_OF(pairs); i++) {
        const struct relayed *pair = &pairs[i / 2];
        char storage[108];
        struct buffer out = buffer_over(storage, sizeof storage);
        (i % 2 ? proxy_protocol_write_v2 : proxy_protocol_write_v1)(pair, &out);
        buffer_append_byte(&out, '!');
        assert_reads_back(buffer_text(&out),
                          pair->source.family == ADDRESS_UNIX ? &(struct relayed){0} : pair);
    }
}

static void what_the_specification_forbids_is_malformed(void **state) {
    (void)state;
    static const struct text headers[] = {
        TEXT_INIT("G"),
        TEXT_INIT("proxy "),
        TEXT_INIT("PROXY \r\n"),
        TEXT_INIT("PROXY UDP4 1.1.1.1 1.1.1.1 1 1\r\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.1 1.1.1.1 1 1\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.1 1.1.1.1 1 1 \r\n"),
        TEXT_INIT("PROXY TCP4  1.1.1.1 1.1.1.1 1 1\r\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.1 1.1.1.1 1\r\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.01 1.1.1.1 1 1\r\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.1 1.1.1.1 01 1\r\n"),
        TEXT_INIT("PROXY TCP4 1.1.1.1 1.1.1.1 1 65536\r\n"),
        TEXT_INIT("PROXY TCP4 ::1 ::1 1 1\r\n"),
        TEXT_INIT("PROXY TCP6 1.1.1.1 ::1 1 1\r\n"),
        TEXT_INIT(V2 "\x11\0\0\0"),
        TEXT_INIT(V2 "\x22\0\0\0"),
        TEXT_INIT(V2 "\x21\x41\0\0"),
        TEXT_INIT(V2 "\x21\x13\0\0"),
        TEXT_INIT(V2 "\x21\x11\x0f\xf1"),
        TEXT_INIT(V2 "\x21\x11\0\x0bssssddddppq"),
        TEXT_INIT(V2 "\x21\x31\0\x0cssssddddppqq"),
        TEXT_INIT(V2 "\x21\x11\0\x0fssssddddppqq\4\0\1"),
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct text bytes = headers[i];
        struct relayed read;
        if (proxy_protocol_read(&bytes, &read) != PROXY_PROTOCOL_MALFORMED)
            fail_msg("header %zu was taken", i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_are_written_as_specified),
        cmocka_unit_test(what_is_written_reads_back_once_it_is_whole),
        cmocka_unit_test(what_the_specification_forbids_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
