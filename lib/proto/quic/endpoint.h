/*
 * What one thread's QUIC connections on one address share: their IDs, the secrets behind tokens,
 * and the answers to datagrams that match no connection.
 */
#pragma once

#include "base/address.h"
#include "base/recycler.h"
#include "base/table.h"
#include "proto/quic_lb/quic_lb.h"

enum {
    QUIC_LONGEST_ID = 20,
    QUIC_SEED_SIZE = 24,
    QUIC_SECRET_SIZE = 32,
    /* A datagram that opens a connection is at least this long. Stateless answers are no longer. */
    QUIC_SMALLEST_INITIAL = 1200,
    /* The payload of a jumbo frame under IPv6. */
    QUIC_LARGEST_PACKET = 8952
};

struct quic_path {
    struct address peer;
    struct address local; /* May be zero. */
};

struct quic_endpoint_options {
    /* Endpoints with the same host key and name honour each other's tokens and IDs. */
    struct text host_key;
    struct text name;
    uint8_t slot;                          /* Tells such endpoints apart. Each ID names its slot. */
    uint8_t seed[QUIC_SEED_SIZE];          /* Random, and different for each endpoint. */
    const struct quic_lb_format *balancer; /* May be NULL. It must leave a byte of the ID free. */
    const uint8_t *server_id;
};

/* Room to decrypt into, which a connection has only while it reads a datagram. */
struct quic_lent_buffer {
    uint8_t *bytes;
    size_t size;
};

struct quic_endpoint {
    const struct memory *memory;
    struct recycler recycler; /* For the small objects of its connections. */
    struct memory recycled;   /* Allocates from `recycler`, so the endpoint must not move. */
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
    struct quic_lent_buffer header;
    struct quic_lent_buffer payload;
};

/* Release the endpoint even if this fails, and only after its connections. */
MUST_USE bool quic_endpoint_init(struct quic_endpoint *endpoint, const struct memory *memory,
                                 const struct quic_endpoint_options *options);
void quic_endpoint_release(struct quic_endpoint *endpoint);

struct quic_connection;

/* Returns NULL if the datagram matches no connection of this endpoint. */
struct quic_connection *quic_find(const struct quic_endpoint *endpoint, struct text datagram);
/* The slot that should handle such a datagram. A forged ID can give any number. */
unsigned quic_slot_of(const struct quic_endpoint *endpoint, struct text datagram);

/* Which new connections are admitted. */
enum quic_admission {
    QUIC_ADMIT_ALL,
    QUIC_ADMIT_PROVEN, /* Unproven addresses get a Retry. */
    QUIC_ADMIT_LATER,  /* All are ignored, so they try again. */
    QUIC_ADMIT_NONE,   /* All are refused. */
};

/* A datagram that matches no connection. */
struct quic_unmatched {
    struct text datagram;
    struct quic_path path;
    uint64_t now;
    uint64_t wall_time;

    /* quic_admit() sets the rest. */
    enum {
        QUIC_UNPROVEN,
        QUIC_PROVEN_BY_RETRY,
        QUIC_PROVEN_EARLIER
    } proof;
    struct text original_id; /* After a Retry, the client's first destination ID. */
    size_t answer_length;    /* Zero if there is nothing to send back. */
    uint8_t answer[QUIC_SMALLEST_INITIAL];
};

/* Says whether to go on with quic_accept(). Any answer is shorter than the datagram. */
MUST_USE bool quic_admit(struct quic_endpoint *endpoint, struct quic_unmatched *unmatched,
                         enum quic_admission admission);
