/* Comparing validators, and merging the fields of a 304 into those of a stored response. */
#include "modules/cache/rules/validation.h"

#include "modules/cache/rules/control.h"

bool has_validator(const struct fields *response) {
    return fields_get(response, FIELD_ETAG).length ||
           fields_get(response, FIELD_LAST_MODIFIED).length;
}

uint32_t validation_conditions(const struct fields *stored, struct field conditions[2]) {
    struct text etag = fields_get(stored, FIELD_ETAG);
    struct text modified = fields_get(stored, FIELD_LAST_MODIFIED);
    uint32_t count = 0;
    if (etag.length)
        conditions[count++] = (struct field){TEXT("If-None-Match"), etag, FIELD_IF_NONE_MATCH};
    if (modified.length)
        conditions[count++] =
            (struct field){TEXT("If-Modified-Since"), modified, FIELD_IF_MODIFIED_SINCE};
    return count;
}

static struct text opaque_tag(const struct fields *response) {
    struct text etag = fields_get(response, FIELD_ETAG);
    return text_skip(etag, text_starts_with(etag, TEXT("W/")) ? strlen("W/") : 0);
}

/* Tags are compared weakly, since a server that compresses may weaken only the tag of its 200. */
bool validation_confirms(const struct fields *stored, const struct fields *answer) {
    if (opaque_tag(answer).length)
        return text_equal(opaque_tag(answer), opaque_tag(stored));
    struct text modified = fields_get(answer, FIELD_LAST_MODIFIED);
    return !modified.length || text_equal(modified, fields_get(stored, FIELD_LAST_MODIFIED));
}

/* These describe the stored bytes, which no update changes. */
static bool is_fixed(enum field_id id) {
    return id == FIELD_CONTENT_LENGTH || id == FIELD_CONTENT_RANGE ||
           id == FIELD_CONTENT_ENCODING || id == FIELD_ETAG;
}

/* The age starts again from the answer's, even where the answer lacks these two. */
static bool is_about_age(const struct field *field) {
    return field->id == FIELD_DATE || text_equal_caseless(field->name, TEXT("Age"));
}

bool validation_merge(const struct fields *stored, const struct fields *answer,
                      struct fields *merged, struct arena *arena) {
    VECTOR_FOR_EACH (const struct field, field, stored) {
        bool stays =
            is_fixed(field->id) || (!is_about_age(field) && !fields_find(answer, field->name).data);
        if (stays && !fields_add(merged, arena, *field))
            return false;
    }
    VECTOR_FOR_EACH (const struct field, field, answer)
        if (!is_fixed(field->id) && field_is_end_to_end(field, answer) &&
            !fields_add(merged, arena, *field))
            return false;
    return true;
}

bool field_is_storable(const struct field *field, const struct fields *all) {
    static const char *const names[] = {"Set-Cookie", "Proxy-Authenticate",
                                        "Proxy-Authentication-Info", "Proxy-Authorization", NULL};
    return field_is_end_to_end(field, all) && !field_name_is_among(field->name, names);
}

bool client_has_response(const struct fields *request, const struct fields *response) {
    struct validators current = {opaque_tag(response), .date_match = DATE_MATCH_OR_LATER};
    struct text tags = fields_get(request, FIELD_IF_NONE_MATCH);
    /* Some servers send tags with no quotes, and their clients send those back. */
    if (tags.length && text_equal(tags, current.etag))
        return true;
    if (!tags.data && !date_read(fields_get(response, FIELD_LAST_MODIFIED), &current.modified) &&
        !date_read(fields_get(response, FIELD_DATE), &current.modified))
        return false;
    return preconditions_evaluate(request, &current) == 304;
}

/* A date is strong only if the response was made at least a second later (RFC 9110, 8.8.2.2). */
struct validators strong_validators(const struct fields *response) {
    struct text etag = fields_get(response, FIELD_ETAG);
    struct validators strong = {.etag = text_starts_with(etag, TEXT("\"")) ? etag : TEXT("\n")};
    int64_t date;
    if (!date_read(fields_get(response, FIELD_LAST_MODIFIED), &strong.modified) ||
        (date_read(fields_get(response, FIELD_DATE), &date) && date <= strong.modified))
        strong.modified = -1;
    return strong;
}

bool field_belongs_in_304(const struct field *field) {
    return field->id != FIELD_CONTENT_TYPE && field->id != FIELD_CONTENT_ENCODING &&
           field->id != FIELD_ACCEPT_RANGES &&
           !text_equal_caseless(field->name, TEXT("Content-Language"));
}
