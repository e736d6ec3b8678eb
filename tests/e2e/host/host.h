/* A host for the end-to-end tests, with a location for each thing that a host can do. */
#pragma once

#include <edge/edge.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tests wait for these lines. */
#define SAY(format, ...) fprintf(stderr, format "\n", __VA_ARGS__)

static inline edge_scope *location(edge_server *server, const char *prefix) {
    return edge_location_add(server, EDGE_LOCATION(.prefix = prefix));
}

static inline long number_in(edge_request *request, const char *header) {
    const char *value = edge_request_header(request, header);
    return value ? strtol(value, NULL, 10) : 0;
}

enum {
    LONGEST_PEM = 8192
};

/* Empty if there is no such file. */
void read_pem(const char *path, char text[LONGEST_PEM]);

/* Runs `work` on a thread of its own, which holds the request meanwhile. */
void later(edge_request *request, void (*work)(edge_request *request));

void add_handlers(edge_server *server);
void add_application(edge_server *server);
void add_certificates(edge_server *server, const char *upstream_url);
void supply_kept_handshake(void);
void add_bodies(edge_server *server, const char *upstream_url);
void add_files(edge_server *server);
void add_sockets(edge_server *server);
void add_topics(edge_server *server);
void add_sessions(edge_server *server);
void add_hooks(edge_server *server, const char *upstream_url);
