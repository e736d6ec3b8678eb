/* Writing and reading a stored response's head and footer. */
#include "modules/cache/store/record.h"

#include "base/cursor.h"

#define MAGIC TEXT("EDGEv1\n")
/* Far beyond any real time in milliseconds, and so small that no sum of them overflows. */
#define LARGEST_NUMBER (INT64_C(1) << 56)

enum {
    NUMBERS = 11,
    TEXTS = 8,
    LENGTH_WIDTH = 4,
    LANES = 4
};

enum {
    FOR_ANYONE = 1 << 0,
    OWN_PAGE = 1 << 1
};

static void write_text(struct text text, struct buffer *out) {
    buffer_append_integer(out, LENGTH_WIDTH, text.length);
    buffer_append(out, text);
}

void record_write(const struct record *record, struct buffer *out) {
    const struct freshness *freshness = &record->freshness;
    int64_t flags =
        (freshness->is_for_anyone ? FOR_ANYONE : 0) | (record->is_own_page ? OWN_PAGE : 0);
    const int64_t numbers[NUMBERS] = {record->status,
                                      record->shown,
                                      freshness->received_at,
                                      freshness->initial_age,
                                      freshness->lifetime,
                                      freshness->while_revalidating,
                                      freshness->if_error,
                                      freshness->forbids_stale,
                                      flags,
                                      record->intercept_errors,
                                      record->bytes_per_second};
    const struct text texts[TEXTS] = {record->key,    record->variant, record->url,
                                      record->tags,   record->vary,    record->selector,
                                      record->reason, record->charset};
    buffer_append_integer(out, LENGTH_WIDTH, record->fields.count);
    for (size_t i = 0; i < NUMBERS; i++)
        buffer_append_integer(out, sizeof *numbers, (uint64_t)numbers[i]);
    for (size_t i = 0; i < TEXTS; i++)
        write_text(texts[i], out);
    VECTOR_FOR_EACH (const struct field, field, &record->fields) {
        write_text(field->name, out);
        write_text(field->value, out);
    }
}

uint32_t record_count_fields(struct text bytes) {
    struct cursor cursor = cursor_of(bytes);
    uint64_t count = 0;
    bool fits = cursor_integer(&cursor, LENGTH_WIDTH, &count) &&
                count <= bytes.length / (2 * (size_t)LENGTH_WIDTH);
    return fits ? (uint32_t)count : 0;
}

static bool read_numbers(struct cursor *cursor, struct record *record) {
    int64_t numbers[NUMBERS];
    for (size_t i = 0; i < NUMBERS; i++) {
        uint64_t bits;
        if (!cursor_integer(cursor, sizeof bits, &bits) ||
            (bits > (uint64_t)LARGEST_NUMBER && bits != UINT64_MAX))
            return false;
        numbers[i] = bits == UINT64_MAX ? -1 : (int64_t)bits;
    }
    if (numbers[0] < 200 || numbers[0] > 999 || numbers[1] < 0 || numbers[1] > record->fields.count)
        return false;
    record->status = (int)numbers[0];
    record->shown = (uint32_t)numbers[1];
    record->freshness = (struct freshness){numbers[2],
                                           numbers[3],
                                           numbers[4],
                                           numbers[5],
                                           numbers[6],
                                           numbers[7] != 0,
                                           (numbers[8] & FOR_ANYONE) != 0};
    record->is_own_page = (numbers[8] & OWN_PAGE) != 0;
    record->intercept_errors = numbers[9];
    record->bytes_per_second = numbers[10];
    return true;
}

static bool read_field(struct cursor *cursor, struct field *field) {
    if (!cursor_vector(cursor, LENGTH_WIDTH, &field->name) ||
        !cursor_vector(cursor, LENGTH_WIDTH, &field->value) || !field_name_is_valid(field->name) ||
        !field_value_is_valid(field->value))
        return false;
    field->id = field_identify(field->name);
    return !field_is_hop_by_hop(field->id);
}

bool record_read(struct text bytes, struct field *items, struct record *record) {
    uint32_t count = record_count_fields(bytes);
    *record = (struct record){.fields = {items, count, count}};
    struct text *const texts[TEXTS] = {&record->key,    &record->variant, &record->url,
                                       &record->tags,   &record->vary,    &record->selector,
                                       &record->reason, &record->charset};
    struct cursor cursor = cursor_of(bytes);
    uint64_t claimed;
    if (!cursor_integer(&cursor, LENGTH_WIDTH, &claimed) || claimed != count ||
        !read_numbers(&cursor, record))
        return false;
    for (size_t i = 0; i < TEXTS; i++)
        if (!cursor_vector(&cursor, LENGTH_WIDTH, texts[i]))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!read_field(&cursor, &items[i]))
            return false;
    return cursor_at_end(&cursor) && field_value_is_valid(record->reason) &&
           field_value_is_valid(record->charset);
}

/* Each step can be undone, so a change to any one word always changes the result. */
static inline uint64_t absorb(uint64_t state, uint64_t word) {
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ state >> 29;
}

uint64_t checksum(struct text bytes, uint64_t previous) {
    uint64_t lanes[LANES] = {1, 2, 3, 4};
    uint64_t words[LANES];
    uint64_t sum = absorb(previous, bytes.length);
    for (; bytes.length >= sizeof words; bytes = text_skip(bytes, sizeof words)) {
        memcpy(words, bytes.data, sizeof words);
        for (size_t i = 0; i < LANES; i++)
            lanes[i] = absorb(lanes[i], words[i]);
    }
    memset(words, 0, sizeof words);
    if (bytes.length)
        memcpy(words, bytes.data, bytes.length);
    for (size_t i = 0; i < LANES; i++)
        sum = absorb(sum, absorb(lanes[i], words[i]));
    return sum;
}

uint64_t footer_checksum(const struct footer *footer, struct text head, struct text name) {
    return checksum(head, checksum(name, absorb(footer->body_checksum, footer->body_length)));
}

void footer_write(const struct footer *footer, struct buffer *out) {
    buffer_append_integer(out, sizeof(uint64_t), footer->body_length);
    buffer_append_integer(out, sizeof(uint64_t), footer->body_checksum);
    buffer_append_integer(out, sizeof(uint64_t), footer->head_length);
    buffer_append_integer(out, sizeof(uint64_t), footer->checksum);
    buffer_append(out, MAGIC);
    buffer_append_byte(out, (char)footer->is_expired);
}

bool footer_read(struct text bytes, uint64_t file_size, struct footer *footer) {
    if (bytes.length < FOOTER_BYTES || file_size < FOOTER_BYTES)
        return false;
    struct cursor cursor = cursor_of(text_skip(bytes, bytes.length - FOOTER_BYTES));
    if (!cursor_integer(&cursor, sizeof(uint64_t), &footer->body_length) ||
        !cursor_integer(&cursor, sizeof(uint64_t), &footer->body_checksum) ||
        !cursor_integer(&cursor, sizeof(uint64_t), &footer->head_length) ||
        !cursor_integer(&cursor, sizeof(uint64_t), &footer->checksum) ||
        !cursor_accept_text(&cursor, MAGIC))
        return false;
    footer->is_expired = cursor_next(&cursor) != 0;
    uint64_t room = file_size - FOOTER_BYTES;
    return footer->head_length <= MIN(room, LARGEST_RECORD) &&
           footer->body_length == room - footer->head_length;
}
