/* The rules for a request's fields that HTTP/2 and HTTP/3 share. */
#include "http/field_section.h"

#include "http/uri.h"

/* The ": " and the line end that HTTP/1 would add. */
enum {
    BYTES_PER_FIELD = 4
};

static bool refuse(struct field_section *section, int status, const char *reason) {
    if (!section->error) {
        section->error_status = status;
        section->error = reason;
    }
    return false;
}

static bool refuse_as_malformed(struct field_section *section, const char *reason) {
    section->malformed = section->malformed || !section->error;
    return refuse(section, 400, reason);
}

static bool refuse_for_memory(struct field_section *section) {
    return refuse(section, 503, "out of memory");
}

void field_section_begin(struct field_section *section, struct arena *arena,
                         struct head_limits limits, struct request *request) {
    *section = (struct field_section){.arena = arena, .limits = limits, .request = request};
}

static bool count_bytes(struct field_section *section, struct text name, struct text value) {
    size_t length = name.length + value.length;
    section->bytes += length + BYTES_PER_FIELD;
    if (length <= section->limits.line_bytes && section->bytes <= section->limits.bytes)
        return true;
    return text_equal(name, TEXT(":path")) ? refuse(section, 414, "the target is too long")
                                           : refuse(section, 431, "the head is too large");
}

static bool count_field(struct field_section *section) {
    return ++section->count <= section->limits.fields ||
           refuse(section, 431, "there are too many fields");
}

static bool check_value(struct field_section *section, struct text value) {
    bool padded = value.length &&
                  (ascii_is_blank(value.data[0]) || ascii_is_blank(value.data[value.length - 1]));
    return (!padded && field_value_is_valid(value)) ||
           refuse_as_malformed(section,
                               "a field's value has a control byte, or a blank at either end");
}

static bool check_name(struct field_section *section, struct text name) {
    return field_name_is_lowercase(name) ||
           refuse_as_malformed(section, "a field's name is not a lowercase token");
}

static struct text *place_of_pseudo(struct field_section *section, struct text name) {
    if (text_equal(name, TEXT(":method")))
        return &section->request->method_name;
    if (text_equal(name, TEXT(":path")))
        return &section->request->target;
    if (text_equal(name, TEXT(":scheme")))
        return &section->scheme;
    if (text_equal(name, TEXT(":authority")))
        return &section->request->authority;
    return text_equal(name, TEXT(":protocol")) ? &section->protocol : NULL;
}

static bool add_pseudo(struct field_section *section, struct text name, struct text value) {
    struct text *place = place_of_pseudo(section, name);
    if (!place || place->data || section->count)
        return refuse_as_malformed(section, "a pseudo-header is unknown, repeated or late");
    *place = arena_copy(section->arena, value);
    if (!place->data)
        return refuse_for_memory(section);
    if (place == &section->request->method_name)
        request_set_method(section->request, *place);
    return true;
}

static bool is_about_the_connection(enum field_id id, struct text value) {
    return id == FIELD_TE ? !text_equal_caseless(value, TEXT("trailers"))
                          : field_is_only_for_http1(id);
}

/* Browsers send each cookie as a field of its own. They are joined, and count as one field. */
static bool join_cookie(struct field_section *section, struct text cookie) {
    struct text *joined = &section->request->fields.items[section->cookies_index].value;
    struct text separator = joined->length && cookie.length ? TEXT("; ") : TEXT("");
    size_t length = joined->length + separator.length + cookie.length;
    if (length > section->limits.line_bytes)
        return refuse(section, 431, "the cookies are too large");
    if (length > section->cookies_capacity) {
        /* Doubling keeps many cookies from taking quadratic time. */
        section->cookies_capacity = MIN(2 * length, section->limits.line_bytes);
        section->cookies = arena_alloc(section->arena, section->cookies_capacity);
        if (!section->cookies)
            return refuse_for_memory(section);
        memcpy(section->cookies, joined->data, joined->length);
    }
    struct buffer rest = buffer_over(section->cookies + joined->length, length - joined->length);
    buffer_append(&rest, separator);
    buffer_append(&rest, cookie);
    *joined = (struct text){section->cookies, length};
    return true;
}

static bool add_regular(struct field_section *section, struct text name, struct text value) {
    enum field_id id = field_identify(name);
    if (is_about_the_connection(id, value))
        return refuse_as_malformed(section, "a field is specific to HTTP/1 connections");
    if (id == FIELD_COOKIE && section->cookies)
        return join_cookie(section, value);
    if (!count_field(section))
        return false;

    struct fields *fields = &section->request->fields;
    struct text both = arena_join(section->arena, name, value);
    if (!both.data)
        return refuse_for_memory(section);
    struct field field = {text_head(both, name.length), text_skip(both, name.length), id};
    if (id == FIELD_COOKIE) {
        section->cookies = (char *)field.value.data;
        section->cookies_capacity = field.value.length;
        section->cookies_index = fields->count;
    }
    return fields_add(fields, section->arena, field) || refuse_for_memory(section);
}

void field_section_add(struct field_section *section, struct text name, struct text value) {
    if (section->error || !count_bytes(section, name, value) || !check_value(section, value))
        return;
    if (text_starts_with(name, TEXT(":")))
        add_pseudo(section, name, value);
    else if (check_name(section, name))
        add_regular(section, name, value);
}

static bool check_target(struct field_section *section) {
    const struct request *request = section->request;
    if (!section->scheme.length || !request->target.length)
        return refuse_as_malformed(section, ":scheme or :path is missing");
    if (!text_equal_caseless(section->scheme, TEXT("https")) &&
        !text_equal_caseless(section->scheme, TEXT("http")))
        return refuse(section, 400, ":scheme is neither http nor https");
    if (text_equal(request->target, TEXT("*")) && text_equal(request->method_name, TEXT("OPTIONS")))
        return true;
    return uri_target_is_valid(request->target) ||
           refuse(section, 400, ":path is not an absolute path");
}

static bool read_method_and_target(struct field_section *section) {
    struct request *request = section->request;
    if (!field_name_is_valid(request->method_name))
        return refuse_as_malformed(section, ":method is not a token");
    if (section->protocol.data) {
        if (request->method != METHOD_CONNECT || !field_name_is_valid(section->protocol))
            return refuse_as_malformed(section, ":protocol must be a token, and needs CONNECT");
        request->upgrade = section->protocol;
    } else if (request->method == METHOD_CONNECT) {
        if (section->scheme.data || request->target.data || !request->authority.data)
            return refuse_as_malformed(section,
                                       "CONNECT takes :authority, and no :scheme or :path");
        request->target = request->authority;
        return true;
    }
    return check_target(section);
}

/* Host must equal :authority, or a request could be routed by one and served by the other. */
static bool read_authority(struct field_section *section) {
    struct request *request = section->request;
    struct text host = fields_get(&request->fields, FIELD_HOST);
    if (!request->authority.data)
        request->authority = host;
    if (host.data && (fields_count(&request->fields, FIELD_HOST) > 1 ||
                      !text_equal_caseless(host, request->authority)))
        return refuse(section, 400, "Host is repeated, or differs from :authority");
    struct text name;
    if (!request->authority.length || !uri_parse_host(request->authority, &name))
        return refuse(section, 400, ":authority is missing or invalid");
    request->host = name;
    struct field field = {TEXT("host"), request->authority, FIELD_HOST};
    return host.data || fields_add(&request->fields, section->arena, field) ||
           refuse_for_memory(section);
}

static bool read_body_length(struct field_section *section, bool ended) {
    struct request *request = section->request;
    struct text stated = fields_get(&request->fields, FIELD_CONTENT_LENGTH);
    uint64_t length = ended ? 0 : LENGTH_UNKNOWN;
    if (stated.data && request->method != METHOD_CONNECT) {
        if (fields_count(&request->fields, FIELD_CONTENT_LENGTH) > 1 ||
            !text_to_number(stated, &length) || length > LONGEST_BODY)
            return refuse_as_malformed(section, "Content-Length is invalid");
        if (ended && length)
            return refuse_as_malformed(section, "Content-Length promises a body that was not sent");
    }
    request->body_length = length;
    request->expects_continue =
        length && fields_have_token(&request->fields, FIELD_EXPECT, TEXT("100-continue"));
    return true;
}

bool field_section_finish(struct field_section *section, bool ended) {
    section->bytes = section->count = 0;
    return !section->error && read_method_and_target(section) && read_authority(section) &&
           read_body_length(section, ended);
}

bool field_section_add_trailer(struct field_section *section, struct text name, struct text value) {
    if (!count_bytes(section, name, value) || !count_field(section) || !check_name(section, name) ||
        !check_value(section, value))
        return false;
    struct text both = arena_join(section->arena, name, value);
    if (!both.data)
        return refuse_for_memory(section);
    struct field field = {text_head(both, name.length), text_skip(both, name.length),
                          field_identify(name)};
    return fields_add(&section->request->trailers, section->arena, field) ||
           refuse_for_memory(section);
}
