/*
 * Opening a client's Initial packets (RFC 9001, 5; RFC 9369) and joining their CRYPTO frames.
 * Anyone can derive the keys, so the packets' tags prove nothing and are left for the server to
 * check.
 */
#include "proto/preread/preread.h"

#include "base/cursor.h"
#include "edge_features.h"
#include "proto/tls/block_cipher.h"
#include "proto/tls/digest.h"

enum {
    LONG_HEADER = 0x80,
    TAG_SIZE = 16,
    NONCE_SIZE = 12,
    LONGEST_PACKET_NUMBER = 4,
    FIRST_COUNTER = 2, /* GCM keeps the first block of its key stream for the tag. */
    FRAME_PADDING = 0,
    FRAME_PING = 1,
    FRAME_CRYPTO = 6
};

static const struct version {
    uint32_t number;
    unsigned initial_type;
    struct text label_prefix;
    struct text salt;
} versions[] = {
    {1, 0, TEXT_INIT("quic "),
     TEXT_INIT("\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a")},
    {0x6b3343cf, 1, TEXT_INIT("quicv2 "),
     TEXT_INIT("\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9")},
};

struct crypto_stream {
    size_t joined; /* The bytes before this offset have all come. */
    uint8_t has_come[LONGEST_QUIC_HELLO / 8];
    char bytes[LONGEST_QUIC_HELLO];
};

struct packet {
    const struct version *version;
    uint8_t flags;
    bool is_initial;
    struct text destination;
    struct text protected; /* The packet's number, its frames and its tag. */
};

struct initial_keys {
    char key[SHA256_SIZE];
    char nonce[SHA256_SIZE];
    char header_key[SHA256_SIZE];
};

static bool take_number(struct cursor *cursor, uint64_t *number) {
    if (cursor_at_end(cursor))
        return false;
    size_t width = (size_t)1 << (cursor_peek(cursor) >> 6);
    if (!cursor_integer(cursor, width, number))
        return false;
    *number &= UINT64_MAX >> (66 - 8 * width);
    return true;
}

static bool take_counted(struct cursor *cursor, struct text *bytes) {
    uint64_t length;
    return take_number(cursor, &length) && length <= cursor->rest.length &&
           cursor_take(cursor, (size_t)length, bytes);
}

/* False for anything but a long-header packet of a version that we know. */
static bool take_packet(struct cursor *cursor, struct packet *packet) {
    uint64_t flags;
    uint64_t number;
    struct text skipped;
    if (!cursor_integer(cursor, 1, &flags) || !(flags & LONG_HEADER) ||
        !cursor_integer(cursor, 4, &number))
        return false;
    *packet = (struct packet){.flags = (uint8_t)flags};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].number == number)
            packet->version = &versions[i];
    packet->is_initial = packet->version && (flags >> 4 & 3) == packet->version->initial_type;
    return packet->version && cursor_vector(cursor, 1, &packet->destination) &&
           cursor_vector(cursor, 1, &skipped) &&
           (!packet->is_initial || take_counted(cursor, &skipped)) &&
           take_counted(cursor, &packet->protected) &&
           packet->protected.length >= LONGEST_PACKET_NUMBER + TAG_SIZE;
}

static bool hmac(struct text key, const struct text *parts, size_t count, char out[SHA256_SIZE]) {
#if FEATURE_TLS
    return digest_hmac(key, parts, count, out);
#else
    (void)key, (void)parts, (void)count;
    memset(out, 0, SHA256_SIZE);
    return false;
#endif
}

/* TLS 1.3's HKDF-Expand-Label, for an output of one block and no context. */
static bool expand(const char secret[SHA256_SIZE], struct text prefix, struct text label,
                   size_t length, char out[SHA256_SIZE]) {
    const char lengths[] = {0, (char)length,
                            (char)(strlen("tls13 ") + prefix.length + label.length)};
    const struct text parts[] = {
        {lengths, sizeof lengths}, TEXT("tls13 "), prefix, label, TEXT("\0\1")};
    return hmac((struct text){secret, SHA256_SIZE}, parts, COUNT_OF(parts), out);
}

static bool derive_keys(const struct packet *packet, struct initial_keys *keys) {
    struct text prefix = packet->version->label_prefix;
    char common[SHA256_SIZE];
    char client[SHA256_SIZE];
    return hmac(packet->version->salt, &packet->destination, 1, common) &&
           expand(common, TEXT(""), TEXT("client in"), SHA256_SIZE, client) &&
           expand(client, prefix, TEXT("key"), CIPHER_BLOCK_SIZE, keys->key) &&
           expand(client, prefix, TEXT("iv"), NONCE_SIZE, keys->nonce) &&
           expand(client, prefix, TEXT("hp"), CIPHER_BLOCK_SIZE, keys->header_key);
}

/* Works the packet's number into the nonce, and gives the encrypted frames that follow it. */
static bool unmask(const struct memory *memory, const struct packet *packet,
                   struct initial_keys *keys, struct text *frames) {
    uint8_t mask[CIPHER_BLOCK_SIZE];
    memcpy(mask, packet->protected.data + LONGEST_PACKET_NUMBER, sizeof mask);
    struct block_cipher *cipher = block_cipher_new(memory, (const uint8_t *)keys->header_key);
    bool has_mask = cipher && block_cipher_apply(cipher, CIPHER_ENCRYPT, mask);
    block_cipher_free(cipher);
    size_t width = ((packet->flags ^ mask[0]) & 3U) + 1;
    uint8_t *nonce_end = (uint8_t *)keys->nonce + NONCE_SIZE - width;
    for (size_t i = 0; i < width; i++)
        nonce_end[i] ^= (uint8_t)packet->protected.data[i] ^ mask[1 + i];
    *frames = text_skip(text_head(packet->protected, packet->protected.length - TAG_SIZE), width);
    return has_mask;
}

static bool decrypt(const struct memory *memory, const struct initial_keys *keys,
                    struct text frames, struct buffer *plain) {
    struct block_cipher *cipher = block_cipher_new(memory, (const uint8_t *)keys->key);
    bool is_sound = cipher != NULL;
    for (uint32_t counter = FIRST_COUNTER; is_sound && frames.length; counter++) {
        uint8_t block[CIPHER_BLOCK_SIZE];
        struct buffer input = buffer_over(block, sizeof block);
        buffer_append(&input, (struct text){keys->nonce, NONCE_SIZE});
        buffer_append_integer(&input, sizeof counter, counter);
        is_sound = block_cipher_apply(cipher, CIPHER_ENCRYPT, block);
        size_t count = MIN(frames.length, sizeof block);
        for (size_t i = 0; i < count; i++)
            block[i] ^= (uint8_t)frames.data[i];
        buffer_append(plain, text_of_bytes(block, count));
        frames = text_skip(frames, count);
    }
    block_cipher_free(cipher);
    return is_sound && !plain->failed;
}

static bool has_byte(const struct crypto_stream *stream, size_t offset) {
    return stream->has_come[offset / 8] >> offset % 8 & 1;
}

static void add_piece(struct crypto_stream *stream, size_t offset, struct text piece) {
    for (size_t i = offset; i < offset + piece.length; i++) {
        if (!has_byte(stream, i))
            stream->bytes[i] = piece.data[i - offset];
        stream->has_come[i / 8] |= (uint8_t)(1U << i % 8);
    }
    while (stream->joined < sizeof stream->bytes && has_byte(stream, stream->joined))
        stream->joined++;
}

/* A client that has yet to hear from the server has nothing to acknowledge. */
static bool take_frames(struct crypto_stream *stream, struct text frames) {
    for (struct cursor cursor = cursor_of(frames); !cursor_at_end(&cursor);) {
        int type = cursor_next(&cursor);
        uint64_t offset;
        struct text piece;
        if (type == FRAME_PADDING || type == FRAME_PING)
            continue;
        if (type != FRAME_CRYPTO || !take_number(&cursor, &offset) ||
            !take_counted(&cursor, &piece) || offset + piece.length > sizeof stream->bytes)
            return false;
        add_piece(stream, (size_t)offset, piece);
    }
    return true;
}

static enum preread_status take_initial(struct quic_preread *reader, const struct packet *packet) {
    struct initial_keys keys;
    if (!derive_keys(packet, &keys))
        return PREREAD_DONE;
    if (!reader->stream)
        reader->stream = memory_zalloc(reader->memory, sizeof *reader->stream);
    char storage[1500];
    struct buffer plain =
        buffer_growing(storage, sizeof storage, reader->memory, packet->protected.length);
    struct text frames;
    enum preread_status status = PREREAD_OUT_OF_MEMORY;
    if (reader->stream && unmask(reader->memory, packet, &keys, &frames) &&
        decrypt(reader->memory, &keys, frames, &plain))
        status =
            take_frames(reader->stream, buffer_text(&plain)) ? PREREAD_INCOMPLETE : PREREAD_DONE;
    buffer_release(&plain);
    return status;
}

/* Absent until all of it has come. */
static struct text whole_message(const struct crypto_stream *stream) {
    struct text joined = stream ? (struct text){stream->bytes, stream->joined} : TEXT("");
    struct cursor cursor = cursor_of(text_skip(joined, 1));
    struct text body;
    return cursor_vector(&cursor, 3, &body) ? text_head(joined, joined.length - cursor.rest.length)
                                            : TEXT_NONE;
}

enum preread_status quic_preread_take(struct quic_preread *reader, struct text datagram,
                                      struct preread_facts *facts) {
    *facts = (struct preread_facts){0};
    struct cursor cursor = cursor_of(datagram);
    struct packet packet;
    if (!take_packet(&cursor, &packet))
        return reader->stream ? PREREAD_INCOMPLETE : PREREAD_DONE;
    do {
        enum preread_status status =
            packet.is_initial ? take_initial(reader, &packet) : PREREAD_INCOMPLETE;
        if (status != PREREAD_INCOMPLETE)
            return status;
    } while (take_packet(&cursor, &packet));
    struct text message = whole_message(reader->stream);
    if (!message.data)
        return PREREAD_INCOMPLETE;
    *facts = preread_facts_of(message);
    return PREREAD_DONE;
}

void quic_preread_release(struct quic_preread *reader) {
    memory_free(reader->memory, reader->stream);
    reader->stream = NULL;
}
