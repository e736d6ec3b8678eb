/* Reading an expiry, and working out its dates. */
#include "http/expiry.h"

#include "base/cursor.h"

#define DAY INT64_C(86400)
#define YEAR (365 * DAY)
#define LONGEST_TIME (1000 * YEAR)
/* nginx's "max": the end of 2037, which a 32-bit clock can still hold. */
#define LATEST_DATE INT64_C(2145916555)

/* Units come largest first, each at most once. A number with none is seconds. */
static bool read_seconds(struct cursor cursor, int64_t *seconds) {
    static const struct {
        char letter;
        int64_t seconds;
    } units[] = {{'y', YEAR}, {'M', 30 * DAY}, {'w', 7 * DAY}, {'d', DAY},
                 {'h', 3600}, {'m', 60},       {'s', 1}};
    *seconds = 0;
    for (size_t unit = 0;; unit++) {
        uint64_t count;
        if (!cursor_number(&cursor, &count))
            return false;
        int letter = cursor_at_end(&cursor) ? 's' : cursor_next(&cursor);
        while (unit < COUNT_OF(units) && units[unit].letter != letter)
            unit++;
        if (unit == COUNT_OF(units) || count > (uint64_t)(LONGEST_TIME / units[unit].seconds))
            return false;
        *seconds += (int64_t)count * units[unit].seconds;
        cursor_take_while(&cursor, ascii_is_blank);
        if (cursor_at_end(&cursor))
            return true;
    }
}

bool expiry_parse(struct text written, bool from_modified, struct expiry *expiry) {
    static const struct text words[] = {[EXPIRY_OFF] = TEXT_INIT("off"),
                                        [EXPIRY_EPOCH] = TEXT_INIT("epoch"),
                                        [EXPIRY_MAX] = TEXT_INIT("max")};
    for (size_t kind = 0; !from_modified && kind < COUNT_OF(words); kind++) {
        *expiry = (struct expiry){.kind = (enum expiry_kind)kind};
        if (text_equal(written, words[kind]))
            return true;
    }
    struct cursor cursor = cursor_of(written);
    if (cursor_accept(&cursor, '@')) {
        expiry->kind = EXPIRY_DAILY;
        return !from_modified && read_seconds(cursor, &expiry->seconds) && expiry->seconds <= DAY;
    }
    bool is_past = !cursor_accept(&cursor, '+') && cursor_accept(&cursor, '-');
    expiry->kind = from_modified ? EXPIRY_AFTER_MODIFIED : EXPIRY_AFTER_NOW;
    if (!read_seconds(cursor, &expiry->seconds))
        return false;
    expiry->seconds = is_past ? -expiry->seconds : expiry->seconds;
    return true;
}

struct freshness expiry_apply(struct expiry expiry, int64_t now, int64_t modified) {
    if (expiry.kind == EXPIRY_EPOCH)
        return (struct freshness){1, -1};
    if (expiry.kind == EXPIRY_MAX)
        return (struct freshness){LATEST_DATE, 10 * YEAR};
    int64_t start = expiry.kind == EXPIRY_AFTER_MODIFIED && expiry.seconds ? modified : now;
    if (expiry.kind == EXPIRY_DAILY)
        start = now - now % DAY + (expiry.seconds <= now % DAY ? DAY : 0);
    int64_t expires = start + expiry.seconds;
    return (struct freshness){expires, expiry.seconds < 0 ? -1 : expires - now};
}
