/* What an HTTP/2 or HTTP/3 head becomes, and which ones are refused. */
#include "http/field_section.h"

#include "../base/support.h"

#define GET ":method=GET|:scheme=https|:path=/a?b|:authority=a.test"

struct head {
    struct arena arena;
    struct request request;
    struct field_section section;
};

static const struct head_limits limits = {.bytes = 256, .line_bytes = 64, .fields = 4};

/* Reads "name=value|name=value", and gives zero or the status of the refusal. */
static int read_with(struct head *head, const struct memory *memory, struct text list, bool ended) {
    *head = (struct head){0};
    arena_init(&head->arena, memory, MIB);
    field_section_begin(&head->section, &head->arena, limits, &head->request);
    while (list.length) {
        struct text value = text_split(&list, '|');
        struct text name = text_split(&value, '=');
        field_section_add(&head->section, name, value);
    }
    return field_section_finish(&head->section, ended) ? 0 : head->section.error_status;
}

static void accept_head(struct head *head, const char *list, bool ended) {
    assert_int_equal(read_with(head, &memory_system, text_of(list), ended), 0);
}

static void assert_status(struct text list, int expected) {
    struct head head;
    int status = read_with(&head, &memory_system, list, true);
    arena_release(&head.arena);
    if (status != expected)
        fail_msg("%.*s gave %d, not %d", TEXT_ARGUMENTS(list), status, expected);
}

static void pseudo_headers_become_the_request(void **state) {
    (void)state;
    struct head head;
    accept_head(&head, GET "|x-a=1|te=trailers", true);
    assert_int_equal(head.request.method, METHOD_GET);
    assert_text(head.request.target, "/a?b");
    assert_text(head.request.authority, "a.test");
    assert_text(fields_get(&head.request.fields, FIELD_HOST), "a.test");
    assert_text(head.request.fields.items[0].name, "x-a");
    assert_text(head.request.fields.items[0].value, "1");
    assert_int_equal(head.request.body_length, 0);
    arena_release(&head.arena);
}

static void cookies_are_joined_and_count_as_one_field(void **state) {
    (void)state;
    struct head head;
    accept_head(&head, GET "|cookie=a=1|x=y|cookie=|cookie=b=2|cookie=c=3|cookie=d=4", true);
    assert_int_equal(fields_count(&head.request.fields, FIELD_COOKIE), 1);
    assert_text(fields_get(&head.request.fields, FIELD_COOKIE), "a=1; b=2; c=3; d=4");
    arena_release(&head.arena);
}

static void a_body_has_the_stated_length_or_an_unknown_one(void **state) {
    (void)state;
    struct head head;
    accept_head(&head, GET "|content-length=12|expect=100-Continue", false);
    assert_int_equal(head.request.body_length, 12);
    assert_true(head.request.expects_continue);
    arena_release(&head.arena);
    accept_head(&head, GET, false);
    assert_int_equal(head.request.body_length, LENGTH_UNKNOWN);
    arena_release(&head.arena);
    assert_int_equal(
        read_with(&head, &memory_system, TEXT(GET "|content-length=9223372036854775808"), false),
        400);
    arena_release(&head.arena);
    accept_head(&head, GET "|expect=100-continue", true);
    assert_false(head.request.expects_continue);
    arena_release(&head.arena);
}

static void extended_connect_names_its_protocol(void **state) {
    (void)state;
    struct head head;
    accept_head(&head, ":method=CONNECT|:protocol=websocket|:scheme=https|:path=/|:authority=a",
                false);
    assert_int_equal(head.request.method, METHOD_CONNECT);
    assert_text(head.request.upgrade, "websocket");
    arena_release(&head.arena);
}

static void unusual_but_valid_heads_are_accepted(void **state) {
    (void)state;
    assert_status(TEXT(":method=OPTIONS|:scheme=http|:path=*|:authority=[::1]:80"), 0);
    assert_status(TEXT(":method=CONNECT|:authority=a.test:443"), 0);
    assert_status(TEXT(":method=GET|:scheme=http|:path=/\xe9|:authority=a"), 0);
    assert_status(TEXT(":method=GET|:scheme=http|:path=/|host=a.test"), 0);
    assert_status(TEXT(GET "|host=A.test|content-length=0|x="), 0);
}

static void bad_heads_get_400(void **state) {
    (void)state;
    static const struct text lists[] = {
        TEXT_INIT(GET "|x=a\rb"),
        TEXT_INIT(GET "|x=a\nb"),
        TEXT_INIT(GET "|x=a\0b"),
        TEXT_INIT(GET "|x= a"),
        TEXT_INIT(GET "|X=a"),
        TEXT_INIT(GET "|x:y=a"),
        TEXT_INIT(GET "|=a"),
        TEXT_INIT(GET "|connection=close"),
        TEXT_INIT(GET "|transfer-encoding=chunked"),
        TEXT_INIT(GET "|upgrade=h2c"),
        TEXT_INIT(GET "|te=gzip"),
        TEXT_INIT(GET "|host=b.test"),
        TEXT_INIT(GET "|host=a.test|host=a.test"),
        TEXT_INIT(GET "|content-length=1"),
        TEXT_INIT(GET "|content-length=+0"),
        TEXT_INIT(GET "|content-length=0|content-length=0"),
        TEXT_INIT(GET "|:path=/"),
        TEXT_INIT(GET "|:status=200"),
        TEXT_INIT(GET "|:protocol=websocket"),
        TEXT_INIT("x=y|" GET),
        TEXT_INIT(":method=GET /|:scheme=http|:path=/|:authority=a"),
        TEXT_INIT(":scheme=http|:path=/|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http://b/?|:path=/|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=.b/|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=/a b|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=/#|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=*|:authority=a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=/|:authority=u@a"),
        TEXT_INIT(":method=GET|:scheme=http|:path=/"),
        TEXT_INIT(":method=CONNECT|:path=/|:authority=a"),
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_status(lists[i], 400);
}

static void only_a_breach_of_the_protocol_is_malformed(void **state) {
    (void)state;
    struct head head;
    assert_int_equal(read_with(&head, &memory_system, TEXT(GET "|X=a"), true), 400);
    assert_true(head.section.malformed);
    arena_release(&head.arena);
    assert_int_equal(read_with(&head, &memory_system, TEXT(GET "|host=b.test"), true), 400);
    assert_false(head.section.malformed);
    arena_release(&head.arena);
}

#define FORTY "0123456789012345678901234567890123456789"

static void limits_count_decoded_bytes_and_fields(void **state) {
    (void)state;
    assert_status(TEXT(":method=GET|:path=/" FORTY FORTY), 414);
    assert_status(TEXT(GET "|x=" FORTY FORTY), 431);
    assert_status(TEXT(GET "|cookie=" FORTY "|cookie=" FORTY), 431);
    assert_status(TEXT(GET "|a=1|b=2|c=3|d=4"), 0);
    assert_status(TEXT(GET "|a=1|b=2|c=3|d=4|e=5"), 431);
    assert_status(TEXT(GET "|aaaaa=" FORTY "|bbbbb=" FORTY "|ccccc=" FORTY "|ddddd=" FORTY), 431);
}

static void trailers_are_checked_and_never_merged(void **state) {
    (void)state;
    struct head head;
    accept_head(&head, GET, false);
    for (size_t i = 0; i < limits.fields; i++)
        assert_true(field_section_add_trailer(&head.section, TEXT("host"), TEXT("b.test")));
    assert_false(field_section_add_trailer(&head.section, TEXT("x"), TEXT("y")));
    assert_int_equal(head.request.fields.count, 1);
    arena_release(&head.arena);
}

static void running_out_of_memory_gives_503(void **state) {
    (void)state;
    struct head head;
    size_t allowed = 0;
    struct memory memory = memory_allowing(&allowed);
    assert_int_equal(read_with(&head, &memory, TEXT(GET), true), 503);
    arena_release(&head.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pseudo_headers_become_the_request),
        cmocka_unit_test(cookies_are_joined_and_count_as_one_field),
        cmocka_unit_test(a_body_has_the_stated_length_or_an_unknown_one),
        cmocka_unit_test(extended_connect_names_its_protocol),
        cmocka_unit_test(unusual_but_valid_heads_are_accepted),
        cmocka_unit_test(bad_heads_get_400),
        cmocka_unit_test(only_a_breach_of_the_protocol_is_malformed),
        cmocka_unit_test(limits_count_decoded_bytes_and_fields),
        cmocka_unit_test(trailers_are_checked_and_never_merged),
        cmocka_unit_test(running_out_of_memory_gives_503),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
