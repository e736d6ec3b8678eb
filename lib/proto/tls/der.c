/* Tags, lengths and contents. */
#include "proto/tls/der.h"

enum {
    TAG_VERSION = 0xa0
};

bool der_take(struct cursor *cursor, struct der_element *element) {
    struct text start = cursor->rest;
    element->tag = cursor_next(cursor);
    int first = cursor_next(cursor);
    uint64_t length = (uint64_t)first;
    if (first == CURSOR_END || first == 0x80 || first > 0x83 ||
        (first > 0x80 && !cursor_integer(cursor, (size_t)first - 0x80, &length)) ||
        !cursor_take(cursor, (size_t)length, &element->contents))
        return false;
    element->whole = text_head(start, start.length - cursor->rest.length);
    return true;
}

bool der_enter(struct cursor *cursor, struct cursor *inside) {
    struct der_element element;
    if (!der_take(cursor, &element))
        return false;
    *inside = cursor_of(element.contents);
    return true;
}

bool der_certificate_field(struct text der, size_t index, struct der_element *field) {
    struct cursor file = cursor_of(der);
    struct cursor certificate;
    struct cursor fields;
    if (!der_enter(&file, &certificate) || !der_enter(&certificate, &fields))
        return false;
    index += cursor_peek(&fields) == TAG_VERSION;
    for (size_t i = 0; i <= index; i++)
        if (!der_take(&fields, field))
            return false;
    return true;
}
