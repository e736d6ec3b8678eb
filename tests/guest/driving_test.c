/* The ways to drive a server, and reloading under each. */
#include "client.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_TURNS = 30000,
    MOST_WATCHED = 64
};

static int reload_saying(edge_server *server, const char *body, int64_t workers) {
    edge_server *draft = server_saying(body, EDGE_SERVER(.workers = workers));
    int status = edge_reload(server, draft);
    edge_server_free(draft);
    return status;
}

static const char *ask_by_polling(edge_server *server, int client) {
    client_send(client, "/");
    for (int turns = 0; turns < MOST_TURNS && !client_is_answered(client); turns++)
        assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 1000)), EDGE_OK);
    return client_read(client);
}

static void polled_server_serves_and_reloads_with_no_thread(void **state) {
    (void)state;
    size_t threads = count_threads();
    edge_server *server = server_saying("old", NULL);
    assert_int_equal(edge_poll(server, NULL), EDGE_ERROR_STATE);
    assert_int_equal(edge_port(server), EDGE_ERROR_STATE);
    assert_int_equal(edge_open(server), EDGE_OK);
    int client = client_connect(edge_port(server));
    assert_string_equal(ask_by_polling(server, client), "old");
    assert_int_equal(reload_saying(server, "new", 1), EDGE_OK);
    assert_string_equal(ask_by_polling(server, client), "new");
    assert_int_equal(count_threads(), threads);

    edge_stop(server);
    for (int turns = 0; edge_poll(server, EDGE_POLL(.wait_us = 1000)) != EDGE_STOPPED; turns++)
        assert_true(turns < MOST_TURNS);
    assert_string_equal(client_read(client), "");
    assert_int_equal(edge_poll(server, NULL), EDGE_ERROR_STATE);
    close(client);
    edge_server_free(server);
}

/* Nothing polls meanwhile, so only a worker with a thread can answer. */
static int client_of_another_worker(edge_server *server) {
    struct pollfd clients[32];
    for (size_t i = 0; i < 32; i++) {
        clients[i] = (struct pollfd){client_connect(edge_port(server)), POLLIN, 0};
        client_send((int)clients[i].fd, "/");
    }
    assert_true(poll(clients, 32, MOST_TURNS) > 0);
    int answered = -1;
    for (size_t i = 0; i < 32; i++)
        if (answered < 0 && clients[i].revents)
            answered = (int)clients[i].fd;
        else
            close(clients[i].fd);
    assert_string_equal(client_read(answered), "ok");
    return answered;
}

static void polls_return_while_another_worker_finishes_a_request(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", EDGE_SERVER(.workers = 2));
    assert_int_equal(edge_open(server), EDGE_OK);
    int client = client_of_another_worker(server);
    assert_int_equal(write(client, "GET / HTTP/1.0\r\n", 16), 16);
    edge_stop(server);
    for (int turns = 0; turns < 10; turns++)
        assert_int_equal(edge_poll(server, NULL), EDGE_OK);
    assert_int_equal(write(client, "\r\n", 2), 2);
    assert_string_equal(client_read(client), "ok");
    close(client);
    for (int turns = 0; edge_poll(server, EDGE_POLL(.wait_us = 1000)) != EDGE_STOPPED; turns++)
        assert_true(turns < MOST_TURNS);
    edge_server_free(server);
}

static void smallest_budget_does_little_and_still_gets_everything_done(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", NULL);
    assert_int_equal(edge_open(server), EDGE_OK);
    int clients[32];
    for (size_t i = 0; i < 32; i++)
        assert_string_equal(ask_by_polling(server, clients[i] = client_connect(edge_port(server))),
                            "ok");
    for (size_t i = 0; i < 32; i++)
        client_send(clients[i], "/");
    int polls = 0;
    for (size_t i = 0; i < 32; i++) {
        for (; !client_is_answered(clients[i]); polls++)
            assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 1000, .budget_us = 1)),
                             EDGE_OK);
        assert_string_equal(client_read(clients[i]), "ok");
    }
    assert_in_range(polls, 16, MOST_TURNS);
    for (size_t i = 0; i < 32; i++)
        close(clients[i]);
    edge_server_free(server);
}

struct reloader {
    edge_server *server;
    _Atomic int failures;
    _Atomic bool is_done;
};

static void *reload_often(void *argument) {
    struct reloader *reloader = argument;
    for (int64_t i = 0; i < 200; i++)
        reloader->failures += reload_saying(reloader->server, "ok", 1 + i % 4) != EDGE_OK;
    reloader->is_done = true;
    return NULL;
}

static void other_threads_reload_a_server_that_is_being_polled(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", EDGE_SERVER(.workers = 3));
    assert_int_equal(edge_open(server), EDGE_OK);
    struct reloader reloaders[2] = {{.server = server}, {.server = server}};
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, reload_often, &reloaders[i]), 0);
    while (!reloaders[0].is_done || !reloaders[1].is_done) {
        int client = client_connect(edge_port(server));
        assert_string_equal(ask_by_polling(server, client), "ok");
        assert_string_equal(ask_by_polling(server, client), "ok");
        close(client);
    }
    for (size_t i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(reloaders[i].failures, 0);
    }
    edge_server_free(server);
}

static void stop_that_races_reloads_ends_the_run(void **state) {
    (void)state;
    for (int round = 0; round < 30; round++) {
        struct reloader reloader = {.server = server_saying("ok", EDGE_SERVER(.workers = 2))};
        assert_int_equal(edge_start(reloader.server), EDGE_OK);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, reload_often, &reloader), 0);
        for (int i = 0; i < round; i++)
            assert_string_equal(fetch(edge_port(reloader.server), "/"), "ok");
        edge_stop(reloader.server);
        assert_int_equal(edge_wait(reloader.server), EDGE_OK);
        pthread_join(thread, NULL);
        assert_int_equal(reload_saying(reloader.server, "ok", 1), EDGE_ERROR_STATE);
        edge_server_free(reloader.server);
    }
}

struct host_loop {
    struct pollfd watched[MOST_WATCHED];
    unsigned count;
    int64_t delay_ms;
};

static void watch(void *user, edge_socket descriptor, int events) {
    struct host_loop *loop = user;
    for (unsigned i = 0; i < loop->count; i++)
        if (loop->watched[i].fd == descriptor)
            loop->watched[i] = loop->watched[--loop->count];
    assert_true(loop->count < MOST_WATCHED);
    short mask =
        (short)((events & EDGE_READABLE ? POLLIN : 0) | (events & EDGE_WRITABLE ? POLLOUT : 0));
    if (events)
        loop->watched[loop->count++] = (struct pollfd){descriptor, mask, 0};
}

static void set_timer(void *user, int64_t delay_ms) {
    ((struct host_loop *)user)->delay_ms = delay_ms;
}

static int turn(struct host_loop *loop, edge_server *server) {
    int timeout = loop->delay_ms < 0 ? 30000 : (int)loop->delay_ms;
    if (poll(loop->watched, loop->count, timeout) == 0) {
        assert_true(loop->delay_ms >= 0);
        loop->delay_ms = -1;
        return edge_process(server, EDGE_NO_SOCKET, 0);
    }
    int ready = 0;
    while (!loop->watched[ready].revents)
        ready++;
    return edge_process(server, loop->watched[ready].fd, EDGE_READABLE | EDGE_WRITABLE);
}

static const char *ask_in_loop(struct host_loop *loop, edge_server *server, int client) {
    client_send(client, "/");
    while (!client_is_answered(client))
        assert_int_equal(turn(loop, server), EDGE_OK);
    return client_read(client);
}

static void hosts_loop_gets_watches_and_timers_and_gives_all_back(void **state) {
    (void)state;
    struct host_loop loop = {.delay_ms = -1};
    edge_server *server = server_saying("old", NULL);
    assert_int_equal(edge_attach(server, EDGE_LOOP(.watch = watch)), EDGE_ERROR_INVALID);
    assert_int_equal(
        edge_attach(server, EDGE_LOOP(.watch = watch, .timer = set_timer, .user = &loop)), EDGE_OK);
    assert_int_equal(edge_poll(server, NULL), EDGE_ERROR_STATE);
    int client = client_connect(edge_port(server));
    assert_string_equal(ask_in_loop(&loop, server, client), "old");

    edge_server *draft = server_saying("new", NULL);
    edge_set_timeouts(edge_server_scope(draft), EDGE_TIMEOUTS(.keepalive_ms = 20));
    assert_int_equal(edge_reload(server, draft), EDGE_OK);
    edge_server_free(draft);
    assert_string_equal(ask_in_loop(&loop, server, client), "new");
    while (!client_is_answered(client))
        assert_int_equal(turn(&loop, server), EDGE_OK);
    assert_string_equal(client_read(client), "");

    edge_stop(server);
    while (turn(&loop, server) != EDGE_STOPPED)
        continue;
    assert_int_equal(loop.count, 0);
    assert_int_equal(loop.delay_ms, -1);
    close(client);
    edge_server_free(server);
}

static void one_frame_of_a_hosts_loop_accepts_many_clients(void **state) {
    (void)state;
    struct host_loop loop = {.delay_ms = -1};
    edge_server *server = server_saying("ok", NULL);
    assert_int_equal(
        edge_attach(server, EDGE_LOOP(.watch = watch, .timer = set_timer, .user = &loop)), EDGE_OK);
    int clients[16];
    for (size_t i = 0; i < 16; i++)
        clients[i] = client_connect(edge_port(server));
    size_t before = count_descriptors();
    while (count_descriptors() == before)
        assert_int_equal(turn(&loop, server), EDGE_OK);
    assert_int_equal(count_descriptors(), before + 16);
    edge_server_free(server);
    for (size_t i = 0; i < 16; i++)
        close(clients[i]);
}

static void adopted_socket_serves_and_stays_the_hosts(void **state) {
    (void)state;
    struct sockaddr_in address = loopback(0);
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (const struct sockaddr *)&address, length), 0);
    assert_int_equal(
        listen(listener, 8) | getsockname(listener, (struct sockaddr *)&address, &length), 0);
    int early = client_connect(ntohs(address.sin_port));
    client_send(early, "/");

    edge_server *server = server_saying("ok", EDGE_SERVER(.workers = 2));
    edge_socket_adopt(server, EDGE_SOCKET(.descriptor = listener));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_string_equal(client_read(early), "ok");
    edge_listener_info info = {.size = sizeof info};
    assert_int_equal(edge_listener_describe(server, 0, &info), EDGE_OK);
    char expected[32];
    snprintf(expected, sizeof expected, "127.0.0.1:%d", ntohs(address.sin_port));
    assert_string_equal(info.address, expected);
    assert_int_equal(edge_listener_describe(server, 1, &info), EDGE_ERROR_INVALID);
    edge_server_free(server);
    assert_int_equal(close(listener) | close(early), 0);
}

static void count_call(void *user) {
    ++*(_Atomic int *)user;
}

static void failed_draft_says_why_and_a_replaced_one_is_cleaned_up(void **state) {
    (void)state;
    _Atomic int cleanups = 0;
    edge_server *server = server_saying("first", NULL);
    edge_server *draft =
        server_saying("second", EDGE_SERVER(.cleanup = count_call, .cleanup_user = &cleanups));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_int_equal(edge_reload(server, draft), EDGE_OK);
    edge_location_add(draft, EDGE_LOCATION(.regex = "("));
    assert_int_equal(edge_reload(server, draft), EDGE_ERROR_INVALID);
    assert_non_null(strchr(edge_server_error(draft), '('));
    assert_string_equal(edge_server_error(server), "");
    edge_server_free(draft);
    assert_int_equal(cleanups, 0);
    assert_string_equal(fetch(edge_port(server), "/"), "second");

    assert_int_equal(reload_saying(server, "third", 1), EDGE_OK);
    assert_string_equal(fetch(edge_port(server), "/"), "third");
    assert_int_equal(cleanups, 1);
    edge_server_free(server);
}

static void reading_files_again_never_brings_back_replaced_rules(void **state) {
    (void)state;
    edge_server *server = server_saying("open", NULL);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_int_equal(edge_reload(server, server), EDGE_OK);
    assert_int_equal(reload_saying(server, "guarded", 1), EDGE_OK);
    assert_int_equal(edge_reload(server, server), EDGE_ERROR_STATE);
    assert_non_null(strstr(edge_server_error(server), "a draft has replaced"));
    assert_string_equal(fetch(edge_port(server), "/"), "guarded");
    edge_server_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polled_server_serves_and_reloads_with_no_thread),
        cmocka_unit_test(polls_return_while_another_worker_finishes_a_request),
        cmocka_unit_test(smallest_budget_does_little_and_still_gets_everything_done),
        cmocka_unit_test(other_threads_reload_a_server_that_is_being_polled),
        cmocka_unit_test(stop_that_races_reloads_ends_the_run),
        cmocka_unit_test(hosts_loop_gets_watches_and_timers_and_gives_all_back),
        cmocka_unit_test(one_frame_of_a_hosts_loop_accepts_many_clients),
        cmocka_unit_test(adopted_socket_serves_and_stays_the_hosts),
        cmocka_unit_test(failed_draft_says_why_and_a_replaced_one_is_cleaned_up),
        cmocka_unit_test(reading_files_again_never_brings_back_replaced_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
