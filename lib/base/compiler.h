/* The few compiler extensions and small macros that the whole library shares. */
#pragma once

#include <stddef.h>

/* To GCC, "printf" means the system's, and the old C runtime of Windows lacks C99's formats. */
#if defined(__clang__)
#define PRINTF_DIALECT printf
#else
#define PRINTF_DIALECT gnu_printf
#endif

#if defined(__GNUC__)
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_argument) \
    __attribute__((format(PRINTF_DIALECT, format_index, first_argument)))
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
