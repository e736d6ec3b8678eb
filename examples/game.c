/*
 * A game that runs at 60 Hz on one thread, and serves its own players. Every callback is made
 * inside edge_poll(), so nothing needs a lock. Open the address in a browser, and press ← and →.
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT: for the monotonic clock. */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SEATS = 16,
    FRAME_US = 1000000 / 60
};

struct player {
    edge_websocket *socket; /* NULL for an empty seat. */
    long position, speed;
};

static const char page[] =
    "<!doctype html><title>Game</title><pre id=world></pre><script>\n"
    "const socket = new WebSocket(location.origin.replace('http', 'ws') + '/play');\n"
    "socket.onmessage = event => world.textContent = event.data;\n"
    "onkeydown = event => socket.send(event.key);\n"
    "</script>\n";

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static void join(void *user, edge_websocket *socket, edge_request *request) {
    (void)request;
    for (struct player *player = user; player < (struct player *)user + SEATS; player++) {
        if (player->socket)
            continue;
        *player = (struct player){.socket = socket};
        edge_websocket_set_data(socket, player);
        return;
    }
    edge_websocket_close(socket, 4000, "The game is full.");
}

static void steer(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    struct player *player = edge_websocket_data(socket);
    const char *key = message->text ? message->text : "";
    player->speed = (strcmp(key, "ArrowRight") == 0) - (strcmp(key, "ArrowLeft") == 0);
}

static void leave(void *user, edge_websocket *socket, int code, const char *reason) {
    (void)user, (void)code, (void)reason;
    struct player *player = edge_websocket_data(socket);
    if (player)
        player->socket = NULL;
}

static void play_frame(struct player *players, long frame) {
    char world[32 * (SEATS + 1)];
    int length = sprintf(world, "frame %ld", frame);
    for (int seat = 0; seat < SEATS; seat++) {
        players[seat].position += players[seat].speed;
        if (players[seat].socket)
            length += sprintf(world + length, "\n%d at %ld", seat, players[seat].position);
    }
    /* A player who is behind gets EDGE_ERROR_FULL, and just misses this frame. */
    for (int seat = 0; seat < SEATS; seat++)
        if (players[seat].socket)
            edge_websocket_send(players[seat].socket, EDGE_MESSAGE(.text = world));
}

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The network gets what is left of each frame, and one look even if nothing is. */
static int serve_until(int64_t deadline) {
    int status;
    do {
        int64_t left = deadline - now_us();
        status = edge_poll(server, EDGE_POLL(.wait_us = left > 0 ? left : 0));
    } while (status == EDGE_OK && now_us() < deadline);
    return status;
}

int main(int count, char **arguments) {
    if (count != 2) {
        fputs("usage: game ADDRESS\n", stderr);
        return 2;
    }
    struct player players[SEATS] = {0};
    server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/index.html", .text = page));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "memory:/www"));
    edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.exact = "/play")),
                         EDGE_WEBSOCKET(.on_open = join, .on_message = steer, .on_close = leave,
                                        .user = players, .message_bytes = 64, .queue_bytes = 4096));

    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    int status = edge_open(server);
    int64_t start = now_us();
    for (long frame = 1; status == EDGE_OK; frame++) {
        play_frame(players, frame);
        status = serve_until(start + (int64_t)frame * FRAME_US);
    }
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
