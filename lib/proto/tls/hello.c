/* Reads what a ClientHello asks for and offers (RFC 8446, 4.1.2; RFC 6066, 3; RFC 7301). */
#include "proto/tls/hello.h"

#include "base/cursor.h"

enum {
    RECORD_HANDSHAKE = 22,
    MESSAGE_CLIENT_HELLO = 1,
    MESSAGE_HEADER_SIZE = 4,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_GROUPS = 10,
    EXTENSION_SIGNATURE_SCHEMES = 13,
    EXTENSION_ALPN = 16,
    EXTENSION_TICKET = 35,
    EXTENSION_EARLY_DATA = 42,
    EXTENSION_VERSIONS = 43,
    NAME_TYPE_HOST = 0,
};

static bool take_last_vector(struct cursor *cursor, size_t width, struct text *vector) {
    return cursor_vector(cursor, width, vector) && cursor_at_end(cursor);
}

static bool is_visible(int byte) {
    return byte > ' ' && byte < 0x7f;
}

static bool parse_server_name(struct text extension, struct text *name) {
    struct cursor cursor = cursor_of(extension);
    struct text list;
    if (!take_last_vector(&cursor, 2, &list))
        return false;
    cursor = cursor_of(list);
    if (!cursor_accept(&cursor, NAME_TYPE_HOST) || !take_last_vector(&cursor, 2, name))
        return false;
    cursor = cursor_of(*name);
    cursor_take_while(&cursor, is_visible);
    return cursor_at_end(&cursor) && name->length > 0 && name->length <= SERVER_NAME_LIMIT;
}

static bool parse_protocols(struct text extension, struct text *list) {
    struct cursor cursor = cursor_of(extension);
    if (!take_last_vector(&cursor, 2, list))
        return false;
    cursor = cursor_of(*list);
    do {
        struct text name;
        if (!cursor_vector(&cursor, 1, &name) || name.length == 0)
            return false;
    } while (!cursor_at_end(&cursor));
    return true;
}

static bool parse_codes(struct text extension, size_t width, struct text *list) {
    struct cursor cursor = cursor_of(extension);
    return !list->data && take_last_vector(&cursor, width, list);
}

static bool parse_extension(struct cursor *cursor, struct hello *hello) {
    uint64_t type = 0;
    struct text body;
    if (!cursor_integer(cursor, 2, &type) || !cursor_vector(cursor, 2, &body))
        return false;
    if (type == EXTENSION_SERVER_NAME)
        return !hello->server_name.data && parse_server_name(body, &hello->server_name);
    if (type == EXTENSION_ALPN)
        return !hello->protocols.data && parse_protocols(body, &hello->protocols);
    if (type == EXTENSION_GROUPS)
        return parse_codes(body, 2, &hello->groups);
    if (type == EXTENSION_SIGNATURE_SCHEMES)
        return parse_codes(body, 2, &hello->signature_schemes);
    if (type == EXTENSION_VERSIONS)
        return parse_codes(body, 1, &hello->versions);
    if (type == EXTENSION_TICKET)
        hello->ticket = body;
    hello->has_early_data |= type == EXTENSION_EARLY_DATA;
    return true;
}

/* The version, the random bytes, the session ID, the ciphers and the compression methods. */
static bool take_fixed_part(struct cursor *cursor, struct hello *hello) {
    struct text skipped;
    return cursor_take(cursor, VERSION_AND_RANDOM_SIZE, &skipped) &&
           cursor_vector(cursor, 1, &skipped) && cursor_vector(cursor, 2, &hello->suites) &&
           cursor_vector(cursor, 1, &skipped);
}

bool hello_parse(struct text message, struct hello *hello) {
    *hello = (struct hello){0};
    struct cursor cursor = cursor_of(message);
    struct text body;
    if (!cursor_accept(&cursor, MESSAGE_CLIENT_HELLO) || !take_last_vector(&cursor, 3, &body))
        return false;

    cursor = cursor_of(body);
    struct text extensions = TEXT_NONE;
    if (!take_fixed_part(&cursor, hello) ||
        (!cursor_at_end(&cursor) && !take_last_vector(&cursor, 2, &extensions)))
        return false;

    for (cursor = cursor_of(extensions); !cursor_at_end(&cursor);) {
        if (!parse_extension(&cursor, hello))
            return false;
    }
    return true;
}

bool hello_offers(struct text protocols, struct text name) {
    struct cursor cursor = cursor_of(protocols);
    for (struct text offered; cursor_vector(&cursor, 1, &offered);) {
        if (text_equal(offered, name))
            return true;
    }
    return false;
}

bool hello_has_code(struct text list, unsigned code) {
    struct cursor cursor = cursor_of(list);
    for (uint64_t offered; cursor_integer(&cursor, 2, &offered);)
        if (offered == code)
            return true;
    return false;
}

/* A hello with post-quantum shares and a ticket is about 2 KB, so one record's worth is plenty. */
struct hello_reader hello_reader_of(const struct memory *memory) {
    return (struct hello_reader){
        .record = buffer_growing(NULL, 0, memory, RECORD_HEADER_SIZE + TLS_RECORD_SIZE)};
}

void hello_reader_release(struct hello_reader *reader) {
    buffer_release(&reader->record);
}

bool hello_reader_take_header(struct hello_reader *reader, struct text *input) {
    reader->header[reader->header_length++] = input->data[0];
    *input = text_skip(*input, 1);
    if (reader->header_length < RECORD_HEADER_SIZE)
        return false;
    reader->header_length = 0;
    reader->fragment_left = (size_t)(uint8_t)reader->header[3] << 8 | (uint8_t)reader->header[4];
    return true;
}

static enum hello_progress take_header_byte(struct hello_reader *reader, struct text *input) {
    bool is_whole = hello_reader_take_header(reader, input);
    if (reader->header[0] != RECORD_HANDSHAKE)
        return reader->record.length == 0 ? HELLO_NOT_TLS : HELLO_MALFORMED;
    if (!is_whole)
        return HELLO_INCOMPLETE;

    if (reader->record.length == 0)
        buffer_append(&reader->record, (struct text){reader->header, RECORD_HEADER_SIZE});
    if (reader->fragment_left > reader->record.limit - reader->record.length)
        return HELLO_TOO_LARGE;
    return reader->fragment_left > 0 ? HELLO_INCOMPLETE : HELLO_MALFORMED;
}

/* The message must end where a record does. */
static enum hello_progress end_record(struct buffer *record) {
    struct text message = text_skip(buffer_text(record), RECORD_HEADER_SIZE);
    struct cursor cursor = cursor_of(text_skip(message, 1));
    uint64_t length = 0;
    if (!cursor_integer(&cursor, 3, &length))
        return HELLO_INCOMPLETE;
    if (RECORD_HEADER_SIZE + MESSAGE_HEADER_SIZE + length > record->limit)
        return HELLO_TOO_LARGE;
    if (cursor.rest.length != length)
        return cursor.rest.length < length ? HELLO_INCOMPLETE : HELLO_MALFORMED;

    record->data[3] = (char)(message.length >> 8);
    record->data[4] = (char)message.length;
    return HELLO_COMPLETE;
}

static enum hello_progress take_fragment(struct hello_reader *reader, struct text *input) {
    struct text piece = text_head(*input, reader->fragment_left);
    *input = text_skip(*input, piece.length);
    reader->fragment_left -= piece.length;
    buffer_append(&reader->record, piece);
    if (reader->record.failed)
        return HELLO_OUT_OF_MEMORY;
    return reader->fragment_left > 0 ? HELLO_INCOMPLETE : end_record(&reader->record);
}

enum hello_progress hello_reader_take(struct hello_reader *reader, struct text *input) {
    enum hello_progress progress = HELLO_INCOMPLETE;
    while (progress == HELLO_INCOMPLETE && input->length > 0)
        progress = reader->fragment_left > 0 ? take_fragment(reader, input)
                                             : take_header_byte(reader, input);
    return progress;
}
