/* HTTP dates, from and to seconds since 1970. */
#pragma once

#include "base/buffer.h"

enum {
    HTTP_DATE_LENGTH = 29
};

struct civil_time {
    int year, month, day; /* Months and days count from 1. */
    int hour, minute, second;
    int weekday; /* Sunday is 0. */
};

/* In UTC, and clamped to the years 1970 to 9999. */
struct civil_time civil_time_of(int64_t seconds);
/* False for a date that is before 1970, or isn't in the calendar. */
MUST_USE bool civil_time_seconds(struct civil_time time, int64_t *seconds);
struct text month_name(int month);

/* "Sun, 06 Nov 1994 08:49:37 GMT" */
void http_date_write(int64_t seconds, struct buffer *out);
/* Takes the two obsolete forms too, as RFC 9110 requires. */
MUST_USE bool http_date_parse(struct text text, int64_t *seconds);
