/* HTTP/3's frames (RFC 9114, 7), read from pieces of any size. */
#pragma once

#include "base/buffer.h"

enum h3_frame_type {
    H3_DATA = 0x0,
    H3_HEADERS = 0x1,
    H3_CANCEL_PUSH = 0x3,
    H3_SETTINGS = 0x4,
    H3_GOAWAY = 0x7,
    H3_MAX_PUSH_ID = 0xd,
    H3_PRIORITY_UPDATE = 0xf0700,
    H3_PUSH_PRIORITY_UPDATE = 0xf0701,
};

/* WebTransport's streams begin with one of these types. */
enum {
    H3_WEBTRANSPORT_TWO_WAY = 0x41,
    H3_WEBTRANSPORT_ONE_WAY = 0x54
};

enum {
    LONGEST_VARINT = 8,
    LONGEST_FRAME_HEADER = 2 * LONGEST_VARINT
};

/* A zeroed reader is between two numbers. */
struct varint_reader {
    uint64_t value;
    uint8_t missing;
};

/* Takes from `input`, and says whether `value` is now whole. */
MUST_USE bool varint_read(struct varint_reader *reader, struct text *input);
void varint_write(struct buffer *out, uint64_t value);

/* A zeroed reader is between two frames. */
struct frame_reader {
    struct varint_reader number;
    uint64_t type;
    uint64_t left; /* Bytes of the payload still to come. */
    enum {
        FRAME_AT_TYPE,
        FRAME_AT_LENGTH,
        FRAME_AT_PAYLOAD
    } stage;
};

enum frame_event {
    FRAME_WANTS_MORE,
    FRAME_BEGUN,
    FRAME_PIECE, /* After a frame's last piece, which may be empty, `left` is zero. */
};

MUST_USE enum frame_event frame_read(struct frame_reader *reader, struct text *input,
                                     struct text *piece);
bool frame_is_between(const struct frame_reader *reader);
/* Whether HTTP/3 defines the type, or forbids it as HTTP/2's. Frames of other types are skipped. */
bool frame_type_is_known(uint64_t type);
