/* Maps, conditions and error pages through the public API, as edge_explain() shows them. */
#include "../base/support.h"
#include "base/buffer.h"
#include "edge_features.h"

#include <edge/edge.h>

static void record_step(void *user, const edge_step *step) {
    if (step->kind != EDGE_STEP_SITE)
        buffer_format(user, "%s; ", step->message);
}

static void never_called(void *user, edge_request *request) {
    (void)user;
    (void)request;
    fail();
}

static void configure(edge_server *server) {
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_scope *map =
        edge_map_add(server, EDGE_MAP(.name = "kind", .source = "$host", .host_names = EDGE_ON));
    edge_map_entry_add(map, EDGE_MAP_ENTRY(.key = "old.*", .value = "gone"));
    edge_map_entry_add(map, EDGE_MAP_ENTRY(.regex = "^(\\d)", .value = "n$1"));

    edge_scope *app =
        edge_location_add(server, EDGE_LOCATION(.prefix = "/", .handler = never_called));
    edge_hook_add(app, EDGE_HOOK(.on_request = never_called));
    edge_error_page_add(app, EDGE_ERROR_PAGE(.status = 410, .target = "@gone", .new_status = 404));
    edge_return(edge_condition_add(app, EDGE_CONDITION(.value = "$kind", .equals = "gone")),
                EDGE_RETURN(.status = 410));
    edge_scope *other = edge_condition_add(app, EDGE_CONDITION(.value = "$kind"));
    edge_assignment_add(other, EDGE_ASSIGNMENT(.name = "seen", .value = "<$kind>"));
    edge_break_add(other, EDGE_BREAK());
    edge_ip_rule_add(edge_other_methods(app, EDGE_OTHER_METHODS(.except = EDGE_LIST("GET"))),
                     EDGE_IP_RULE(.deny = "0.0.0.0/0"));
    edge_location_add(server, EDGE_LOCATION(.name = "@gone", .body = "gone"));
    edge_location_add(
        server, EDGE_LOCATION(.parent = edge_default_site(server), .regex = "^/x", .body = "x"));
}

static void assert_way(edge_server *server, const char *method, const char *url, const char *way) {
    char storage[1024];
    struct buffer steps = buffer_over(storage, sizeof storage);
    assert_int_equal(edge_explain(server, EDGE_EXPLAIN(.url = url, .method = method,
                                                       .on_step = record_step, .user = &steps)),
                     EDGE_OK);
    assert_text(buffer_text(&steps), way);
}

static void branches_keep_the_hosts_hooks_and_handler(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    configure(server);
    assert_way(
        server, "GET", "http://1.test",
        "prefix /, for /; the condition on $kind doesn't hold; the condition on $kind holds; "
        "set $seen to \"<n1>\"; break; a hook of the host's; the host's handler; ");
    assert_way(
        server, "PUT", "http://old.test",
        "prefix /, for /; PUT is one of the other methods; IP rules, which deny this client; "
        "a hook of the host's; the host's handler; ");
    assert_way(server, "GET", "http://old.test",
               "prefix /, for /; the condition on $kind holds; a fixed reply of 410; "
               "410 goes to @gone; named @gone, for /; a fixed reply of 200; 404; ");
    edge_server_free(server);
}

static void condition_cannot_change_the_guards(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_scope *location = edge_location_add(server, EDGE_LOCATION(.prefix = "/"));
    edge_ip_rule_add(edge_condition_add(location, EDGE_CONDITION(.value = "$args")),
                     EDGE_IP_RULE(.allow = "0.0.0.0/0"));
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_ERROR_INVALID);
    assert_non_null(strstr(edge_server_error(server), "can't change its location's guards"));
    edge_server_free(server);
}

static void condition_cannot_have_an_access_hook(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_scope *branch = edge_condition_add(edge_location_add(server, EDGE_LOCATION(.prefix = "/")),
                                            EDGE_CONDITION(.value = "$args"));
    edge_hook_add(branch, EDGE_HOOK(.stage = EDGE_HOOK_RESPONSE, .on_request = never_called));
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_OK);
    edge_hook_add(branch, EDGE_HOOK(.on_request = never_called));
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_ERROR_INVALID);
    assert_non_null(strstr(edge_server_error(server), "can't have an access hook"));
    edge_server_free(server);
}

static void metrics_and_a_handler_cannot_share_a_location(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_serve_metrics(
        edge_location_add(server, EDGE_LOCATION(.prefix = "/", .handler = never_called)),
        EDGE_METRICS());
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_ERROR_INVALID);
    assert_non_null(strstr(edge_server_error(server), "metrics"));
    edge_server_free(server);
}

#if FEATURE_TLS || FEATURE_LIBMD
static void no_message(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    (void)socket;
    (void)message;
    fail();
}

static void a_websocket_location_is_explained_as_it_is_served(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.prefix = "/only")),
                         EDGE_WEBSOCKET(.on_message = no_message));
    edge_serve_websocket(
        edge_location_add(server, EDGE_LOCATION(.prefix = "/both", .handler = never_called)),
        EDGE_WEBSOCKET(.on_message = no_message));
    assert_way(server, "GET", "ws://a/only", "prefix /only, for /only; the host's WebSockets; ");
    assert_way(server, "GET", "ws://a/both", "prefix /both, for /both; the host's WebSockets; ");
    assert_way(server, "GET", "http://a/both", "prefix /both, for /both; the host's handler; ");
    assert_way(server, "GET", "http://a/only",
               "prefix /only, for /only; "
               "the host's WebSockets, which this request doesn't ask for; 426; ");
    edge_server_free(server);
}
#endif

static void failed_explanation_does_not_stick(void **state) {
    (void)state;
    edge_server *server = edge_server_new(NULL);
    configure(server);
    assert_int_equal(edge_explain(NULL, EDGE_EXPLAIN()), EDGE_ERROR_INVALID);
    assert_int_equal(edge_explain(server, NULL), EDGE_ERROR_INVALID);
    assert_int_equal(edge_explain(server, EDGE_EXPLAIN(.url = "http://a")), EDGE_ERROR_INVALID);
    assert_int_equal(edge_check(server, NULL, NULL), EDGE_OK);
    edge_server_free(server);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    int status = EDGE_ERROR_MEMORY;
    for (size_t budget = 0, allowed = 0; allowed == 0; budget++) {
        allowed = budget;
        edge_server *server = edge_server_new(
            EDGE_SERVER(.allocator = resize_while_allowed, .allocator_user = &allowed));
        if (!server)
            continue;
        configure(server);
        char storage[1024];
        struct buffer steps = buffer_over(storage, sizeof storage);
        status = edge_explain(
            server, EDGE_EXPLAIN(.url = "http://1.test", .on_step = record_step, .user = &steps));
        assert_true(status == EDGE_OK || status == EDGE_ERROR_MEMORY);
        edge_server_free(server);
    }
    assert_int_equal(status, EDGE_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_keep_the_hosts_hooks_and_handler),
        cmocka_unit_test(condition_cannot_change_the_guards),
        cmocka_unit_test(condition_cannot_have_an_access_hook),
        cmocka_unit_test(metrics_and_a_handler_cannot_share_a_location),
#if FEATURE_TLS || FEATURE_LIBMD
        cmocka_unit_test(a_websocket_location_is_explained_as_it_is_served),
#endif
        cmocka_unit_test(failed_explanation_does_not_stick),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
