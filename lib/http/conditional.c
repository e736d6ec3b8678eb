/* Comparing validators, parsing Range, and describing ranges. */
#include "http/conditional.h"

#include "base/cursor.h"
#include "http/date.h"

static bool is_list_filler(int byte) {
    return byte == ',' || ascii_is_blank(byte);
}

static bool list_has_etag(struct text list, struct text etag, bool weak_will_do) {
    struct cursor cursor = cursor_of(list);
    if (text_equal(list, TEXT("*")))
        return true;
    for (;;) {
        cursor_take_while(&cursor, is_list_filler);
        bool weak = cursor_accept_text(&cursor, TEXT("W/"));
        struct text tag;
        if (cursor_peek(&cursor) != '"' ||
            !cursor_take(&cursor, text_find(text_skip(cursor.rest, 1), '"') + 2, &tag))
            return false;
        if (text_equal(tag, etag) && (weak_will_do || !weak))
            return true;
    }
}

static bool fields_have_etag(const struct fields *request, enum field_id id, struct text etag) {
    VECTOR_FOR_EACH (const struct field, field, request)
        if (field->id == id && list_has_etag(field->value, etag, id == FIELD_IF_NONE_MATCH))
            return true;
    return false;
}

int preconditions_evaluate(const struct fields *request, const struct validators *current) {
    int64_t date;
    if (fields_get(request, FIELD_IF_MATCH).data) {
        if (!fields_have_etag(request, FIELD_IF_MATCH, current->etag))
            return 412;
    } else if (http_date_parse(fields_get(request, FIELD_IF_UNMODIFIED_SINCE), &date) &&
               current->modified > date) {
        return 412;
    }
    if (fields_get(request, FIELD_IF_NONE_MATCH).data)
        return fields_have_etag(request, FIELD_IF_NONE_MATCH, current->etag) ? 304 : 200;
    if (current->date_match == DATE_MATCH_NONE ||
        !http_date_parse(fields_get(request, FIELD_IF_MODIFIED_SINCE), &date))
        return 200;
    bool unchanged = date == current->modified ||
                     (date > current->modified && current->date_match == DATE_MATCH_OR_LATER);
    return unchanged ? 304 : 200;
}

static bool if_range_holds(const struct fields *request, const struct validators *current) {
    struct text condition = fields_get(request, FIELD_IF_RANGE);
    int64_t date;
    return !condition.data || text_equal(condition, current->etag) ||
           (http_date_parse(condition, &date) && date == current->modified);
}

/* An unsatisfiable range comes out empty. */
static bool parse_range(struct text written, uint64_t size, struct byte_range *range) {
    struct cursor cursor = cursor_of(written);
    uint64_t first;
    uint64_t last = UINT64_MAX;
    bool has_first = cursor_number(&cursor, &first);
    if (!cursor_accept(&cursor, '-') || (!cursor_number(&cursor, &last) && !has_first) ||
        !cursor_at_end(&cursor) || (has_first && first > last))
        return false;
    if (has_first)
        *range = (struct byte_range){MIN(first, size), last < size ? last + 1 : size};
    else
        *range = (struct byte_range){size - MIN(last, size), size};
    return true;
}

int ranges_evaluate(const struct fields *request, const struct validators *current, uint64_t size,
                    struct byte_ranges *ranges) {
    struct text list = fields_get(request, FIELD_RANGE);
    ranges->count = 0;
    if (!list.data || size == 0 || !text_equal_caseless(text_split(&list, '='), TEXT("bytes")) ||
        !if_range_holds(request, current))
        return 200;
    for (uint64_t total = 0; list.length;) {
        struct text written = text_trim(text_split(&list, ','));
        struct byte_range range = {0};
        if (written.length && !parse_range(written, size, &range))
            return 416;
        if (range.start == range.end)
            continue;
        total += range.end - range.start;
        if (total > size || ranges->count == MOST_RANGES)
            return 200;
        ranges->items[ranges->count++] = range;
    }
    return ranges->count ? 206 : 416;
}

void content_range_write(const struct byte_range *range, uint64_t size, struct buffer *out) {
    buffer_append(out, range ? TEXT("bytes ") : TEXT("bytes *"));
    if (range) {
        buffer_append_number(out, range->start);
        buffer_append_byte(out, '-');
        buffer_append_number(out, range->end - 1);
    }
    buffer_append_byte(out, '/');
    buffer_append_number(out, size);
}

void byteranges_write_lead(struct text boundary, struct text type, const struct byte_range *range,
                           uint64_t size, struct buffer *out) {
    buffer_append(out, TEXT("\r\n--"));
    buffer_append(out, boundary);
    if (range && type.length) {
        buffer_append(out, TEXT("\r\nContent-Type: "));
        buffer_append(out, type);
    }
    if (range) {
        buffer_append(out, TEXT("\r\nContent-Range: "));
        content_range_write(range, size, out);
    }
    buffer_append(out, range ? TEXT("\r\n\r\n") : TEXT("--\r\n"));
}
