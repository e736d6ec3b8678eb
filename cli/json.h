/* The little JSON that edge-cli writes itself. */
#pragma once

#include <stddef.h>

enum {
    /* A byte of text becomes at most this many. */
    JSON_GROWTH = 6
};

/*
 * Writes as much of `text` as fits, for the inside of a string, and returns how many bytes that
 * took. Bytes that are no UTF-8 become U+FFFD.
 */
size_t json_escape(char *out, size_t room, const char *text);
