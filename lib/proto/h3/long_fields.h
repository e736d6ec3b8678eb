/*
 * Keeps from nghttp3 the fields that are too long for it. Its QPACK decoder is unusable once it has
 * met one, and the dynamic table would be lost with it.
 */
#pragma once

#include "proto/h3/prefixed_integer.h"

/* What a table's entry is called instead of its overlong name. No valid name has a space. */
#define OVERLONG_NAME "overlong name"

/* Follows the instructions of the peer's encoder stream. A zeroed filter is at the first. */
struct instruction_filter {
    struct prefixed_integer integer;
    uint64_t string_left;
    bool drops_string;
    bool is_at_value;
};

/* Whether a field section has a name or a value that is too long. A malformed one may pass. */
bool section_has_long_field(struct text section);
/*
 * Takes some of `input`, which is not empty, and returns what to give the decoder in its place. An
 * entry's overlong name is replaced. That makes the entry smaller than the peer believes, so our
 * table keeps every entry that the peer's does. The result lasts until the next call.
 */
struct text instruction_filter_next(struct instruction_filter *filter, struct text *input,
                                    size_t table_bytes);
