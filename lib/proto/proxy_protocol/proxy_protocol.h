/* The PROXY protocol, versions 1 and 2: a header that says whose connection is being relayed. */
#pragma once

#include "base/address.h"

/* Both are ADDRESS_NONE if the sender speaks for itself, or has no IP addresses to give. */
struct relayed {
    struct address source;
    struct address destination;
    struct text extensions; /* A version 2 header's TLVs, in the bytes that it was read from. */
};

enum {
    PROXY_PROTOCOL_LONGEST = 4096
};

enum proxy_protocol_status {
    PROXY_PROTOCOL_WHOLE,
    PROXY_PROTOCOL_PARTIAL, /* Only with fewer than PROXY_PROTOCOL_LONGEST bytes. */
    PROXY_PROTOCOL_MALFORMED,
};

/* `bytes` is all that has arrived. After a whole header, `bytes` is left as what follows it. */
MUST_USE enum proxy_protocol_status proxy_protocol_read(struct text *bytes,
                                                        struct relayed *relayed);

/* The value of the first TLV of a type, or absent. */
struct text proxy_protocol_find(struct text extensions, unsigned type);

/* Writes at most 107 bytes. Unless both are IP addresses, the header names neither. */
void proxy_protocol_write_v1(const struct relayed *relayed, struct buffer *out);
void proxy_protocol_write_v2(const struct relayed *relayed, struct buffer *out);
