/*
 * A game that runs at 60 Hz, and serves its own players. Run `game 0.0.0.0:8443`, open
 * https://THIS-MACHINE:8443 on any machine of the network, accept the game's own certificate, and
 * press ← and →. Players use WebTransport if they can, and otherwise WebSockets. With one worker,
 * the default, it has one thread. Further workers call from their own, so the seats are atomic.
 */
#include "stream_echo.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SEATS = 16,
    FRAME_US = 1000000 / 60
};

struct player {
    atomic_bool is_seated;
    atomic_long position, speed;
};

static const char page[] =
    "<!doctype html><meta charset=utf-8><title>Game</title>\n"
    "<body style='font: 16px sans-serif; margin: 24px'>\n"
    "<p><b id=link></b> · <span id=seat></span> · <span id=ping></span> · Press ← →</p>\n"
    "<p id=notice style='color: #a40'></p>\n"
    "<canvas id=field width=720 height=400 style='background: #123'></canvas>\n"
    "<script type=module>\n"
    "const pen = field.getContext('2d');\n"
    "let key = '';\n"
    "onkeydown = event => key = event.key;\n"
    "function draw(world) {\n"
    "  pen.clearRect(0, 0, 720, 400);\n"
    "  for (const [, lane, place] of world.matchAll(/(\\d+) at (-?\\d+)/g)) {\n"
    "    const x = ((place * 2 + 360) % 720 + 720) % 720, y = lane * 24 + 10;\n"
    "    pen.fillStyle = `hsl(${lane * 67} 80% 65%)`;\n"
    "    pen.fillRect(x - 10, y, 20, 20);\n"
    "    pen.fillText(`player ${lane}`, x + 14, y + 14);\n"
    "  }\n"
    "}\n"
    "async function useWebTransport() {\n"
    "  // Accepting a certificate for the page isn't enough. WebTransport needs its SHA-256.\n"
    "  const hex = location.hash || await (await fetch('/sha256')).text();\n"
    "  const value = Uint8Array.from(hex.match(/\\w\\w/g) ?? [], x => parseInt(x, 16));\n"
    "  const options = value.length ? {serverCertificateHashes: [{algorithm: 'sha-256', value}]} : "
    "{};\n"
    "  const session = new WebTransport(`https://${location.host}/play`, options);\n"
    "  await session.ready;\n"
    "  link.textContent = 'WebTransport';\n"
    "  const {value: welcome} = await session.incomingBidirectionalStreams.getReader().read();\n"
    "  seat.textContent = await new Response(welcome.readable).text();\n"
    "  // Datagrams may be lost, so the key is sent over and over.\n"
    "  const writer = (session.datagrams.writable ?? "
    "session.datagrams.createWritable()).getWriter();\n"
    "  const send = text => writer.write(new TextEncoder().encode(text));\n"
    "  setInterval(() => (send(`key ${key}`), send(`ping ${performance.now()}`)), 50);\n"
    "  for await (const bytes of session.datagrams.readable) {\n"
    "    const text = new TextDecoder().decode(bytes);\n"
    "    if (text.startsWith('frame')) draw(text);\n"
    "    else ping.textContent = `${Math.round(performance.now() - text.slice(5))} ms`;\n"
    "  }\n"
    "}\n"
    "useWebTransport().catch(error => {\n"
    "  notice.textContent = `WebTransport failed, so this is a WebSocket: ${error.message}`;\n"
    "  const socket = new WebSocket(location.origin.replace('http', 'ws') + '/play');\n"
    "  socket.onopen = () => link.textContent = 'WebSocket';\n"
    "  socket.onmessage = event => draw(event.data);\n"
    "  onkeydown = event => socket.send(event.key);\n"
    "});\n"
    "</script>\n";

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static struct player *take_seat(struct player *players, const char *link) {
    for (int seat = 0; seat < SEATS; seat++) {
        if (atomic_exchange(&players[seat].is_seated, true))
            continue;
        fprintf(stderr, "seat %d: %s\n", seat, link);
        return &players[seat];
    }
    return NULL;
}

static void free_seat(struct player *player) {
    if (!player)
        return;
    player->speed = 0;
    player->position = 0;
    player->is_seated = false;
}

static void steer(struct player *player, const char *key) {
    if (player)
        player->speed = (strcmp(key, "ArrowRight") == 0) - (strcmp(key, "ArrowLeft") == 0);
}

static void join_by_socket(void *user, edge_websocket *socket, edge_request *request) {
    (void)request;
    struct player *player = take_seat(user, "WebSocket, in place of WebTransport");
    edge_websocket_set_data(socket, player);
    if (!player || edge_websocket_subscribe(socket, "world") < 0)
        edge_websocket_close(socket, 4000, "The game is full.");
}

static void hear_message(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    steer(edge_websocket_data(socket), message->text ? message->text : "");
}

static void leave_by_socket(void *user, edge_websocket *socket, int code, const char *reason) {
    (void)user, (void)code, (void)reason;
    free_seat(edge_websocket_data(socket));
}

/* What must arrive goes on a stream. */
static void join_by_session(void *user, edge_webtransport *session, edge_request *request) {
    (void)request;
    struct player *player = take_seat(user, "WebTransport");
    edge_webtransport_set_data(session, player);
    if (!player || edge_webtransport_subscribe(session, "world") < 0) {
        edge_webtransport_close(session, 4000, "The game is full.");
        return;
    }
    char welcome[32];
    snprintf(welcome, sizeof welcome, "player %d", (int)(player - (struct player *)user));
    send_on_new_stream(session, welcome);
}

/* Anything but a key comes back, as streams do, so that a client can measure its line. */
static void hear_datagram(void *user, edge_webtransport *session, const edge_message *datagram) {
    (void)user;
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)datagram->length, (const char *)datagram->bytes);
    if (strncmp(text, "key ", 4) == 0)
        steer(edge_webtransport_data(session), text + 4);
    else
        edge_webtransport_send(session, datagram);
}

static void leave_by_session(void *user, edge_webtransport *session, int64_t code,
                             const char *reason) {
    (void)user, (void)code, (void)reason;
    free_seat(edge_webtransport_data(session));
}

static void play_frame(struct player *players, long frame) {
    char world[32 * (SEATS + 1)];
    int length = sprintf(world, "frame %ld", frame);
    for (int seat = 0; seat < SEATS; seat++) {
        players[seat].position += players[seat].speed;
        if (players[seat].is_seated)
            length += sprintf(world + length, "\n%d at %ld", seat, (long)players[seat].position);
    }
    /* A player who is behind skips to the latest frame. */
    edge_publish(server, "world", EDGE_MESSAGE(.text = world, .latest = EDGE_ON));
}

static int64_t now_us(void) {
#ifdef _WIN32 /* Its older C runtime lacks timespec_get(), and its clock() counts real time. */
    return (int64_t)clock() * 1000000 / CLOCKS_PER_SEC;
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
#endif
}

/* The network gets what is left of each frame, and one look even if nothing is. */
static int serve_until(int64_t *deadline) {
    int status;
    do {
        int64_t left = *deadline - now_us();
        /* C's own clock can be set, and the game then goes on from the new time. */
        if (left > FRAME_US || left < -FRAME_US) {
            *deadline -= left;
            left = 0;
        }
        status = edge_poll(server, EDGE_POLL(.wait_us = left > 0 ? left : 0));
    } while (status == EDGE_OK && now_us() < *deadline);
    return status;
}

/* A page has WebTransport only over HTTPS, unless it comes from the browser's own machine. */
static void serve_page(const char *address, const char *certificate, const char *key) {
    edge_certificate_info made = {.size = sizeof made};
    edge_scope *everywhere = edge_server_scope(server);
    if (certificate)
        edge_set_tls(everywhere, EDGE_TLS(.certificate = certificate, .key = key));
    else
        edge_certificate_generate(everywhere, EDGE_SELF_SIGNED(.for_webtransport = EDGE_ON), &made);
    edge_listen(server, EDGE_LISTEN(.address = address, .tls = EDGE_ON));
    edge_listen(server, EDGE_LISTEN(.address = address, .quic = EDGE_ON));
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/index.html", .text = page));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "memory:/www"));
    edge_location_add(server, EDGE_LOCATION(.exact = "/sha256", .body = made.sha256_hex));
}

int main(int count, char **arguments) {
    if (count != 2 && count != 4 && count != 5) {
        fputs("usage: game ADDRESS [CERTIFICATE KEY [WORKERS]]\n", stderr);
        return 2;
    }
    static struct player players[SEATS];
    server =
        edge_server_new(EDGE_SERVER(.workers = count == 5 ? strtol(arguments[4], NULL, 10) : 1));
    serve_page(arguments[1], count > 2 ? arguments[2] : NULL, count > 2 ? arguments[3] : NULL);
    edge_scope *play = edge_location_add(server, EDGE_LOCATION(.exact = "/play"));
    edge_serve_websocket(play, EDGE_WEBSOCKET(.on_open = join_by_socket, .on_message = hear_message,
                                              .on_close = leave_by_socket, .user = players,
                                              .message_bytes = 64));
    serve_with_stream_echo(play, EDGE_WEBTRANSPORT(.on_open = join_by_session,
                                                   .on_datagram = hear_datagram,
                                                   .on_close = leave_by_session, .user = players));

    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    int status = edge_open(server);
    if (status == EDGE_OK)
        fprintf(stderr, "Open https://THIS-MACHINE:%d in a browser.\n", edge_port(server));
    int64_t deadline = now_us();
    for (long frame = 1; status == EDGE_OK; frame++) {
        play_frame(players, frame);
        deadline += FRAME_US;
        status = serve_until(&deadline);
    }
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
