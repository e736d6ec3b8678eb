/* A request's way through the phases: their order, waiting, redirects and subrequests. */
#include "tracer.h"

#include "exchange/respond.h"

static enum step answer(struct exchange *exchange, const void *data) {
    (void)data;
    trace(exchange, "handler");
    return respond_with(exchange, 200, TEXT("text/plain"), slice_borrow(TEXT("traced")));
}

/* The lists are filled in backwards, so that only the pipeline can put them in order. */
static void trace_every_list(struct compiler *compiler, struct scope *scope) {
    static const char *const words[ACTION_LISTS] = {"arrival", "guard",    "refusal", "admission",
                                                    "before",  "response", "filter",  "log"};
    for (int list = ACTION_LISTS - 1; list >= 0; list--)
        tracer_add(compiler, scope, (enum action_list)list, words[list]);
    if (scope_matches(scope, "/traced"))
        compile_set_handler(compiler, scope, (struct handler){{.run = answer}, .name = "tracer"});
}

static edge_scope *add_traced(edge_server *server) {
    return edge_location_add(server, EDGE_LOCATION(.exact = "/traced"));
}

static void start(struct scene *scene, void (*compile)(struct compiler *, struct scope *)) {
    tracer_install(scene->fixture.server, compile);
    scene_start(scene, 1);
}

static void trace_every_list_twice(struct compiler *compiler, struct scope *scope) {
    trace_every_list(compiler, scope);
    for (int list = 0; list < ACTION_LISTS; list++)
        tracer_add(compiler, scope, (enum action_list)list, "2");
}

static void phases_and_their_actions_run_in_order(void **state) {
    struct scene *scene = *state;
    add_traced(scene->fixture.server);
    start(scene, trace_every_list_twice);
    assert_true(peer_has(scene_client(scene, GET("/traced")), "\r\n\r\ntraced"));
    assert_trace("arrival 2 guard 2 admission 2 before 2 handler response 2 filter 2 log 2 ");
}

static enum step wait_once(struct exchange *exchange, const void *data) {
    if (exchange->action_state) {
        trace(exchange, exchange->action_state == data ? "resumed" : "stale");
        return STEP_NEXT;
    }
    trace(exchange, "waits");
    exchange->action_state = (void *)data;
    tracer.waiting = exchange->task;
    return STEP_WAIT;
}

static void wait_three_times(struct compiler *compiler, struct scope *scope) {
    tracer_add(compiler, scope, ON_ADMISSION, "first");
    compile_add_action(compiler, scope, ON_ADMISSION, (struct action){wait_once, .data = "a"});
    compile_add_action(compiler, scope, ON_ADMISSION, (struct action){wait_once, .data = "b"});
    compile_add_action(compiler, scope, ON_RESPONSE, (struct action){wait_once, .data = "c"});
}

static void a_waiting_action_resumes_with_its_own_state(void **state) {
    start(*state, wait_three_times);
    struct peer *client = scene_client(*state, GET("/fixed"));
    assert_trace("first waits ");
    for (int i = 0; i < 2; i++) {
        tracer_resume(*state);
        assert_trace("resumed waits ");
    }
    assert_false(peer_receive(client));
    tracer_resume(*state);
    assert_trace("resumed ");
    assert_true(peer_has(client, "\r\n\r\nfixed"));
}

static enum step answer_with_state(struct exchange *exchange, const void *data) {
    exchange->action_state = exchange;
    return answer(exchange, data);
}

static void answer_on_arrival(struct compiler *compiler, struct scope *scope) {
    compile_add_action(compiler, scope, ON_ARRIVAL, (struct action){.run = answer_with_state});
    compile_add_action(compiler, scope, ON_RESPONSE, (struct action){wait_once, .data = "a"});
    trace_every_list(compiler, scope);
}

static void an_early_answer_skips_to_the_response_and_leaves_no_state(void **state) {
    start(*state, answer_on_arrival);
    struct peer *client = scene_client(*state, GET("/fixed"));
    tracer_resume(*state);
    assert_trace("handler waits resumed response filter log ");
    assert_true(peer_has(client, "\r\n\r\ntraced"));
}

static void an_error_page_meets_the_guards_again_and_the_filters_once(void **state) {
    struct scene *scene = *state;
    edge_server *server = scene->fixture.server;
    add_traced(server);
    edge_error_page_add(scene->location, EDGE_ERROR_PAGE(.status = 502, .target = "/traced"));
    start(scene, trace_every_list);
    scene_stop_server(scene, 0);
    struct peer *client = scene_client(scene, GET("/app"));
    assert_true(peer_has(client, "HTTP/1.1 502") && peer_has(client, "\r\n\r\ntraced"));
    assert_trace("arrival guard admission before guard admission before handler response filter "
                 "log ");
}

static void the_uri_may_change_ten_times(void **state) {
    struct scene *scene = *state;
    edge_scope *peel = edge_location_add(scene->fixture.server, EDGE_LOCATION(.prefix = "/x"));
    edge_rewrite_add(
        peel, EDGE_REWRITE(.regex = "^/x(.*)", .replacement = "/$1", .then = EDGE_REWRITE_LAST));
    scene_start(scene, 1);
    assert_true(peer_has(scene_client(scene, GET("/xxxxxxxxxxfixed")), "HTTP/1.1 200"));
    assert_true(peer_has(scene_client(scene, GET("/xxxxxxxxxxxfixed")), "HTTP/1.1 500"));
}

static void replace_response(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.status = 200, .text = "replaced"));
}

static void wait_on_response(struct compiler *compiler, struct scope *scope) {
    compile_add_action(compiler, scope, ON_RESPONSE, (struct action){wait_once, .data = "a"});
}

/* The client takes too little for the exchange to end, which would close the connection anyway. */
static void a_replaced_response_cancels_its_producer(void **state) {
    struct scene *scene = *state;
    edge_hook_add(scene->location,
                  EDGE_HOOK(.stage = EDGE_HOOK_RESPONSE, .on_request = replace_response));
    start(scene, wait_on_response);
    struct peer *client = scene_client(scene, GET("/app"));
    struct peer *server = scene_expect(scene, 0, "GET /app");
    peer_send(server, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf");
    assert_false(peer_is_closed(server));
    scene->fixture.network->socket_capacity = 8;
    tracer_resume(scene);
    assert_true(peer_is_closed(server));
    assert_int_equal(scene->fixture.worker->loop.counters.values[COUNTER_SERVING], 1);
    while (peer_receive(client))
        fixture_settle(&scene->fixture);
    assert_true(peer_has(client, "\r\n\r\nreplaced") && !peer_has(client, "half"));
}

static void a_subrequest_meets_no_guard_error_page_or_filter(void **state) {
    struct scene *scene = *state;
    edge_server *server = scene->fixture.server;
    edge_auth_request(add_traced(server), EDGE_AUTH_REQUEST(.uri = "/app"));
    edge_ip_rule_add(scene->location, EDGE_IP_RULE(.deny = "all"));
    edge_error_page_add(scene->location,
                        EDGE_ERROR_PAGE(.status = 502, .target = "/fixed", .new_status = 200));
    start(scene, trace_every_list);
    struct peer *client = scene_client(scene, GET("/traced"));
    peer_send(scene_expect(scene, 0, "GET /app"), "HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n");
    assert_true(peer_has(client, "HTTP/1.1 200"));
    assert_trace("arrival sub:before guard admission before handler response filter log ");
    scene_stop_server(scene, 0);
    assert_true(peer_has(scene_client(scene, GET("/traced")), "HTTP/1.1 500"));
}

static const struct scope *same, *longer, *different;

static void vary_the_filters(struct compiler *compiler, struct scope *scope) {
    static const char first[] = "first", second[] = "second";
    tracer_add(compiler, scope, FILTERS, first);
    tracer_add(compiler, scope, FILTERS, scope_matches(scope, "/different") ? "other" : second);
    if (scope_matches(scope, "/longer"))
        tracer_add(compiler, scope, FILTERS, "third");
    same = scope_matches(scope, "/fixed") ? scope : same;
    longer = scope_matches(scope, "/longer") ? scope : longer;
    different = scope_matches(scope, "/different") ? scope : different;
}

static bool shares_filters(const struct scope *scope) {
    return scope->actions[FILTERS].items == scope->parent->actions[FILTERS].items;
}

static void a_location_shares_its_parents_list_until_it_differs(void **state) {
    struct scene *scene = *state;
    edge_location_add(scene->fixture.server, EDGE_LOCATION(.exact = "/longer", .body = "x"));
    edge_location_add(scene->fixture.server, EDGE_LOCATION(.exact = "/different", .body = "x"));
    start(scene, vary_the_filters);
    assert_true(shares_filters(same) && !shares_filters(longer) && !shares_filters(different));
    scene_client(scene, GET("/longer"));
    assert_trace("first second third ");
    scene_client(scene, GET("/different"));
    assert_trace("first other ");
    scene_client(scene, GET("/fixed"));
    assert_trace("first second ");
}

/* The long header outgrows the exchange's first memory, so that a filter has to allocate. */
static void configure_guards_and_filters(edge_server *server, const char *verdict) {
    char long_value[EXCHANGE_STORAGE + 16] = "$uri ";
    memset(long_value + strlen(long_value), 'v', EXCHANGE_STORAGE);
    edge_scope *traced = add_traced(server);
    edge_rate_limit_add(traced, EDGE_RATE_LIMIT(.rate = 1));
    edge_concurrency_limit_add(traced, EDGE_CONCURRENCY_LIMIT(.requests = 1));
    edge_set_access(traced, EDGE_ACCESS(.concurrency_status = 429));
    edge_auth_request(traced, EDGE_AUTH_REQUEST(.uri = verdict));
    edge_header_add(traced, EDGE_HEADER(.name = "Long", .value = long_value));
    edge_location_add(server, EDGE_LOCATION(.exact = "/no", .status = 403));
    tracer_install(server, trace_every_list);
}

/* Fails each of the request's allocations in turn. Counts the handler's answers. */
static size_t fail_each_allocation(const char *verdict, const char *usual_status) {
    for (size_t failing = 0, served = 0;; failing++) {
        struct budget budget = {.until_failure = SIZE_MAX};
        struct fixture fixture;
        assert_true(fixture_begin(&fixture, &(struct memory){fail_one_allocation, &budget}, 1));
        configure_guards_and_filters(fixture.server, verdict);
        assert_true(fixture_start(&fixture));
        budget.until_failure = failing;
        struct peer client = peer_connect(&fixture);
        peer_send(&client, GET("/traced"));
        bool has_failed = budget.until_failure > failing;
        budget.until_failure = SIZE_MAX;
        if (peer_has(&client, "\r\n\r\ntraced")) {
            assert_true(peer_has(&client, "Long: /traced v"));
            served++;
        }
        /* A limit whose table has no room for the client refuses as if the client were over it. */
        bool is_refused = peer_has(&client, "HTTP/1.1 500") || peer_has(&client, "HTTP/1.1 429") ||
                          peer_is_closed(&client);
        assert_true(peer_has(&client, usual_status) || (has_failed && is_refused));
        peer_close(&client);
        fixture_end(&fixture);
        assert_int_equal(budget.live, 0);
        if (!has_failed) {
            assert_true(failing >= 3);
            return served;
        }
    }
}

static void a_failed_allocation_leaks_nothing_and_skips_no_guard_or_filter(void **state) {
    (void)state;
    assert_true(fail_each_allocation("/fixed", "HTTP/1.1 200") > 0);
    assert_int_equal(fail_each_allocation("/no", "HTTP/1.1 403"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE_TEST(phases_and_their_actions_run_in_order),
        SCENE_TEST(a_waiting_action_resumes_with_its_own_state),
        SCENE_TEST(an_early_answer_skips_to_the_response_and_leaves_no_state),
        SCENE_TEST(an_error_page_meets_the_guards_again_and_the_filters_once),
        SCENE_TEST(the_uri_may_change_ten_times),
        SCENE_TEST(a_replaced_response_cancels_its_producer),
        SCENE_TEST(a_subrequest_meets_no_guard_error_page_or_filter),
        SCENE_TEST(a_location_shares_its_parents_list_until_it_differs),
        cmocka_unit_test(a_failed_allocation_leaks_nothing_and_skips_no_guard_or_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
