/* Reading a client's offers of permessage-deflate. */
#include "proto/websocket/deflate.h"

enum parameter {
    SERVER_NO_CONTEXT = 1 << 0,
    CLIENT_NO_CONTEXT = 1 << 1,
    SERVER_WINDOW = 1 << 2,
    CLIENT_WINDOW = 1 << 3,
};

/* Like text_split(), but a separator inside a quoted string doesn't count. */
static struct text split_unquoted(struct text *rest, char separator) {
    size_t length = 0;
    for (bool is_quoted = false; length < rest->length; length++) {
        char byte = rest->data[length];
        if (byte == separator && !is_quoted)
            break;
        length += is_quoted && byte == '\\';
        is_quoted = is_quoted != (byte == '"');
    }
    struct text item = text_head(*rest, length);
    *rest = text_skip(*rest, length + 1);
    return text_trim(item);
}

/* Returns zero unless the value is a number from 8 to 15, with or without quotes. */
static int window_bits(struct text value) {
    static const char *const numbers[] = {"8", "9", "10", "11", "12", "13", "14", "15"};
    if (value.length > 2 && value.data[0] == '"' && value.data[value.length - 1] == '"')
        value = (struct text){value.data + 1, value.length - 2};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (text_equal(value, text_of(numbers[i])))
            return 8 + (int)i;
    return 0;
}

/* Returns zero for a parameter that is unknown, malformed, or can't be served. */
static enum parameter read_parameter(struct text parameter) {
    bool has_value = text_find(parameter, '=') < parameter.length;
    struct text name = text_trim(text_split(&parameter, '='));
    int bits = window_bits(text_trim(parameter));
    if (text_equal_caseless(name, TEXT("server_no_context_takeover")))
        return has_value ? 0 : SERVER_NO_CONTEXT;
    if (text_equal_caseless(name, TEXT("client_no_context_takeover")))
        return has_value ? 0 : CLIENT_NO_CONTEXT;
    if (text_equal_caseless(name, TEXT("client_max_window_bits")))
        return !has_value || bits ? CLIENT_WINDOW : 0;
    /* One compressed message goes to every subscriber, so all must take the largest window. */
    return text_equal_caseless(name, TEXT("server_max_window_bits")) && bits == 15 ? SERVER_WINDOW
                                                                                   : 0;
}

static bool accept_offer(struct text offer, struct buffer *answer) {
    if (!text_equal_caseless(split_unquoted(&offer, ';'), TEXT("permessage-deflate")))
        return false;
    unsigned seen = 0;
    while (offer.length) {
        enum parameter parameter = read_parameter(split_unquoted(&offer, ';'));
        if (!parameter || (seen & parameter))
            return false;
        seen |= parameter;
    }
    buffer_append(answer, TEXT("permessage-deflate; server_no_context_takeover; "
                               "client_no_context_takeover"));
    if (seen & SERVER_WINDOW)
        buffer_append(answer, TEXT("; server_max_window_bits=15"));
    return true;
}

bool websocket_accept_deflate(struct text offers, struct buffer *answer) {
    while (offers.length)
        if (accept_offer(split_unquoted(&offers, ','), answer))
            return true;
    return false;
}
