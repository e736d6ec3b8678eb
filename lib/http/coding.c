/* Accept-Encoding (RFC 9110, section 12.5.3). */
#include "http/coding.h"

#include "base/cursor.h"

/* Weights are q-values in thousandths. */
enum {
    UNSTATED = -1,
    FULL_WEIGHT = 1000,
    WILDCARD = CODING_COUNT
};

static const struct {
    struct text name;
    struct text extension;
} known[CODING_COUNT] = {
    [CODING_IDENTITY] = {TEXT_INIT("identity"), TEXT_INIT("")},
    [CODING_BROTLI] = {TEXT_INIT("br"), TEXT_INIT(".br")},
    [CODING_ZSTD] = {TEXT_INIT("zstd"), TEXT_INIT(".zst")},
    [CODING_GZIP] = {TEXT_INIT("gzip"), TEXT_INIT(".gz")},
};

struct text coding_name(enum coding coding) {
    return known[coding].name;
}

struct text coding_extension(enum coding coding) {
    return known[coding].extension;
}

bool coding_find(struct text name, enum coding *coding) {
    if (text_equal_caseless(name, TEXT("x-gzip")))
        name = TEXT("gzip");
    for (*coding = CODING_IDENTITY; *coding < CODING_COUNT; ++*coding)
        if (text_equal_caseless(name, known[*coding].name))
            return true;
    return false;
}

void codings_add(struct codings *codings, enum coding coding) {
    for (size_t i = 0; i < codings->count; i++)
        if (codings->items[i] == coding)
            return;
    codings->items[codings->count++] = coding;
}

static int parse_weight(struct text parameter) {
    struct cursor cursor = cursor_of(text_trim(parameter));
    if (cursor_at_end(&cursor))
        return FULL_WEIGHT;
    if ((!cursor_accept(&cursor, 'q') && !cursor_accept(&cursor, 'Q')) ||
        !cursor_accept(&cursor, '=') || !ascii_is_digit(cursor_peek(&cursor)))
        return UNSTATED;
    int weight = (cursor_next(&cursor) - '0') * FULL_WEIGHT;
    if (cursor_accept(&cursor, '.'))
        for (int place = FULL_WEIGHT / 10; place && ascii_is_digit(cursor_peek(&cursor));
             place /= 10)
            weight += (cursor_next(&cursor) - '0') * place;
    return cursor_at_end(&cursor) && weight <= FULL_WEIGHT ? weight : UNSTATED;
}

static void read_weights(struct text list, int *weights) {
    while (list.length) {
        struct text entry = text_split(&list, ',');
        struct text name = text_trim(text_split(&entry, ';'));
        int weight = parse_weight(entry);
        enum coding coding;
        if (weight != UNSTATED && text_equal(name, TEXT("*")))
            weights[WILDCARD] = weight;
        else if (weight != UNSTATED && coding_find(name, &coding))
            weights[coding] = weight;
    }
}

struct codings codings_negotiate(const struct codings *offered, const struct fields *request) {
    int weights[CODING_COUNT + 1];
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = UNSTATED;
    VECTOR_FOR_EACH (const struct field, field, request)
        if (field->id == FIELD_ACCEPT_ENCODING)
            read_weights(field->value, weights);

    struct codings taken = {0};
    for (size_t i = 0; i < offered->count; i++) {
        enum coding coding = offered->items[i];
        if (weights[coding] == UNSTATED)
            weights[coding] = weights[WILDCARD];
        if (weights[coding] <= 0 || weights[coding] < weights[CODING_IDENTITY])
            continue;
        size_t place = taken.count++;
        for (; place > 0 && weights[taken.items[place - 1]] < weights[coding]; place--)
            taken.items[place] = taken.items[place - 1];
        taken.items[place] = coding;
    }
    return taken;
}

bool codings_add_vary(struct fields *response, struct arena *arena) {
    return fields_have_token(response, FIELD_VARY, TEXT("Accept-Encoding")) ||
           fields_have_token(response, FIELD_VARY, TEXT("*")) ||
           fields_add(response, arena,
                      (struct field){TEXT("Vary"), TEXT("Accept-Encoding"), FIELD_VARY});
}
