/* The few compiler extensions and small macros that the whole library shares. */
#pragma once

#include <stddef.h>

#if defined(__GNUC__)
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_argument) \
    __attribute__((format(printf, format_index, first_argument)))
#else
#define MUST_USE
#define PRINTF_LIKE(format_index, first_argument)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define SWAP(type, first, second) \
    do {                          \
        type swapped = (first);   \
        (first) = (second);       \
        (second) = swapped;       \
    } while (0)
