/* Checking, finding and removing header fields. */
#include "http/field.h"

/* Room for a typical head, so that most messages allocate once. */
enum {
    FIRST_CAPACITY = 12
};

bool field_is_only_for_http1(enum field_id id) {
    return id == FIELD_CONNECTION || id == FIELD_KEEP_ALIVE || id == FIELD_PROXY_CONNECTION ||
           id == FIELD_TRANSFER_ENCODING || id == FIELD_UPGRADE;
}

bool field_is_fit_for_trailer(const struct field *field) {
    return field->id == FIELD_OTHER && !text_equal_caseless(field->name, TEXT("Set-Cookie"));
}

bool field_is_hop_by_hop(enum field_id id) {
    switch (id) {
    case FIELD_CONNECTION:
    case FIELD_CONTENT_LENGTH:
    case FIELD_HTTP2_SETTINGS:
    case FIELD_KEEP_ALIVE:
    case FIELD_PROXY_CONNECTION:
    case FIELD_TE:
    case FIELD_TRAILER:
    case FIELD_TRANSFER_ENCODING:
    case FIELD_UPGRADE:
        return true;
    default:
        return false;
    }
}

bool field_is_conditional(enum field_id id) {
    return id == FIELD_RANGE || id == FIELD_IF_RANGE || id == FIELD_IF_MATCH ||
           id == FIELD_IF_NONE_MATCH || id == FIELD_IF_MODIFIED_SINCE ||
           id == FIELD_IF_UNMODIFIED_SINCE;
}

/* A bit for each byte that a token may have: letters, digits and !#$%&'*+-.^_`|~. */
static const uint32_t token_bytes[256 / 32] = {0, 0x03ff6cfa, 0xc7fffffe, 0x57ffffff};
static const uint32_t lowercase_token_bytes[256 / 32] = {0, 0x03ff6cfa, 0xc0000000, 0x57ffffff};

static bool is_made_of(struct text name, const uint32_t bytes[256 / 32]) {
    for (size_t i = 0; i < name.length; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        if (!(bytes[byte / 32] >> byte % 32 & 1))
            return false;
    }
    return name.length > 0;
}

bool field_name_is_valid(struct text name) {
    return is_made_of(name, token_bytes);
}

bool field_name_is_lowercase(struct text name) {
    return is_made_of(name, lowercase_token_bytes);
}

/* Looks at eight bytes at once. Subtracting sets the top bit of a byte that is too small. */
static bool has_control_byte(const char *bytes) {
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return ((word - ones * ' ') | ((word ^ ones * 0x7f) - ones)) & ~word & ones * 0x80;
}

bool field_value_is_valid(struct text value) {
    size_t i = 0;
    if (value.length >= sizeof(uint64_t)) {
        /* The last word may overlap the one before it. */
        size_t last = value.length - sizeof(uint64_t);
        while (i < last && !has_control_byte(value.data + i))
            i += sizeof(uint64_t);
        if (i >= last && !has_control_byte(value.data + last))
            return true;
    }
    for (; i < value.length; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return false;
    }
    return true;
}

static int fold(char c) {
    return c == '_' ? '-' : ascii_lower(c);
}

bool field_names_match(struct text a, struct text b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (fold(a.data[i]) != fold(b.data[i]))
            return false;
    return true;
}

bool fields_add(struct fields *fields, struct arena *arena, struct field field) {
    if (fields->capacity == 0) {
        fields->items = arena_alloc(arena, FIRST_CAPACITY * sizeof *fields->items);
        if (!fields->items)
            return false;
        fields->capacity = FIRST_CAPACITY;
    }
    return VECTOR_PUSH(arena, fields, field);
}

struct text fields_get(const struct fields *fields, enum field_id id) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id == id)
            return field->value;
    return TEXT_NONE;
}

struct text fields_get_named(const struct fields *fields, struct text name) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (text_equal_caseless(field->name, name))
            return field->value;
    return TEXT_NONE;
}

size_t fields_count(const struct fields *fields, enum field_id id) {
    size_t count = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        count += field->id == id;
    return count;
}

bool fields_have_token(const struct fields *fields, enum field_id id, struct text token) {
    VECTOR_FOR_EACH (const struct field, field, fields) {
        if (field->id != id)
            continue;
        for (struct text rest = field->value; rest.length && rest.length >= token.length;)
            if (text_equal_caseless(text_trim(text_split(&rest, ',')), token))
                return true;
    }
    return false;
}

void fields_remove(struct fields *fields, enum field_id id) {
    uint32_t kept = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id != id)
            fields->items[kept++] = *field;
    fields->count = kept;
}

void fields_remove_if(struct fields *fields, bool (*unwanted)(const struct field *field)) {
    uint32_t kept = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (!unwanted(field))
            fields->items[kept++] = *field;
    fields->count = kept;
}

struct fields fields_span(const struct fields *fields, enum field_id id) {
    uint32_t start = 0;
    uint32_t end = fields->count;
    while (start < end && fields->items[start].id != id)
        start++;
    while (start < end && fields->items[end - 1].id != id)
        end--;
    return start < end ? (struct fields){fields->items + start, end - start, end - start}
                       : (struct fields){0};
}

bool field_is_end_to_end(const struct field *field, const struct fields *fields) {
    return !field_is_hop_by_hop(field->id) &&
           !fields_have_token(fields, FIELD_CONNECTION, field->name);
}
