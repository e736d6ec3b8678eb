/* A stored response in memory. It never changes: a 304 makes a new object with the same content. */
#pragma once

#include "modules/cache/store/content.h"
#include "modules/cache/store/index.h"

struct cache_object {
    _Atomic uint32_t references;
    struct entry_id id;
    struct record record;
    struct text head; /* The record as it is written, which its texts point into. */
    struct content *content;
    bool is_marked_expired; /* The file that it was read from says so. */

    struct s3fifo_item
        item; /* Under its store's lock. It is listed while it is in the memory tier. */
    struct field fields[];
};

/* Both copy what they are given, and retain the content. NULL unless the head is valid. */
MUST_USE struct cache_object *object_parse(struct text head, struct content *content);
MUST_USE struct cache_object *object_new(const struct record *record, struct content *content);
struct cache_object *object_retain(struct cache_object *object);
/* NULL is allowed. */
void object_release(struct cache_object *object);

/* What it takes of memory, apart from its content's bytes. */
size_t object_overhead(const struct cache_object *object);

static inline struct fields object_shown_fields(const struct cache_object *object) {
    const struct record *record = &object->record;
    return (struct fields){record->fields.items, record->shown, record->shown};
}
