/* The calendar, without the C library's time zones and locale. */
#include "http/date.h"

#include "base/cursor.h"

enum {
    DAY = 86400,
    EPOCH_YEAR = 1970,
    EPOCH_WEEKDAY = 4,
    LAST_YEAR = 9999
};

static bool is_leap(int year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int64_t days_before_year(int year) {
    int past = year - 1;
    int leap_days_before_epoch = 477;
    return (int64_t)(year - EPOCH_YEAR) * 365 + past / 4 - past / 100 + past / 400 -
           leap_days_before_epoch;
}

static int days_before_month(int year, int month) {
    static const int days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + (month > 2 && is_leap(year));
}

struct civil_time civil_time_of(int64_t seconds) {
    seconds = MAX(0, MIN(seconds, days_before_year(LAST_YEAR + 1) * DAY - 1));
    int64_t days = seconds / DAY;
    int clock = (int)(seconds % DAY);
    struct civil_time time = {.year = EPOCH_YEAR + (int)(days / 366), .month = 1};
    while (days_before_year(time.year + 1) <= days)
        time.year++;
    int day_of_year = (int)(days - days_before_year(time.year));
    while (time.month < 12 && days_before_month(time.year, time.month + 1) <= day_of_year)
        time.month++;
    time.day = day_of_year - days_before_month(time.year, time.month) + 1;
    time.hour = clock / 3600;
    time.minute = clock / 60 % 60;
    time.second = clock % 60;
    time.weekday = (int)((days + EPOCH_WEEKDAY) % 7);
    return time;
}

bool civil_time_seconds(struct civil_time time, int64_t *seconds) {
    if (time.year < EPOCH_YEAR || time.month < 1 || time.month > 12 || time.day < 1 ||
        time.hour > 23 || time.minute > 59 || time.second > 60)
        return false;
    int day_of_year = days_before_month(time.year, time.month) + time.day - 1;
    if (day_of_year >= days_before_month(time.year, time.month + 1))
        return false;
    int clock = time.hour * 3600 + time.minute * 60 + time.second;
    *seconds = (days_before_year(time.year) + day_of_year) * DAY + clock;
    return true;
}

static struct text abbreviation(struct text all, int index) {
    return text_head(text_skip(all, (size_t)index * 3), 3);
}

struct text month_name(int month) {
    return abbreviation(TEXT("JanFebMarAprMayJunJulAugSepOctNovDec"), month - 1);
}

static void write_two_digits(int number, char after, struct buffer *out) {
    char bytes[] = {(char)('0' + number / 10), (char)('0' + number % 10), after};
    buffer_append(out, (struct text){bytes, sizeof bytes});
}

void http_date_write(int64_t seconds, struct buffer *out) {
    struct civil_time time = civil_time_of(seconds);
    buffer_append(out, abbreviation(TEXT("SunMonTueWedThuFriSat"), time.weekday));
    buffer_append(out, TEXT(", "));
    write_two_digits(time.day, ' ', out);
    buffer_append(out, month_name(time.month));
    buffer_append_byte(out, ' ');
    buffer_append_number(out, (uint64_t)time.year);
    buffer_append_byte(out, ' ');
    write_two_digits(time.hour, ':', out);
    write_two_digits(time.minute, ':', out);
    write_two_digits(time.second, ' ', out);
    buffer_append(out, TEXT("GMT"));
}

static bool read_number(struct cursor *cursor, uint64_t most, int *number) {
    uint64_t value;
    if (!cursor_number(cursor, &value) || value > most)
        return false;
    *number = (int)value;
    return true;
}

static bool read_month(struct cursor *cursor, int *month) {
    for (*month = 1; *month <= 12; ++*month)
        if (cursor_accept_text(cursor, month_name(*month)))
            return true;
    return false;
}

static bool read_clock(struct cursor *cursor, struct civil_time *time) {
    return cursor_accept(cursor, ' ') && read_number(cursor, 23, &time->hour) &&
           cursor_accept(cursor, ':') && read_number(cursor, 59, &time->minute) &&
           cursor_accept(cursor, ':') && read_number(cursor, 60, &time->second) &&
           cursor_accept(cursor, ' ');
}

/* "06 Nov 1994 08:49:37 GMT" or "06-Nov-94 08:49:37 GMT" */
static bool read_day_first(struct cursor *cursor, struct civil_time *time) {
    if (!read_number(cursor, 31, &time->day))
        return false;
    char separator = cursor_peek(cursor) == '-' ? '-' : ' ';
    if (!cursor_accept(cursor, separator) || !read_month(cursor, &time->month) ||
        !cursor_accept(cursor, separator) || !read_number(cursor, LAST_YEAR, &time->year))
        return false;
    if (separator == '-' && time->year < 100)
        time->year += time->year < 70 ? 2000 : 1900;
    return read_clock(cursor, time) && cursor_accept_text(cursor, TEXT("GMT"));
}

/* "Nov  6 08:49:37 1994" */
static bool read_month_first(struct cursor *cursor, struct civil_time *time) {
    return read_month(cursor, &time->month) && cursor_take_while(cursor, ascii_is_blank).length &&
           read_number(cursor, 31, &time->day) && read_clock(cursor, time) &&
           read_number(cursor, LAST_YEAR, &time->year);
}

bool http_date_parse(struct text text, int64_t *seconds) {
    struct cursor cursor = cursor_of(text);
    struct civil_time time;
    if (cursor_take_while(&cursor, ascii_is_letter).length < 3)
        return false;
    bool read = cursor_accept_text(&cursor, TEXT(", "))
                    ? read_day_first(&cursor, &time)
                    : cursor_accept(&cursor, ' ') && read_month_first(&cursor, &time);
    return read && cursor_at_end(&cursor) && civil_time_seconds(time, seconds);
}
