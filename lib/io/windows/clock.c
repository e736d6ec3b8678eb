/* The system's clocks and random bytes. */
#include "io/windows/win32.h"

#include "io/system.h"

#include <bcrypt.h>
#include <time.h>

#define TICKS_BEFORE_1970 INT64_C(116444736000000000)

enum {
    NANOSECONDS_PER_TICK = 100,
    TICKS_PER_SECOND = 10000000
};

uint64_t win32_time_to_unix(int64_t ticks) {
    return ticks > TICKS_BEFORE_1970 ? (uint64_t)(ticks - TICKS_BEFORE_1970) * NANOSECONDS_PER_TICK
                                     : 0;
}

int64_t win32_time_from_seconds(int64_t seconds) {
    return seconds * TICKS_PER_SECOND + TICKS_BEFORE_1970;
}

uint64_t system_now(struct io *io) {
    (void)io;
    LARGE_INTEGER counter;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t count = (uint64_t)counter.QuadPart;
    uint64_t rate = (uint64_t)frequency.QuadPart;
    return count / rate * SECOND + count % rate * SECOND / rate;
}

uint64_t system_wall_time(struct io *io) {
    (void)io;
    FILETIME time;
    GetSystemTimePreciseAsFileTime(&time);
    return win32_time_to_unix((int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

int system_zone_minutes(int64_t seconds) {
    struct tm local;
    return _localtime64_s(&local, &seconds) == 0 ? (int)((_mkgmtime64(&local) - seconds) / 60) : 0;
}

/* The conversions of C99 that stand for a row of older ones. */
static const char *spelled_out(char conversion) {
    static const char *const rows[] = {
        "c%a %b %e %H:%M:%S %Y", "D%m/%d/%y", "F%Y-%m-%d", "h%b",      "n\n",
        "r%I:%M:%S %p",          "R%H:%M",    "t\t",       "T%H:%M:%S"};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i][0] == conversion)
            return rows[i] + 1;
    return NULL;
}

struct moment {
    struct tm parts;
    int64_t seconds;
    bool is_local;
};

/* One C runtime knows only C89's conversions, and the other ends the process at an unknown one. */
static void convert(const struct moment *moment, char conversion, struct buffer *out) {
    const struct tm *parts = &moment->parts;
    char text[128];
    if (conversion == 's') {
        buffer_append_number(out, (uint64_t)moment->seconds);
    } else if (conversion == 'e') {
        buffer_format(out, "%2d", parts->tm_mday);
    } else if (conversion == 'u') {
        buffer_format(out, "%d", parts->tm_wday ? parts->tm_wday : 7);
    } else if (conversion == 'z') {
        int minutes = moment->is_local ? system_zone_minutes(moment->seconds) : 0;
        buffer_format(out, "%c%02d%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60,
                      abs(minutes) % 60);
    } else if (conversion == 'Z' && !moment->is_local) {
        buffer_append(out, TEXT("GMT"));
    } else if (strchr("aAbBdHIjmMpSUwWxXyYZ%", conversion)) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        size_t length = strftime(text, sizeof text, (char[]){'%', conversion, '\0'}, parts);
#pragma GCC diagnostic pop
        buffer_append(out, (struct text){text, length});
    } else {
        buffer_format(out, "%%%c", conversion);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): nothing that is spelled out needs spelling out again. */
static void format_moment(const struct moment *moment, const char *format, struct buffer *out) {
    for (; *format; format++) {
        if (*format != '%' || !format[1])
            buffer_append_byte(out, *format);
        else if (spelled_out(*++format))
            format_moment(moment, spelled_out(*format), out);
        else
            convert(moment, *format, out);
    }
}

void system_format_time(int64_t seconds, bool is_local, const char *format, struct buffer *out) {
    struct moment moment = {.seconds = seconds, .is_local = is_local};
    if (seconds < 0 || (is_local ? _localtime64_s : _gmtime64_s)(&moment.parts, &seconds) != 0)
        return;
    struct buffer room = buffer_over(out->data + out->length, out->capacity - out->length);
    format_moment(&moment, format, &room);
    out->length += room.failed ? 0 : room.length;
}

bool system_random(struct io *io, void *bytes, size_t count) {
    (void)io;
    return count <= ULONG_MAX &&
           BCryptGenRandom(NULL, bytes, (ULONG)count, BCRYPT_USE_SYSTEM_PREFERRED_RNG) >= 0;
}
