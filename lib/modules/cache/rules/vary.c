/* Reading Vary, and normalising the fields that it names. */
#include "modules/cache/rules/vary.h"

/* The gateway sets these itself, so what the client sent says nothing about them. */
static bool names_the_client(struct text name) {
    enum field_id id = field_identify(name);
    return id == FIELD_X_FORWARDED_FOR || id == FIELD_X_REAL_IP;
}

bool vary_can_match(const struct fields *response) {
    VECTOR_FOR_EACH (const struct field, field, response) {
        for (struct text rest = field->value; field->id == FIELD_VARY && rest.length;) {
            struct text name = text_trim(text_split(&rest, ','));
            if (name.length && (text_equal(name, TEXT("*")) || !field_name_is_valid(name) ||
                                names_the_client(name)))
                return false;
        }
    }
    return true;
}

static void append_lower(struct buffer *out, struct text text) {
    char *room = text.length ? buffer_reserve(out, text.length) : NULL;
    for (size_t i = 0; room && i < text.length; i++)
        room[i] = ascii_lower(text.data[i]);
    out->length += room ? text.length : 0;
}

void vary_write_names(const struct fields *response, struct buffer *out) {
    VECTOR_FOR_EACH (const struct field, field, response) {
        for (struct text rest = field->value; field->id == FIELD_VARY && rest.length;) {
            struct text name = text_trim(text_split(&rest, ','));
            append_lower(out, name);
            buffer_append(out, text_head(TEXT(","), name.length));
        }
    }
}

/* Lists of tokens with weights, in which neither case nor the blanks between items mean anything.
 */
static bool is_plain_list(struct text name) {
    return text_equal(name, TEXT("accept-encoding")) || text_equal(name, TEXT("accept-language")) ||
           text_equal(name, TEXT("accept-charset"));
}

static void write_plain_list(struct text list, struct buffer *out) {
    while (list.length) {
        struct text parameters = text_trim(text_split(&list, ','));
        bool is_empty = parameters.length == 0;
        while (parameters.length) {
            append_lower(out, text_trim(text_split(&parameters, ';')));
            buffer_append(out, text_head(TEXT(";"), parameters.length));
        }
        buffer_append(out, is_empty ? TEXT("") : TEXT(","));
    }
}

/* No value holds a control byte, so those can set the values apart. */
static void write_field(struct text name, const struct fields *request, struct buffer *out) {
    bool is_list = is_plain_list(name);
    bool is_first = true;
    VECTOR_FOR_EACH (const struct field, field, request) {
        if (field->name.length != name.length || !field_names_match(field->name, name))
            continue;
        buffer_append(out, is_first ? TEXT("=") : is_list ? TEXT("") : TEXT(", "));
        /* Some applications take X_Name for X-Name, and some don't. */
        if (!text_equal_caseless(field->name, name))
            buffer_append_byte(out, '\r');
        if (is_list)
            write_plain_list(field->value, out);
        else
            buffer_append(out, field->value);
        is_first = false;
    }
    buffer_append_byte(out, '\n');
}

void vary_write_selector(struct text names, const struct fields *request, struct buffer *out) {
    while (names.length)
        write_field(text_split(&names, ','), request, out);
}
