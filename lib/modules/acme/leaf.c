/* Reading a certificate's dates, names and identifiers (RFC 5280). */
#include "modules/acme/leaf.h"

#include "base/address.h"
#include "http/base64.h"
#include "modules/acme/times.h"
#include "proto/tls/der.h"
#include "proto/tls/pem.h"

#define ALTERNATIVE_NAMES TEXT("\x55\x1d\x11")
#define AUTHORITY_KEY TEXT("\x55\x1d\x23")

enum {
    TAG_OCTETS = 0x04,
    TAG_KEY_IDENTIFIER = 0x80,
    TAG_DNS_NAME = 0x82,
    TAG_IP_ADDRESS = 0x87,
    TAG_EXTENSIONS = 0xa3
};

static bool read_validity(struct text der, struct leaf *leaf) {
    struct der_element validity;
    struct der_element start;
    struct der_element end;
    if (!der_certificate_field(der, DER_VALIDITY, &validity))
        return false;
    struct cursor times = cursor_of(validity.contents);
    return der_take(&times, &start) && der_take(&times, &end) &&
           time_from_der(start.contents, &leaf->not_before) &&
           time_from_der(end.contents, &leaf->not_after) && leaf->not_before < leaf->not_after;
}

/* The contents of the next element with this tag, or absent. */
static struct text take_tagged(struct cursor *cursor, int tag) {
    for (struct der_element element; der_take(cursor, &element);)
        if (element.tag == tag)
            return element.contents;
    return TEXT_NONE;
}

/* Enters a DER sequence. The cursor is empty if the text is not a sequence. */
static struct cursor inside(struct text sequence) {
    struct cursor outer = cursor_of(sequence);
    struct cursor inner;
    return der_enter(&outer, &inner) ? inner : cursor_of(TEXT_NONE);
}

static struct cursor extensions_of(struct text der) {
    struct der_element field;
    for (size_t i = DER_FIRST_OPTIONAL; i < DER_FIRST_OPTIONAL + 3; i++)
        if (der_certificate_field(der, i, &field) && field.tag == TAG_EXTENSIONS)
            return inside(field.contents);
    return cursor_of(TEXT_NONE);
}

static struct cursor find_extension(struct text der, struct text type) {
    struct cursor all = extensions_of(der);
    struct der_element own;
    for (struct cursor extension; der_enter(&all, &extension);)
        if (der_take(&extension, &own) && text_equal(own.contents, type))
            return inside(take_tagged(&extension, TAG_OCTETS));
    return cursor_of(TEXT_NONE);
}

static bool has_name(struct cursor alternatives, struct text name) {
    struct address address;
    bool is_ip = address_parse_ip(name, &address);
    for (struct text own;
         (own = take_tagged(&alternatives, is_ip ? TAG_IP_ADDRESS : TAG_DNS_NAME)).data;)
        if (is_ip ? text_equal(own, address_ip_bytes(&address)) : text_equal_caseless(own, name))
            return true;
    return false;
}

static void count_names(struct text der, struct text names, struct leaf *leaf) {
    struct cursor alternatives = find_extension(der, ALTERNATIVE_NAMES);
    size_t count = 0;
    for (; names.length; count++)
        leaf->covered += has_name(alternatives, text_split(&names, ' '));
    leaf->covers_all = leaf->covered == count;
}

static void write_renewal_id(struct text der, struct leaf *leaf) {
    struct cursor authority = find_extension(der, AUTHORITY_KEY);
    struct text key = take_tagged(&authority, TAG_KEY_IDENTIFIER);
    struct der_element serial;
    if (!key.length || !der_certificate_field(der, DER_SERIAL, &serial))
        return;
    struct buffer id = buffer_over(leaf->renewal_id, sizeof leaf->renewal_id);
    base64url_encode(key, &id);
    buffer_append_byte(&id, '.');
    base64url_encode(serial.contents, &id);
    if (!buffer_string(&id))
        leaf->renewal_id[0] = '\0';
}

bool leaf_read(struct text pem, struct text names, const struct memory *memory, struct leaf *leaf) {
    struct buffer der = buffer_growing(NULL, 0, memory, pem.length);
    *leaf = (struct leaf){0};
    bool read = pem_take(&pem, PEM_CERTIFICATE, &der) && read_validity(buffer_text(&der), leaf);
    if (read) {
        count_names(buffer_text(&der), names, leaf);
        write_renewal_id(buffer_text(&der), leaf);
    }
    buffer_release(&der);
    return read;
}
