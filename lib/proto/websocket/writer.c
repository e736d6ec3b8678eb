/* What a server writes: frame headers, Close's payload, and the handshake's proof. */
#include "proto/websocket/websocket.h"

#include "edge_features.h"
#include "http/base64.h"
#include "proto/tls/digest.h"

enum {
    KEY_BYTES = 16,
    KEY_LENGTH = 24
};

void websocket_write_header(enum websocket_opcode opcode, size_t length, struct buffer *out) {
    size_t width = length < 126 ? 0 : length < 65536 ? 2 : 8;
    buffer_append_byte(out, (char)(0x80 | opcode));
    buffer_append_byte(out, (char)(width == 8 ? 127 : width == 2 ? 126 : length));
    buffer_append_integer(out, width, length);
}

size_t websocket_header_length(const char *frame) {
    return frame[1] == 127 ? 10 : frame[1] == 126 ? 4 : 2;
}

bool websocket_write_deflated(struct websocket_zlib *zlib, enum websocket_opcode opcode,
                              struct text message, struct buffer *out) {
    struct buffer compressed = buffer_growing(NULL, 0, out->memory, message.length);
    bool is_smaller = FEATURE_GZIP && websocket_deflate(zlib, out->memory, message, &compressed);
    size_t start = out->length;
    if (is_smaller) {
        websocket_write_header(opcode, compressed.length, out);
        buffer_append(out, buffer_text(&compressed));
    }
    if (is_smaller && !out->failed)
        out->data[start] |= WEBSOCKET_COMPRESSED_BIT;
    buffer_release(&compressed);
    return is_smaller;
}

void websocket_write_closure(int code, struct text reason, struct buffer *out) {
    if (code == WEBSOCKET_NO_CODE)
        return;
    buffer_append_integer(out, 2, (uint64_t)code);
    buffer_append(out, reason);
}

/* RFC 6455, section 7.4, and the three after 1011 that IANA has registered since. */
bool websocket_code_is_valid(int code) {
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

bool websocket_key_is_valid(struct text key) {
    char storage[KEY_LENGTH];
    struct buffer bytes = buffer_over(storage, sizeof storage);
    return key.length == KEY_LENGTH && base64_decode(key, &bytes) && bytes.length == KEY_BYTES;
}

bool websocket_write_accept(struct text key, struct buffer *out) {
    char storage[64];
    struct buffer input = buffer_over(storage, sizeof storage);
    buffer_append(&input, key);
    buffer_append(&input, TEXT("258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
    char digest[SHA1_SIZE];
    if (input.failed || !digest_sha1(buffer_text(&input), digest))
        return false;
    base64_encode((struct text){digest, sizeof digest}, out);
    return !out->failed;
}
