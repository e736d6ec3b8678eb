/* A server inside a libuv program, on its loop and its thread. Ctrl-C ends both. */
#include <edge/edge.h>

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

enum {
    MOST_DESCRIPTORS = 65536
};

static edge_server *server;
static uv_poll_t *polls[MOST_DESCRIPTORS];
static uv_timer_t timer;

static void on_events(uv_poll_t *poll, int status, int events) {
    int descriptor = -1;
    uv_fileno((uv_handle_t *)poll, &descriptor);
    int readable = status < 0 || events & UV_READABLE ? EDGE_READABLE : 0;
    int writable = status < 0 || events & UV_WRITABLE ? EDGE_WRITABLE : 0;
    /* After an error libuv stops watching, but the server may have more to read. */
    if (status < 0)
        uv_poll_start(poll, (int)(intptr_t)poll->data, on_events);
    edge_process(server, descriptor, readable | writable);
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

static void watch(void *loop, int descriptor, int events) {
    if (descriptor >= MOST_DESCRIPTORS)
        abort();
    uv_poll_t *poll = polls[descriptor];
    if (!poll && (!(poll = malloc(sizeof *poll)) || uv_poll_init(loop, poll, descriptor) != 0))
        abort();
    int wanted =
        (events & EDGE_READABLE ? UV_READABLE : 0) | (events & EDGE_WRITABLE ? UV_WRITABLE : 0);
    poll->data = (void *)(intptr_t)wanted; /* NOLINT(performance-no-int-to-ptr) */
    polls[descriptor] = wanted ? poll : NULL;
    if (wanted)
        uv_poll_start(poll, wanted, on_events);
    else
        uv_close((uv_handle_t *)poll, free_handle);
}

static void on_timer(uv_timer_t *fired) {
    (void)fired;
    edge_process(server, -1, 0);
}

static void set_timer(void *loop, int64_t delay_ms) {
    (void)loop;
    /* libuv may run a timer with no delay again before it polls, for ever. */
    if (delay_ms >= 0)
        uv_timer_start(&timer, on_timer, delay_ms ? (uint64_t)delay_ms : 1, 0);
    else
        uv_timer_stop(&timer);
}

static void on_signal(uv_signal_t *signal, int number) {
    (void)signal, (void)number;
    edge_stop(server);
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: libuv ADDRESS DIRECTORY\n", stderr);
        return 2;
    }
    uv_loop_t *loop = uv_default_loop();
    static uv_signal_t signals[2];
    for (int i = 0; i < 2; i++) {
        uv_signal_init(loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, i ? SIGINT : SIGTERM);
        uv_unref((uv_handle_t *)&signals[i]);
    }
    uv_timer_init(loop, &timer);

    server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = arguments[2]));
    int status = edge_attach(server, EDGE_LOOP(.watch = watch, .timer = set_timer, .user = loop));
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    /* It returns once the server has stopped, and so left it nothing to watch. */
    uv_run(loop, UV_RUN_DEFAULT);
    edge_server_free(server);
    return status < 0;
}
