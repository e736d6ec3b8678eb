/* What a game relies on: topics under many clients and threads, busy polls, and timely stops. */
#include "client.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef _WIN32
#include <sys/resource.h>
#endif

enum {
    CROWD = 500,
    PUBLISHERS = 3,
    MESSAGES = 300,
    MOST_TURNS = 30000
};

struct game {
    edge_server *server;
    edge_websocket *_Atomic newest; /* Retained. */
    atomic_int too_slow;
};

static void join(void *user, edge_websocket *socket, edge_request *request) {
    (void)request;
    struct game *game = user;
    if (edge_websocket_subscribe(socket, "world") != EDGE_OK)
        edge_websocket_close(socket, EDGE_WEBSOCKET_INTERNAL_ERROR, NULL);
    edge_websocket_release(atomic_exchange(&game->newest, edge_websocket_retain(socket)));
}

static void leave(void *user, edge_websocket *socket, int code, const char *reason) {
    (void)socket, (void)reason;
    ((struct game *)user)->too_slow += code == EDGE_WEBSOCKET_TOO_SLOW;
}

static edge_server *game_server(struct game *game, const edge_server_options *options,
                                int64_t queue_bytes) {
    edge_server *server = server_saying("ok", options);
    edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.exact = "/play")),
                         EDGE_WEBSOCKET(.on_open = join, .on_close = leave, .user = game,
                                        .queue_bytes = queue_bytes));
    return server;
}

static void end_game(struct game *game, const int *players, size_t count) {
    while (count)
        close(players[--count]);
    edge_websocket_release(game->newest);
    edge_server_free(game->server);
}

/* `polled` is NULL for a server with threads of its own. */
static int connect_player(int port, edge_server *polled) {
    static const char head[] =
        "GET /play HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
    int player = client_connect(port);
    assert_int_equal(write(player, head, sizeof head - 1), sizeof head - 1);
    for (int turns = 0; polled && turns < MOST_TURNS && !client_is_answered(player); turns++)
        edge_poll(polled, EDGE_POLL(.wait_us = 1000));
    client_read(player);
    return player;
}

static void poll_until_idle(edge_server *server) {
    while (edge_poll(server, EDGE_POLL(.report_busy = EDGE_ON)) == EDGE_BUSY)
        continue;
}

static size_t read_available(int player) {
    static char bytes[1 << 16];
    ssize_t count = client_is_answered(player) ? read(player, bytes, sizeof bytes) : 0;
    return count > 0 ? (size_t)count : 0;
}

#ifndef _WIN32
static void polling_too_little_costs_no_healthy_player_a_frame(void **state) {
    (void)state;
    static const char frame[1000];
    struct game game = {0};
    game.server = game_server(&game, NULL, 4096);
    assert_int_equal(edge_open(game.server), EDGE_OK);
    int players[CROWD];
    size_t received[CROWD] = {0};
    for (size_t i = 0; i < CROWD; i++)
        players[i] = connect_player(edge_port(game.server), game.server);
    const edge_message *message = EDGE_MESSAGE(.bytes = frame, .length = sizeof frame);
    assert_int_equal(edge_publish(game.server, "world", message), EDGE_OK);
    assert_int_equal(edge_poll(game.server, EDGE_POLL(.budget_us = 1)), EDGE_OK);
    assert_int_equal(edge_poll(game.server, EDGE_POLL(.budget_us = 1, .report_busy = EDGE_ON)),
                     EDGE_BUSY);

    /* The first player reads nothing, and each burst is five times what a queue may hold. */
    size_t frames = 1;
    for (int turns = 0; !game.too_slow; turns++) {
        assert_true(turns < MOST_TURNS);
        for (int i = 0; i < 20 && frames < MESSAGES; i++, frames++) {
            assert_int_equal(edge_publish(game.server, "world", message), EDGE_OK);
            edge_poll(game.server, EDGE_POLL(.budget_us = 1));
        }
        edge_poll(game.server, EDGE_POLL(.wait_us = 1000));
        poll_until_idle(game.server);
        for (size_t i = 1; i < CROWD; i++)
            received[i] += read_available(players[i]);
    }

    assert_int_equal(game.too_slow, 1);
    for (size_t i = 1; i < CROWD; i++)
        assert_int_equal(received[i], frames * (4 + sizeof frame));
    end_game(&game, players, CROWD);
}
#endif

struct publisher {
    pthread_t thread;
    edge_server *server;
    uint16_t number;
    int status;
};

static void *publish_numbers(void *argument) {
    struct publisher *publisher = argument;
    for (uint16_t i = 0; i < MESSAGES && publisher->status == EDGE_OK; i++)
        publisher->status =
            edge_publish(publisher->server, "world",
                         EDGE_MESSAGE(.bytes = (uint16_t[]){publisher->number, i}, .length = 4));
    return NULL;
}

static void every_worker_sees_one_order_across_threads_and_a_reload(void **state) {
    (void)state;
    struct game game = {0};
    game.server = game_server(&game, EDGE_SERVER(.workers = 4), 0);
    assert_int_equal(edge_start(game.server), EDGE_OK);
    int players[16];
    for (size_t i = 0; i < 16; i++)
        players[i] = connect_player(edge_port(game.server), NULL);
    struct publisher publishers[PUBLISHERS];
    for (size_t i = 0; i < PUBLISHERS; i++) {
        publishers[i] = (struct publisher){.server = game.server, .number = (uint16_t)i};
        assert_false(pthread_create(&publishers[i].thread, NULL, publish_numbers, &publishers[i]));
    }
    edge_server *draft = game_server(&game, EDGE_SERVER(.workers = 2), 0);
    assert_int_equal(edge_reload(game.server, draft), EDGE_OK);
    edge_server_free(draft);
    for (int i = 0; i < MESSAGES; i++) {
        assert_int_equal(edge_websocket_subscribe(game.newest, "other"), EDGE_OK);
        assert_int_equal(edge_websocket_unsubscribe(game.newest, "other"), EDGE_OK);
        edge_publish(game.server, "nobody", EDGE_MESSAGE(.text = "", .latest = EDGE_ON));
    }

    static uint16_t first[PUBLISHERS * MESSAGES][3], other[PUBLISHERS * MESSAGES][3];
    client_read_exactly(players[0], first, sizeof first);
    uint16_t next[PUBLISHERS] = {0};
    for (size_t i = 0; i < sizeof first / sizeof *first; i++) {
        assert_in_range(first[i][1], 0, PUBLISHERS - 1);
        assert_int_equal(first[i][2], next[first[i][1]]++);
    }
    for (size_t i = 1; i < 16; i++) {
        client_read_exactly(players[i], other, sizeof other);
        assert_memory_equal(first, other, sizeof first);
    }
    for (size_t i = 0; i < PUBLISHERS; i++)
        pthread_join(publishers[i].thread, NULL);
    end_game(&game, players, 16);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void the_log_and_a_subscribers_topics_have_limits(void **state) {
    (void)state;
    static const char megabyte[1 << 20];
    struct game game = {0};
    game.server = game_server(&game, NULL, 0);
    int releases = 0;
    const edge_message *large = EDGE_MESSAGE(.bytes = megabyte, .length = sizeof megabyte,
                                             .release = count_release, .release_user = &releases);
    assert_int_equal(edge_publish(game.server, "world", large), EDGE_ERROR_STATE);
    assert_int_equal(edge_open(game.server), EDGE_OK);
    int player = connect_player(edge_port(game.server), game.server);
    assert_int_equal(edge_publish(game.server, "world", NULL), EDGE_ERROR_INVALID);
    assert_int_equal(edge_publish(game.server, "world", EDGE_MESSAGE(.text = "\xff")),
                     EDGE_ERROR_INVALID);
    assert_int_equal(edge_publish_event(game.server, "world", EDGE_EVENT(.data = "", .id = "\n")),
                     EDGE_ERROR_INVALID);

    for (int i = 0; i <= 16; i++)
        assert_int_equal(edge_publish(game.server, "nobody", large), i < 16 ? 0 : EDGE_ERROR_FULL);
    assert_int_equal(releases, 16);
    poll_until_idle(game.server);
    assert_int_equal(edge_publish(game.server, "nobody", large), EDGE_OK);

    for (int i = 1; i <= 1024; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        assert_int_equal(edge_websocket_subscribe(game.newest, name),
                         i < 1024 ? 0 : EDGE_ERROR_FULL);
    }
    end_game(&game, &player, 1);
}

/* The allocation that brings the count to zero fails. */
static void *fail_one(void *countdown, void *pointer, size_t size) {
    if (size)
        return --*(int *)countdown ? realloc(pointer, size) : NULL;
    free(pointer);
    return NULL;
}

static void no_failed_allocation_loses_a_message_silently(void **state) {
    (void)state;
    static const char message[2000];
    for (int failing = 1, countdown = 0; countdown <= 0; failing++) {
        struct game game = {0};
        countdown = 0;
        game.server =
            game_server(&game, EDGE_SERVER(.allocator = fail_one, .allocator_user = &countdown), 0);
        assert_int_equal(edge_open(game.server), EDGE_OK);
        int player = connect_player(edge_port(game.server), game.server);
        countdown = failing;
        int status = edge_websocket_subscribe(game.newest, "new");
        if (status == EDGE_OK)
            status = edge_publish(
                game.server, "new",
                EDGE_MESSAGE(.bytes = message, .length = sizeof message, .latest = EDGE_ON));
        poll_until_idle(game.server);
        if (status != EDGE_OK)
            assert_int_equal(status, EDGE_ERROR_MEMORY);
        else if (read_available(player) != 4 + sizeof message)
            assert_int_equal(edge_websocket_subscribe(game.newest, "new"), EDGE_ERROR_CLOSED);
        int left = countdown;
        countdown = 0;
        end_game(&game, &player, 1);
        countdown = left;
    }
}

static int polls_until_stopped(edge_server *server) {
    int polls = 0;
    while (edge_poll(server, EDGE_POLL(.wait_us = 1000)) == EDGE_OK)
        assert_true(++polls < MOST_TURNS);
    return polls;
}

static void a_stop_with_a_limit_lets_one_request_finish_and_cuts_another(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", NULL);
    assert_int_equal(edge_open(server), EDGE_OK);
    int clients[] = {client_connect(edge_port(server)), client_connect(edge_port(server))};
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(write(clients[i], "GET / HTTP/1.0\r\n", 16), 16);
    poll_until_idle(server);

    assert_int_equal(edge_stop_within(server, -1), EDGE_ERROR_INVALID);
    edge_stop(server);
    assert_int_equal(edge_stop_within(server, 3600000), EDGE_OK);
    poll_until_idle(server);
    assert_int_equal(write(clients[0], "\r\n", 2), 2);
    while (!client_is_answered(clients[0]))
        assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 1000)), EDGE_OK);
    assert_string_equal(client_read(clients[0]), "ok");
    edge_stop_within(server, 20);
    edge_stop_within(server, 3600000);

    assert_true(polls_until_stopped(server) < 100);
    assert_string_equal(client_read(clients[1]), "");
    close(clients[0]);
    close(clients[1]);
    edge_server_free(server);
}

#ifndef _WIN32
static void polls_return_while_a_log_that_is_not_read_has_its_last_second(void **state) {
    (void)state;
    int ends[2];
    assert_false(pipe2(ends, O_NONBLOCK));
    while (write(ends[1], (char[4096]){0}, 4096) > 0)
        continue;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    edge_server *server = server_saying("ok", NULL);
    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.path = path));
    assert_int_equal(edge_open(server), EDGE_OK);
    int client = client_connect(edge_port(server));
    client_send(client, "/");
    while (!client_is_answered(client))
        edge_poll(server, EDGE_POLL(.wait_us = 1000));
    close(client);

    edge_stop(server);
    assert_true(polls_until_stopped(server) > 10);
    close(ends[0]);
    close(ends[1]);
    edge_server_free(server);
}
#endif

int main(void) {
#ifndef _WIN32
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max < 8192 ? descriptors.rlim_max : 8192;
    setrlimit(RLIMIT_NOFILE, &descriptors);
#endif
    const struct CMUnitTest tests[] = {
#ifndef _WIN32
        cmocka_unit_test(polling_too_little_costs_no_healthy_player_a_frame),
#endif
        cmocka_unit_test(every_worker_sees_one_order_across_threads_and_a_reload),
        cmocka_unit_test(the_log_and_a_subscribers_topics_have_limits),
        cmocka_unit_test(no_failed_allocation_loses_a_message_silently),
        cmocka_unit_test(a_stop_with_a_limit_lets_one_request_finish_and_cuts_another),
#ifndef _WIN32
        cmocka_unit_test(polls_return_while_a_log_that_is_not_read_has_its_last_second),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
