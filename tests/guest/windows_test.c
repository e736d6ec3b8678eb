/* A host on Windows that links the DLL: the four ways to drive a server, and its sockets. */
#include <winsock2.h>

#include <edge/edge.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include <cmocka.h>

enum {
    PATIENCE_MS = 30000,
    MOST_WATCHED = 16,
    /* More than select() or a wait for several events can take. */
    MANY_CLIENTS = 1100
};

static edge_server *new_server(const char *body, int64_t workers) {
    edge_server *server = edge_server_new(
        EDGE_SERVER(.workers = workers, .connections_per_worker = 2 * MANY_CLIENTS));
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .body = body));
    return server;
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((u_short)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void ask(SOCKET client) {
    static const char request[] = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    assert_int_equal(send(client, request, sizeof request - 1, 0), sizeof request - 1);
}

static SOCKET connect_and_ask(int port) {
    struct sockaddr_in address = loopback(port);
    SOCKET client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    ask(client);
    return client;
}

static bool is_answered(SOCKET client, int wait_ms) {
    return WSAPoll(&(WSAPOLLFD){.fd = client, .events = POLLRDNORM}, 1, wait_ms) == 1;
}

static void assert_answer(SOCKET client, const char *body) {
    char response[1024] = "";
    assert_true(is_answered(client, PATIENCE_MS));
    assert_true(recv(client, response, sizeof response - 1, 0) > 0);
    assert_non_null(strstr(response, "\r\n\r\n"));
    assert_string_equal(strstr(response, "\r\n\r\n") + 4, body);
}

static void assert_serves(int port, const char *body) {
    SOCKET client = connect_and_ask(port);
    assert_answer(client, body);
    closesocket(client);
}

static DWORD WINAPI run(void *server) {
    return (DWORD)edge_run(server);
}

static void running_blocks_until_another_thread_stops_it(void **state) {
    (void)state;
    edge_server *server = new_server("ran", 2);
    HANDLE thread = CreateThread(NULL, 0, run, server, 0, NULL);
    while (edge_port(server) < 0)
        assert_int_equal(WaitForSingleObject(thread, 1), WAIT_TIMEOUT);
    assert_serves(edge_port(server), "ran");
    edge_stop(server);
    DWORD status = 1;
    assert_int_equal(WaitForSingleObject(thread, PATIENCE_MS), WAIT_OBJECT_0);
    assert_true(GetExitCodeThread(thread, &status) && status == EDGE_OK && CloseHandle(thread));
    edge_server_free(server);
}

static void one_worker_holds_over_a_thousand_clients_through_a_reload(void **state) {
    (void)state;
    static SOCKET clients[MANY_CLIENTS];
    edge_server *server = new_server("old", 1);
    edge_server *draft = new_server("new", 3);
    assert_int_equal(edge_start(server), EDGE_OK);
    for (size_t i = 0; i < MANY_CLIENTS; i++)
        assert_answer(clients[i] = connect_and_ask(edge_port(server)), "old");
    assert_int_equal(edge_reload(server, draft), EDGE_OK);
    for (size_t i = 0; i < MANY_CLIENTS; i++) {
        ask(clients[i]);
        assert_answer(clients[i], "new");
        closesocket(clients[i]);
    }
    edge_server_free(draft);
    edge_server_free(server);
}

static DWORD WINAPI poll_once(void *server) {
    return (DWORD)edge_poll(server, EDGE_POLL(.wait_us = 1000));
}

static void polls_may_come_from_threads_that_then_end(void **state) {
    (void)state;
    edge_server *server = new_server("polled", 1);
    assert_int_equal(edge_open(server), EDGE_OK);
    assert_int_equal(edge_poll(server, NULL), EDGE_OK);
    SOCKET client = connect_and_ask(edge_port(server));
    for (int turns = 0; !is_answered(client, 0); turns++) {
        HANDLE thread = CreateThread(NULL, 0, poll_once, server, 0, NULL);
        assert_true(WaitForSingleObject(thread, PATIENCE_MS) == WAIT_OBJECT_0 && turns < 1000);
        CloseHandle(thread);
    }
    assert_answer(client, "polled");
    closesocket(client);
    edge_stop(server);
    for (int turns = 0; poll_once(server) != EDGE_STOPPED; turns++)
        assert_true(turns < PATIENCE_MS);
    edge_server_free(server);
}

struct host_loop {
    WSAPOLLFD watched[MOST_WATCHED];
    ULONG count;
    int64_t delay_ms;
};

static void watch(void *user, edge_socket socket, int events) {
    struct host_loop *loop = user;
    for (ULONG i = 0; i < loop->count; i++)
        if (loop->watched[i].fd == socket)
            loop->watched[i] = loop->watched[--loop->count];
    assert_true(loop->count < MOST_WATCHED);
    int mask =
        (events & EDGE_READABLE ? POLLRDNORM : 0) | (events & EDGE_WRITABLE ? POLLWRNORM : 0);
    if (events)
        loop->watched[loop->count++] = (WSAPOLLFD){.fd = socket, .events = (SHORT)mask};
}

static void set_timer(void *user, int64_t delay_ms) {
    ((struct host_loop *)user)->delay_ms = delay_ms;
}

static int turn(struct host_loop *loop, edge_server *server) {
    WSAPoll(loop->watched, loop->count, loop->delay_ms < 0 ? PATIENCE_MS : (int)loop->delay_ms);
    for (ULONG i = 0; i < loop->count; i++)
        if (loop->watched[i].revents)
            return edge_process(server, loop->watched[i].fd, EDGE_READABLE | EDGE_WRITABLE);
    assert_true(loop->delay_ms >= 0);
    loop->delay_ms = -1;
    return edge_process(server, EDGE_NO_SOCKET, 0);
}

static void the_hosts_own_loop_watches_sockets(void **state) {
    (void)state;
    struct host_loop loop = {.delay_ms = -1};
    edge_server *server = new_server("attached", 1);
    assert_int_equal(
        edge_attach(server, EDGE_LOOP(.watch = watch, .timer = set_timer, .user = &loop)), EDGE_OK);
    SOCKET client = connect_and_ask(edge_port(server));
    while (!is_answered(client, 0))
        assert_int_equal(turn(&loop, server), EDGE_OK);
    assert_answer(client, "attached");
    closesocket(client);
    edge_stop(server);
    while (turn(&loop, server) != EDGE_STOPPED)
        continue;
    assert_int_equal(loop.count, 0);
    edge_server_free(server);
}

static void an_adopted_socket_serves_and_stays_the_hosts(void **state) {
    (void)state;
    struct sockaddr_in address = loopback(0);
    int length = sizeof address;
    SOCKET listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(listener, 8), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &length), 0);
    edge_server *server = new_server("adopted", 2);
    edge_socket_adopt(server, EDGE_SOCKET(.descriptor = (int64_t)listener));
    assert_int_equal(edge_start(server), EDGE_OK);
    assert_serves(ntohs(address.sin_port), "adopted");
    edge_server_free(server);
    assert_int_equal(closesocket(listener), 0);
}

static size_t count_inheritable_handles(void) {
    size_t count = 0;
    DWORD flags;
    for (long handle = 4; handle < 32768; handle += 4)
        count += GetHandleInformation(LongToHandle(handle), &flags) && flags & HANDLE_FLAG_INHERIT;
    return count;
}

static void a_child_process_would_inherit_no_handle(void **state) {
    (void)state;
    size_t before = count_inheritable_handles();
    edge_server *server = new_server("ok", 2);
    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.path = "/dev/stdout"));
    assert_int_equal(edge_start(server), EDGE_OK);
    SOCKET client = connect_and_ask(edge_port(server));
    assert_answer(client, "ok");
    /* The one more is the client's own socket. */
    assert_int_equal(count_inheritable_handles(), before + 1);
    closesocket(client);
    edge_server_free(server);
}

static void nobody_can_bind_over_a_listener(void **state) {
    (void)state;
    edge_server *server = new_server("ours", 2);
    assert_int_equal(edge_start(server), EDGE_OK);
    struct sockaddr_in address = loopback(edge_port(server));
    SOCKET other = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(setsockopt(other, SOL_SOCKET, SO_REUSEADDR, (char *)&(int){1}, sizeof(int)),
                     0);
    assert_int_not_equal(bind(other, (struct sockaddr *)&address, sizeof address), 0);
    closesocket(other);
    assert_serves(edge_port(server), "ours");
    edge_server_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_blocks_until_another_thread_stops_it),
        cmocka_unit_test(one_worker_holds_over_a_thousand_clients_through_a_reload),
        cmocka_unit_test(polls_may_come_from_threads_that_then_end),
        cmocka_unit_test(the_hosts_own_loop_watches_sockets),
        cmocka_unit_test(an_adopted_socket_serves_and_stays_the_hosts),
        cmocka_unit_test(a_child_process_would_inherit_no_handle),
        cmocka_unit_test(nobody_can_bind_over_a_listener),
    };
    WSADATA facts;
    return WSAStartup(MAKEWORD(2, 2), &facts) || cmocka_run_group_tests(tests, NULL, NULL);
}
