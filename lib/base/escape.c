/* Escapes values for plain logs, for JSON and for Prometheus labels. */
#include "base/escape.h"

#include <edge/observe.h>

enum {
    DELETE = 0x7f
};

static bool is_control(unsigned char byte) {
    return byte < ' ' || byte == DELETE;
}

static size_t plain_length(struct text text) {
    size_t length = 0;
    for (; length < text.length; length++) {
        unsigned char byte = (unsigned char)text.data[length];
        if (byte < ' ' || byte >= DELETE || byte == '"' || byte == '\\')
            break;
    }
    return length;
}

/* The length of the well-formed UTF-8 sequence of several bytes that starts the text, or zero. */
static size_t sequence_length(struct text text) {
    unsigned char first = (unsigned char)text.data[0];
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    bool is_whole = first > DELETE && text.length >= length;
    return is_whole && utf8_is_valid(text_head(text, length)) ? length : 0;
}

static void write_code(struct text prefix, unsigned char byte, struct buffer *out) {
    static const char digits[] = "0123456789ABCDEF";
    buffer_append(out, prefix);
    buffer_append_byte(out, digits[byte >> 4]);
    buffer_append_byte(out, digits[byte & 0xf]);
}

/* These two escape the start of a text, and return how many of its bytes they took. */
static size_t write_for_json(struct text text, struct buffer *out) {
    size_t length = sequence_length(text);
    if (length) {
        buffer_append(out, text_head(text, length));
        return length;
    }
    if (text.data[0] == '"' || text.data[0] == '\\')
        buffer_append(out, text.data[0] == '"' ? TEXT("\\\"") : TEXT("\\\\"));
    else
        write_code(TEXT("\\u00"), (unsigned char)text.data[0], out);
    return 1;
}

static size_t write_special(struct text text, int64_t escape, struct buffer *out) {
    unsigned char byte = (unsigned char)text.data[0];
    if (escape == EDGE_ESCAPE_JSON)
        return write_for_json(text, out);
    if (escape == EDGE_ESCAPE_NONE && !is_control(byte))
        buffer_append(out, text_head(text, 1));
    else
        write_code(TEXT("\\x"), byte, out);
    return 1;
}

void escape_write(struct text value, int64_t escape, struct buffer *out) {
    if (!value.length && escape == EDGE_ESCAPE_DEFAULT)
        buffer_append_byte(out, '-');
    while (value.length) {
        size_t plain = plain_length(value);
        buffer_append(out, text_head(value, plain));
        value = text_skip(value, plain);
        if (value.length)
            value = text_skip(value, write_special(value, escape, out));
    }
}

void escape_label(struct text text, struct buffer *out) {
    while (text.length) {
        unsigned char byte = (unsigned char)text.data[0];
        size_t length = byte > DELETE ? sequence_length(text) : plain_length(text);
        if (length)
            buffer_append(out, text_head(text, length));
        else if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_format(out, "\\%c", byte == '\n' ? 'n' : byte);
        else
            write_code(TEXT("\\\\x"), byte, out);
        text = text_skip(text, MAX(length, 1));
    }
}

void escape_markup(struct text text, struct buffer *out) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        buffer_append(out, byte == '<'   ? TEXT("&lt;")
                           : byte == '>' ? TEXT("&gt;")
                           : byte == '&' ? TEXT("&amp;")
                           : byte == '"' ? TEXT("&quot;")
                                         : (struct text){&byte, 1});
    }
}
