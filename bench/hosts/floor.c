/*
 * The least that a server can do for a request, on the port that it is given: one read, which it
 * doesn't parse, and one write of a fixed response. It shows how much of a row is the kernel's.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    MOST_EVENTS = 256
};

static const char response[] = "HTTP/1.1 200 OK\r\n"
                               "Content-Type: text/plain\r\n"
                               "Content-Length: 13\r\n\r\n"
                               "Hello, world!";

static int watch(int poller, int socket) {
    struct epoll_event event = {EPOLLIN, {.fd = socket}};
    return epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
}

static void answer(int client) {
    char request[4096];
    if (recv(client, request, sizeof request, 0) <= 0 ||
        send(client, response, sizeof response - 1, MSG_NOSIGNAL) < 0)
        close(client);
}

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    uint16_t port = (uint16_t)strtol(arguments[1], NULL, 10);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int poller = epoll_create1(0);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (poller < 0 || listener < 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 || watch(poller, listener) != 0)
        return 1;
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(poller, events, MOST_EVENTS, -1);
        for (int i = 0; i < ready; i++) {
            if (events[i].data.fd != listener)
                answer(events[i].data.fd);
            else if (watch(poller, accept(listener, NULL, NULL)) != 0)
                return 1;
        }
    }
}
