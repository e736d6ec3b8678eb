/* Escaping log values, and the API's defaults and refusals. */
#include "../../base/support.h"
#include "base/escape.h"
#include "io/backends.h"
#include "modules/logs/access_log.h"
#include "server/server.h"
#include "sites/sites.h"

static void assert_escaped(int64_t escape, const char *value, const char *expected) {
    char storage[128];
    struct buffer out = buffer_over(storage, sizeof storage);
    escape_write(text_of(value), escape, &out);
    assert_text(buffer_text(&out), expected);
}

static void no_escaping_lets_a_control_byte_through(void **state) {
    (void)state;
    const char *value = "a\"\\\n\x7f\xc3\xa9";
    assert_escaped(EDGE_ESCAPE_DEFAULT, value, "a\\x22\\x5C\\x0A\\x7F\\xC3\\xA9");
    assert_escaped(EDGE_ESCAPE_JSON, value, "a\\\"\\\\\\u000A\\u007F\xc3\xa9");
    assert_escaped(EDGE_ESCAPE_NONE, value, "a\"\\\\x0A\\x7F\xc3\xa9");
}

static void json_passes_only_well_formed_utf8(void **state) {
    (void)state;
    const char *extremes = "\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf";
    assert_escaped(EDGE_ESCAPE_JSON, extremes, extremes);
    assert_escaped(EDGE_ESCAPE_JSON, "\xc0\xaf", "\\u00C0\\u00AF");
    assert_escaped(EDGE_ESCAPE_JSON, "\xe0\x9f\xbf", "\\u00E0\\u009F\\u00BF");
    assert_escaped(EDGE_ESCAPE_JSON, "\xed\xa0\x80", "\\u00ED\\u00A0\\u0080");
    assert_escaped(EDGE_ESCAPE_JSON, "\xf4\x90\x80\x80", "\\u00F4\\u0090\\u0080\\u0080");
    assert_escaped(EDGE_ESCAPE_JSON, "\xe2\x82", "\\u00E2\\u0082");
    assert_escaped(EDGE_ESCAPE_JSON, "\xc3\"", "\\u00C3\\\"");
}

static edge_server *listening(edge_server *server) {
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0"));
    return server;
}

static void library_logs_nothing_until_asked_and_then_in_the_main_format(void **state) {
    (void)state;
    edge_server *server = listening(edge_server_new(NULL));
    struct report report = {0};
    struct snapshot *snapshot = snapshot_compile(server->draft, &report);
    assert_int_equal(((const struct log_targets *)snapshot->modules[MODULE_LOGS])->all.count, 0);
    snapshot_release(snapshot);

    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG());
    snapshot = snapshot_compile(server->draft, &report);
    const struct access_log *log =
        ((const struct access_logs *)snapshot->root.module_settings[MODULE_LOGS])->items;
    assert_string_equal(log->target->path, "");
    assert_true(text_ends_with(log->format->line->source, TEXT("upstream=$upstream_addr")));
    snapshot_release(snapshot);
    edge_server_free(server);
}

static void contradictory_calls_are_refused(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_scope *root = edge_server_scope(server);
    assert_int_equal(edge_reopen_logs(NULL), EDGE_ERROR_INVALID);
    assert_int_equal(edge_reopen_logs(server), EDGE_OK);
    assert_int_equal(edge_access_log_add(root, EDGE_ACCESS_LOG(.path = "a", .enabled = EDGE_OFF)),
                     EDGE_ERROR_INVALID);
    assert_non_null(strstr(edge_server_error(server), "takes no path"));
    edge_server_free(server);
}

static void start_survives_each_failed_allocation(void **state) {
    (void)state;
    int status = EDGE_ERROR_MEMORY;
    for (size_t most = 0; status == EDGE_ERROR_MEMORY; most++) {
        size_t allowed = most;
        struct memory memory = memory_allowing(&allowed);
        edge_server *server = server_new(&memory, system_factory);
        if (!server)
            continue;
        edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.path = "/dev/null"));
        edge_stop(listening(server));
        status = edge_run(server);
        edge_server_free(server);
    }
    assert_int_equal(status, EDGE_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_escaping_lets_a_control_byte_through),
        cmocka_unit_test(json_passes_only_well_formed_utf8),
        cmocka_unit_test(library_logs_nothing_until_asked_and_then_in_the_main_format),
        cmocka_unit_test(contradictory_calls_are_refused),
        cmocka_unit_test(start_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
