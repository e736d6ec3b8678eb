/* Reading a request's query, form and cookies, from a thread that is not the worker's. */
#include "client.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char *shown(const char *value) {
    return value ? value : "-";
}

static void *answer(void *request) {
    char text[256];
    (void)snprintf(text, sizeof text, "%s|%s|%s", shown(edge_request_arg(request, "a b")),
                   shown(edge_request_form(request, "a b")),
                   shown(edge_request_cookie(request, "id")));
    edge_respond(request, EDGE_RESPONSE(.text = text));
    edge_request_release(request);
    return NULL;
}

static void hand_over(void *thread, edge_request *request) {
    pthread_create(thread, NULL, answer, edge_request_retain(request));
}

#define FORM "Content-Type: application/x-www-form-urlencoded; charset=UTF-8\r\n"

static void each_is_decoded_as_browsers_encode_it(void **state) {
    (void)state;
    /* The query, the headers, the body, and what the host finds. */
    static const char *const cases[][4] = {
        {"", "", "", "-|-|-"},
        {"x=1&a+b=c+d%26%C3%A4&a+b=2", "", "", "c d&\xc3\xa4|-|-"},
        {"&&a%20b&", "", "", "|-|-"},
        {"a+b=100%&x", "", "", "100%|-|-"},
        {"a+b=%zz%4", "", "", "%zz%4|-|-"},
        {"a+b=admin%00x&a+b%00=1&A+B=2", "", "", "-|-|-"},
        {"a&b&c&d&e&f&g&a+b", "", "", "|-|-"},
        {"", FORM, "=0&a+b=1%3D1=2", "-|1=1=2|-"},
        {"", "Content-Type: text/plain\r\n", "a+b=1", "-|-|-"},
        {"", "Cookie: xid=1; id=\"a+b%3B\" ; id=2\r\n", "", "-|-|a+b;"},
        {"", "Cookie: %69d=forged\r\nCookie: id=own\r\n", "", "-|-|own"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pthread_t thread;
        edge_server *server = server_saying("", NULL);
        edge_location_add(
            server, EDGE_LOCATION(.exact = "/a", .handler = hand_over, .handler_user = &thread));
        assert_int_equal(edge_open(server), EDGE_OK);
        char request[512];
        int length = snprintf(request, sizeof request,
                              "POST /a?%s HTTP/1.1\r\nHost: a\r\n%sContent-Length: %zu\r\n\r\n%s",
                              cases[i][0], cases[i][1], strlen(cases[i][2]), cases[i][2]);
        int client = client_connect(edge_port(server));
        assert_int_equal(send(client, request, (size_t)length, 0), length);
        while (!client_is_answered(client))
            assert_int_equal(edge_poll(server, EDGE_POLL(.wait_us = 1000)), EDGE_OK);
        assert_string_equal(client_read(client), cases[i][3]);
        close(client);
        pthread_join(thread, NULL);
        edge_server_free(server);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_is_decoded_as_browsers_encode_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
