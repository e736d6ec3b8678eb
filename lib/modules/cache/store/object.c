/* Making an object from a record, in one allocation. */
#include "modules/cache/store/object.h"

#include <stdatomic.h>

struct cache_object *object_parse(struct text head, struct content *content) {
    size_t count = record_count_fields(head);
    struct cache_object *object = memory_alloc(
        content->memory, sizeof *object + count * sizeof *object->fields + head.length);
    if (!object)
        return NULL;
    *object = (struct cache_object){.references = 1, .content = content_retain(content)};
    object->head =
        (struct text){memcpy(object->fields + count, head.data, head.length), head.length};
    if (record_read(object->head, object->fields, &object->record))
        return object;
    object_release(object);
    return NULL;
}

struct cache_object *object_new(const struct record *record, struct content *content) {
    char storage[2048];
    struct buffer head = buffer_growing(storage, sizeof storage, content->memory, LARGEST_RECORD);
    record_write(record, &head);
    struct cache_object *object = head.failed ? NULL : object_parse(buffer_text(&head), content);
    buffer_release(&head);
    return object;
}

struct cache_object *object_retain(struct cache_object *object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

void object_release(struct cache_object *object) {
    if (!object || atomic_fetch_sub(&object->references, 1) != 1)
        return;
    const struct memory *memory = object->content->memory;
    content_release(object->content);
    memory_free(memory, object);
}

size_t object_overhead(const struct cache_object *object) {
    return sizeof *object + object->record.fields.count * sizeof *object->fields +
           object->head.length + sizeof(struct content) + sizeof(struct chunk);
}
