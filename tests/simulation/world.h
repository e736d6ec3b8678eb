/* A server, its clients and its upstreams on the in-memory network, all moved by one seed. */
#pragma once

#include "memory_backend.h"
#include "proto/h1/parser.h"
#include "server/server.h"

enum {
    SERVER_PORT = 80,
    FIRST_UPSTREAM_PORT = 3000,
    UPSTREAMS = 6,
    CACHED_PAGES = 3,
    MOST_CLIENTS = 5,
    MOST_SERVED = 64,
    MOST_ORDERS = 24,
    FILE_NUMBER = MOST_ORDERS,
    FILE_BYTES = 20000
};

enum route {
    ROUTE_PROXY,
    ROUTE_HTTP2,
    ROUTE_FASTCGI,
    ROUTE_SCGI,
    ROUTE_UWSGI,
    ROUTE_CACHED, /* This is the last that goes to an upstream. */
    ROUTE_FILE,
    ROUTE_HOST, /* Answered some steps later. */
    ROUTE_DENIED,
    ROUTES
};

/* One request, as all sides know it. Its bodies are made from its number, so a stray byte shows. */
struct order {
    unsigned number;
    unsigned page; /* The number that its response's body is made from. */
    enum route route;
    size_t upload;
    size_t download;
    bool is_chunked;
    unsigned least_generation; /* Of the configuration when it was sent. */

    int status;
    size_t received;
    bool is_complete;
    bool is_over;
    unsigned arrivals; /* At the host's handler or an upstream. */
    unsigned endings;  /* As the server's hook saw them. */
    edge_request *handle;
};

/* The simulation's end of a connection. */
struct wire {
    struct world *world;
    int socket;
    struct buffer unsent;
    struct buffer unread;
    bool has_ended;
};

struct client {
    struct wire wire;
    const struct protocol *protocol; /* NULL if the place is free. */
    void *state;
};

struct protocol {
    void (*open)(struct client *client);
    /* May begin a request; takes in what has come; says whether the connection can go on. */
    bool (*step)(struct client *client, bool may_ask);
    /* Marks its requests as over. */
    void (*close)(struct client *client);
};

extern const struct protocol http1_protocol;
extern const struct protocol http2_protocol;

/* An upstream's connection. */
struct served {
    struct wire wire;
    const struct application *application;
    struct nghttp2_session *http2;
    bool is_open;
    bool is_stalled;
    bool is_reading;
    bool closes;
    struct arena arena;
    struct h1_parser parser;
    struct request request;
    size_t received;
};

/* What an upstream speaks. */
struct application {
    /* Takes what it can off `input`, and answers each request that is then whole. */
    void (*read)(struct served *served, struct text *input);
    void (*close)(struct served *served); /* May be NULL. */
};

extern const struct application http1_application;
extern const struct application http2_application;
extern const struct application fastcgi_application;
extern const struct application scgi_application;
extern const struct application uwsgi_application;

struct world {
    uint64_t seed;
    uint64_t dice;
    bool has_faults; /* Without any, every request must succeed. */
    struct memory_network *network;
    edge_server *server;
    unsigned generation;
    bool is_stopping;
    bool has_stopped;

    _Atomic long blocks;
    _Atomic long until_failure; /* The allocation that counts it down to zero fails. */
    bool may_lack_memory;

    size_t page_sizes[CACHED_PAGES];
    int listeners[UPSTREAMS];
    struct served served[MOST_SERVED];
    struct client clients[MOST_CLIENTS];
    struct order orders[MOST_ORDERS];
    unsigned order_count;
};

void world_fail(const struct world *world, const char *property, const char *file, int line);

#define EXPECT(world, property) \
    ((property) ? (void)0 : world_fail(world, #property, __FILE__, __LINE__))

size_t roll(struct world *world, size_t bound);
/* One time in `odds`, in a world that has faults. */
bool mishap(struct world *world, size_t odds);

void wire_open(struct wire *wire, struct world *world, int socket);
/* Sends and receives some of what is waiting. */
void wire_pump(struct wire *wire);
void wire_consume(struct wire *wire, size_t count);
void wire_close(struct wire *wire, bool reset);

char body_byte(unsigned number, size_t offset);
void body_write(unsigned number, size_t start, size_t length, struct buffer *out);
/* With `chunked` in chunks of any sizes, and a last one. */
void body_write_framed(struct world *world, unsigned number, size_t length, bool chunked,
                       struct buffer *out);

size_t some_size(struct world *world);
/* NULL once there have been enough. */
struct order *order_new(struct world *world);
void order_write_target(const struct order *order, struct buffer *out);
struct order *order_of_target(struct world *world, struct text target);
void order_take_field(struct world *world, struct order *order, struct text name,
                      struct text value);
void order_take_body(struct world *world, struct order *order, struct text bytes);

/* Checks that an upstream's bytes are those of the order's upload, from `*received` on. */
void order_take_upload(struct world *world, const struct order *order, struct text bytes,
                       size_t *received);
/* Now and then breaks off the answer that begins at `start` of the output, or closes after it. */
void served_may_fail(struct served *served, size_t start);

void upstreams_open(struct world *world);
void upstreams_step(struct world *world);
void upstreams_close(struct world *world);

/* Returns false if the allocation that was to fail was never reached. Zero fails none. */
bool world_run(uint64_t seed, long failing_allocation);
