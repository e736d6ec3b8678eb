/*
 * The values that a request has given to the configuration's own variables. A thousand sites may
 * each define some, so a request makes room only around those that it sets.
 */
#include "exchange/variables.h"

enum {
    PAGE_SLOTS = 16
};

static size_t page_count(const struct exchange *exchange) {
    return (exchange->session.lease->snapshot->slot_count + PAGE_SLOTS - 1) / PAGE_SLOTS;
}

static size_t page_size(const struct exchange *exchange) {
    return MIN(exchange->session.lease->snapshot->slot_count, PAGE_SLOTS) * sizeof(struct value);
}

static struct value *open_page(struct exchange *exchange, size_t page) {
    if (!exchange->slots)
        exchange->slots = arena_array(&exchange->arena, page_count(exchange), sizeof(void *));
    if (exchange->slots && !exchange->slots[page])
        exchange->slots[page] = arena_zalloc(&exchange->arena, page_size(exchange));
    return exchange->slots ? exchange->slots[page] : NULL;
}

bool variable_set(struct exchange *exchange, const struct slot *slot, struct value value) {
    struct value *page = open_page(exchange, slot->index / PAGE_SLOTS);
    if (page)
        page[slot->index % PAGE_SLOTS] = value;
    return page != NULL;
}

struct value variable_get(const struct exchange *exchange, const struct slot *slot) {
    const struct value *page = exchange->slots ? exchange->slots[slot->index / PAGE_SLOTS] : NULL;
    return page ? page[slot->index % PAGE_SLOTS] : (struct value){0};
}

bool variables_copy(struct exchange *to, const struct exchange *from) {
    for (size_t i = 0; from->slots && i < page_count(from); i++) {
        if (!from->slots[i])
            continue;
        struct value *page = open_page(to, i);
        if (!page)
            return false;
        memcpy(page, from->slots[i], page_size(from));
    }
    return true;
}

bool value_keep(struct arena *arena, struct value *value) {
    if (!value->text.data)
        return true;
    struct text marks = {value->raw_marks, value->text.length};
    value->text = arena_copy(arena, value->text);
    value->raw_marks = marks.data ? arena_copy(arena, marks).data : NULL;
    return value->text.data && (value->raw_marks || !marks.data);
}

bool variables_keep(struct exchange *exchange) {
    size_t values = page_size(exchange) / sizeof(struct value);
    for (size_t page = 0; exchange->slots && page < page_count(exchange); page++)
        for (size_t i = 0; exchange->slots[page] && i < values; i++)
            if (!value_keep(&exchange->arena, &exchange->slots[page][i]))
                return false;
    return true;
}
