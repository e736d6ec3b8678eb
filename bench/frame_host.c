/*
 * A host that times itself. Arguments: a certificate, its key, and a number of frames. It prints
 * its port and the microseconds that it took to listen; then, after a line of input, each frame's.
 */
#include <edge/edge.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void run_frames(edge_server *server, long count) {
    for (long i = 0; i < count; i++) {
        /* The rest of the frame, in which the clients queue up a full budget of work. */
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        long began = microseconds();
        edge_poll(server, EDGE_POLL(.budget_us = 1000));
        printf("%ld\n", microseconds() - began);
    }
    double connections;
    edge_read_metric(server, "edge_connections_accepted_total", NULL, &connections);
    printf("%.0f\n", connections);
}

int main(int count, char **arguments) {
    if (count != 4)
        return 2;
    long frames = strtol(arguments[3], NULL, 10);
    long began = microseconds();
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0", .tls = EDGE_ON));
    /* Without tickets every handshake is a full one. */
    edge_set_tls(
        edge_server_scope(server),
        EDGE_TLS(.certificate = arguments[1], .key = arguments[2], .session_tickets = EDGE_OFF));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .body = "ok"));
    int status = frames ? edge_open(server) : edge_start(server);
    printf("%d %ld\n", edge_port(server), microseconds() - began);
    fflush(stdout);
    if (status == EDGE_OK && getchar() != EOF && frames)
        run_frames(server, frames);
    edge_server_free(server);
    return status != EDGE_OK;
}
