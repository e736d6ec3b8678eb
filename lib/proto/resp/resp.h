/* RESP2, the protocol of Valkey and Redis, as a client speaks it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum resp_status {
    RESP_WHOLE,
    RESP_PARTIAL,
    RESP_INVALID
};

/* One element of a reply. An array's elements follow it. */
struct resp_item {
    enum {
        RESP_NULL,
        RESP_STRING,
        RESP_ERROR,
        RESP_INTEGER,
        RESP_ARRAY
    } kind;
    struct text text; /* A string's or an error's bytes, or an integer's digits and sign. */
    uint64_t count;   /* Of an array's elements. */
};

/* The cursor moves only if the item is whole. */
MUST_USE enum resp_status resp_take(struct cursor *cursor, struct resp_item *item);

/* Finds where a reply ends, reading each item once. It starts zeroed. */
struct resp_scanner {
    size_t length;    /* Of the items so far, and at last of the reply. */
    uint64_t pending; /* How many items follow the next one. */
};

/* `bytes` is all that has arrived of the reply, so it grows from one call to the next. */
MUST_USE enum resp_status resp_scan(struct resp_scanner *scanner, struct text bytes);

void resp_write_command(const struct text *words, size_t count, struct buffer *out);

/* A cluster's answer that another node has the keys. */
struct resp_redirect {
    struct text host; /* Empty for the host that answered. */
    uint16_t port;
    bool is_temporary; /* The next command needs ASKING before it. */
};

/* False for any other error. */
MUST_USE bool resp_read_redirect(struct text error, struct resp_redirect *redirect);
