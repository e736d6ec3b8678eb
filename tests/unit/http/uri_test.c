/* Hosts, escapes and dot segments. */
#include "../base/support.h"

#include "http/https_url.h"
#include "http/uri.h"

enum {
    ROOM = 256,
    ROUNDS = 20000
};

/* Absent if it is refused. */
static struct text normalized(struct text path, size_t floor, char *storage) {
    memcpy(storage, path.data, path.length);
    struct path_edit edit = {.bytes = storage, .length = path.length};
    return uri_normalize(&edit, floor) ? (struct text){storage, edit.length} : TEXT_NONE;
}

static void dot_segments_are_resolved_or_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"/", "/"},         {"//a///b/", "/a/b/"}, {"/a/./b/../c", "/a/c"},
        {"/a/b/..", "/a/"}, {"/a/.", "/a/"},       {"/.../..a/a..", "/.../..a/a.."},
        {"/..", NULL},      {"/a//../../b", NULL}, {"/a/..\\b", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char storage[ROOM];
        struct text path = normalized(text_of(cases[i][0]), 1, storage);
        assert_int_equal(path.data != NULL, cases[i][1] != NULL);
        assert_text(path, cases[i][1] ? cases[i][1] : "");
    }
}

static void a_normalised_path_never_leaves_its_root(void **state) {
    (void)state;
    static const char *const pieces[] = {"/", "/", "/", ".", "..", "a", "b", "\\"};
    struct text root = TEXT("/root/");
    size_t accepted = 0;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        char storage[3][ROOM];
        struct buffer given = buffer_over(storage[0], ROOM);
        buffer_append(&given, root);
        for (size_t count = random_below(&seed, 12); count; count--)
            buffer_append(&given, text_of(pieces[random_below(&seed, COUNT_OF(pieces))]));
        struct text path = normalized(buffer_text(&given), root.length, storage[1]);
        assert_true(!uri_path_is_plain(buffer_text(&given)) ||
                    text_equal(path, buffer_text(&given)));
        if (!path.data)
            continue;
        accepted++;
        assert_true(text_starts_with(path, root));
        assert_false(uri_has_parent_segment(path) || uri_climbs(text_skip(path, root.length)));
        assert_true(text_equal(normalized(path, 1, storage[2]), path));
    }
    assert_in_range(accepted, ROUNDS / 2, ROUNDS - 1);
}

static void climbing_is_seen_through_escapes(void **state) {
    (void)state;
    static const char *const climbing[] = {"..", "%2e%2E/a", "a/../..", "..%5ca", "a%2fb/../.."};
    static const char *const staying[] = {"", "a/..", "...", "%252e%252e/a", "a..%2f"};
    for (size_t i = 0; i < COUNT_OF(climbing); i++) {
        assert_true(uri_climbs(text_of(climbing[i])));
        assert_false(uri_climbs(text_of(staying[i])));
    }
}

static void encoding_is_undone_by_decoding_once(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
        char bytes[8] = {'/'};
        for (size_t i = 1; i < sizeof bytes; i++)
            bytes[i] = (char)(1 + random_below(&seed, 255));
        char storage[2][ROOM];
        struct buffer encoded = buffer_over(storage[0], ROOM);
        struct buffer decoded = buffer_over(storage[1], ROOM);
        uri_encode((struct text){bytes, sizeof bytes}, round % 2 ? URI_PATH : URI_QUERY, &encoded);
        assert_true(uri_target_is_valid(buffer_text(&encoded)));
        assert_false(text_contains(buffer_text(&encoded), '?'));
        assert_true(uri_decode(buffer_text(&encoded), &decoded));
        assert_true(text_equal(buffer_text(&decoded), (struct text){bytes, sizeof bytes}));
    }
}

static void broken_escapes_are_refused(void **state) {
    (void)state;
    static const char *const cases[] = {"%", "a%4", "%g0", "%0g", "%00"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char storage[ROOM];
        struct buffer out = buffer_over(storage, ROOM);
        assert_false(uri_decode(text_of(cases[i]), &out));
    }
}

static void a_host_loses_its_port_and_can_name_no_other_folder(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a.test.:80", "a.test"}, {"[::1]:8", "[::1]"}, {"..", NULL},       {"a/b", NULL},
        {"a..b", NULL},           {"a:99999", NULL},    {"u@a.test", NULL}, {"[a]", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text host;
        assert_int_equal(uri_parse_host(text_of(cases[i][0]), &host), cases[i][1] != NULL);
        if (cases[i][1])
            assert_text(host, cases[i][1]);
    }
}

static void hosts_and_urls_have_a_longest_length(void **state) {
    (void)state;
    char storage[2049];
    struct text host;
    assert_true(uri_parse_host(padded(storage, "", 255), &host));
    assert_false(uri_parse_host(padded(storage, "", 256), &host));
    struct https_url url;
    assert_true(https_url_parse(padded(storage, "https://", 8 + 240), &url));
    assert_false(https_url_parse(padded(storage, "https://", 8 + 241), &url));
    assert_true(https_url_parse(padded(storage, "https://a/", 2048), &url));
    assert_false(https_url_parse(padded(storage, "https://a/", 2049), &url));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dot_segments_are_resolved_or_refused),
        cmocka_unit_test(a_normalised_path_never_leaves_its_root),
        cmocka_unit_test(climbing_is_seen_through_escapes),
        cmocka_unit_test(encoding_is_undone_by_decoding_once),
        cmocka_unit_test(broken_escapes_are_refused),
        cmocka_unit_test(a_host_loses_its_port_and_can_name_no_other_folder),
        cmocka_unit_test(hosts_and_urls_have_a_longest_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
