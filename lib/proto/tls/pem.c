/* Finding, decoding and writing PEM blocks. */
#include "proto/tls/pem.h"

#include "http/base64.h"

#define DASHES TEXT("-----")

enum {
    LINE_BYTES = 48
};

/* Gives what comes before the mark, and leaves what comes after it. Absent if there is no mark. */
static struct text take_until(struct text *rest, struct text mark) {
    struct text start = *rest;
    for (; rest->length; *rest = text_skip(*rest, 1)) {
        if (text_starts_with(*rest, mark)) {
            struct text before = text_head(start, start.length - rest->length);
            *rest = text_skip(*rest, mark.length);
            return before;
        }
    }
    return TEXT_NONE;
}

/* Leaves `rest` inside the block, and gives its whole label. */
static struct text find_block(struct text *rest, struct text label) {
    while (take_until(rest, TEXT("-----BEGIN ")).data) {
        struct text found = take_until(rest, DASHES);
        if (text_ends_with(found, label))
            return found;
    }
    return TEXT_NONE;
}

static bool decode(struct text contents, struct buffer *der) {
    char storage[64];
    struct buffer line = buffer_over(storage, sizeof storage);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < contents.length; i++) {
        if (!text_contains(TEXT(" \t\r\n"), contents.data[i]))
            buffer_append_byte(&line, contents.data[i]);
        if (line.length == sizeof storage) {
            is_valid = base64_decode(buffer_text(&line), der);
            buffer_clear(&line);
        }
    }
    is_valid = is_valid && line.length % 4 == 0 && base64_decode(buffer_text(&line), der);
    memory_wipe(storage, sizeof storage);
    return is_valid;
}

bool pem_take(struct text *rest, struct text label, struct buffer *der) {
    if (!find_block(rest, label).data)
        return false;
    struct text contents = take_until(rest, TEXT("-----END "));
    if (contents.data && decode(contents, der))
        return true;
    der->failed = true;
    return false;
}

bool pem_is_encrypted(struct text text, struct text label) {
    if (text_starts_with(find_block(&text, label), TEXT("ENCRYPTED")))
        return true;
    struct text contents = take_until(&text, TEXT("-----END "));
    return take_until(&contents, TEXT("Proc-Type: 4,ENCRYPTED")).data != NULL;
}

void pem_write(struct text label, struct text der, struct buffer *out) {
    buffer_format(out, "-----BEGIN %.*s-----\n", TEXT_ARGUMENTS(label));
    for (; der.length; der = text_skip(der, LINE_BYTES)) {
        base64_encode(text_head(der, LINE_BYTES), out);
        buffer_append_byte(out, '\n');
    }
    buffer_format(out, "-----END %.*s-----\n", TEXT_ARGUMENTS(label));
}
