/* Messages for the negated errno values that this folder's calls return. */
#pragma once

#include <errno.h>
#include <stdbool.h>

struct error_text {
    char text[256]; /* A failed TLS handshake, with its advice, has the longest message. */
};

/* By value, so that `io_error(code).text` can be an argument of a log call on any thread. */
struct error_text io_error(int code);
/* Whether this process or machine has run out of something, which says nothing about a peer. */
static inline bool error_is_shortage(int code) {
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -ENOBUFS;
}
