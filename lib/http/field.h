/* Header fields, in the order and spelling that they came in. */
#pragma once

#include "base/vector.h"

/* The names that the library acts on, recognised once so that nothing compares them again. */
enum field_id {
    FIELD_OTHER,
    FIELD_ACCEPT_ENCODING,
    FIELD_ACCEPT_RANGES,
    FIELD_ALT_SVC,
    FIELD_AUTHORIZATION,
    FIELD_CACHE_CONTROL,
    FIELD_CONNECTION,
    FIELD_CONTENT_ENCODING,
    FIELD_CONTENT_LENGTH,
    FIELD_CONTENT_RANGE,
    FIELD_CONTENT_TYPE,
    FIELD_COOKIE,
    FIELD_DATE,
    FIELD_ETAG,
    FIELD_EXPECT,
    FIELD_HOST,
    FIELD_HTTP2_SETTINGS,
    FIELD_IF_MATCH,
    FIELD_IF_MODIFIED_SINCE,
    FIELD_IF_NONE_MATCH,
    FIELD_IF_RANGE,
    FIELD_IF_UNMODIFIED_SINCE,
    FIELD_KEEP_ALIVE,
    FIELD_LAST_MODIFIED,
    FIELD_LOCATION,
    FIELD_PROXY_CONNECTION,
    FIELD_RANGE,
    FIELD_SERVER,
    FIELD_TE,
    FIELD_TRAILER,
    FIELD_TRANSFER_ENCODING,
    FIELD_UPGRADE,
    FIELD_VARY,
    FIELD_WWW_AUTHENTICATE,
    FIELD_X_FORWARDED_FOR,
    FIELD_X_FORWARDED_HOST,
    FIELD_X_FORWARDED_PROTO,
    FIELD_X_REAL_IP,
};

struct field {
    struct text name;
    struct text value;
    enum field_id id;
};

struct fields {
    struct field *items;
    uint32_t count, capacity;
};

enum field_id field_identify(struct text name);
/* Whether the field describes one connection or frames a message, and so is never relayed. */
bool field_is_hop_by_hop(enum field_id id);
/* Whether the field can make a 200 into a 206, a 304 or a refusal. */
bool field_is_conditional(enum field_id id);
/* Whether the field is one of those that HTTP/2 and HTTP/3 forbid. */
bool field_is_only_for_http1(enum field_id id);
/* Whether the field may follow a body: a trailer must not route, frame or authenticate. */
bool field_is_fit_for_trailer(const struct field *field);
bool field_name_is_valid(struct text name);
/* Whether the name is valid on HTTP/2 and HTTP/3. */
bool field_name_is_lowercase(struct text name);
/* A valid value has no control bytes other than tabs. */
bool field_value_is_valid(struct text value);
/* Ignores case, and takes "_" for "-" as CGI-style applications do. */
bool field_names_match(struct text a, struct text b);

/* Ignores case. The list ends with NULL, or is NULL. */
static inline bool field_name_is_among(struct text name, const char *const *names) {
    for (; names && *names; names++)
        if (text_equal_caseless(name, text_of(*names)))
            return true;
    return false;
}

/* Neither text is copied. */
MUST_USE bool fields_add(struct fields *fields, struct arena *arena, struct field field);
/* The first such field's value, or absent. */
struct text fields_get(const struct fields *fields, enum field_id id);
/* The same for a field that has no ID. It ignores case. */
struct text fields_get_named(const struct fields *fields, struct text name);
size_t fields_count(const struct fields *fields, enum field_id id);
/* Whether any such field's comma-separated list has the token, in any case. */
bool fields_have_token(const struct fields *fields, enum field_id id, struct text token);
void fields_remove(struct fields *fields, enum field_id id);
void fields_remove_if(struct fields *fields, bool (*unwanted)(const struct field *field));
/* A view from the first such field to the last, which is quicker to search again and again. */
struct fields fields_span(const struct fields *fields, enum field_id id);
/* Whether a proxy may relay the field: it is not hop-by-hop, and Connection doesn't list it. */
bool field_is_end_to_end(const struct field *field, const struct fields *fields);
