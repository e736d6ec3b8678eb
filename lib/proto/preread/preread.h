/* Reads what a TLS or QUIC client asks for in its hello, without taking part in the handshake. */
#pragma once

#include "proto/tls/hello.h"

enum preread_status {
    PREREAD_INCOMPLETE,
    PREREAD_DONE, /* If the bytes are no hello, the facts are all absent. */
    PREREAD_OUT_OF_MEMORY,
};

/* The texts last as long as the reader. */
struct preread_facts {
    struct text server_name;
    struct text protocols; /* ALPN's list: each name follows its length. */
    struct text version;   /* The highest that the client offers, as in "TLSv1.3". */
};

/* `message` is a whole handshake message. */
struct preread_facts preread_facts_of(struct text message);

enum {
    /* With 64 KiB each of cipher suites and extensions, no hello can be longer. */
    LONGEST_HELLO = 129 * 1024,
    LONGEST_QUIC_HELLO = 16 * 1024
};

struct tls_preread {
    struct hello_reader records;
    char start[RECORD_HEADER_SIZE];
    uint8_t start_length;
};

struct tls_preread tls_preread_of(const struct memory *memory);
/* Takes the next bytes of the stream, until it gives something other than PREREAD_INCOMPLETE. */
MUST_USE enum preread_status tls_preread_take(struct tls_preread *reader, struct text bytes,
                                              struct preread_facts *facts);
void tls_preread_release(struct tls_preread *reader);

/* A QUIC hello may come in several packets, and in pieces of any order. */
struct quic_preread {
    const struct memory *memory;
    struct crypto_stream *stream; /* NULL until a piece has come. */
};

/* Takes the client's next datagram. In a build without TLS, nothing counts as a hello. */
MUST_USE enum preread_status quic_preread_take(struct quic_preread *reader, struct text datagram,
                                               struct preread_facts *facts);
void quic_preread_release(struct quic_preread *reader);
