/* The C API: a cache in front of a host's handler, and purging by a call. */
#include "../../server/fixture.h"

#include "modules/compress/compress.h"

#include <stdio.h>

static struct fixture fixture;
static int answers;

static void answer(void *user, edge_request *request) {
    char body[20];
    (void)user;
    snprintf(body, sizeof body, "answer %d", ++answers);
    edge_respond(request,
                 EDGE_RESPONSE(.text = body, .headers = EDGE_LIST("Surrogate-Key", "tag")));
}

static void purge_from_callback(void *user, edge_request *request) {
    (void)user;
    int status = edge_cache_purge(fixture.server, EDGE_PURGE(.tag = "tag"));
    edge_respond(request, EDGE_RESPONSE(.text = status == EDGE_OK ? "purged" : "failed"));
}

static int set_up(void **state) {
    (void)state;
    answers = 0;
    assert_true(fixture_begin(&fixture, &memory_system, 1));
    edge_server *server = fixture.server;
    edge_cache_add(server, EDGE_CACHE(.name = "main", .inactive_ms = 30000));
    edge_scope *page = edge_location_add(server, EDGE_LOCATION(.prefix = "/page"));
    edge_handle(page, EDGE_HANDLER(.on_request = answer));
    edge_set_caching(page, EDGE_CACHING(.cache = "main"));
    edge_cache_lifetime_add(page, EDGE_CACHE_LIFETIME(.status = 200, .lifetime_ms = 60000));
    edge_handle(edge_location_add(server, EDGE_LOCATION(.exact = "/purge")),
                EDGE_HANDLER(.on_request = purge_from_callback));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    fixture_end(&fixture);
    return 0;
}

static bool is_served(const char *target, const char *expected) {
    char request[200];
    snprintf(request, sizeof request,
             "GET %s HTTP/1.1\r\nHost: A.test:8080\r\nAccept-Encoding: gzip\r\n\r\n", target);
    struct peer client = peer_connect(&fixture);
    peer_send(&client, request);
    bool has = peer_has(&client, expected);
    peer_close(&client);
    return has;
}

static void a_handlers_response_is_reused_for_its_lifetime(void **state) {
    (void)state;
    assert_true(fixture_start(&fixture));
    assert_true(is_served("/page", "answer 1"));
    fixture_pass_ms(&fixture, 29000);
    assert_true(is_served("/page", "Age: 29\r\n"));
    fixture_pass_ms(&fixture, 30000);
    assert_true(is_served("/page", "answer 1"));
    fixture_pass_ms(&fixture, 1000);
    assert_true(is_served("/page", "answer 2"));
    fixture_pass_ms(&fixture, 32000);
    assert_true(is_served("/page", "fwd=uri-miss"));
}

static void a_call_purges_by_url_prefix_or_tag(void **state) {
    (void)state;
    assert_int_equal(edge_cache_purge(fixture.server, EDGE_PURGE(.tag = "tag")), EDGE_ERROR_STATE);
    assert_true(fixture_start(&fixture) && is_served("/page?a", "answer 1"));
    const struct {
        const edge_purge_options *options;
        const char *expected;
    } cases[] = {
        {EDGE_PURGE(.url = "https://a.TEST/page?a"), "fwd=uri-miss"},
        {EDGE_PURGE(.url = "https://a.test/page"), "; hit"},
        {EDGE_PURGE(.prefix = "http://a.test/pa", .cache = "main"), "fwd=uri-miss"},
        {EDGE_PURGE(.prefix = "http://a.tes"), "; hit"},
        {EDGE_PURGE(.prefix = ""), "fwd=uri-miss"},
        {EDGE_PURGE(.tag = "tag", .soft = EDGE_ON), "fwd=stale"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(edge_cache_purge(fixture.server, cases[i].options), EDGE_OK);
        assert_true(is_served("/page?a", cases[i].expected));
    }
    assert_true(is_served("/purge", "purged") && is_served("/page?a", "fwd=uri-miss"));
}

static void a_purge_that_names_nothing_or_too_much_is_refused(void **state) {
    (void)state;
    assert_true(fixture_start(&fixture));
    const edge_purge_options *const wrong[] = {NULL,
                                               EDGE_PURGE(.soft = EDGE_ON),
                                               EDGE_PURGE(.tag = "a", .prefix = ""),
                                               EDGE_PURGE(.url = "/page"),
                                               EDGE_PURGE(.tag = "a b"),
                                               EDGE_PURGE(.tag = "a", .cache = "none")};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(edge_cache_purge(fixture.server, wrong[i]), EDGE_ERROR_INVALID);
    assert_int_equal(edge_cache_purge(NULL, EDGE_PURGE(.tag = "a")), EDGE_ERROR_INVALID);
}

static void a_flood_of_purges_spares_what_it_does_not_name(void **state) {
    (void)state;
    assert_true(fixture_start(&fixture) && is_served("/page", "answer 1"));
    for (int i = 0; i < 100000; i++) {
        char tag[20];
        snprintf(tag, sizeof tag, "other%d", i);
        assert_int_equal(edge_cache_purge(fixture.server, EDGE_PURGE(.tag = tag)), EDGE_OK);
    }
    assert_true(is_served("/page", "answer 1"));
}

#if HAS_MODULE_COMPRESS && FEATURE_GZIP
static void hits_share_one_compressed_copy(void **state) {
    (void)state;
    edge_set_compression(edge_server_scope(fixture.server),
                         EDGE_COMPRESSION(.gzip = EDGE_ON, .gzip_min_bytes = 1));
    assert_true(fixture_start(&fixture));
    for (int i = 0; i < 3; i++)
        assert_true(is_served("/page", "Content-Encoding: gzip"));
    const struct compress_worker *worker = fixture.worker->services.modules[MODULE_COMPRESS];
    assert_int_equal(worker->cache.by_key.count, 1);
}
#endif

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_handlers_response_is_reused_for_its_lifetime),
        TEST(a_call_purges_by_url_prefix_or_tag),
        TEST(a_purge_that_names_nothing_or_too_much_is_refused),
        TEST(a_flood_of_purges_spares_what_it_does_not_name),
#if HAS_MODULE_COMPRESS && FEATURE_GZIP
        TEST(hits_share_one_compressed_copy),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
