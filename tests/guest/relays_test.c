/* Relays as a host sets them up: hooks that admit clients and pick servers. */
#include "client.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct scene {
    edge_server *backends[2]; /* They say "a" and "b". */
    char addresses[2][32];
    edge_server *proxy;
    edge_scope *relay;
    _Atomic int calls;
    _Atomic int finished;
    char last_line[64];
    pthread_t thread;
    edge_request *held;
};

static int set_up(void **state) {
    struct scene *scene = *state = calloc(1, sizeof *scene);
    for (size_t i = 0; i < 2; i++) {
        scene->backends[i] = server_saying(i ? "b" : "a", NULL);
        assert_int_equal(edge_start(scene->backends[i]), EDGE_OK);
        snprintf(scene->addresses[i], sizeof *scene->addresses, "127.0.0.1:%d",
                 edge_port(scene->backends[i]));
    }
    scene->proxy = edge_server_new(NULL);
    return 0;
}

static int tear_down(void **state) {
    struct scene *scene = *state;
    edge_server_free(scene->proxy);
    for (size_t i = 0; i < 2; i++)
        edge_server_free(scene->backends[i]);
    free(scene);
    return 0;
}

static void add_relay(struct scene *scene, const char *upstream, edge_switch udp) {
    scene->relay = edge_relay_add(
        scene->proxy, EDGE_RELAY(.address = "127.0.0.1:0", .upstream = upstream, .udp = udp));
}

/* The first client is sent to "b", the second is refused, and the third is left to the relay. */
static void choose(void *user, edge_request *client) {
    struct scene *scene = user;
    int call = scene->calls++;
    if (call == 0)
        edge_request_set_upstream(client, scene->addresses[1]);
    if (call == 1 || strcmp(edge_request_client(client), "127.0.0.1") != 0)
        edge_request_abort(client);
    else
        edge_request_proceed(client);
}

static void assert_hook_decides(struct scene *scene, const char *third) {
    edge_hook_add(edge_relays_scope(scene->proxy), EDGE_HOOK(.on_request = choose, .user = scene));
    assert_int_equal(edge_start(scene->proxy), EDGE_OK);
    assert_string_equal(fetch(edge_port(scene->proxy), "/"), "b");
    assert_string_equal(fetch(edge_port(scene->proxy), "/"), "");
    assert_string_equal(fetch(edge_port(scene->proxy), "/"), third);
}

static void hook_admits_clients_and_overrules_the_upstream(void **state) {
    struct scene *scene = *state;
    add_relay(scene, scene->addresses[0], 0);
    assert_hook_decides(scene, "a");
}

static void hook_can_stand_in_for_an_upstream(void **state) {
    add_relay(*state, NULL, 0);
    assert_hook_decides(*state, "");
}

static void *answer_late(void *user) {
    struct scene *scene = user;
    edge_request_set_variable(scene->held, "target", scene->addresses[1]);
    edge_request_proceed(scene->held);
    edge_request_release(scene->held);
    return NULL;
}

static void hold(void *user, edge_request *client) {
    struct scene *scene = user;
    scene->held = edge_request_retain(client);
    scene->calls++;
}

static void answer_from_another_thread(struct scene *scene) {
    while (!scene->calls)
        sched_yield();
    assert_int_equal(pthread_create(&scene->thread, NULL, answer_late, scene), 0);
    assert_int_equal(pthread_join(scene->thread, NULL), 0);
}

static void start_holding(struct scene *scene) {
    edge_variable_add(scene->proxy, EDGE_VARIABLE(.name = "target", .for_relays = EDGE_ON));
    edge_hook_add(scene->relay, EDGE_HOOK(.on_request = hold, .user = scene));
    assert_int_equal(edge_start(scene->proxy), EDGE_OK);
}

static void note_end(void *user, edge_request *client) {
    struct scene *scene = user;
    snprintf(scene->last_line, sizeof scene->last_line, "%s %s %s",
             edge_request_variable(client, "protocol"), edge_request_variable(client, "status"),
             edge_request_variable(client, "bytes_received"));
    scene->finished++;
}

static void late_answer_sets_a_variable_and_the_end_is_told(void **state) {
    struct scene *scene = *state;
    add_relay(scene, "$target", 0);
    edge_hook_add(scene->relay,
                  EDGE_HOOK(.on_request = note_end, .user = scene, .stage = EDGE_HOOK_FINISH));
    start_holding(scene);
    int client = client_connect(edge_port(scene->proxy));
    client_send(client, "/");
    answer_from_another_thread(scene);
    assert_string_equal(client_read(client), "b");
    close(client);
    while (!scene->finished)
        sched_yield();
    assert_string_equal(scene->last_line, "TCP 200 27");
}

static void datagram_waits_for_a_late_answer(void **state) {
    struct scene *scene = *state;
    add_relay(scene, NULL, EDGE_ON);
    edge_return(scene->relay, EDGE_RETURN(.body = "\r\n\r\n$target"));
    start_holding(scene);
    struct sockaddr_in address = loopback(edge_port(scene->proxy));
    int client = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(client, (const struct sockaddr *)&address, sizeof address), 0);
    client_send(client, "/");
    answer_from_another_thread(scene);
    assert_string_equal(client_read(client), scene->addresses[1]);
    close(client);
}

static void hook_that_never_answers_lets_nobody_in(void **state) {
    struct scene *scene = *state;
    add_relay(scene, scene->addresses[0], 0);
    edge_hook_add(scene->relay, EDGE_HOOK(.on_request = hold, .user = scene, .timeout_ms = 50));
    assert_int_equal(edge_start(scene->proxy), EDGE_OK);
    assert_string_equal(fetch(edge_port(scene->proxy), "/"), "");
    assert_int_equal(scene->calls, 1);
    assert_int_equal(edge_request_proceed(scene->held), EDGE_ERROR_CLOSED);
    edge_request_release(scene->held);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hook_admits_clients_and_overrules_the_upstream),
        TEST(hook_can_stand_in_for_an_upstream),
        TEST(late_answer_sets_a_variable_and_the_end_is_told),
        TEST(datagram_waits_for_a_late_answer),
        TEST(hook_that_never_answers_lets_nobody_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
