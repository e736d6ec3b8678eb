/* Doubling a vector's storage. */
#include "base/vector.h"

bool vector_grow(struct arena *arena, void *items_pointer, uint32_t *capacity, size_t item_size) {
    if (*capacity > UINT32_MAX / 2)
        return false;
    uint32_t grown_capacity = *capacity ? *capacity * 2 : 2;
    void *grown = arena_array(arena, grown_capacity, item_size);
    if (!grown)
        return false;

    /* The pointer is copied as bytes because its type is the caller's. */
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    if (items)
        memcpy(grown, items, *capacity * item_size);
    memcpy(items_pointer, &grown, sizeof grown);
    *capacity = grown_capacity;
    return true;
}
