/*
 * edge_host.c on civetweb, which needs a thread for each connection. A response is one write, and
 * so is a message, which is framed once for all: mg_websocket_write() would make two for each.
 */
#include <civetweb.h>

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_PLAYERS = 520,
    LONGEST_MESSAGE = 1024
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mg_connection *players[MOST_PLAYERS];
static size_t player_count;

static int greet(struct mg_connection *client, void *user) {
    static const char response[] =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";
    (void)user;
    mg_write(client, response, sizeof response - 1);
    return 200;
}

static void join(struct mg_connection *client, void *user) {
    (void)user;
    pthread_mutex_lock(&lock);
    if (player_count < MOST_PLAYERS)
        players[player_count++] = client;
    pthread_mutex_unlock(&lock);
}

static void leave(const struct mg_connection *client, void *user) {
    (void)user;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < player_count; i++)
        if (players[i] == client)
            players[i] = players[--player_count];
    pthread_mutex_unlock(&lock);
}

static int broadcast(struct mg_connection *client, int bits, char *bytes, size_t length,
                     void *user) {
    (void)client, (void)user;
    if ((bits & 0xf) != MG_WEBSOCKET_OPCODE_BINARY || length > LONGEST_MESSAGE)
        return 0;
    unsigned char frame[4 + LONGEST_MESSAGE] = {0x82, length < 126 ? (unsigned char)length : 126,
                                                (unsigned char)(length >> 8),
                                                (unsigned char)length};
    size_t header = length < 126 ? 2 : 4;
    memcpy(frame + header, bytes, length);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < player_count; i++)
        mg_write(players[i], frame, header + length);
    pthread_mutex_unlock(&lock);
    return 1;
}

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%s", arguments[1]);
    const char *options[] = {"listening_ports",
                             address,
                             "num_threads",
                             "520",
                             "tcp_nodelay",
                             "1",
                             "enable_keep_alive",
                             "yes",
                             "keep_alive_timeout_ms",
                             "60000",
                             "websocket_timeout_ms",
                             "600000",
                             NULL};
    mg_init_library(MG_FEATURES_WEBSOCKET);
    struct mg_context *context = mg_start(&(struct mg_callbacks){0}, NULL, options);
    if (!context)
        return 1;
    mg_set_request_handler(context, "/", greet, NULL);
    mg_set_websocket_handler(context, "/play", NULL, join, broadcast, leave, NULL);
    pause();
    return 0;
}
