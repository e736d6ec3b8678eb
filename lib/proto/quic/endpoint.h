/*
 * What one thread's QUIC connections on one address share: their IDs, the secrets behind tokens,
 * and the answers to datagrams that belong to none of them.
 */
#pragma once

#include "base/address.h"
#include "base/table.h"
#include "proto/quic_lb/quic_lb.h"

enum {
    QUIC_LONGEST_ID = 20,
    QUIC_SEED_SIZE = 24,
    QUIC_SECRET_SIZE = 32,
    /* No answer of the endpoint's is longer, and no datagram that opens a connection shorter. */
    QUIC_SMALLEST_INITIAL = 1200,
    /* A jumbo frame's worth, under IPv6. */
    QUIC_LARGEST_PACKET = 8952
};

struct quic_path {
    struct address peer;
    struct address local; /* May be zero. */
};

struct quic_endpoint_options {
    /* Endpoints that have these two in common honour each other's tokens and IDs. */
    struct text host_key;
    struct text name;
    uint8_t slot;                 /* Tells them apart. Each ID names the one that made it. */
    uint8_t seed[QUIC_SEED_SIZE]; /* Random, and this endpoint's alone. */
    const struct quic_lb_format *balancer; /* May be NULL. It must leave a byte of the ID free. */
    const uint8_t *server_id;
};

struct quic_endpoint {
    const struct memory *memory;
    struct table connections;
    size_t id_length;
    uint8_t slot;
    uint8_t secret[QUIC_SECRET_SIZE];
    struct block_cipher *slot_cipher;
    struct block_cipher *generator;
    uint64_t generated;
    struct quic_lb balancer; /* Unused if its server IDs have no length. */
    uint8_t server_id[QUIC_LB_LONGEST_SERVER_ID];
    uint64_t answers_due; /* When the answers so far would have gone, at the allowed rate. */
};

/* It needs releasing even if this fails, and after its connections. */
MUST_USE bool quic_endpoint_init(struct quic_endpoint *endpoint, const struct memory *memory,
                                 const struct quic_endpoint_options *options);
void quic_endpoint_release(struct quic_endpoint *endpoint);

struct quic_connection;

/* NULL for a datagram of no connection here. */
struct quic_connection *quic_find(const struct quic_endpoint *endpoint, struct text datagram);
/* The slot that should deal with such a datagram. Any number can come of a made-up ID. */
unsigned quic_slot_of(const struct quic_endpoint *endpoint, struct text datagram);

/* How new connections are met. */
enum quic_welcome {
    QUIC_WELCOME_ALL,
    QUIC_WELCOME_PROVEN, /* The others get a Retry. */
    QUIC_WELCOME_LATER,  /* They are ignored, so they ask again. */
    QUIC_WELCOME_NONE,   /* They are refused. */
};

/* A datagram that belongs to no connection. */
struct quic_knock {
    struct text datagram;
    struct quic_path path;
    uint64_t now;
    uint64_t wall_time;

    /* From quic_admit(). */
    enum {
        QUIC_UNPROVEN,
        QUIC_PROVEN_BY_RETRY,
        QUIC_PROVEN_EARLIER
    } proof;
    struct text original_id; /* After a Retry, what the client first called us. */
    size_t answer_length;    /* Zero if there is nothing to send back. */
    uint8_t answer[QUIC_SMALLEST_INITIAL];
};

/* Says whether to go on with quic_accept(). Any answer is shorter than the datagram. */
MUST_USE bool quic_admit(struct quic_endpoint *endpoint, struct quic_knock *knock,
                         enum quic_welcome welcome);
