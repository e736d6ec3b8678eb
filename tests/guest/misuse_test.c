/* Mistakes that a new host makes. Each gets a safe result and a message. */
#include "client.h"

#include <stdio.h>
#include <string.h>

#ifndef _WIN32
#include <sys/wait.h>
#endif

#define assert_says(text, part)                          \
    do {                                                 \
        if (!strstr(text, part))                         \
            fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)

static void refuse(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.status = 401, .text = "who?"));
}

static edge_scope *add_login(edge_server *server, edge_scope *parent, const char *prefix) {
    edge_scope *api = edge_location_add(server, EDGE_LOCATION(.parent = parent, .prefix = prefix));
    edge_hook_add(api, EDGE_HOOK(.on_request = refuse));
    return api;
}

static void a_flat_location_inside_a_guarded_prefix_is_refused(void **state) {
    (void)state;
    const struct {
        edge_location_options location;
        bool is_refused;
    } cases[] = {
        {*EDGE_LOCATION(.exact = "/api/reboot"), true},
        {*EDGE_LOCATION(.exact = "/api/"), true},
        {*EDGE_LOCATION(.prefix = "/api/open/deeper/"), true},
        {*EDGE_LOCATION(.regex = "^/api/(reboot|halt)$"), true},
        {*EDGE_LOCATION(.regex = "^\\/api\\/reboot"), true},
        {*EDGE_LOCATION(.regex = "^/api\\/*x"), false},
        {*EDGE_LOCATION(.exact = "/lan/x"), true},
        {*EDGE_LOCATION(.exact = "/outer/inner/x"), true},
        {*EDGE_LOCATION(.exact = "/reads/x"), true},
        {*EDGE_LOCATION(.exact = "/api"), false},
        {*EDGE_LOCATION(.regex = "^/api/?"), false},
        {*EDGE_LOCATION(.exact = "/outer/x"), false},
        {*EDGE_LOCATION(.name = "api"), false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        edge_server *server = server_saying("", NULL);
        edge_location_add(server, &cases[i].location);
        add_login(server, NULL, "/api/");
        edge_location_add(
            server, EDGE_LOCATION(.parent = edge_default_site(server), .prefix = "/api/open/"));
        edge_ip_rule_add(edge_location_add(server, EDGE_LOCATION(.prefix = "/lan/")),
                         EDGE_IP_RULE(.deny = "all"));
        add_login(server, edge_location_add(server, EDGE_LOCATION(.prefix = "/outer/")),
                  "/outer/inner/");
        edge_scope *reads = edge_location_add(server, EDGE_LOCATION(.prefix = "/reads/"));
        edge_ip_rule_add(edge_other_methods(reads, EDGE_OTHER_METHODS(.except = EDGE_LIST("GET"))),
                         EDGE_IP_RULE(.deny = "all"));
        assert_int_equal(edge_check(server, NULL, NULL),
                         cases[i].is_refused ? EDGE_ERROR_INVALID : EDGE_OK);
        if (cases[i].is_refused)
            assert_says(edge_server_error(server),
                        "set `parent` to that location to get them, or to edge_default_site()");
        edge_server_free(server);
    }
}

static void naming_either_parent_settles_it(void **state) {
    (void)state;
    edge_server *server = server_saying("", NULL);
    edge_scope *api = add_login(server, NULL, "/api/");
    edge_location_add(server, EDGE_LOCATION(.parent = api, .exact = "/api/reboot", .body = "done"));
    edge_location_add(server, EDGE_LOCATION(.parent = edge_default_site(server),
                                            .exact = "/api/ping", .body = "pong"));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/api/reboot"), "who?");
    assert_string_equal(fetch(edge_port(server), "/api/ping"), "pong");
    edge_server_free(server);
}

static void a_wrong_route_is_named(void **state) {
    (void)state;
    /* The method, the path, the parent's prefix or NULL, and part of the message. */
    static const char *const cases[][4] = {
        {"get", "/a", NULL, "is not a method"},
        {"GET", "a", NULL, "is not a path"},
        {"GET", "/a/{id}", NULL, "is not a path"},
        {"GET", "/a/:", NULL, "is not a path"},
        {"GET", "/a/:id.json", NULL, "\":id.json\" must be a whole segment"},
        {"GET", "/a/:from-:to", NULL, "must be a whole segment"},
        {"GET", "/a/:id/b/:id", NULL, "a name of its own"},
        {"GET", "/ports/:id", "/v1/", "in full"},
        {"GET", "/twice/:b", NULL, "there is a route for GET"},
        {"GET", "/api/ports/:id", NULL, "would not get the guards"},
        {"GET", "/v1.0+/ports/:id", NULL, "would not get the guards"},
        {"PUT", "/api/open", NULL, "would not get the guards"},
        {"PUT", "/twice/:b", "/twice/", "another parent"},
        {"PUT", "/api/open", "/api/o", "another parent"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        edge_server *server = server_saying("", NULL);
        edge_scope *parent = edge_server_scope(server);
        add_login(server, NULL, "/api/");
        add_login(server, NULL, "/v1.0+/");
        edge_route(parent, "GET", "/twice/:a", EDGE_HANDLER(.on_request = refuse));
        edge_route(edge_default_site(server), "GET", "/api/open",
                   EDGE_HANDLER(.on_request = refuse));
        if (cases[i][2])
            parent = edge_location_add(server, EDGE_LOCATION(.prefix = cases[i][2]));
        edge_route(parent, cases[i][0], cases[i][1], EDGE_HANDLER(.on_request = refuse));
        assert_int_equal(edge_check(server, NULL, NULL), EDGE_ERROR_INVALID);
        assert_says(edge_server_error(server), cases[i][3]);
        edge_server_free(server);
    }
}

static char last_problem[512];

static void keep_problem(void *user, const edge_log_record *record) {
    (void)user;
    if (record->level <= EDGE_LOG_WARNING)
        (void)snprintf(last_problem, sizeof last_problem, "%s", record->message);
}

static edge_server *server_calling(edge_request_callback *handler) {
    edge_server *server = server_saying("", EDGE_SERVER(.log = keep_problem));
    edge_location_add(server,
                      EDGE_LOCATION(.exact = "/call", .handler = handler, .handler_user = server));
    return server;
}

static void free_the_server(void *server, edge_request *request) {
    edge_server_free(server);
    edge_respond(request, EDGE_RESPONSE(.text = "still here"));
}

static void freeing_in_a_callback_only_stops(void **state) {
    (void)state;
    edge_server *server = server_calling(free_the_server);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/call"), "still here");
    assert_int_equal(edge_wait(server), EDGE_OK);
    assert_says(edge_server_error(server), "edge_server_free() was called in a callback");
    assert_says(last_problem, "call edge_stop() there");
    edge_server_free(server);
}

static void free_while_checking(void *server, const edge_diagnostic *diagnostic) {
    (void)diagnostic;
    edge_server_free(server);
}

static void freeing_during_a_check_frees_nothing(void **state) {
    (void)state;
    edge_server *server = server_saying("", NULL);
    edge_location_add(server, EDGE_LOCATION(.regex = "("));
    assert_int_equal(edge_check(server, free_while_checking, server), EDGE_ERROR_INVALID);
    edge_server_free(server);
}

#ifndef _WIN32
static void a_forked_child_is_refused_and_harms_nothing(void **state) {
    (void)state;
    edge_server *server = server_saying("parent", NULL);
    assert_int_equal(edge_start(server), EDGE_OK);
    pid_t child = fork();
    if (child == 0) {
        bool is_refused =
            edge_wait(server) == EDGE_ERROR_STATE && strstr(edge_server_error(server), "fork()");
        edge_server_free(server);
        _exit(!is_refused);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_string_equal(fetch(edge_port(server), "/"), "parent");
    edge_server_free(server);
}
#endif

#define assert_refused(call, part)                    \
    do {                                              \
        assert_true((call) < 0);                      \
        assert_says(edge_server_error(server), part); \
    } while (0)

static void refusals_say_why(void **state) {
    (void)state;
    edge_server *server = server_saying("", NULL);
    assert_refused(edge_wait(server), "isn't running");
    assert_refused(edge_poll(server, EDGE_POLL(.wait_us = -1)), "negative");
    assert_refused(edge_port(server), "isn't running");
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(edge_server_error(server), "");
    assert_refused(edge_start(server), "running already");
    assert_refused(edge_poll(server, NULL), "goes with edge_open()");
    assert_refused(edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0")), "edge_reload()");
    assert_refused(edge_check(server, NULL, NULL), "can't be checked");
    assert_refused(edge_reload(server, NULL), "NULL");
    assert_refused(edge_upstream_drain(server, "none", "127.0.0.1:1"), "no upstream of that name");
    edge_server_free(server);
}

static void misspell(void *user, edge_request *request) {
    (void)user;
    const char *value = edge_request_variable(request, "$remote_addr");
    edge_respond(request, EDGE_RESPONSE(.text = value ? value : edge_request_error(request)));
}

static void an_unknown_variable_is_named(void **state) {
    (void)state;
    edge_server *server = server_calling(misspell);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/call"), "there is no variable of that name");
    edge_server_free(server);
    assert_says(last_problem, "unknown variable \"$remote_addr\"; leave out the \"$\"");
}

static void read_form(void *user, edge_request *request) {
    (void)user;
    const char *value = edge_request_form(request, "a");
    edge_respond(request, EDGE_RESPONSE(.text = value ? value : edge_request_error(request)));
}

static void a_body_that_is_not_kept_is_explained(void **state) {
    (void)state;
    edge_server *server = server_calling(read_form);
    edge_hook_add(edge_location_add(server, EDGE_LOCATION(.exact = "/hook")),
                  EDGE_HOOK(.on_request = read_form));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/call"), "");
    const char *said = fetch(edge_port(server), "/hook");
    assert_says(said, "`body_bytes`");
    edge_server_free(server);
}

static void a_handlers_limit_above_the_servers_gets_a_warning(void **state) {
    (void)state;
    edge_server *server = server_saying("", EDGE_SERVER(.log = keep_problem));
    edge_handle(edge_location_add(server, EDGE_LOCATION(.exact = "/upload")),
                EDGE_HANDLER(.on_request = refuse, .body_bytes = 100 << 20));
    assert_int_equal(edge_open(server), EDGE_OK);
    assert_says(last_problem, "edge_set_limits()");
    edge_server_free(server);
}

static void send_a_slice(void *user, edge_request *request) {
    (void)user;
    size_t length = strlen(edge_request_query(request));
    edge_respond(request, EDGE_RESPONSE(EDGE_TEXT("secret", length)));
}

static void text_of_an_exact_length_may_be_empty(void **state) {
    (void)state;
    edge_server *server = server_calling(send_a_slice);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/call?123"), "sec");
    assert_string_equal(fetch(edge_port(server), "/call"), "");
    edge_server_free(server);
}

static void a_flat_regex_that_reaches_into_a_guarded_prefix_is_refused(void **state) {
    (void)state;
    const struct {
        const char *regex;
        const char *outer; /* The guarded prefix's parent, or NULL. */
        edge_switch skip_regexes;
        bool names_parent, is_refused;
    } cases[] = {
        {.regex = "\\.png$", .is_refused = true},
        {.regex = "[^/]+\\.png$", .is_refused = true},
        {.regex = "^/(.+)\\.png$", .is_refused = true},
        {.regex = "\\.png$", .outer = "/files/", .is_refused = true},
        {.regex = "\\.png$", .outer = "/files/", .skip_regexes = EDGE_ON, .is_refused = true},
        {.regex = "\\.png$", .skip_regexes = EDGE_ON},
        {.regex = "\\.png$", .names_parent = true},
        {.regex = "^/images/.*\\.png$"},
        {.regex = "(^/css/|^/js/)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        edge_server *server = server_saying("", NULL);
        edge_scope *site = edge_default_site(server), *outer = NULL;
        if (cases[i].outer)
            outer = edge_location_add(server, EDGE_LOCATION(.prefix = cases[i].outer));
        edge_scope *guarded =
            edge_location_add(server, EDGE_LOCATION(.parent = outer, .prefix = "/files/private/",
                                                    .skip_regexes = cases[i].skip_regexes));
        edge_hook_add(guarded, EDGE_HOOK(.on_request = refuse));
        edge_location_add(server, EDGE_LOCATION(.parent = cases[i].names_parent ? site : NULL,
                                                .regex = cases[i].regex));
        assert_int_equal(edge_check(server, NULL, NULL),
                         cases[i].is_refused ? EDGE_ERROR_INVALID : EDGE_OK);
        if (cases[i].is_refused)
            assert_says(edge_server_error(server), "past the guards of \"/files/private/\"");
        edge_server_free(server);
    }
}

static void a_url_is_not_taken_for_an_address(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    assert_refused(edge_listen(server, EDGE_LISTEN(.address = "http://127.0.0.1:8080")),
                   "is not an address such as");
    edge_server_free(server);
}

static void a_site_that_the_default_one_hides_gets_a_warning(void **state) {
    (void)state;
    edge_server *server = server_saying("", EDGE_SERVER(.log = keep_problem));
    edge_site_add(server, EDGE_SITE(.root = "public"));
    assert_int_equal(edge_open(server), EDGE_OK);
    assert_says(last_problem, "a site with no name gets no request");
    edge_server_free(server);
}

static void every_code_and_the_version_have_their_words(void **state) {
    (void)state;
    for (int code = EDGE_ERROR_TIMEOUT; code <= EDGE_STOPPED; code++)
        assert_string_not_equal(edge_strerror(code), edge_strerror(INT32_MIN));
    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", EDGE_VERSION_NUMBER / 10000,
                   EDGE_VERSION_NUMBER / 100 % 100, EDGE_VERSION_NUMBER % 100);
    assert_string_equal(version, edge_version());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flat_location_inside_a_guarded_prefix_is_refused),
        cmocka_unit_test(naming_either_parent_settles_it),
        cmocka_unit_test(a_wrong_route_is_named),
        cmocka_unit_test(freeing_in_a_callback_only_stops),
        cmocka_unit_test(freeing_during_a_check_frees_nothing),
#ifndef _WIN32
        cmocka_unit_test(a_forked_child_is_refused_and_harms_nothing),
#endif
        cmocka_unit_test(refusals_say_why),
        cmocka_unit_test(an_unknown_variable_is_named),
        cmocka_unit_test(a_body_that_is_not_kept_is_explained),
        cmocka_unit_test(a_handlers_limit_above_the_servers_gets_a_warning),
        cmocka_unit_test(text_of_an_exact_length_may_be_empty),
        cmocka_unit_test(a_flat_regex_that_reaches_into_a_guarded_prefix_is_refused),
        cmocka_unit_test(a_url_is_not_taken_for_an_address),
        cmocka_unit_test(a_site_that_the_default_one_hides_gets_a_warning),
        cmocka_unit_test(every_code_and_the_version_have_their_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
