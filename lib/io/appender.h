/*
 * Appending to files and pipes, from a thread that may wait for a disk but not for a pipe's
 * reader. Failures are negated errno values.
 */
#pragma once

#include "base/text.h"
#include "io/bell.h"

struct appender {
    int descriptor;
    bool is_regular;
};

/*
 * An empty path is standard error. Only after zero does the appender need closing. For root, a link
 * in a folder that others can write to is -ELOOP.
 */
MUST_USE int appender_open(struct appender *appender, const char *path);
/* Whether opening would work. It makes no file, which a check run as root would then own. */
MUST_USE int appender_check(const char *path);
bool appender_is_at(const struct appender *appender, const char *path);
void appender_close(struct appender *appender);

/*
 * Writes some of the lines, and returns how many bytes; zero if there is no room for now. A pipe
 * gets whole lines in pieces that no other writer can come between.
 */
MUST_USE ptrdiff_t appender_write(const struct appender *appender, struct text lines);
/* Removes the last bytes written, if they are still the end of a regular file. */
MUST_USE bool appender_take_back(const struct appender *appender, size_t count);

enum {
    MOST_AWAITED_APPENDERS = 32
};

/* Until the bell has rung or one of the appenders has room. A negative timeout is none. */
void bell_wait(const struct bell *bell, const struct appender *appenders, size_t count,
               int timeout_ms);
