/*
 * A QUIC connection, without I/O: datagrams and the time in; events, datagrams and a deadline out.
 * Its streams hold what they are given until the peer has acknowledged it.
 */
#pragma once

#include "base/list.h"
#include "base/slice_queue.h"
#include "proto/quic/datagram_queue.h"
#include "proto/quic/endpoint.h"
#include "proto/tls/tls.h"

/* A stream's place in the order of sending. A zeroed priority takes turns with its equals. */
struct quic_priority {
    int8_t rank;        /* Lower ranks go first. */
    bool is_sequential; /* Within a rank these go first, one after another in the order of IDs. */
};

/* The owner allocates a stream, and zeroes all but `events`. */
struct quic_stream {
    const struct quic_stream_events *events;
    struct quic_connection *connection;
    int64_t id;
    struct link link;    /* Among the open streams. */
    struct link ready;   /* Among those with something to send. */
    struct link waiting; /* Among those that want room. */

    struct slice_queue held; /* The bytes in flight, followed by the unsent bytes. */
    struct slice spare;      /* The unfilled end of the block that small writes are copied to. */
    size_t unsent;
    size_t turn_bytes;  /* Bytes sent since the stream last yielded to others. */
    uint64_t last_turn; /* The connection's `turns` when the stream yielded or became ready. */
    uint64_t acknowledged;
    size_t unconsumed;
    uint64_t stop_code;
    struct quic_priority priority;
    bool has_end : 1;
    bool end_is_sent : 1;
    bool abandoned : 1;  /* Reset, by us or at the peer's request. */
    bool is_stopped : 1; /* The peer asked for the reset, with `stop_code`. */
    /* If the owner sets this, the stream stays, and counts as open, until quic_stop_retaining(). */
    bool is_retained : 1;
    /* If the owner sets this, the bytes may wait for other output as briefly as an ACK does. */
    bool only_acknowledges : 1;
    bool is_over : 1; /* QUIC is done with the stream, but it is retained. */
};

/* These events and the connection's may call the functions on streams, and quic_close(). */
struct quic_stream_events {
    /* The peer may send more as these bytes are given to quic_consume(). */
    void (*data)(struct quic_stream *stream, struct text bytes, bool ended);
    /* The peer has reset its side of the stream, or has asked us to stop sending. */
    void (*reset)(struct quic_stream *stream, uint64_t code);
    void (*stopped)(struct quic_stream *stream);
    /* There is room again, after quic_room() returned zero. */
    void (*writable)(struct quic_stream *stream);
    /* `acknowledged` has grown, or the end has arrived. */
    void (*acknowledged)(struct quic_stream *stream);
    /* The last event. A retained stream gets it too when the connection ends. */
    void (*closed)(struct quic_stream *stream);
};

struct quic_events {
    void (*established)(struct quic_connection *connection);
    /* The peer has opened a stream. Returning NULL fails the connection. */
    struct quic_stream *(*open)(struct quic_connection *connection, int64_t id);
    /* The peer allows more streams of ours. */
    void (*may_open)(struct quic_connection *connection);
    void (*datagram)(struct quic_connection *connection, struct text bytes);
    /* A burst is about to be sent on an established connection, and can still be added to. */
    void (*sending)(struct quic_connection *connection);
};

struct quic_options {
    const struct quic_events *events;
    const struct tls_acceptor *acceptor; /* Only for a server. */
    void *acceptor_user;
    const struct tls_context *client_context; /* Only for a client, like `server_name`. */
    struct text server_name;
    uint64_t wall_time; /* A client judges certificates as of this time. */
    uint64_t handshake_timeout;
    uint64_t idle_timeout;
    uint32_t streams; /* The peer's streams of each kind, open at once. */
    /* Unread bytes count only against their own stream's window, so they hold up no other stream.
     */
    bool streams_are_independent;
};

enum quic_state {
    QUIC_OPEN,
    QUIC_ENDING,  /* The next quic_produce() sends CONNECTION_CLOSE. */
    QUIC_CLOSING, /* The streams are closed, and late packets are absorbed. */
    QUIC_GONE,
};

struct quic_connection {
    struct quic_endpoint *endpoint;
    const struct quic_events *events;
    struct quic_transport *transport; /* NULL from QUIC_CLOSING on. */
    struct tls_session *tls;
    enum quic_state state;
    bool is_client;
    bool established;
    bool streams_are_independent;
    struct address peer;  /* The last address that the peer has proved to be its own. */
    struct address local; /* Where a client's first packet came to; may be zero. */
    const char *error;    /* Why the connection failed, or NULL. */
    uint64_t now;

    struct link ids;
    size_t id_count;
    struct link streams;
    struct link ready; /* In the order of sending. */
    struct link waiting;
    uint64_t turns;
    size_t bytes_since_relief; /* Sent since a stream last went ahead of its priority. */
    size_t stream_count;
    size_t held;
    uint64_t acknowledged; /* Bytes of all streams. */

    struct datagram_queue datagrams; /* Waiting to be sent. */
    uint64_t datagrams_dropped;

    struct quic_close_packet *close_packet;
    uint64_t closing_ends;
};

/*
 * Makes a connection from an admitted datagram. The connection must not move, and needs releasing
 * even if this fails. A failure may leave an answer in `unmatched`.
 */
MUST_USE bool quic_accept(struct quic_connection *connection, struct quic_endpoint *endpoint,
                          struct quic_unmatched *unmatched, const struct quic_options *options);
/* The same for an HTTP/3 client, whose first burst has the hello. Failure sets `error`. */
MUST_USE bool quic_connect(struct quic_connection *connection, struct quic_endpoint *endpoint,
                           const struct address *peer, const struct quic_options *options,
                           uint64_t now);
/* Open streams get their `closed` event. */
void quic_release(struct quic_connection *connection);

void quic_receive(struct quic_connection *connection, const struct quic_path *path,
                  struct text datagram, uint64_t now);
/* Whether a hello is waiting for its public-key work, which the owner may ration. */
bool quic_has_hello(const struct quic_connection *connection);
/* The message of that waiting hello. */
struct text quic_hello(const struct quic_connection *connection);
void quic_answer_hello(struct quic_connection *connection, uint64_t now);

/* Packets for one path. All but the last have the size `segment`. */
struct quic_gso_batch {
    uint8_t *bytes;
    size_t room; /* At least QUIC_LARGEST_PACKET. */
    size_t length;
    size_t segment;
    struct quic_path path;
};

/*
 * To send a burst, call quic_begin_burst(), then quic_produce() until it returns false or the
 * caller has had enough, then quic_end_burst(), which returns when the next burst is due.
 */
void quic_begin_burst(struct quic_connection *connection, uint64_t now);
bool quic_produce(struct quic_connection *connection, struct quic_gso_batch *batch);
uint64_t quic_end_burst(struct quic_connection *connection);

/* Whether every two-way stream has been sent to its end, or is abandoned or retained. */
bool quic_has_sent_all(const struct quic_connection *connection);
struct quic_traffic {
    uint64_t packets_received;
    size_t unacknowledged; /* Of streams and datagrams, whether in flight or unsent. */
};

struct quic_traffic quic_traffic(const struct quic_connection *connection);
/* Whether the peer seems to have moved, and `peer` may be about to change. */
bool quic_is_validating_peer(const struct quic_connection *connection);
/* While this is on, silence doesn't end the connection of a peer that is still there. */
void quic_keep_alive(struct quic_connection *connection, bool on);
/* Closes with an application's code. `reason` is static, or NULL if nobody is at fault. */
void quic_close(struct quic_connection *connection, uint64_t code, const char *reason);

static inline bool quic_is_one_way(int64_t stream_id) {
    return stream_id & 2;
}

/* Whether a stream was opened by this side. */
static inline bool quic_is_ours(const struct quic_stream *stream) {
    return (stream->id & 1) != stream->connection->is_client;
}

/* Whether the peer has all that was written, up to the end. */
static inline bool quic_is_delivered(const struct quic_stream *stream) {
    return stream->end_is_sent && stream->held.bytes == 0;
}

/* The limit on `prefix` plus `rest`. It varies with the path; zero if the peer takes none. */
size_t quic_largest_datagram(const struct quic_connection *connection);
/* Fails if the datagram is too large. It may still be dropped, if it has to wait long. */
bool quic_send_datagram(struct quic_connection *connection, struct text prefix, struct text rest);

enum quic_direction {
    QUIC_TWO_WAY,
    QUIC_ONE_WAY
};

/* How many more two-way streams the peer allows. */
size_t quic_vacancies(const struct quic_connection *connection);
/* Fails when the peer's limit on streams is reached. */
MUST_USE bool quic_open(struct quic_connection *connection, struct quic_stream *stream,
                        enum quic_direction direction);
/* Moves a stream that nothing was written to into `to`, whose `events` apply from then on. */
void quic_move(struct quic_stream *from, struct quic_stream *to);
/* Ends `is_retained`. The stream's `closed` event may come at once. */
void quic_stop_retaining(struct quic_stream *stream);
void quic_consume(struct quic_stream *stream, size_t count);
/* Asks the peer to send no more, and gives back the credit of what wasn't consumed. */
void quic_stop_reading(struct quic_stream *stream, uint64_t code);

/* The open stream with this ID, or NULL. */
struct quic_stream *quic_find_stream(const struct quic_connection *connection, int64_t id);
/* Whether the peer has been allowed to open the two-way stream with this ID. */
bool quic_has_granted(const struct quic_connection *connection, uint64_t id);

void quic_set_priority(struct quic_stream *stream, struct quic_priority priority);
/* How much to write now. More is accepted, but the writer must bound the excess. */
size_t quic_room(struct quic_stream *stream);
/* Whether the peer's window for the whole connection is used up. */
bool quic_is_out_of_credit(const struct quic_connection *connection);
/* Shares the slice, or copies it if it is small or borrowed. Failure fails the connection. */
void quic_write(struct quic_stream *stream, struct slice slice);
/* Some bytes must still be unsent, or the stream could seem delivered while its FIN is lost. */
void quic_end_writing(struct quic_stream *stream);
void quic_abandon_writing(struct quic_stream *stream, uint64_t code);
/* A number that changes while the peer takes this stream, or streams that it waits behind. */
uint64_t quic_progress(const struct quic_stream *stream);
