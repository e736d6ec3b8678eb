/*
 * permessage-deflate (RFC 7692). Neither side keeps its context between messages, so a connection
 * holds no compressor, one compressed message can go to many clients, and no message's size tells
 * anything about another's text.
 */
#pragma once

#include "base/buffer.h"

/* Takes the first offer in a Sec-WebSocket-Extensions value that can be served, and answers it. */
MUST_USE bool websocket_accept_deflate(struct text offers, struct buffer *answer);

/* zlib's state, which one thread uses for all of its connections. It starts zeroed. */
struct websocket_zlib {
    struct z_stream_s *deflater;
    struct z_stream_s *inflater;
};

/* The rest is only in a build with zlib. */

void websocket_zlib_release(struct websocket_zlib *zlib, const struct memory *memory);

/* Appends the compressed message. False if it is better sent as it is, or memory is out. */
MUST_USE bool websocket_deflate(struct websocket_zlib *zlib, const struct memory *memory,
                                struct text message, struct buffer *out);
/*
 * Appends the message and a NUL that `length` doesn't count, within the limit of `out`. Returns
 * zero, or the code to close with.
 */
MUST_USE int websocket_inflate(struct websocket_zlib *zlib, const struct memory *memory,
                               struct text compressed, struct buffer *out);
