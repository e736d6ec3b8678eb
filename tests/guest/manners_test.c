/* What the library promises its host's process. */
#include "client.h"

#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_DESCRIPTORS = 256,
    STANDARD_SIGNALS = 32
};

struct settings {
    void (*handlers[STANDARD_SIGNALS])(int);
    bool blocked[STANDARD_SIGNALS];
    struct rlimit descriptors;
    long mask, priority;
    char directory[4096];
    char locale[256];
};

static void read_settings(struct settings *settings) {
    memset(settings, 0, sizeof *settings);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        settings->handlers[number] = action.sa_handler;
        settings->blocked[number] = sigismember(&blocked, number);
    }
    getrlimit(RLIMIT_NOFILE, &settings->descriptors);
    settings->mask = umask(0);
    umask((mode_t)settings->mask);
    settings->priority = getpriority(PRIO_PROCESS, 0);
    assert_non_null(getcwd(settings->directory, sizeof settings->directory));
    snprintf(settings->locale, sizeof settings->locale, "%s", setlocale(LC_ALL, NULL));
}

/* It has a cached file, a log, an upstream that refuses, and a client. */
static edge_server *start_busy_server(int *client) {
    edge_server *server = server_saying("ok", EDGE_SERVER(.workers = 2));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/exe", .root = "/proc/self"));
    edge_location_add(server,
                      EDGE_LOCATION(.prefix = "/up", .proxy_pass = "http://unix:/none/such.sock"));
    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.path = "/dev/null"));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_non_null(strstr(fetch(edge_port(server), "/up"), "502"));
    *client = client_connect(edge_port(server));
    client_send(*client, "/exe");
    client_read(*client);
    return server;
}

static void no_setting_of_the_process_changes(void **state) {
    (void)state;
    static struct settings before;
    static struct settings during;
    int client;
    read_settings(&before);
    edge_server *server = start_busy_server(&client);
    read_settings(&during);
    edge_server_free(server);
    close(client);
    assert_memory_equal(&before, &during, sizeof before);
}

static void every_descriptor_closes_on_exec(void **state) {
    (void)state;
    int flags[MOST_DESCRIPTORS];
    for (int i = 0; i < MOST_DESCRIPTORS; i++)
        flags[i] = fcntl(i, F_GETFD);
    int client;
    edge_server *server = start_busy_server(&client);
    int opened = 0;
    for (int i = 0; i < MOST_DESCRIPTORS; i++) {
        int now = fcntl(i, F_GETFD);
        opened += flags[i] < 0 && now >= 0;
        assert_true(flags[i] >= 0 || now < 0 || now == FD_CLOEXEC);
    }
    assert_true(opened >= 10);
    edge_server_free(server);
    close(client);
}

static void nothing_is_printed_without_a_sink(void **state) {
    (void)state;
    FILE *caught = tmpfile();
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    fflush(stdout);
    dup2(fileno(caught), STDOUT_FILENO), dup2(fileno(caught), STDERR_FILENO);
    int client;
    edge_server_free(start_busy_server(&client));
    edge_server *broken = edge_server_new(EDGE_SERVER(.workers = -5));
    int status = edge_run(broken);
    edge_server_free(broken);
    fflush(stdout);
    dup2(saved[0], STDOUT_FILENO), dup2(saved[1], STDERR_FILENO);
    assert_int_equal(status, EDGE_ERROR_INVALID);
    assert_int_equal(lseek(fileno(caught), 0, SEEK_END), 0);
    close(saved[0]), close(saved[1]), close(client), fclose(caught);
}

/* SIGPIPE would end this process. A client that closes early makes sendfile raise it. */
static void no_sigpipe_reaches_the_thread_that_polls(void **state) {
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    char path[] = "/tmp/edge-manners-XXXXXX";
    int file = mkstemp(path);
    static char contents[1 << 20];
    assert_int_equal(write(file, contents, sizeof contents), sizeof contents);
    edge_server *server = server_saying("ok", NULL);
    edge_location_add(server, EDGE_LOCATION(.prefix = "/edge-", .root = "/tmp"));
    assert_int_equal(edge_open(server), EDGE_OK);
    double ended = 0;
    for (int round = 1; round <= 20; round++) {
        int client = client_connect(edge_port(server));
        client_send(client, strrchr(path, '/'));
        close(client);
        for (; ended < round; edge_read_metric(server, "edge_responses_total", NULL, &ended))
            assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 1000)), EDGE_OK);
    }
    sigset_t pending;
    sigpending(&pending);
    assert_false(sigismember(&pending, SIGPIPE));
    edge_server_free(server);
    close(file), unlink(path);
}

static void two_servers_do_not_meet(void **state) {
    (void)state;
    edge_server *first = server_saying("first", NULL);
    edge_server *second = server_saying("second", NULL);
    assert_int_equal(edge_start(first) | edge_start(second), EDGE_OK);
    assert_string_equal(fetch(edge_port(first), "/"), "first");
    edge_server_free(first);
    assert_string_equal(fetch(edge_port(second), "/"), "second");
    double requests;
    assert_int_equal(edge_read_metric(second, "edge_requests_total", NULL, &requests), EDGE_OK);
    assert_int_equal((int)requests, 1);
    edge_server_free(second);
}

/* Any wake-up would end the wait early, and the clock would show it. */
static void idle_server_sleeps_through_the_whole_wait(void **state) {
    (void)state;
    edge_server *server = server_saying("ok", NULL);
    assert_int_equal(edge_open(server), EDGE_OK);
    assert_int_equal(edge_poll(server, NULL), EDGE_OK);
    struct timespec began;
    struct timespec ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 300000)), EDGE_OK);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    assert_true((ended.tv_sec - began.tv_sec) * 1000 + (ended.tv_nsec - began.tv_nsec) / 1000000 >=
                298);
    edge_server_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_setting_of_the_process_changes),
        cmocka_unit_test(every_descriptor_closes_on_exec),
        cmocka_unit_test(nothing_is_printed_without_a_sink),
        cmocka_unit_test(no_sigpipe_reaches_the_thread_that_polls),
        cmocka_unit_test(two_servers_do_not_meet),
        cmocka_unit_test(idle_server_sleeps_through_the_whole_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
