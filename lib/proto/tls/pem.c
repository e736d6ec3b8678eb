/* Finding, decoding and writing PEM blocks. */
#include "proto/tls/pem.h"

#include "base/base64.h"

#define DASHES TEXT("-----")

enum {
    LINE_BYTES = 48
};

static struct text take_line(struct text *rest) {
    struct text line = text_split(rest, '\n');
    return text_trim(text_head(line, line.length - text_ends_with(line, TEXT("\r"))));
}

static bool begins(struct text line, struct text label) {
    return text_starts_with(line, TEXT("-----BEGIN ")) && text_ends_with(line, DASHES) &&
           text_ends_with(text_head(line, line.length - DASHES.length), label);
}

static bool take_contents(struct text *rest, struct buffer *der) {
    while (rest->length) {
        struct text line = take_line(rest);
        if (text_starts_with(line, TEXT("-----END ")))
            return true;
        if (line.length % 4 || !base64_decode(line, der))
            break;
    }
    der->failed = true;
    return false;
}

bool pem_take(struct text *rest, struct text label, struct buffer *der) {
    while (rest->length)
        if (begins(take_line(rest), label))
            return take_contents(rest, der);
    return false;
}

void pem_write(struct text label, struct text der, struct buffer *out) {
    buffer_format(out, "-----BEGIN %.*s-----\n", TEXT_ARGUMENTS(label));
    for (; der.length; der = text_skip(der, LINE_BYTES)) {
        base64_encode(text_head(der, LINE_BYTES), out);
        buffer_append_byte(out, '\n');
    }
    buffer_format(out, "-----END %.*s-----\n", TEXT_ARGUMENTS(label));
}
