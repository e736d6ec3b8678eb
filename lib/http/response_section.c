/* The rules for a response that HTTP/2 and HTTP/3 share. */
#include "http/response_section.h"

enum {
    /* The ": " and the line end that HTTP/1 would add. */
    BYTES_PER_FIELD = 4,
    STATUS_DIGITS = 3,
};

/* Keeps the first reason, which is static, and returns false. */
static bool response_section_refuse(struct response_section *section, const char *reason) {
    section->error = section->error ? section->error : reason;
    return false;
}

static void refuse_for_memory(struct response_section *section) {
    section->lacks_memory = true;
    response_section_refuse(section, "out of memory");
}

static void add_status(struct response_section *section, struct text name, struct text value) {
    uint64_t status = 0;
    if (text_equal(name, TEXT(":status")) && value.length == STATUS_DIGITS &&
        text_to_number(value, &status) && status >= 100 && status != 101)
        section->head.status = (int)status;
    else
        response_section_refuse(section, "the head doesn't start with a valid :status");
}

static void add_field(struct response_section *section, struct fields *fields, struct text name,
                      struct text value) {
    enum field_id id = field_identify(name);
    if (!field_name_is_lowercase(name) || !field_value_is_valid(value)) {
        response_section_refuse(section, "a field is malformed");
        return;
    }
    if (field_is_only_for_http1(id)) {
        response_section_refuse(section, "a field is specific to HTTP/1 connections");
        return;
    }
    struct text both = arena_join(section->arena, name, text_trim(value));
    if (!both.data ||
        !fields_add(fields, section->arena,
                    (struct field){text_head(both, name.length), text_skip(both, name.length), id}))
        refuse_for_memory(section);
}

void response_section_add(struct response_section *section, struct text name, struct text value) {
    if (section->error || section->stage == RESPONSE_ENDED)
        return;
    bool in_head = section->stage == RESPONSE_IN_HEAD;
    struct fields *fields = in_head ? &section->head.fields : &section->trailers;
    section->field_bytes += name.length + value.length + BYTES_PER_FIELD;
    if (section->field_bytes - section->head_bytes > section->limits.bytes ||
        fields->count >= section->limits.fields)
        response_section_refuse(section,
                                in_head ? "the head is too large" : "the trailers are too large");
    else if (!section->head.status)
        add_status(section, name, value);
    else
        add_field(section, fields, name, value);
}

static bool read_length(struct response_section *section) {
    struct response *head = &section->head;
    head->body_length = LENGTH_UNKNOWN;
    VECTOR_FOR_EACH (const struct field, field, &head->fields) {
        uint64_t length;
        if (field->id != FIELD_CONTENT_LENGTH)
            continue;
        if (!text_to_number(field->value, &length) || length > LONGEST_BODY ||
            (head->body_length != LENGTH_UNKNOWN && head->body_length != length))
            return response_section_refuse(section, "Content-Length is invalid");
        head->body_length = length;
    }
    return true;
}

static void keep_interim(struct response_section *section) {
    if (section->interims.count == MOST_INTERIM_RESPONSES)
        response_section_refuse(section, "too many interim responses");
    else if (!VECTOR_PUSH(section->arena, &section->interims, section->head))
        refuse_for_memory(section);
    section->head = (struct response){0};
}

void response_section_end_head(struct response_section *section) {
    if (section->error || section->stage != RESPONSE_IN_HEAD)
        return;
    if (!section->head.status) {
        response_section_refuse(section, "the head is empty");
    } else if (section->head.status < 200) {
        keep_interim(section);
    } else if (read_length(section)) {
        section->stage = RESPONSE_IN_BODY;
        section->head_bytes = section->field_bytes;
    }
}

static uint64_t expected_bytes(const struct response_section *section) {
    bool has_body = !section->answers_head && status_allows_body(section->head.status);
    return has_body ? section->head.body_length : 0;
}

bool response_section_add_body(struct response_section *section, size_t count) {
    if (section->error || !count)
        return false;
    if (section->stage != RESPONSE_IN_BODY)
        return response_section_refuse(section, "data came outside the body");
    if (count > expected_bytes(section) - section->body_bytes)
        return response_section_refuse(section, "the body is longer than it should be");
    section->body_bytes += count;
    return true;
}

void response_section_end(struct response_section *section) {
    uint64_t expected = expected_bytes(section);
    if (section->stage == RESPONSE_IN_HEAD)
        response_section_refuse(section, "it ended without a final head");
    else if (expected != LENGTH_UNKNOWN && expected != section->body_bytes)
        response_section_refuse(section, "the body is shorter than Content-Length");
    else if (!section->error)
        section->stage = RESPONSE_ENDED;
}
