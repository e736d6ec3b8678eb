/*
 * Eight threads answer requests and WebSockets while clients abort them, and go on after the server
 * has stopped. It checks the counts itself; ThreadSanitizer and ASan check the rest.
 */
#include "../guest/sockets.h"

#include <edge/edge.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPLIERS = 8,
    CLIENTS = 4,
    VISITS = 500,
    PIECES = 4,
    /* A visit makes two: its hook's, and its handler's or its socket's. */
    MOST_JOBS = 2 * CLIENTS * VISITS + 2,
};

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct job {
    void (*run)(void *handle);
    void *handle;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct job jobs[MOST_JOBS];
    size_t first, count;
    bool is_closed;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER};

static atomic_int begun, ended, lent, returned, too_late, seen_whole;
static edge_request *_Atomic parked;
static bool has_websockets;
static int port;

static void submit(void (*run)(void *handle), void *handle) {
    pthread_mutex_lock(&queue.lock);
    CHECK(queue.count < MOST_JOBS);
    queue.jobs[queue.count++] = (struct job){run, handle};
    pthread_cond_signal(&queue.filled);
    pthread_mutex_unlock(&queue.lock);
}

static void *reply(void *unused) {
    for (;;) {
        pthread_mutex_lock(&queue.lock);
        while (queue.first == queue.count && !queue.is_closed)
            pthread_cond_wait(&queue.filled, &queue.lock);
        struct job job = queue.first < queue.count ? queue.jobs[queue.first++] : (struct job){0};
        pthread_mutex_unlock(&queue.lock);
        if (!job.run)
            return unused;
        job.run(job.handle);
    }
}

static void take_back(void *text) {
    returned++;
    free(text);
}

static void note_loan(int status, char *text) {
    CHECK(status == EDGE_OK || status == EDGE_ERROR_CLOSED);
    lent += status == EDGE_OK;
    too_late += status != EDGE_OK;
    if (status != EDGE_OK)
        free(text);
}

static void let_in(void *request) {
    edge_request_set_header(request, "X-Let-In", "yes");
    edge_request_proceed(request);
    edge_request_release(request);
}

static void answer(void *request) {
    CHECK(edge_request_header(request, "X-Let-In"));
    bool streams = strcmp(edge_request_path(request), "/stream") == 0;
    char *text = strdup(streams ? "..." : "the end");
    note_loan(edge_respond(request, EDGE_RESPONSE(.text = text, .release = take_back,
                                                  .release_user = text, .streamed = streams)),
              text);
    for (int left = streams ? PIECES : 0; left--;) {
        sched_yield();
        text = strdup(left ? "..." : "the end");
        note_loan(edge_response_write(request, EDGE_CHUNK(.text = text, .release = take_back,
                                                          .release_user = text, .last = !left)),
                  text);
    }
    edge_request_release(request);
}

static void talk(void *socket) {
    for (int left = PIECES; left--;) {
        sched_yield();
        char *text = strdup(left ? "..." : "the end");
        note_loan(edge_websocket_send(socket, EDGE_MESSAGE(.text = text, .release = take_back,
                                                           .release_user = text)),
                  text);
    }
    edge_websocket_close(socket, EDGE_WEBSOCKET_NORMAL, NULL);
    edge_websocket_release(socket);
}

static void on_hook(void *user, edge_request *request) {
    (void)user;
    begun++;
    submit(let_in, edge_request_retain(request));
}

static void on_request(void *user, edge_request *request) {
    (void)user;
    begun++;
    if (strcmp(edge_request_path(request), "/parked") == 0)
        parked = edge_request_retain(request);
    else
        submit(answer, edge_request_retain(request));
}

static void on_end(void *user, edge_request *request, int result) {
    (void)user, (void)result;
    CHECK(!edge_request_data(request));
    edge_request_set_data(request, &queue);
    ended++;
}

static void on_open(void *user, edge_websocket *socket, edge_request *request) {
    (void)user, (void)request;
    begun++;
    submit(talk, edge_websocket_retain(socket));
}

static void on_close(void *user, edge_websocket *socket, int code, const char *reason) {
    (void)user, (void)code, (void)reason;
    CHECK(!edge_websocket_data(socket));
    edge_websocket_set_data(socket, &queue);
    ended++;
}

/* Closing it is a reset. */
static int ask(const char *path) {
    char head[256];
    int length =
        snprintf(head, sizeof head,
                 "GET %s HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
                 "Sec-WebSocket-Version: 13\r\n"
                 "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
                 path);
    struct sockaddr_in address = loopback(port);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(client, SOL_SOCKET, SO_LINGER, (const char *)&(struct linger){1, 0},
                     sizeof(struct linger)) == 0);
    CHECK(connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(write(client, head, (size_t)length) == length);
    return client;
}

static void read_until(int client, const char *marker) {
    char text[2048] = "";
    for (size_t length = 0; !strstr(text, marker);) {
        ssize_t count = read(client, text + length, sizeof text - 1 - length);
        CHECK(count > 0);
        length += (size_t)count;
    }
}

static int next_random(unsigned *seed) {
    *seed = *seed * 1103515245 + 12345;
    return (int)(*seed >> 16);
}

static void *visit(void *number) {
    static const char *const paths[] = {"/whole", "/stream", "/socket"};
    unsigned seed = *(const unsigned *)number;
    for (int i = 0; i < VISITS; i++) {
        int client = ask(paths[next_random(&seed) % (has_websockets ? 3 : 2)]);
        int patience = next_random(&seed) % 8;
        if (patience == 7) {
            read_until(client, "the end");
            seen_whole++;
        } else if (patience == 6) {
            read_until(client, "HTTP/1.1");
        }
        while (patience--)
            sched_yield();
        close(client);
    }
    return NULL;
}

static bool build_has_websockets(void) {
    edge_server *probe = edge_server_new(NULL);
    int status = edge_serve_websocket(edge_location_add(probe, EDGE_LOCATION(.prefix = "/")),
                                      EDGE_WEBSOCKET(.on_open = on_open));
    edge_server_free(probe);
    return status == EDGE_OK;
}

static edge_server *start(void) {
    edge_server *server = edge_server_new(EDGE_SERVER(.workers = 2, .shutdown_timeout_ms = 1));
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_hook_add(edge_server_scope(server), EDGE_HOOK(.on_request = on_hook, .on_end = on_end));
    edge_handle(edge_location_add(server, EDGE_LOCATION(.prefix = "/")),
                EDGE_HANDLER(.on_request = on_request, .on_end = on_end));
    has_websockets = build_has_websockets();
    if (has_websockets)
        edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.exact = "/socket")),
                             EDGE_WEBSOCKET(.on_open = on_open, .on_close = on_close));
    CHECK(edge_start(server) == EDGE_OK);
    port = edge_port(server);
    return server;
}

static void run_clients(void) {
    static unsigned seeds[CLIENTS] = {1, 2, 3, 4};
    pthread_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        CHECK(pthread_create(&clients[i], NULL, visit, &seeds[i]) == 0);
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
}

static void finish_replies(pthread_t *repliers) {
    pthread_mutex_lock(&queue.lock);
    queue.is_closed = true;
    pthread_cond_broadcast(&queue.filled);
    pthread_mutex_unlock(&queue.lock);
    for (int i = 0; i < REPLIERS; i++)
        pthread_join(repliers[i], NULL);
}

int main(void) {
    edge_server *server = start();
    pthread_t repliers[REPLIERS];
    for (int i = 0; i < REPLIERS; i++)
        CHECK(pthread_create(&repliers[i], NULL, reply, NULL) == 0);
    int waiting = ask("/parked");
    while (!parked)
        sched_yield();
    run_clients();
    edge_stop(server);
    CHECK(edge_wait(server) >= 0);
    int late_before = too_late;
    submit(answer, parked);
    finish_replies(repliers);
    close(waiting);
    edge_server_free(server);

    printf("%d handles, %d loans, %d calls too late, %d answers read whole\n", begun, lent,
           too_late, seen_whole);
    CHECK(begun == ended && lent == returned && too_late > late_before && seen_whole > 0);
    return 0;
}
