/* One server handing over to another, and reading a server's status. */
#include "client.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct giver {
    edge_server *server;
    int ends[2];
    pthread_t thread;
    int status;
};

static void *hand_over(void *argument) {
    struct giver *giver = argument;
    giver->status = edge_hand_over(giver->server, EDGE_HANDOVER(.descriptor = giver->ends[0]));
    close(giver->ends[0]);
    return NULL;
}

/* Returns what the successor's start did. */
static int succeed(struct giver *giver, edge_server *successor) {
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, giver->ends), 0);
    assert_int_equal(pthread_create(&giver->thread, NULL, hand_over, giver), 0);
    int status = edge_take_over(successor, EDGE_HANDOVER(.descriptor = giver->ends[1]));
    close(giver->ends[1]);
    if (status == EDGE_OK)
        status = edge_start(successor);
    pthread_join(giver->thread, NULL);
    return status;
}

static void a_successor_takes_the_port_and_the_old_run_ends(void **state) {
    (void)state;
    size_t descriptors = count_descriptors();
    struct giver giver = {.server = server_saying("old", NULL)};
    assert_int_equal(edge_start(giver.server), EDGE_OK);
    int port = edge_port(giver.server);

    edge_server *broken = server_saying("broken", NULL);
    edge_access_log_add(edge_server_scope(broken), EDGE_ACCESS_LOG(.path = "/no/such/folder/log"));
    assert_true(succeed(&giver, broken) < 0 && giver.status < 0);
    assert_non_null(strstr(edge_server_error(giver.server), "/no/such/folder/log"));
    edge_server_free(broken);
    assert_string_equal(fetch(port, "/"), "old");

    edge_server *successor = server_saying("new", NULL);
    assert_true(succeed(&giver, successor) == EDGE_OK && giver.status == EDGE_OK);
    assert_int_equal(edge_reload(giver.server, giver.server), EDGE_ERROR_STATE);
    assert_int_equal(edge_wait(giver.server), EDGE_OK);
    assert_int_equal(edge_port(successor), port);
    assert_string_equal(fetch(port, "/"), "new");
    edge_server_free(giver.server);
    edge_server_free(successor);
    assert_int_equal(count_descriptors(), descriptors);
}

static void a_handover_gives_up_on_silence_and_on_a_wrong_descriptor(void **state) {
    (void)state;
    int ends[2];
    edge_server *server = server_saying("old", NULL);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const edge_handover_options *brief = EDGE_HANDOVER(.descriptor = ends[0], .timeout_ms = 1);
    assert_int_equal(edge_hand_over(server, brief), EDGE_ERROR_STATE);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_int_equal(edge_take_over(server, brief), EDGE_ERROR_STATE);
    assert_int_equal(edge_hand_over(server, brief), EDGE_ERROR_SYSTEM);
    assert_non_null(strstr(edge_server_error(server), "didn't start in time"));
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(edge_hand_over(server, brief), EDGE_ERROR_INVALID);
    assert_string_equal(fetch(edge_port(server), "/"), "old");
    edge_server_free(server);
}

static void keep(void *user, const char *text, size_t length) {
    snprintf(user, 1024, "%.*s", (int)length, text);
}

static void the_status_names_the_port_that_was_bound(void **state) {
    (void)state;
    char text[1024], expected[64];
    edge_server *server = server_saying("ok", NULL);
    const edge_status_options *options = EDGE_STATUS(.on_status = keep, .user = text);
    assert_int_equal(edge_read_status(server, options), EDGE_ERROR_STATE);
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_int_equal(edge_read_status(server, EDGE_STATUS()), EDGE_ERROR_INVALID);
    assert_int_equal(edge_read_status(server, options), EDGE_OK);
    snprintf(expected, sizeof expected, "\"address\":\"127.0.0.1:%d\"", edge_port(server));
    assert_non_null(strstr(text, expected));
    edge_server_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_successor_takes_the_port_and_the_old_run_ends),
        cmocka_unit_test(a_handover_gives_up_on_silence_and_on_a_wrong_descriptor),
        cmocka_unit_test(the_status_names_the_port_that_was_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
