/* This file alone asks for plain POSIX, because GNU's strerror_r is another function. */
#undef _GNU_SOURCE
#define _POSIX_C_SOURCE 200809L /* NOLINT: the C library chose this name. */

#include "io/error.h"

#include <errno.h>
#include <string.h>

struct error_text io_error(int code) {
    struct error_text described;
    if (strerror_r(-code, described.text, sizeof described.text) != 0)
        return (struct error_text){"unknown error"};
    return described;
}
