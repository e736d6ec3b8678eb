/* The names that nginx knows and the reader refuses. A row in a topic takes precedence. */
#include "reader/directives/table.h"

const char *const unsupported_names[] = {
    "charset_map", "debug_connection",   "keepalive_min_timeout", "post_action", "ssl_ech_file",
    "ssl_engine",  "ssl_ocsp_responder", "working_directory",     NULL,
};

static const struct {
    const char *pattern;
    const char *name;
} foreign_modules[] = {
    {"memcached_*", "memcached"},
    {"lua_*", "Lua"},
    {"*_by_lua*", "Lua"},
    {"js_*", "JavaScript"},
    {"perl*", "Perl"},
    {"passenger_*", "Passenger"},
    {"modsecurity*", "ModSecurity"},
    {"more_*", "headers-more"},
    {"mail", "mail"},
    {"dav_*", "WebDAV"},
    {"create_full_put_path", "WebDAV"},
    {"geoip*", "GeoIP"},
    {"image_filter*", "image filter"},
    {"xslt_*", "XSLT"},
    {"mp4*", "MP4"},
    {"min_delete_depth", "WebDAV"},
    {"xml_entities", "XSLT"},
    {"rtmp", "RTMP"},
};

bool is_unsupported(const char *name) {
    for (const char *const *known = unsupported_names; *known; known++)
        if (equal(name, *known))
            return true;
    return false;
}

/* A "*" stands for any characters. Patterns have two at most, which bounds the backtracking. */
static bool matches(const char *pattern, const char *name) {
    size_t fixed = strcspn(pattern, "*");
    if (!pattern[fixed])
        return equal(pattern, name);
    if (strncmp(pattern, name, fixed) != 0)
        return false;
    for (name += fixed; !matches(pattern + fixed + 1, name); name++)
        if (!*name)
            return false;
    return true;
}

const char *foreign_module_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(foreign_modules); i++)
        if (matches(foreign_modules[i].pattern, name))
            return foreign_modules[i].name;
    return NULL;
}
