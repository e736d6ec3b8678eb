/* Holds a flow of bytes to a rate, and lets it run one second's worth ahead. */
#pragma once

#include "base/compiler.h"
#include "base/duration.h"

#include <stdint.h>

/* Up to this rate, a second's worth in nanoseconds fits in 64 bits. */
#define HIGHEST_THROTTLED_RATE UINT64_C(10000000000)

struct throttle {
    uint64_t rate; /* Bytes a second. Zero for no limit. */
    uint64_t due;  /* When the bytes so far will have been paid for. */
};

/* Bytes move in portions of a twentieth of a second at least, which keeps packets large. */
static inline uint64_t throttle_resumes_at(const struct throttle *throttle) {
    uint64_t portion = MAX(SECOND / 20, (SECOND + throttle->rate - 1) / throttle->rate);
    return MAX(throttle->due + portion, SECOND) - SECOND;
}

/* How many bytes may move now. */
static inline uint64_t throttle_allowance(const struct throttle *throttle, uint64_t now) {
    if (!throttle->rate)
        return UINT64_MAX;
    if (now < throttle_resumes_at(throttle))
        return 0;
    return (now + SECOND - MAX(throttle->due, now)) * throttle->rate / SECOND;
}

/* `bytes` may exceed the allowance, as a datagram does that can't be split. */
static inline void throttle_spend(struct throttle *throttle, uint64_t now, uint64_t bytes) {
    if (throttle->rate)
        throttle->due = MAX(throttle->due, now) + bytes * SECOND / throttle->rate;
}
