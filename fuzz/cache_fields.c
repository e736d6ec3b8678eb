/* The fields that a cache reads. The input is a response's lines, and then a request's. */
#include "fuzz.h"

#include "modules/cache/rules/freshness.h"
#include "modules/cache/rules/validation.h"
#include "modules/cache/rules/vary.h"

#define NOW INT64_C(1700000000000)

static struct fields read_fields(struct text lines, struct arena *arena) {
    struct fields fields = {0};
    while (lines.length) {
        struct text value = text_split(&lines, '\n');
        struct text name = text_split(&value, ':');
        if (!field_name_is_valid(name) || !field_value_is_valid(value))
            continue;
        value = isolate(text_trim(value));
        INSIST(arena_on_release(arena, free, (void *)value.data));
        INSIST(fields_add(&fields, arena, (struct field){name, value, field_identify(name)}));
    }
    return fields;
}

static void try_judging(const struct fields *request, const struct fields *response) {
    struct storage_rules rules = {.heuristic_percent = 100, .revalidates = true};
    struct received received = {request, response, 200, false, NOW - 10, NOW};
    struct cache_control asked = cache_control_read(request), targeted;
    struct freshness freshness;
    if (response_judge(&rules, &received, &freshness))
        return;
    INSIST(freshness.lifetime >= 0 && freshness.initial_age >= 0);
    INSIST(!fields_find(response, TEXT("Set-Cookie")).data);
    INSIST(!fields_have_token(response, FIELD_VARY, TEXT("*")));
    INSIST(targeted_control_read(response, &targeted) ||
           !(cache_control_read(response).flags & CONTROL_PRIVATE));
    INSIST(!freshness.forbids_stale || freshness_left(&freshness, NOW) > 0 ||
           !freshness_satisfies(&freshness, &asked, NOW));
}

static void try_value(struct text value) {
    struct byte_range range;
    uint64_t size;
    if (content_range_read(value, &range, &size))
        INSIST(range.start < range.end && range.end <= size);
    for (struct text tag; (tag = tags_next(&value)).length;)
        INSIST(!text_contains(tag, ' ') && !text_contains(tag, ','));
}

void fuzz(struct text input) {
    struct arena arena;
    arena_init(&arena, &memory_system, SIZE_MAX);
    struct fields response = read_fields(take_part(&input), &arena);
    struct fields request = read_fields(take_part(&input), &arena);
    try_judging(&request, &response);
    VECTOR_FOR_EACH (const struct field, field, &response)
        try_value(field->value);
    struct buffer names = roomy_buffer(), selector = roomy_buffer();
    vary_write_names(&response, &names);
    vary_write_selector(buffer_text(&names), &request, &selector);
    (void)client_has_response(&request, &response);
    struct fields merged = {0};
    INSIST(validation_merge(&response, &request, &merged, &arena));
    INSIST(validation_confirms(&response, &response));
    INSIST(text_equal(fields_get(&merged, FIELD_ETAG), fields_get(&response, FIELD_ETAG)));
    buffer_release(&names);
    buffer_release(&selector);
    arena_release(&arena);
}
