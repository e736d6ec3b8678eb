/* QPACK's integers (RFC 9204, 4.1.1), read from pieces of any size. */
#pragma once

#include "base/cursor.h"

/* Setting `length` to zero begins the next integer. */
struct prefixed_integer {
    uint64_t value;
    uint8_t length;
    uint8_t bytes[11]; /* More than any value of 62 bits needs. */
};

/* Takes from `input`, and says whether the integer has ended. Its first byte has `prefix` bits. */
static inline bool prefixed_integer_read(struct prefixed_integer *integer, int prefix,
                                         struct cursor *input) {
    for (int byte; (byte = cursor_next(input)) != CURSOR_END;) {
        int index = integer->length++;
        integer->bytes[index] = (uint8_t)byte;
        if (index == 0) {
            uint64_t all_ones = (1U << prefix) - 1;
            integer->value = (uint64_t)byte & all_ones;
            if (integer->value < all_ones)
                return true;
        } else if (integer->length == sizeof integer->bytes) {
            integer->value = UINT64_MAX;
            return true;
        } else {
            integer->value += (uint64_t)(byte & 0x7f) << (7 * (index - 1));
            if (!(byte & 0x80))
                return true;
        }
    }
    return false;
}
