/*
 * Writing out the parts of a verified certificate. Names are read from the DER here, so that every
 * attribute appears, and no value can pass for another attribute.
 */
#include "proto/tls/certificate.h"

#include "edge_features.h"
#include "http/base64.h"
#include "proto/tls/der.h"
#include "proto/tls/digest.h"
#include "proto/tls/x509/x509.h"

enum {
    MOST_ATTRIBUTES = 64,
    PEM_LINE_BYTES = 48
};

struct attribute {
    struct text type;
    struct der_element value;
    bool joins_previous; /* Both are in one relative name. */
};

static const struct {
    struct text type;
    const char *name;
} attribute_names[] = {
    {TEXT_INIT("\x55\x04\x03"), "CN"},
    {TEXT_INIT("\x55\x04\x04"), "SN"},
    {TEXT_INIT("\x55\x04\x05"), "serialNumber"},
    {TEXT_INIT("\x55\x04\x06"), "C"},
    {TEXT_INIT("\x55\x04\x07"), "L"},
    {TEXT_INIT("\x55\x04\x08"), "ST"},
    {TEXT_INIT("\x55\x04\x09"), "street"},
    {TEXT_INIT("\x55\x04\x0a"), "O"},
    {TEXT_INIT("\x55\x04\x0b"), "OU"},
    {TEXT_INIT("\x55\x04\x0c"), "title"},
    {TEXT_INIT("\x55\x04\x2a"), "GN"},
    {TEXT_INIT("\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01"), "emailAddress"},
    {TEXT_INIT("\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x01"), "UID"},
    {TEXT_INIT("\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x19"), "DC"},
};

static void write_upper_hex(struct text bytes, struct buffer *out) {
    for (size_t i = 0; i < bytes.length; i++)
        buffer_format(out, "%02X", (unsigned char)bytes.data[i]);
}

static void write_dotted(struct text type, struct buffer *out) {
    uint64_t arc = 0;
    bool first = true;
    for (size_t i = 0; i < type.length; i++) {
        out->failed = out->failed || arc >> 57;
        arc = arc << 7 | (type.data[i] & 0x7f);
        if (type.data[i] & 0x80)
            continue;
        uint64_t top = first ? MIN(arc / 40, 2) : 0;
        if (first)
            buffer_append_number(out, top);
        buffer_append_byte(out, '.');
        buffer_append_number(out, arc - 40 * top);
        arc = 0;
        first = false;
    }
}

static void write_escaped(struct text value, struct buffer *out) {
    for (size_t i = 0; i < value.length; i++) {
        char byte = value.data[i];
        bool printable = byte >= ' ' && byte <= '~';
        bool at_edge =
            (i == 0 && byte == '#') || (byte == ' ' && (i == 0 || i == value.length - 1));
        if (!printable || at_edge || text_contains(TEXT("\"+,;<>\\"), byte))
            buffer_append_byte(out, '\\');
        if (printable)
            buffer_append_byte(out, byte);
        else
            write_upper_hex((struct text){&byte, 1}, out);
    }
}

/* Writes "CN=" or the like, and returns the name if the type has one. */
static const char *write_type(const struct attribute *attribute, struct buffer *out) {
    const char *name = NULL;
    for (size_t i = 0; i < COUNT_OF(attribute_names); i++)
        if (text_equal(attribute->type, attribute_names[i].type))
            name = attribute_names[i].name;
    if (name)
        buffer_append(out, text_of(name));
    else
        write_dotted(attribute->type, out);
    buffer_append_byte(out, '=');
    return name;
}

static void write_attribute(const struct attribute *attribute, struct buffer *out) {
    const char *name = write_type(attribute, out);
    int tag = attribute->value.tag;
    if (name && (tag == DER_UTF8_STRING || tag == DER_PRINTABLE_STRING ||
                 tag == DER_TELETEX_STRING || tag == DER_IA5_STRING)) {
        write_escaped(attribute->value.contents, out);
        return;
    }
    buffer_append_byte(out, '#');
    write_upper_hex(attribute->value.whole, out);
}

static bool read_name(struct cursor name, struct attribute *attributes, size_t *count) {
    for (struct cursor set = {0}; !cursor_at_end(&name) || !cursor_at_end(&set); ++*count) {
        bool joins = !cursor_at_end(&set);
        struct cursor pair;
        struct der_element type;
        struct der_element value;
        if (*count == MOST_ATTRIBUTES || (!joins && !der_enter(&name, &set)) ||
            !der_enter(&set, &pair) || !der_take(&pair, &type) || !der_take(&pair, &value))
            return false;
        attributes[*count] = (struct attribute){type.contents, value, joins};
    }
    return true;
}

void distinguished_name_write(struct text name, struct buffer *out) {
    struct attribute attributes[MOST_ATTRIBUTES];
    size_t count = 0;
    if (!read_name(cursor_of(name), attributes, &count)) {
        out->failed = true;
        return;
    }
    while (count--) {
        write_attribute(&attributes[count], out);
        if (count)
            buffer_append_byte(out, attributes[count].joins_previous ? '+' : ',');
    }
}

static bool write_name(struct text der, size_t index, struct buffer *out) {
    struct der_element name;
    if (!der_certificate_field(der, index, &name))
        return false;
    distinguished_name_write(name.contents, out);
    return true;
}

static void write_legacy_value(struct text value, struct buffer *out) {
    for (size_t i = 0; i < value.length; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (byte < ' ' || byte > '~')
            buffer_format(out, "\\x%02X", byte);
        else
            buffer_format(out, "%s%c", byte == '/' || byte == '+' ? "\\" : "", byte);
    }
}

static bool write_legacy_name(struct text der, size_t index, struct buffer *out) {
    struct der_element name;
    struct attribute attributes[MOST_ATTRIBUTES];
    size_t count = 0;
    if (!der_certificate_field(der, index, &name) ||
        !read_name(cursor_of(name.contents), attributes, &count))
        return false;
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(out, attributes[i].joins_previous ? '+' : '/');
        write_type(&attributes[i], out);
        write_legacy_value(attributes[i].value.contents, out);
    }
    return true;
}

static bool write_serial(struct text der, struct buffer *out) {
    struct der_element serial;
    if (!der_certificate_field(der, DER_SERIAL, &serial))
        return false;
    bool padded = serial.contents.length > 1 && serial.contents.data[0] == 0;
    write_upper_hex(text_skip(serial.contents, padded), out);
    return true;
}

static bool write_fingerprint(struct text der, struct buffer *out) {
    char digest[SHA1_SIZE];
    if (!digest_sha1(der, digest))
        return false;
    buffer_append_hex(out, (struct text){digest, sizeof digest});
    return true;
}

static void write_escaped_pem(struct text der, struct buffer *out) {
    buffer_append(out, TEXT("-----BEGIN%20CERTIFICATE-----%0A"));
    for (; der.length; der = text_skip(der, PEM_LINE_BYTES)) {
        char storage[PEM_LINE_BYTES / 3 * 4 + 1];
        struct buffer line = buffer_over(storage, sizeof storage);
        base64_encode(text_head(der, PEM_LINE_BYTES), &line);
        buffer_append_byte(&line, '\n');
        for (size_t i = 0; i < line.length; i++)
            if (ascii_is_alphanumeric(storage[i]))
                buffer_append_byte(out, storage[i]);
            else
                buffer_format(out, "%%%02X", (unsigned)storage[i]);
    }
    buffer_append(out, TEXT("-----END%20CERTIFICATE-----%0A"));
}

static void write_pem(struct text der, char line_break, struct buffer *out) {
    buffer_format(out, "-----BEGIN CERTIFICATE-----%c", line_break);
    for (; der.length; der = text_skip(der, PEM_LINE_BYTES)) {
        base64_encode(text_head(der, PEM_LINE_BYTES), out);
        buffer_append_byte(out, line_break);
    }
    buffer_format(out, "-----END CERTIFICATE-----%s", line_break == '\n' ? "\n" : "");
}

bool certificate_validity(struct text der, int64_t *start, int64_t *end) {
    struct x509 certificate;
    if (!FEATURE_TLS || !x509_read(der, &certificate))
        return false;
    *start = certificate.not_before;
    *end = certificate.not_after;
    return true;
}

void certificate_write(struct text der, enum certificate_part part, struct buffer *out) {
    bool written = true;
    if (part == CERTIFICATE_ESCAPED_PEM)
        write_escaped_pem(der, out);
    else if (part == CERTIFICATE_PEM || part == CERTIFICATE_ONE_LINE_PEM)
        write_pem(der, part == CERTIFICATE_PEM ? '\n' : '\t', out);
    else if (part == CERTIFICATE_LEGACY_SUBJECT || part == CERTIFICATE_LEGACY_ISSUER)
        written = write_legacy_name(
            der, part == CERTIFICATE_LEGACY_ISSUER ? DER_ISSUER : DER_SUBJECT, out);
    else if (part == CERTIFICATE_FINGERPRINT)
        written = write_fingerprint(der, out);
    else if (part == CERTIFICATE_SERIAL)
        written = write_serial(der, out);
    else
        written = write_name(der, part == CERTIFICATE_ISSUER ? DER_ISSUER : DER_SUBJECT, out);
    out->failed = out->failed || !written;
}
