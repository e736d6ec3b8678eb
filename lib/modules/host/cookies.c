/* Writing a host's cookie as the value of Set-Cookie. */
#include "modules/host/host.h"

/* RFC 6265, 4.1.1, without the "%" that edge_request_cookie() decodes. */
static bool is_plain_in_value(unsigned char byte) {
    return byte > ' ' && byte < 0x7f && !strchr("\",;\\%", byte);
}

static void write_value(const char *value, struct buffer *out) {
    for (; *value; value++) {
        if (is_plain_in_value((unsigned char)*value))
            buffer_append_byte(out, *value);
        else
            buffer_format(out, "%%%02X", (unsigned char)*value);
    }
}

static bool is_attribute(const char *text) {
    return !text || (field_value_is_valid(text_of(text)) && !strchr(text, ';'));
}

const char *cookie_write(const edge_cookie *cookie, bool is_secure, struct buffer *out) {
    static const char *const same_site[] = {[0] = "Lax",
                                            [EDGE_SAME_SITE_LAX] = "Lax",
                                            [EDGE_SAME_SITE_STRICT] = "Strict",
                                            [EDGE_SAME_SITE_NONE] = "None"};
    if (!field_name_is_valid(text_of(cookie->name)) || !is_attribute(cookie->path) ||
        !is_attribute(cookie->domain) || (uint64_t)cookie->same_site >= COUNT_OF(same_site) ||
        cookie->lifetime_seconds < 0)
        return "a cookie's name, path, domain, `same_site` or lifetime is invalid";
    buffer_format(out, "%s=", cookie->name);
    write_value(cookie->value ? cookie->value : "", out);
    buffer_format(out, "; Path=%s; SameSite=%s", cookie->path ? cookie->path : "/",
                  same_site[cookie->same_site]);
    if (cookie->domain)
        buffer_format(out, "; Domain=%s", cookie->domain);
    if (!cookie->value || cookie->lifetime_seconds)
        buffer_format(out, "; Max-Age=%lld",
                      cookie->value ? (long long)cookie->lifetime_seconds : 0);
    if (cookie->for_scripts != EDGE_ON)
        buffer_append(out, TEXT("; HttpOnly"));
    if (cookie->secure ? cookie->secure == EDGE_ON
                       : is_secure || cookie->same_site == EDGE_SAME_SITE_NONE)
        buffer_append(out, TEXT("; Secure"));
    return out->failed ? "a cookie is longer than the 4 KiB that browsers keep" : NULL;
}
