/* An operator's config, loaded by a host beside its own calls. */
#include "client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LISTEN "listen 127.0.0.1:0;"

static char said[4096];

static void note(void *user, const edge_diagnostic *diagnostic) {
    (void)user;
    const edge_origin *origin = diagnostic->origin;
    size_t used = strlen(said);
    snprintf(said + used, sizeof said - used, "%d %s:%d %s\n", (int)diagnostic->level,
             origin ? origin->file : "-", origin ? (int)origin->line : 0, diagnostic->message);
}

static int load(edge_server *server, const char *text) {
    said[0] = '\0';
    return edge_config_load(server, EDGE_CONFIG(.text = text, .report = note));
}

static void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static void say_user(void *text, edge_request *request) {
    edge_respond(request, EDGE_RESPONSE(.text = text));
}

static void need_key(void *user, edge_request *request) {
    (void)user;
    if (edge_request_arg(request, "key"))
        edge_request_proceed(request);
    else
        edge_respond(request, EDGE_RESPONSE(.status = 403, .text = "no key"));
}

static void names_can_be_registered_before_or_after_the_load(void **state) {
    (void)state;
    static char early[] = "early", late[] = "late";
    edge_server *server = edge_server_new(NULL);
    edge_handler_register(server, "early", EDGE_HANDLER(.on_request = say_user, .user = early));
    assert_int_equal(load(server, "server {" LISTEN "location /a { handler early; }"
                                  "location /b { hook key; location /b/c { handler late; } } }"),
                     EDGE_OK);
    edge_handler_register(server, "late", EDGE_HANDLER(.on_request = say_user, .user = late));
    edge_hook_register(server, "key", EDGE_HOOK(.on_request = need_key));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/a"), "early");
    assert_string_equal(fetch(edge_port(server), "/b/c"), "no key");
    assert_string_equal(fetch(edge_port(server), "/b/c?key"), "late");
    edge_server_free(server);
}

static void unknown_name_keeps_the_server_from_starting(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_hook_register(server, "login", EDGE_HOOK(.on_request = need_key));
    edge_handler_register(server, "log_in", EDGE_HANDLER(.on_request = say_user));
    load(server, "server {" LISTEN "\nhook log_in; }");
    assert_int_equal(edge_start(server), EDGE_ERROR_INVALID);
    assert_string_equal(edge_server_error(server),
                        "<text>:2:6: this program has no hook called \"log_in\"; it has login");
    assert_int_equal(edge_hook_register(server, "login", EDGE_HOOK(.on_request = need_key)),
                     EDGE_ERROR_INVALID);
    edge_server_free(server);
}

static void errors_are_reported_and_sticky(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", NULL);
    assert_int_equal(
        load(server, "gzipp on;\npid a.pid;\nworker_processes 4;\ngzip_comp_level 99;"),
        EDGE_ERROR_INVALID);
    assert_contains(said, "1 <text>:1 unknown directive \"gzipp\"; did you mean \"gzip\"?\n2 "
                          "<text>:2 \"pid a.pid\" is ignored");
    assert_contains(said, "2 <text>:3 \"worker_processes\" is ignored");
    assert_contains(said, "1 <text>:4 ");
    assert_int_equal(edge_start(server), EDGE_ERROR_INVALID);
    assert_contains(edge_server_error(server), "<text>:1:1: unknown directive");
    edge_server_free(server);

    server = server_saying("ok", NULL);
    assert_int_equal(edge_config_load(server, EDGE_CONFIG(.path = "missing.conf")),
                     EDGE_ERROR_INVALID);
    assert_int_equal(edge_start(server), EDGE_ERROR_INVALID);
    assert_contains(edge_server_error(server), "can't read \"missing.conf\"");
    edge_server_free(server);
}

static int make_folder(const char *path) {
#ifdef _WIN32
    return mkdir(path);
#else
    return mkdir(path, 0700);
#endif
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void each_side_keeps_its_own_relative_paths_and_settings(void **state) {
    (void)state;
    assert_int_equal(make_folder("etc$a"), 0);
    write_file("etc$a/site.conf", "\xEF\xBB\xBF" LISTEN "\r\ninclude *.inc;\r\n");
    write_file(
        "etc$a/a.inc",
        "location /operator { alias file; } location /if { if (-f file) { return 200 found; } }");
    write_file("etc$a/file", "the operator's");
    write_file("file", "the host's");
    size_t threads = count_threads();
    edge_server *server = edge_server_new(NULL);
    edge_set_files(edge_server_scope(server), EDGE_FILES(.root = "."));
    assert_int_equal(edge_config_load(server, EDGE_CONFIG(.path = "etc$a/site.conf",
                                                          .site = edge_default_site(server))),
                     EDGE_OK);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_int_equal(count_threads(), threads + 1);
    assert_string_equal(fetch(edge_port(server), "/operator"), "the operator's");
    assert_string_equal(fetch(edge_port(server), "/if"), "found");
    assert_string_equal(fetch(edge_port(server), "/file"), "the host's");
    edge_server_free(server);
    const char *const made[] = {"etc$a/site.conf", "etc$a/a.inc", "etc$a/file", "file"};
    for (size_t i = 0; i < sizeof made / sizeof *made; i++)
        assert_int_equal(remove(made[i]), 0);
    assert_int_equal(rmdir("etc$a"), 0);
}

static void ticket_key_is_found_beside_a_config_in_memory(void **state) {
    (void)state;
    static const char key[80] = "not secret";
    edge_server *server = edge_server_new(NULL);
    edge_file_add(server,
                  EDGE_FILE(.path = "memory:/etc/tickets", .bytes = key, .length = sizeof key));
    edge_file_add(
        server,
        EDGE_FILE(.path = "memory:/etc/web.conf",
                  .text = "server { listen 127.0.0.1:0 ssl; ssl_session_ticket_key tickets; }"));
    edge_certificate_generate(edge_server_scope(server), NULL, NULL);
    edge_config_load(server, EDGE_CONFIG(.path = "memory:/etc/web.conf"));
    edge_check(server, NULL, NULL);
    assert_string_equal(edge_server_error(server), "");
    edge_server_free(server);
}

static void locations_that_no_server_block_reaches_are_explained(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_location_add(server, EDGE_LOCATION(.exact = "/status", .body = "up"));
    assert_int_equal(load(server, "server { " LISTEN " }"), EDGE_OK);
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_ERROR_INVALID);
    assert_contains(edge_server_error(server), "the default site has no address");
    edge_server_free(server);
}

static const char *shout(void *calls, edge_request *request) {
    ++*(int *)calls;
    return edge_request_arg(request, "word");
}

static void variable_comes_from_a_callback_once_for_each_request(void **state) {
    (void)state;
    int calls = 0;
    edge_server *server = edge_server_new(NULL);
    edge_variable_add(server, EDGE_VARIABLE(.name = "word", .get = shout, .user = &calls));
    load(server, "server {" LISTEN
                 "location /a { return 200 [$word$word]; } location /b { return 200 b; } }");
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/a?word=x%24y"), "[x$yx$y]");
    assert_string_equal(fetch(edge_port(server), "/a"), "[]");
    assert_string_equal(fetch(edge_port(server), "/b"), "b");
    edge_server_free(server);
    assert_int_equal(calls, 2);
}

static void each_failed_allocation_is_an_error_and_no_leak(void **state) {
    (void)state;
    for (long failing = 1, left = 0; left <= 0; failing++) {
        struct ledger ledger = {0};
        edge_server *server = edge_server_new(COUNTED(&ledger, .workers = 1));
        edge_file_add(server, EDGE_FILE(.path = "memory:/etc/edge.conf",
                                        .text = "server {" LISTEN "include more; }"));
        edge_file_add(
            server, EDGE_FILE(.path = "memory:/etc/more", .text = "return 200 ${env:NO_SUCH:-a};"));
        ledger.until_failure = failing;
        int status = edge_config_load(server, EDGE_CONFIG(.path = "memory:/etc/edge.conf"));
        left = ledger.until_failure;
        ledger.until_failure = 0;
        assert_int_equal(status, left > 0 ? EDGE_OK : EDGE_ERROR_MEMORY);
        assert_int_equal(edge_check(server, NULL, NULL), status);
        edge_server_free(server);
        assert_int_equal(ledger.blocks, 0);
    }
}

int main(void) {
    char folder[64];
    snprintf(folder, sizeof folder, "config-test-%ld-%lld", (long)getpid(), (long long)time(NULL));
    if (make_folder(folder) != 0 || chdir(folder) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_can_be_registered_before_or_after_the_load),
        cmocka_unit_test(unknown_name_keeps_the_server_from_starting),
        cmocka_unit_test(errors_are_reported_and_sticky),
        cmocka_unit_test(each_side_keeps_its_own_relative_paths_and_settings),
        cmocka_unit_test(ticket_key_is_found_beside_a_config_in_memory),
        cmocka_unit_test(locations_that_no_server_block_reaches_are_explained),
        cmocka_unit_test(variable_comes_from_a_callback_once_for_each_request),
        cmocka_unit_test(each_failed_allocation_is_an_error_and_no_leak),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return chdir("..") != 0 || rmdir(folder) != 0 || failures;
}
