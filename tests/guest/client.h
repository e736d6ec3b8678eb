/* A small HTTP client on loopback, and servers for it to talk to. */
#pragma once

#include "sockets.h"

#include <edge/edge.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

/* It answers every request with `body`, on any free port, once it is started. */
edge_server *server_saying(const char *body, const edge_server_options *options);

int client_connect(int port);
void client_send(int client, const char *target);
/* Whether there is something to read now. */
bool client_is_answered(int client);
/* Reads a small response. Its body, or "" if the connection ended first; valid until the next. */
const char *client_read(int client);
void client_read_exactly(int client, void *bytes, size_t size);
/* A whole request on a new connection, for a server that has its own threads. */
const char *fetch(int port, const char *target);

/* Of this process. On Windows, each handle of any kind is a descriptor. */
size_t count_descriptors(void);
size_t count_threads(void);

struct ledger {
    _Atomic long blocks;
    _Atomic long until_failure; /* The allocation that counts it down to zero fails. */
};

edge_allocator allocate_counted;

#define COUNTED(ledger, ...) \
    EDGE_SERVER(.allocator = allocate_counted, .allocator_user = (ledger), __VA_ARGS__)
