/* Units of time. Moments and durations are uint64_t nanoseconds, moments on a monotonic clock. */
#pragma once

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX
