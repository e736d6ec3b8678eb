/* A server's side of WebSocket (RFC 6455) without I/O: bytes in, whole messages out. */
#pragma once

#include "proto/websocket/deflate.h"

enum websocket_opcode {
    WEBSOCKET_CONTINUATION = 0,
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
    WEBSOCKET_PONG = 10,
};

enum {
    WEBSOCKET_PROTOCOL_ERROR = 1002,
    WEBSOCKET_NO_CODE = 1005,
    WEBSOCKET_NOT_UTF8 = 1007,
    WEBSOCKET_TOO_LARGE = 1009,
    WEBSOCKET_INTERNAL_ERROR = 1011,
};

enum {
    WEBSOCKET_OPCODE_BITS = 0x0f,
    WEBSOCKET_COMPRESSED_BIT = 0x40,
    WEBSOCKET_LONGEST_HEADER = 14,
    WEBSOCKET_LONGEST_CONTROL = 125,
    WEBSOCKET_LONGEST_REASON = WEBSOCKET_LONGEST_CONTROL - 2,
    WEBSOCKET_ACCEPT_LENGTH = 28,
};

/* A reader must not be moved in memory. */
struct websocket_reader {
    struct buffer header;
    struct buffer control;
    struct buffer message;
    char header_storage[WEBSOCKET_LONGEST_HEADER];
    char control_storage[WEBSOCKET_LONGEST_CONTROL + 1];

    struct websocket_zlib *zlib; /* The owner sets this if permessage-deflate was agreed. */
    bool is_compressed;
    bool is_in_payload;
    bool is_final;
    enum websocket_opcode opcode;
    enum websocket_opcode message_opcode; /* WEBSOCKET_CONTINUATION between messages. */
    const char *mask;
    size_t length;
    size_t taken;
    struct utf8_check utf8;
};

enum websocket_result {
    WEBSOCKET_MORE,   /* All of the input has been taken. */
    WEBSOCKET_EVENT,  /* A whole message, or a control frame. */
    WEBSOCKET_FAILED, /* The event's `code` is the one to close with. Read no more. */
};

struct websocket_event {
    enum websocket_opcode opcode;
    struct text payload; /* For a Close, the reason. A NUL follows. It lasts until the next read. */
    int code;
};

void websocket_reader_init(struct websocket_reader *reader, const struct memory *memory,
                           size_t largest_message);
void websocket_reader_release(struct websocket_reader *reader);
/* Takes bytes off `input`, up to the first event. Between messages it holds no memory. */
MUST_USE enum websocket_result websocket_read(struct websocket_reader *reader, struct text *input,
                                              struct websocket_event *event);

/* Starts a frame that is a whole message. */
void websocket_write_header(enum websocket_opcode opcode, size_t length, struct buffer *out);
/* Writes a whole frame with the message compressed, or writes nothing and returns false. */
MUST_USE bool websocket_write_deflated(struct websocket_zlib *zlib, enum websocket_opcode opcode,
                                       struct text message, struct buffer *out);
/* The length of a header that websocket_write_header() wrote. */
size_t websocket_header_length(const char *frame);
/* Writes a Close frame's payload, which is empty for WEBSOCKET_NO_CODE. */
void websocket_write_closure(int code, struct text reason, struct buffer *out);
/* Whether a Close frame may carry the code. */
bool websocket_code_is_valid(int code);

/* Whether the key is 16 bytes in base64. */
bool websocket_key_is_valid(struct text key);
/* The Sec-WebSocket-Accept for a valid key. It fails in a build without SHA-1. */
MUST_USE bool websocket_write_accept(struct text key, struct buffer *out);
