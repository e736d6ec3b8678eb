/* What this folder's files share. */
#pragma once

#include "proto/quic/connection.h"
#include "proto/quic/pacer.h"

/* On Windows this brings in the system's headers, which have a macro of the same name as ours. */
#pragma push_macro("TEXT")
#include <ngtcp2/ngtcp2.h>
#pragma pop_macro("TEXT")

enum {
    MAC_SIZE = 16,
    /* A token has its kind, the time, an ID with its length, and the MAC. */
    LONGEST_TOKEN = 1 + 8 + 1 + QUIC_LONGEST_ID + MAC_SIZE
};

/* The part of a connection that is freed when the connection begins to close. */
struct quic_transport {
    ngtcp2_conn *ngtcp2;
    ngtcp2_mem allocator;
    ngtcp2_ccerr ending;
    struct buffer hello;
    struct address unproven; /* The peer's newest address, until it has answered from there. */
    uint64_t wall_time;      /* When the first datagram came. */
    struct pacer pacer;
    size_t burst_left;
    size_t unanswered; /* Bytes received since the last burst that could send. */
    uint64_t unanswered_since;
    uint64_t streams_granted; /* How many two-way streams the peer has been allowed, in all. */
    uint64_t streams_seen;    /* How many of those it has used. */
    uint32_t streams_owed;    /* Closed streams that have not yet been granted again. */
    uint8_t probes_sent;      /* Probes since the last path validation began. */
    uint64_t next_probe;
    size_t ration; /* The bytes that `unproven` may be sent before the next probe. */
    bool keeps_alive : 1;
    bool is_validating : 1; /* `unproven` has been challenged, and there is no verdict yet. */
    /* ngtcp2 hands over a datagram's streams before it notices that the peer has moved. */
    bool is_reading_elsewhere : 1;
    bool is_paused;      /* The last burst may have left something to send. */
    bool datagrams_lead; /* Datagrams come before streams in the next packet. */
};

/* The packet with our CONNECTION_CLOSE, kept for a peer that missed it. */
struct quic_close_packet {
    struct quic_path path;
    uint64_t heard; /* Datagrams received since the close. */
    bool is_due;
    size_t length;
    uint8_t bytes[];
};

static inline const uint8_t *bytes_of(struct text text) {
    return (const uint8_t *)text.data;
}

static inline ngtcp2_conn *ngtcp2_of(const struct quic_connection *connection) {
    return connection->transport->ngtcp2;
}

MUST_USE bool endpoint_random(struct quic_endpoint *endpoint, uint8_t *bytes, size_t count);
/* Makes an ID that names this slot, and that no connection here has. */
MUST_USE bool endpoint_make_id(struct quic_endpoint *endpoint, ngtcp2_cid *id);
MUST_USE bool endpoint_add_id(struct quic_connection *connection, const ngtcp2_cid *id);
/* A NULL `id` removes all of the connection's IDs. */
void endpoint_remove_id(struct quic_connection *connection, const ngtcp2_cid *id);

/* Derives the endpoint's secret, and gives the key that hides slots. */
MUST_USE bool tokens_init(struct quic_endpoint *endpoint,
                          const struct quic_endpoint_options *options,
                          uint8_t slot_key[QUIC_SECRET_SIZE]);
MUST_USE bool token_for_reset(const struct quic_endpoint *endpoint, struct text id,
                              uint8_t token[MAC_SIZE]);
MUST_USE bool token_for_retry(const struct quic_endpoint *endpoint,
                              const struct quic_unmatched *unmatched, const ngtcp2_cid *original,
                              const ngtcp2_cid *next, struct buffer *token);
MUST_USE bool token_for_return(struct quic_endpoint *endpoint, const struct address *peer,
                               uint64_t wall_time, struct buffer *token);
/* Sets `proof`. It fails only for an invalid Retry token, whose client must be refused. */
MUST_USE bool token_check(const struct quic_endpoint *endpoint, struct quic_unmatched *unmatched,
                          const ngtcp2_pkt_hd *header);

void admission_retry(struct quic_endpoint *endpoint, struct quic_unmatched *unmatched,
                     const ngtcp2_pkt_hd *header);

void path_to_library(ngtcp2_path_storage *storage, const struct quic_path *path);
/* Sets the packet sizes that are worth trying on the way to a peer. */
void path_choose_probes(const struct address *peer, ngtcp2_settings *settings);
struct quic_path path_from_library(const ngtcp2_path *path);

/* Sets a new server's first congestion window, and the round trip assumed for later paths. */
void internals_widen_window(ngtcp2_conn *ngtcp2);
/* Lends the endpoint's buffers for decrypting before a datagram is read, and takes them back. */
void internals_swap_buffers(struct quic_connection *connection);
/* Frees what ngtcp2 keeps for packets and TLS messages, if none is in flight. */
void internals_trim(ngtcp2_conn *ngtcp2);

/* Starts the extra probes afresh, when a path validation begins. */
void recovery_begin(struct quic_connection *connection);
/* Has the next packet be a probe if `next_probe` has come. */
void recovery_advance(struct quic_connection *connection);
/* How much of `room` the next packet may take, which is zero if it has to wait. */
size_t recovery_room(const struct quic_transport *transport, size_t room);
void recovery_spend(struct quic_transport *transport, size_t length);

/* Ends the connection as one of ngtcp2's errors calls for. Zero does nothing. */
void connection_check(struct quic_connection *connection, int result);
void connection_begin_closing(struct quic_connection *connection);

/* Each file fills in its own callbacks. */
void handshake_set_callbacks(ngtcp2_callbacks *callbacks);
void streams_set_callbacks(ngtcp2_callbacks *callbacks);
void datagrams_set_callbacks(ngtcp2_callbacks *callbacks);
/* Drops the queued datagrams that are stale or too large. */
void datagrams_prepare(struct quic_connection *connection);
/* Readies a client's TLS session. On failure, tls_failure() has the reason. */
MUST_USE bool handshake_begin_client(struct quic_connection *connection);
/* Frees what TLS no longer needs once the handshake is over. */
void handshake_tidy(struct quic_connection *connection);

void streams_close_all(struct quic_connection *connection);
void streams_grant(struct quic_connection *connection);
void streams_invite_writers(struct quic_connection *connection);
/* Points the vectors at the start of the unsent bytes, and returns whether they cover them all. */
bool stream_gather(const struct quic_stream *stream, ngtcp2_vec *vectors, size_t *count);
void stream_mark_ready(struct quic_stream *stream);
/* Counts bytes that the first ready stream has sent, which may end its turn. */
void stream_note_sent(struct quic_stream *stream, size_t count);
/* A burst ends where less urgent streams would go ahead of one that is about to be refilled. */
size_t streams_burst_limit(struct quic_connection *connection);
void stream_note_abandoned(struct quic_stream *stream);
