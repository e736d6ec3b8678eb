/* An intrusive circular list. A zeroed link is in no list; a list's head needs list_init. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct link {
    struct link *next;
    struct link *previous;
};

static inline void list_init(struct link *list) {
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct link *list) {
    return list->next == list;
}

static inline bool link_is_listed(const struct link *link) {
    return link->next != NULL;
}

static inline void list_append(struct link *list, struct link *link) {
    *link = (struct link){.next = list, .previous = list->previous};
    list->previous->next = link;
    list->previous = link;
}

static inline void link_remove(struct link *link) {
    if (!link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

/* Removes and returns the first link, or NULL. */
static inline struct link *list_pop(struct link *list) {
    struct link *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    *first = (struct link){0};
    return first;
}

#define LIST_FOR_EACH(item, list) \
    for (struct link *item = (list)->next; item != (list); item = item->next)

/* The body may remove `item`, and no other link. */
#define LIST_FOR_EACH_SAFE(item, list)                                                \
    for (struct link *item = (list)->next, *item##_next = item->next; item != (list); \
         item = item##_next, item##_next = item->next)
