/* Reading DER, as far as certificates need. */
#pragma once

#include "base/cursor.h"

struct der_element {
    int tag;
    struct text contents;
    struct text whole;
};

MUST_USE bool der_take(struct cursor *cursor, struct der_element *element);
MUST_USE bool der_enter(struct cursor *cursor, struct cursor *inside);

enum {
    DER_SERIAL = 0,
    DER_ISSUER = 2,
    DER_VALIDITY,
    DER_SUBJECT,
    DER_PUBLIC_KEY,
    DER_FIRST_OPTIONAL
};

/* `index` is one of those, or a later one. */
MUST_USE bool der_certificate_field(struct text der, size_t index, struct der_element *field);
