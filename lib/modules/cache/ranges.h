/* Answering a request's conditions and ranges from a whole response. */
#pragma once

#include "exchange/exchange.h"

/* A body that can go on from any position. */
struct seekable {
    struct body body;
    void (*seek)(struct seekable *self, uint64_t position);
    bool only_forward;
};

/*
 * Turns the exchange's 200 into the 304, 206 or 416 that its request asks for, if any. `source` is
 * the response's body, or NULL if that can only be read through.
 */
enum step answer_conditions(struct exchange *exchange, struct seekable *source);
/* The same for ranges alone. It also says that they are accepted. */
enum step answer_ranges(struct exchange *exchange, struct seekable *source);

/* Where the request's first range starts, or UINT64_MAX if that is counted from the end. */
uint64_t first_range_start(const struct fields *request);
