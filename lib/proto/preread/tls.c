/* Finding a ClientHello at the start of a stream, and the facts in it. */
#include "proto/preread/preread.h"

#include "base/cursor.h"

enum {
    HANDSHAKE_RECORD = 22,
    VERSION_MAJOR = 3,
    VERSION_OFFSET = 4, /* In the message, behind its type and length. */
    SSL2_CODE = 0x0002,
    SSL3_CODE = 0x0300,
    TLS13_CODE = 0x0304,
    SSL2_HEADER_FLAG = 0x80,
    SSL2_CLIENT_HELLO = 1
};

/* The name of the highest version in a list of two-byte codes. Unknown codes are passed over. */
static struct text highest_version(struct text codes) {
    static const char *const names[] = {"SSLv3", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    for (unsigned code = TLS13_CODE; code >= SSL3_CODE; code--)
        if (hello_has_code(codes, code))
            return text_of(names[code - SSL3_CODE]);
    return hello_has_code(codes, SSL2_CODE) ? TEXT("SSLv2") : TEXT_NONE;
}

struct preread_facts preread_facts_of(struct text message) {
    struct hello hello;
    if (!hello_parse(message, &hello))
        return (struct preread_facts){0};
    struct text codes =
        hello.versions.data ? hello.versions : text_head(text_skip(message, VERSION_OFFSET), 2);
    return (struct preread_facts){hello.server_name, hello.protocols, highest_version(codes)};
}

struct tls_preread tls_preread_of(const struct memory *memory) {
    struct tls_preread reader = {.records = hello_reader_of(memory)};
    reader.records.record.limit = RECORD_HEADER_SIZE + LONGEST_HELLO;
    return reader;
}

void tls_preread_release(struct tls_preread *reader) {
    hello_reader_release(&reader->records);
}

/* A hello in SSL 2's format has two bytes of length, its type and a version, but no extensions. */
static enum preread_status read_old_format(struct text start, struct preread_facts *facts) {
    if (start.length < RECORD_HEADER_SIZE)
        return PREREAD_INCOMPLETE;
    if (start.data[2] == SSL2_CLIENT_HELLO)
        facts->version = highest_version(text_skip(start, 3));
    return PREREAD_DONE;
}

enum preread_status tls_preread_take(struct tls_preread *reader, struct text bytes,
                                     struct preread_facts *facts) {
    *facts = (struct preread_facts){0};
    for (size_t i = 0; i < bytes.length && reader->start_length < sizeof reader->start; i++)
        reader->start[reader->start_length++] = bytes.data[i];
    struct text start = {reader->start, reader->start_length};
    if (start.length && (start.data[0] & SSL2_HEADER_FLAG))
        return read_old_format(start, facts);
    if (start.length > 1 && (start.data[0] != HANDSHAKE_RECORD || start.data[1] != VERSION_MAJOR))
        return PREREAD_DONE;
    enum hello_progress progress = hello_reader_take(&reader->records, &bytes);
    if (progress == HELLO_COMPLETE)
        *facts =
            preread_facts_of(text_skip(buffer_text(&reader->records.record), RECORD_HEADER_SIZE));
    return progress == HELLO_INCOMPLETE      ? PREREAD_INCOMPLETE
           : progress == HELLO_OUT_OF_MEMORY ? PREREAD_OUT_OF_MEMORY
                                             : PREREAD_DONE;
}
