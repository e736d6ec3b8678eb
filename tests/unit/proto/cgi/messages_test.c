/* The heads of uWSGI and SCGI requests, and of CGI responses. */
#include "../../base/support.h"
#include "proto/cgi/cgi.h"

static void request_heads_are_written_as_specified(void **state) {
    (void)state;
    struct field parameter = {.name = TEXT("A"), .value = TEXT("bc")};
    struct cgi_request request = {.parameters = &(struct fields){&parameter, 1, 1},
                                  .content_length = TEXT("")};
    char storage[64];
    struct buffer out = buffer_over(storage, sizeof storage);
    uwsgi_write_head(&request, 5, 6, &out);
    assert_true(text_equal(buffer_text(&out), TEXT("\5\31\0\6\16\0CONTENT_LENGTH\0\0\1\0A\2\0bc")));
    buffer_clear(&out);
    scgi_write_head(&request, &out);
    assert_true(text_equal(buffer_text(&out), TEXT("22:CONTENT_LENGTH\0000\0A\0bc\0,")));
}

static void uwsgi_parameters_that_fit_can_be_written_with_any_length(void **state) {
    (void)state;
    static char value[UINT16_MAX];
    static char storage[2 * UINT16_MAX];
    struct field parameter = {.name = TEXT("A"), .value = padded(value, "", sizeof value)};
    struct cgi_request request = {.parameters = &(struct fields){&parameter, 1, 1},
                                  .content_length = TEXT("18446744073709551614")};
    struct buffer out = buffer_over(storage, sizeof storage);
    uwsgi_write_head(&request, 0, 0, &out);
    assert_true(out.failed);
    while (!uwsgi_parameters_fit(request.parameters, 0))
        parameter.value.length--;
    buffer_clear(&out);
    uwsgi_write_head(&request, 0, 0, &out);
    assert_false(out.failed);
    assert_int_equal(out.length, 4 + UINT16_MAX);
}

/* Returns the status, or zero if the head is refused. */
static int status_of(const char *head, const struct memory *memory) {
    struct arena arena;
    struct response response;
    struct cgi_parser parser;
    struct text input = text_of(head);
    arena_init(&arena, memory, MIB);
    cgi_begin_response(&parser, &arena, (struct head_limits){64, 64, 3}, &response);
    bool is_valid = cgi_parse_head(&parser, &input);
    assert_true(is_valid == parser.is_whole);
    assert_true(parser.lacks_memory == (memory != &memory_system));
    arena_release(&arena);
    return is_valid ? response.status : 0;
}

static void status_comes_from_the_first_line_or_status_or_location(void **state) {
    (void)state;
    static const struct {
        const char *head;
        int status;
    } cases[] = {
        {"\r\n", 200},
        {"A: b\n\n", 200},
        {"status:404\r\n\r\n", 404},
        {"Location: /a\r\n\r\n", 302},
        {"Location: /a\r\nStatus: 201 Made\r\n\r\n", 201},
        {"HTTP/1.1 200 OK\r\nLocation: /a\r\nStatus: 500\r\n\r\n", 200},
        {"Status: 2000\r\n\r\n", 0},
        {"Status: 101\r\n\r\n", 0},
        {"Status: ok\r\n\r\n", 0},
        {"A: b\r\nHTTP/1.1 200 OK\r\n\r\n", 0},
        {"A b: c\r\n\r\n", 0},
        {"A: b\rC: d\r\n\r\n", 0},
        {"Content-Length: -1\r\n\r\n", 0},
        {"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 0},
        {"A: 1\nB: 2\nC: 3\nD: 4\n\n", 0},
        {"A: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(status_of(cases[i].head, &memory_system), cases[i].status);
}

static void lack_of_memory_is_told_apart_from_a_bad_head(void **state) {
    (void)state;
    size_t allowed = 0;
    struct memory memory = memory_allowing(&allowed);
    assert_int_equal(status_of("A: b\r\n\r\n", &memory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(request_heads_are_written_as_specified),
        cmocka_unit_test(uwsgi_parameters_that_fit_can_be_written_with_any_length),
        cmocka_unit_test(status_comes_from_the_first_line_or_status_or_location),
        cmocka_unit_test(lack_of_memory_is_told_apart_from_a_bad_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
