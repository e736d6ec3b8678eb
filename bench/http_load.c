/*
 * Usage: http_load PORT CONNECTIONS SECONDS REQUEST_FILE RATE|full|storm
 * Sends a file's bytes to loopback: at a held rate, as fast as answers come, or once on each of
 * ever new connections, closing at the first byte back. It prints the answers per second, and their
 * 50th and 99th percentile in microseconds, counted from when each request was due.
 */
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 1024,
    MOST_SAMPLES = 1 << 22,
    WARM_UP_NS = 150000000
};

struct client {
    int socket;
    bool is_waiting;
    int64_t due;
    long unread; /* Of the response's body; negative before its head. */
};

static struct {
    struct sockaddr_in server;
    int poller;
    char request[4096];
    size_t request_length;
    bool is_storm;
    int64_t interval; /* Between one client's requests; zero for none. */
    int64_t counted_from;
    struct client clients[MOST_CONNECTIONS];
    int32_t samples[MOST_SAMPLES];
    size_t sample_count;
} load;

static void insist(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "http_load: %s failed\n", what);
    exit(1);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void connect_client(struct client *client) {
    client->socket = socket(AF_INET, SOCK_STREAM, 0);
    /* A reset leaves no port waiting, so a storm can't run out of them. */
    setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    insist(connect(client->socket, (const struct sockaddr *)&load.server, sizeof load.server) == 0,
           "connecting");
    struct epoll_event event = {EPOLLIN, {.ptr = client}};
    insist(epoll_ctl(load.poller, EPOLL_CTL_ADD, client->socket, &event) == 0, "watching");
}

static void ask(struct client *client) {
    insist(send(client->socket, load.request, load.request_length, MSG_NOSIGNAL) ==
               (ssize_t)load.request_length,
           "sending");
    client->is_waiting = true;
    client->unread = -1;
}

/* Says whether the response is whole. A head always comes in one piece here. */
static bool receive(struct client *client) {
    static char bytes[1 << 16];
    ssize_t count = recv(client->socket, bytes, sizeof bytes - 1, MSG_DONTWAIT);
    insist(count > 0 && client->is_waiting, "receiving");
    if (load.is_storm)
        return true;
    if (client->unread < 0) {
        bytes[count] = '\0';
        const char *length = strcasestr(bytes, "\r\ncontent-length:");
        const char *end = strstr(bytes, "\r\n\r\n");
        insist(length && end && strncmp(bytes, "HTTP/1.1 200", strlen("HTTP/1.1 200")) == 0,
               "a request");
        client->unread = end + 4 - bytes + strtol(strchr(length, ':') + 1, NULL, 10);
    }
    client->unread -= count;
    return client->unread == 0;
}

static void sample(int64_t due, int64_t time) {
    if (due >= load.counted_from && load.sample_count < MOST_SAMPLES)
        load.samples[load.sample_count++] = (int32_t)((time - due) / 1000);
}

static void finish(struct client *client) {
    int64_t time = now();
    sample(client->due, time);
    client->is_waiting = false;
    client->due = load.interval ? client->due + load.interval : time;
    if (load.is_storm) {
        close(client->socket);
        connect_client(client);
    }
    if (client->due <= time)
        ask(client);
}

/* Returns how long it is until the next is due. */
static int64_t ask_those_due(size_t count) {
    int64_t time = now();
    int64_t wait = 10000000;
    for (struct client *client = load.clients; client < load.clients + count; client++) {
        if (!client->is_waiting && client->due <= time)
            ask(client);
        if (!client->is_waiting && client->due - time < wait)
            wait = client->due - time;
    }
    return wait;
}

static void run(size_t count, int64_t end) {
    while (now() < end) {
        struct epoll_event events[64];
        struct timespec wait = {0, ask_those_due(count)};
        int ready = epoll_pwait2(load.poller, events, 64, &wait, NULL);
        for (int i = 0; i < ready; i++)
            if (receive(events[i].data.ptr))
                finish(events[i].data.ptr);
    }
    /* At a held rate, what is still unanswered counts at its age. */
    for (size_t i = 0; load.interval && i < count; i++)
        for (int64_t due = load.clients[i].due; due < end; due += load.interval)
            sample(due, end);
}

static int compare(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

int main(int count, char **arguments) {
    FILE *file = count == 6 ? fopen(arguments[4], "rb") : NULL;
    insist(file, "reading the arguments");
    load.request_length = fread(load.request, 1, sizeof load.request, file);
    fclose(file);
    uint16_t port = (uint16_t)strtol(arguments[1], NULL, 10);
    size_t clients = strtoul(arguments[2], NULL, 10);
    double seconds = strtod(arguments[3], NULL);
    double rate = strtod(arguments[5], NULL);
    insist(clients > 0 && clients <= MOST_CONNECTIONS && seconds > 0 && seconds < 600,
           "reading the numbers");
    load.server = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    load.is_storm = strcmp(arguments[5], "storm") == 0;
    load.interval = rate > 0 ? (int64_t)(1e9 * (double)clients / rate) : 0;
    load.poller = epoll_create1(0);
    prctl(PR_SET_TIMERSLACK, 1);
    for (size_t i = 0; i < clients; i++)
        connect_client(&load.clients[i]);

    int64_t start = now();
    for (size_t i = 0; i < clients; i++)
        load.clients[i].due = start + load.interval * (int64_t)i / (int64_t)clients;
    load.counted_from = start + WARM_UP_NS;
    run(clients, load.counted_from + (int64_t)(seconds * 1e9));
    qsort(load.samples, load.sample_count, sizeof *load.samples, compare);
    printf("%.0f %d %d\n", (double)load.sample_count / seconds, load.samples[load.sample_count / 2],
           load.samples[load.sample_count * 99 / 100]);
    return 0;
}
