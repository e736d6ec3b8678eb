/*
 * What a server and its successor say to each other. They may be of different releases, so the
 * numbers are fixed, and each side skips the kinds that it doesn't know.
 *
 * A record is its kind in one byte, its length in two, and that many bytes. It can carry one
 * descriptor.
 */
#pragma once

#include "base/text.h"

enum record_kind {
    /* From the successor, in this order. It can send RECORD_FAILED in place of any. */
    RECORD_REQUEST = 1,
    RECORD_PREPARED = 2, /* Little can fail now. It waits for RECORD_GO_AHEAD. */
    RECORD_TAKEN = 3,    /* A listener's name, for each one that it serves. */
    RECORD_STARTED = 4,
    RECORD_FAILED = 5, /* The reason. */

    /* The answer to RECORD_REQUEST. */
    RECORD_LISTENER = 16, /* A byte of LISTENER_* flags, two of how many sockets follow, a name. */
    RECORD_SOCKET = 17,
    RECORD_TICKET_KEYS = 18,
    RECORD_QUIC_KEY = 19,
    /* These two are a `struct predecessor`, newest first. The sender's own link is this socket. */
    RECORD_LINK = 20,
    RECORD_DATAGRAMS = 21,
    RECORD_END = 22,
    /*
     * A change to an upstream's server. A byte each says whether it is drained, is removed, and has
     * joined. Its address and its upstream's identity follow, each behind two bytes of length, and
     * then the numbers among its options, in eight bytes each.
     */
    RECORD_OVERRIDE = 23,

    RECORD_GO_AHEAD = 32, /* The modules have given way. */
};

enum {
    LISTENER_ADOPTED = 1,
    LISTENER_BORROWED = 2,
    LONGEST_RECORD = UINT16_MAX
};

struct record_stream {
    int socket;
    uint64_t deadline;
    int error; /* The first failure, as a negated errno value. After it, nothing is transferred. */

    /* The latest record that was received. */
    enum record_kind kind;
    struct text bytes;
    int descriptor; /* It is closed at the next record, unless it has been taken. */
    char storage[LONGEST_RECORD];
};

/* `descriptor` may be negative. */
void record_send(struct record_stream *stream, enum record_kind kind, struct text bytes,
                 int descriptor);
MUST_USE bool record_receive(struct record_stream *stream);
/* A record that lacks its descriptor fails the stream, and gives a negative number. */
MUST_USE int record_take_descriptor(struct record_stream *stream);
/* Wipes what the stream holds, and leaves the socket open. */
void record_stream_release(struct record_stream *stream);
