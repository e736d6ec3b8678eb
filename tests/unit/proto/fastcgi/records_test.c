/* FastCGI's records: those that we write, and replies that are whole, cut short or damaged. */
#include "../../base/support.h"
#include "proto/fastcgi/fastcgi.h"

#define BEGIN "\1\1\0\1\0\10\0\0\0\1\1\0\0\0\0\0"
#define END(status) "\1\3\0\1\0\10\0\0\0\0\0\0" status "\0\0\0"

static void head_is_written_as_specified(void **state) {
    (void)state;
    struct field parameter = {.name = TEXT("A"), .value = TEXT("bc")};
    char storage[128];
    struct buffer out = buffer_over(storage, sizeof storage);
    fastcgi_write_head(
        &(struct cgi_request){&(struct fields){&parameter, 1, 1}, TEXT("9"), TEXT_NONE}, true,
        &out);
    assert_true(text_equal(buffer_text(&out), TEXT(BEGIN "\1\4\0\1\0\5\0\0\1\2Abc"
                                                         "\1\4\0\1\0\21\0\0\16\1CONTENT_LENGTH9"
                                                         "\1\4\0\1\0\0\0\0")));
}

static void no_parameter_spans_two_records(void **state) {
    (void)state;
    static char value[FASTCGI_LARGEST_CONTENT];
    static char storage[3 * FASTCGI_LARGEST_CONTENT];
    struct field items[] = {{.name = TEXT("A"), .value = padded(value, "", sizeof value - 6)},
                            {.name = TEXT("B"), .value = TEXT("")}};
    struct fields parameters = {items, 2, 2};
    struct buffer out = buffer_over(storage, sizeof storage);
    assert_true(fastcgi_parameters_fit(&parameters));
    fastcgi_write_head(&(struct cgi_request){&parameters, TEXT(""), TEXT_NONE}, true, &out);
    struct text first = text_skip(buffer_text(&out), TEXT(BEGIN).length);
    assert_true(text_starts_with(first, TEXT("\1\4\0\1\377\377\0\0\1\200\0\377\371A")));
    struct text second = text_skip(first, FASTCGI_HEADER_BYTES + FASTCGI_LARGEST_CONTENT);
    assert_true(text_starts_with(second, TEXT("\1\4\0\1\0\3\0\0\1\0B")));
    items[0].value.length++;
    assert_false(fastcgi_parameters_fit(&parameters));
}

/* Returns the event that it stops at. */
static enum fastcgi_event read_all(struct text input, struct buffer *output) {
    struct fastcgi_reader reader = {0};
    for (;;) {
        struct text data;
        enum fastcgi_event event = fastcgi_read(&reader, &input, &data);
        if (event != FASTCGI_OUTPUT && event != FASTCGI_MESSAGE)
            return event;
        buffer_append(output, event == FASTCGI_OUTPUT ? data : TEXT("!"));
        fastcgi_take(&reader, &input, data.length);
    }
}

static void only_a_whole_reply_has_ended(void **state) {
    (void)state;
    struct text reply = TEXT("\1\6\0\1\0\2\3\0ab...\1\7\0\1\0\1\0\0e\1\6\0\1\0\1\0\0c"
                             "\1\6\0\1\0\0\0\0" END("\0"));
    char storage[16];
    for (size_t length = 0; length <= reply.length; length++) {
        struct buffer output = buffer_over(storage, sizeof storage);
        assert_int_equal(read_all(text_head(reply, length), &output),
                         length < reply.length ? FASTCGI_NEEDS_INPUT : FASTCGI_ENDED);
        assert_true(text_starts_with(TEXT("ab!c"), buffer_text(&output)));
        assert_true(length < reply.length || output.length == 4);
    }
}

static void damaged_replies_are_invalid(void **state) {
    (void)state;
    static const struct text replies[] = {
        TEXT_INIT("HTTP/1.1 200 OK\r\n"),
        TEXT_INIT("\1\6\0\2\0\0\0\0"),
        TEXT_INIT("\1\5\0\1\0\0\0\0"),
        TEXT_INIT("\1\0\0\1\0\0\0\0"),
        TEXT_INIT("\1\3\0\1\0\0\0\0"),
        TEXT_INIT("\1\6\0\1\0\0\0\0\1\6\0\1\0\1\0\0a"),
        TEXT_INIT(END("\2")),
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        assert_int_equal(read_all(replies[i], &(struct buffer){0}), FASTCGI_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(head_is_written_as_specified),
        cmocka_unit_test(no_parameter_spans_two_records),
        cmocka_unit_test(only_a_whole_reply_has_ended),
        cmocka_unit_test(damaged_replies_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
