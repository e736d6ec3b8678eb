/* The system's clocks and random bytes. */
#include "io/posix/posix.h"

#include "io/system.h"

#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_ENTROPY_AT_ONCE = 256
};

static uint64_t read_clock(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t system_now(struct io *io) {
    (void)io;
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t system_wall_time(struct io *io) {
    (void)io;
    return read_clock(CLOCK_REALTIME);
}

int system_zone_minutes(int64_t seconds) {
    time_t moment = (time_t)seconds;
    struct tm local;
    return localtime_r(&moment, &local) ? (int)(local.tm_gmtoff / 60) : 0;
}

void system_format_time(int64_t seconds, bool is_local, const char *format, struct buffer *out) {
    time_t moment = (time_t)seconds;
    struct tm parts;
    /* strftime() would take the parts of a time in GMT for local ones, and give the wrong count. */
    if (strcmp(format, "%s") == 0) {
        buffer_append_number(out, (uint64_t)seconds);
        return;
    }
    if (!(is_local ? localtime_r(&moment, &parts) : gmtime_r(&moment, &parts)))
        return;
        /* No argument follows the format, so any text is safe as one. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    out->length += strftime(out->data + out->length, out->capacity - out->length, format, &parts);
#pragma GCC diagnostic pop
}

bool system_random(struct io *io, void *bytes, size_t count) {
    (void)io;
    for (size_t done = 0; done < count; done += MOST_ENTROPY_AT_ONCE)
        if (getentropy((char *)bytes + done, MIN(count - done, MOST_ENTROPY_AT_ONCE)) < 0)
            return false;
    return true;
}
