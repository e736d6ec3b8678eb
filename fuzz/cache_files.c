/* A cache's files. The input is tried as a head, a footer, a list of purges and a file's name. */
#include "fuzz.h"

#include "modules/cache/store/disk.h"

static void try_head(struct text input) {
    struct content *content = content_new(&memory_system, 0);
    struct cache_object *object = content && input.length ? object_parse(input, content) : NULL;
    content_release(content);
    if (!object)
        return;
    const struct record *record = &object->record;
    INSIST(record->shown <= record->fields.count);
    VECTOR_FOR_EACH (const struct field, field, &record->fields)
        INSIST(!text_contains(field->value, '\n') && !text_contains(field->name, ':'));
    (void)freshness_left(&record->freshness, INT64_C(1700000000000));
    struct buffer written = roomy_buffer();
    record_write(record, &written);
    INSIST(written.length == input.length);
    buffer_release(&written);
    object_release(object);
}

static void try_purges(struct text input) {
    struct purge_log log;
    purge_log_init(&log, &memory_system, 1);
    if (purge_log_read(&log, input)) {
        struct record record = {.key = input, .url = TEXT("a/"), .tags = TEXT("a b ")};
        (void)purge_log_judge(&log, &record, 1);
        INSIST(purge_log_judge(&log, &record, UINT64_MAX) == PURGE_MISSES);
    }
    purge_log_release(&log);
    INSIST(log.bytes == 0);
}

void fuzz(struct text input) {
    struct footer footer;
    struct entry_file file;
    try_head(input);
    try_purges(input);
    if (footer_read(input, input.length, &footer))
        INSIST(footer.body_length + footer.head_length + FOOTER_BYTES == input.length);
    if (entry_name_read(input, 1, &file) != FILE_FOREIGN)
        INSIST(text_ends_with(input, TEXT(".edge")) && !text_contains(input, '/'));
}
