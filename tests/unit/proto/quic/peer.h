/* A QUIC client in memory, straight on ngtcp2 and the TLS provider. It has one two-way stream. */
#pragma once

#include "../../base/support.h"

#include "proto/quic/private.h"
#include "proto/tls/provider.h"

#include <ngtcp2/ngtcp2_crypto.h>

enum {
    FIRST_PORT = 5000
};

struct peer {
    ngtcp2_conn *ngtcp2;
    struct tls_session *tls;
    struct quic_path path; /* As the server sees it. */
    ngtcp2_path_storage own_path;
    int error;

    int64_t stream;
    struct text unsent;
    bool has_unsent_end;
    uint64_t received;
    char start[64]; /* Of what was received. */
    bool ended;
    uint8_t packet[QUIC_LARGEST_PACKET];
};

/* The server may send `window` bytes on the stream, and no more. */
void peer_open(struct peer *peer, uint64_t window, uint64_t now);
void peer_close(struct peer *peer);
/* Its next datagram, which is empty if there is none. */
struct text peer_produce(struct peer *peer, uint64_t now);
void peer_receive(struct peer *peer, struct text datagram, uint64_t now);
/* Sends them, and the stream's end, once the handshake allows. They must outlive the peer. */
void peer_request(struct peer *peer, struct text bytes);

/* One with a fixed seed. */
MUST_USE bool endpoint_open(struct quic_endpoint *endpoint, const struct memory *memory,
                            const char *host_key, uint8_t slot);
