/* Compares a host with a certificate's alternative names, or its common name if it has none. */
#include "proto/tls/x509/host.h"

#include "base/address.h"
#include "proto/tls/x509/name.h"

/* A wildcard is a whole first label, stands for one label, and needs two more after it. */
static bool pattern_matches(struct text pattern, struct text host) {
    if (!text_starts_with(pattern, TEXT("*.")))
        return text_equal_caseless(pattern, host);
    struct text parent = text_skip(pattern, 2);
    struct text label = text_split(&host, '.');
    return label.length > 0 && text_contains(parent, '.') && text_equal_caseless(parent, host);
}

bool x509_has_alt_name(const struct x509 *certificate, int tag) {
    struct cursor rest = cursor_of(certificate->alt_names);
    for (struct der_element name; general_name_take(&rest, &name);)
        if (name.tag == tag)
            return true;
    return false;
}

static bool has_alt_name_for(const struct x509 *certificate, int tag, struct text wanted,
                             bool (*matches)(struct text name, struct text wanted)) {
    struct cursor rest = cursor_of(certificate->alt_names);
    for (struct der_element name; general_name_take(&rest, &name);)
        if (name.tag == tag && matches(name.contents, wanted))
            return true;
    return false;
}

static bool has_common_name_for(const struct x509 *certificate, struct text host,
                                bool (*matches)(struct text name, struct text host)) {
    if (x509_has_alt_name(certificate, NAME_DNS))
        return false;
    struct name_reader reader = {.rest = cursor_of(certificate->subject)};
    for (struct der_element value; name_find(&reader, OID_COMMON_NAME, &value);) {
        char storage[256];
        struct text name = name_value_in_ascii(&value, storage, sizeof storage);
        if (name.length && matches(name, host))
            return true;
    }
    return false;
}

static enum host_match match_address(const struct x509 *certificate, const struct address *address,
                                     struct text host) {
    if (has_alt_name_for(certificate, NAME_IP, address_ip_bytes(address), text_equal))
        return HOST_IN_ALT_NAMES;
    bool is_written_out = !x509_has_alt_name(certificate, NAME_IP) &&
                          (has_alt_name_for(certificate, NAME_DNS, host, text_equal_caseless) ||
                           has_common_name_for(certificate, host, text_equal_caseless));
    return is_written_out ? HOST_IN_OTHER_TEXT : HOST_NOT_MATCHED;
}

enum host_match x509_match_host(const struct x509 *certificate, struct text host) {
    struct address address;
    if (address_parse_ip(host, &address))
        return match_address(certificate, &address, host);
    if (has_alt_name_for(certificate, NAME_DNS, host, pattern_matches))
        return HOST_IN_ALT_NAMES;
    return has_common_name_for(certificate, host, pattern_matches) ? HOST_IN_OTHER_TEXT
                                                                   : HOST_NOT_MATCHED;
}
