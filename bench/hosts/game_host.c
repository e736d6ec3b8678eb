/*
 * A game that publishes 60 frames a second, and times that. It takes "thread" or "poll", and prints
 * its port. After a line of input it plays, and prints a line for each frame, stall and close.
 */
#include <edge/edge.h>

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    FRAMES = 300,
    FRAME_BYTES = 200,
    FRAME_NS = 1000000000 / 60
};

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void join(void *user, edge_websocket *socket, edge_request *request) {
    (void)user, (void)request;
    edge_websocket_subscribe(socket, "world");
}

static void note_stall(void *user, edge_websocket *socket) {
    (void)user, (void)socket;
    printf("stall %lld\n", now_ns());
}

static void note_close(void *user, edge_websocket *socket, int code, const char *reason) {
    (void)user, (void)socket, (void)reason;
    printf("close %d\n", code);
}

static void await_line(edge_server *server, bool polls) {
    while (polls && poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        edge_poll(server, EDGE_POLL(.wait_us = 1000));
    (void)getchar();
}

static void play(edge_server *server, bool polls) {
    static const char world[FRAME_BYTES];
    long long start = now_ns();
    for (long long frame = 1; frame <= FRAMES; frame++) {
        long long began = now_ns();
        int status =
            edge_publish(server, "world", EDGE_MESSAGE(.bytes = world, .length = sizeof world));
        printf("%s %lld\n", status == EDGE_OK ? "publish" : "refusal", now_ns() - began);
        if (polls)
            edge_poll(server, NULL);
        long long next = start + frame * FRAME_NS;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){next / 1000000000, next % 1000000000}, NULL);
    }
}

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    bool polls = strcmp(arguments[1], "poll") == 0;
    static char output[1 << 16];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_serve_websocket(
        edge_location_add(server, EDGE_LOCATION(.exact = "/play")),
        EDGE_WEBSOCKET(.on_open = join, .on_stall = note_stall, .on_close = note_close));
    int status = polls ? edge_open(server) : edge_start(server);
    printf("%d\n", edge_port(server));
    fflush(stdout);
    if (status == EDGE_OK) {
        await_line(server, polls);
        play(server, polls);
        await_line(server, polls);
    }
    edge_server_free(server);
    return status != EDGE_OK;
}
