/* A CA's replies, sound and broken. */
#include "../../base/support.h"
#include "http/https_url.h"
#include "modules/acme/reply.h"
#include "modules/acme/times.h"

#define NOW 1772357400 /* 2026-03-01T09:30:00Z */

static const struct {
    enum reply_kind kind;
    const char *body;
} sound[] = {
    {REPLY_DIRECTORY, "{\"newNonce\":\"https://ca/n\",\"newAccount\":\"https://ca/"
                      "a\",\"newOrder\":\"https://ca/o\",\"meta\":{\"n\":1e99}}"},
    {REPLY_ORDER, "{\"status\":\"ready\",\"finalize\":\"https://ca/"
                  "f\",\"authorizations\":[\"https://ca/1\",\"https:\\/\\/ca\\/2\"]}"},
    {REPLY_AUTHORIZATION, "{\"status\":\"pending\",\"challenges\":[7,{\"type\":\"http-01\",\"url\":"
                          "\"https://ca/c\",\"token\":\"a-_9\"}]}"},
    {REPLY_RENEWAL_INFO, "{\"suggestedWindow\":{\"start\":\"2026-03-01T09:30:00Z\",\"end\":\"2026-"
                         "03-01T09:30:00.5-01:00\"}}"},
};

struct parsed {
    struct arena arena;
    struct acme_reply reply;
    struct problem problem;
};

static bool parse(struct parsed *parsed, enum reply_kind kind, int status, struct field field,
                  struct text body) {
    struct response response = {.status = status, .fields = {&field, 1, 1}};
    arena_init(&parsed->arena, &memory_system, SIZE_MAX);
    return reply_parse(kind,
                       &(struct reply_source){.response = &response, .body = body, .now = NOW},
                       &parsed->arena, &parsed->reply, &parsed->problem);
}

static bool parse_body(struct parsed *parsed, enum reply_kind kind, struct text body) {
    return parse(parsed, kind, 200, (struct field){0}, body);
}

static void sound_replies_are_read(void **state) {
    (void)state;
    struct parsed all[COUNT_OF(sound)];
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_true(parse_body(&all[i], sound[i].kind, text_of(sound[i].body)));
    assert_string_equal(all[0].reply.new_order.data, "https://ca/o");
    assert_null(all[0].reply.renewal_info.data);
    assert_int_equal(all[1].reply.status, ACME_READY);
    assert_string_equal(all[1].reply.authorizations.items[1].data, "https://ca/2");
    assert_string_equal(all[2].reply.token.data, "a-_9");
    assert_int_equal(all[3].reply.window_start, NOW);
    assert_int_equal(all[3].reply.window_end, NOW + 3600);
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        arena_release(&all[i].arena);
}

static void what_could_break_out_of_a_request_is_refused(void **state) {
    (void)state;
    static const struct {
        enum reply_kind kind;
        const char *body;
    } broken[] = {
        {REPLY_ORDER, "{\"status\":\"valid\",\"certificate\":\"https://ca/\\r\\nX: y\"}"},
        {REPLY_ORDER, "{\"status\":\"valid\",\"certificate\":\"https://ca/\\\",\\\"\"}"},
        {REPLY_ORDER, "{\"status\":\"valid\",\"certificate\":\"https://user@ca/\"}"},
        {REPLY_ORDER, "{\"status\":\"valid\",\"certificate\":\"https://../\"}"},
        {REPLY_ORDER, "{\"status\":\"pending\",\"authorizations\":[\"http://ca/\"]}"},
        {REPLY_AUTHORIZATION, "{\"status\":\"pending\",\"challenges\":[{\"type\":\"http-01\","
                              "\"url\":\"https://ca/c\",\"token\":\"a.b\\n\"}]}"},
        {REPLY_RENEWAL_INFO, "{\"suggestedWindow\":{\"start\":\"2026-03-01T09:30:00Z\",\"end\":"
                             "\"2026-03-01T09:30:00Z\"}}"},
        {REPLY_ACCOUNT, "{}"},
        {REPLY_DIRECTORY, ""},
    };
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        struct parsed parsed;
        assert_false(parse_body(&parsed, broken[i].kind, text_of(broken[i].body)));
        arena_release(&parsed.arena);
    }
}

static void a_refusal_says_why_and_for_how_long(void **state) {
    (void)state;
    static const struct {
        const char *value;
        int64_t seconds;
    } waits[] = {{"120", 120},
                 {"Sun, 01 Mar 2026 09:31:00 GMT", 60},
                 {"Sun, 01 Mar 2026 09:00:00 GMT", 0},
                 {"99999999999", 604800},
                 {"soon", 0}};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        struct parsed parsed;
        struct field field = {TEXT("retry-after"), text_of(waits[i].value), FIELD_OTHER};
        assert_false(parse(
            &parsed, REPLY_ORDER, 429, field,
            TEXT("{\"type\":\"urn:ietf:params:acme:error:rateLimited\",\"detail\":\"a\\nb\"}")));
        assert_string_equal(parsed.problem.message, "the CA answered 429, rateLimited: a?b");
        assert_int_equal(parsed.reply.retry_after, waits[i].seconds);
        arena_release(&parsed.arena);
    }
}

static void an_order_expires_by_the_clock_of_the_ca(void **state) {
    (void)state;
    struct text body = TEXT("{\"status\":\"pending\",\"expires\":\"2026-03-01T09:00:00Z\"}");
    struct field date = {TEXT("Date"), TEXT("Sun, 01 Mar 2026 08:00:00 GMT"), FIELD_OTHER};
    struct parsed parsed;
    assert_true(parse_body(&parsed, REPLY_ORDER, body) && parsed.reply.has_expired);
    arena_release(&parsed.arena);
    assert_true(parse(&parsed, REPLY_ORDER, 200, date, body) && !parsed.reply.has_expired);
    arena_release(&parsed.arena);
}

static void dates_are_checked(void **state) {
    (void)state;
    int64_t seconds;
    assert_true(time_from_der(TEXT("260301093000Z"), &seconds) && seconds == NOW);
    assert_true(time_from_der(TEXT("20260301093000Z"), &seconds) && seconds == NOW);
    assert_true(time_from_rfc3339(TEXT("2026-03-01t11:00:00+01:30"), &seconds) && seconds == NOW);
    assert_false(time_from_der(TEXT("261301093000Z"), &seconds));
    assert_false(time_from_rfc3339(TEXT("2026-02-29T09:30:00Z"), &seconds));
    assert_false(time_from_rfc3339(TEXT("2026-03-01T09:30:00"), &seconds));
}

static void assert_absent_or_url(struct text text) {
    struct https_url url;
    assert_true(!text.data || https_url_parse(text, &url));
}

static void no_changed_byte_gives_an_unchecked_url(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        char body[256];
        size_t length = strlen(sound[i].body);
        for (size_t change = 0; change < length * 8; change++) {
            struct parsed parsed;
            memcpy(body, sound[i].body, length);
            body[change / 8] = "\"\\ {]9\n\xff"[change % 8];
            parse_body(&parsed, sound[i].kind, (struct text){body, length});
            assert_absent_or_url(parsed.reply.new_order);
            assert_absent_or_url(parsed.reply.finalize);
            assert_absent_or_url(parsed.reply.challenge);
            arena_release(&parsed.arena);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_replies_are_read),
        cmocka_unit_test(what_could_break_out_of_a_request_is_refused),
        cmocka_unit_test(a_refusal_says_why_and_for_how_long),
        cmocka_unit_test(an_order_expires_by_the_clock_of_the_ca),
        cmocka_unit_test(dates_are_checked),
        cmocka_unit_test(no_changed_byte_gives_an_unchecked_url),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
