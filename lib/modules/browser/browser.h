/* Sorting browsers into modern and ancient ones, and two workarounds for Internet Explorer. */
#pragma once

#include "base/cursor.h"
#include "config/compiler.h"

extern const struct schema browsers_schema;

/* What precedes a known browser's version in its User-Agent, or absent. */
static inline struct text browser_marker(struct text name) {
    static const char *const markers[][2] = {{"opera", "Opera"},
                                             {"msie", "MSIE"},
                                             {"gecko", "rv"},
                                             {"safari", "Safari"},
                                             {"konqueror", "Konqueror"}};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (text_equal_caseless(name, text_of(markers[i][0])))
            return text_of(markers[i][1]);
    return TEXT_NONE;
}

/* Takes up to four numbers with dots between them, as one number that sorts as they do. */
static inline uint64_t browser_take_version(struct cursor *cursor) {
    uint64_t version = 0;
    uint64_t part;
    for (uint64_t scale = 1000000; scale && cursor_number(cursor, &part); scale /= 100) {
        version += MIN(part, UINT32_MAX) * scale;
        if (!cursor_accept(cursor, '.'))
            break;
    }
    return version;
}
