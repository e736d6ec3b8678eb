/* Writing an X.509 certificate (RFC 5280, 4.1), and a request for one (RFC 2986). */
#include "proto/tls/x509/writer.h"

#include "base/address.h"
#include "http/date.h"
#include "proto/tls/signing.h"
#include "proto/tls/x509/name.h"

#define VERSION_3 TEXT("\xa0\x03\x02\x01\x02")
#define ECDSA_WITH_SHA256 TEXT("\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02")
/* A SubjectPublicKeyInfo for P-256, up to the point's two coordinates. */
#define P256_KEY_START                                                                          \
    TEXT("\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03" \
         "\x01\x07\x03\x42\x00\x04")
/* Whole extensions, by which the key can sign a server's handshakes and no other certificate. */
#define NOT_AN_AUTHORITY TEXT("\x30\x0c\x06\x03\x55\x1d\x13\x01\x01\xff\x04\x02\x30\x00")
#define ONLY_SIGNS TEXT("\x30\x0e\x06\x03\x55\x1d\x0f\x01\x01\xff\x04\x04\x03\x02\x07\x80")
#define FOR_SERVERS \
    TEXT("\x30\x13\x06\x03\x55\x1d\x25\x04\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01")
#define OID_EXTENSION_REQUEST TEXT("\x2a\x86\x48\x86\xf7\x0d\x01\x09\x0e")
#define OID_ALTERNATIVE_NAMES TEXT("\x55\x1d\x11")

enum {
    LONGEST_COMMON_NAME = 64,
    FIRST_YEAR_OF_GENERALIZED_TIME = 2050
};

static void write_element(int tag, struct text contents, struct buffer *out) {
    der_write_header(tag, contents.length, out);
    buffer_append(out, contents);
}

/* Makes all that has been written since `start` the contents of an element. */
static void wrap(int tag, size_t start, struct buffer *out) {
    size_t length = out->length - start;
    size_t header_size = der_header_size(length);
    if (!buffer_reserve(out, header_size))
        return;
    memmove(out->data + start + header_size, out->data + start, length);
    struct buffer header = buffer_over(out->data + start, header_size);
    der_write_header(tag, length, &header);
    out->length += header_size;
}

static void write_unsigned(struct text number, struct buffer *out) {
    while (number.length > 1 && number.data[0] == 0)
        number = text_skip(number, 1);
    size_t start = out->length;
    if ((unsigned char)number.data[0] & 0x80)
        buffer_append_byte(out, '\0');
    buffer_append(out, number);
    wrap(DER_INTEGER, start, out);
}

static void write_name(struct text common_name, struct buffer *out) {
    size_t start = out->length;
    write_element(DER_OID, OID_COMMON_NAME, out);
    write_element(DER_UTF8_STRING, text_head(common_name, LONGEST_COMMON_NAME), out);
    wrap(DER_SEQUENCE, start, out);
    wrap(DER_SET, start, out);
    wrap(DER_SEQUENCE, start, out);
}

static void write_time(int64_t seconds, struct buffer *out) {
    struct civil_time time = civil_time_of(seconds);
    bool is_short = time.year < FIRST_YEAR_OF_GENERALIZED_TIME;
    size_t start = out->length;
    buffer_format(out, "%02d%02d%02d%02d%02d%02dZ", is_short ? time.year % 100 : time.year,
                  time.month, time.day, time.hour, time.minute, time.second);
    wrap(is_short ? DER_UTC_TIME : DER_GENERALIZED_TIME, start, out);
}

static void write_alternative_names(struct text names, struct buffer *out) {
    size_t extension = out->length;
    write_element(DER_OID, OID_ALTERNATIVE_NAMES, out);
    size_t list = out->length;
    for (struct address address; names.length;) {
        struct text name = text_split(&names, ' ');
        if (address_parse_ip(name, &address))
            write_element(NAME_IP, address_ip_bytes(&address), out);
        else
            write_element(NAME_DNS, name, out);
    }
    wrap(DER_SEQUENCE, list, out);
    wrap(DER_OCTET_STRING, list, out);
    wrap(DER_SEQUENCE, extension, out);
}

static void write_extensions(const struct certificate_fields *fields, struct buffer *out) {
    size_t start = out->length;
    buffer_append(out, NOT_AN_AUTHORITY);
    buffer_append(out, ONLY_SIGNS);
    buffer_append(out, FOR_SERVERS);
    write_alternative_names(fields->names, out);
    buffer_append(out, fields->extension.data ? fields->extension : TEXT(""));
    wrap(DER_SEQUENCE, start, out);
    wrap(DER_CONTEXT_CONSTRUCTED + 3, start, out);
}

static void write_signed_part(const struct certificate_fields *fields, struct text point,
                              struct buffer *out) {
    size_t start = out->length;
    buffer_append(out, VERSION_3);
    write_unsigned((struct text){fields->serial, sizeof fields->serial}, out);
    buffer_append(out, ECDSA_WITH_SHA256);
    write_name(fields->common_name, out);
    size_t validity = out->length;
    write_time(fields->start, out);
    write_time(fields->end, out);
    wrap(DER_SEQUENCE, validity, out);
    write_name(fields->common_name, out);
    buffer_append(out, P256_KEY_START);
    buffer_append(out, point);
    write_extensions(fields, out);
    wrap(DER_SEQUENCE, start, out);
}

/* Signs all that has been written since `start`, and wraps it up with the signature. */
static bool sign(struct text key, size_t start, struct buffer *out) {
    char signature[2 * P256_SIZE];
    if (out->failed || !signing_sign(key, text_skip(buffer_text(out), start), signature))
        return false;
    buffer_append(out, ECDSA_WITH_SHA256);
    size_t bits = out->length;
    buffer_append_byte(out, '\0'); /* No bit of the last byte is unused. */
    write_unsigned((struct text){signature, P256_SIZE}, out);
    write_unsigned((struct text){signature + P256_SIZE, P256_SIZE}, out);
    if (!out->failed)
        wrap(DER_SEQUENCE, bits + 1, out);
    wrap(DER_BIT_STRING, bits, out);
    wrap(DER_SEQUENCE, start, out);
    return !out->failed;
}

bool x509_write_self_signed(const struct certificate_fields *fields, struct text key,
                            struct buffer *out) {
    char point[2 * P256_SIZE];
    if (!signing_public_point(key, point))
        return false;
    size_t start = out->length;
    write_signed_part(fields, (struct text){point, sizeof point}, out);
    return sign(key, start, out);
}

/* Some CAs want a common name, which has to be one of the host names, whole. */
static void write_request_subject(struct text names, struct buffer *out) {
    for (struct address address; names.length;) {
        struct text name = text_split(&names, ' ');
        if (name.length <= LONGEST_COMMON_NAME && !address_parse_ip(name, &address)) {
            write_name(name, out);
            return;
        }
    }
    write_element(DER_SEQUENCE, TEXT(""), out);
}

bool x509_write_request(struct text names, struct text key, struct buffer *out) {
    char point[2 * P256_SIZE];
    if (!signing_public_point(key, point))
        return false;
    size_t start = out->length;
    write_element(DER_INTEGER, TEXT("\0"), out);
    write_request_subject(names, out);
    buffer_append(out, P256_KEY_START);
    buffer_append(out, (struct text){point, sizeof point});
    size_t attributes = out->length;
    write_element(DER_OID, OID_EXTENSION_REQUEST, out);
    size_t extensions = out->length;
    write_alternative_names(names, out);
    wrap(DER_SEQUENCE, extensions, out);
    wrap(DER_SET, extensions, out);
    wrap(DER_SEQUENCE, attributes, out);
    wrap(DER_CONTEXT_CONSTRUCTED, attributes, out);
    wrap(DER_SEQUENCE, start, out);
    return sign(key, start, out);
}
