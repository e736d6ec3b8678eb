/* Escaping text for JSON. */
#include "json.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 sequence that `text` starts with, or zero if it is invalid. */
static size_t sequence_length(const unsigned char *text) {
    size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    unsigned long code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    static const unsigned long least[] = {[2] = 0x80, 0x800, 0x10000};
    bool is_valid = *text >= 0xc2 && *text <= 0xf4 && code >= least[length] && code <= 0x10ffff &&
                    (code < 0xd800 || code > 0xdfff);
    return is_valid ? length : 0;
}

size_t json_escape(char *out, size_t room, const char *text) {
    size_t used = 0;
    for (const unsigned char *byte = (const unsigned char *)text;
         *byte && used + JSON_GROWTH < room;) {
        size_t length = *byte >= 0x80 ? sequence_length(byte) : *byte >= ' ';
        if (*byte == '"' || *byte == '\\')
            out[used++] = '\\';
        memcpy(out + used, byte, length);
        used += length ? length
                       : (size_t)snprintf(out + used, room - used, "\\u%04x",
                                          *byte < ' ' ? *byte : 0xfffdU);
        byte += length ? length : 1;
    }
    return used;
}
