/* Marking where each text occurs, and passing on the bytes that no match can still claim. */
#include "modules/sub_filter/replacer.h"

static size_t extend(const struct replacement *replacement, size_t matched, char byte) {
    while (matched && replacement->match.data[matched] != byte)
        matched = replacement->borders[matched];
    return matched + (replacement->match.data[matched] == byte);
}

static bool find_borders(struct replacement *replacement, struct arena *arena) {
    struct text match = replacement->match;
    replacement->borders = arena_array(arena, match.length + 1, sizeof *replacement->borders);
    for (size_t i = 1; replacement->borders && i < match.length; i++)
        replacement->borders[i + 1] =
            (uint32_t)extend(replacement, replacement->borders[i], match.data[i]);
    replacement->matched = 0;
    replacement->is_spent = !match.length;
    return replacement->borders != NULL;
}

bool replacer_begin(struct replacer *self, struct arena *arena) {
    /* The window never holds more than one input and twice the longest text. */
    self->window = self->marks = buffer_growing(NULL, 0, arena->memory, SIZE_MAX);
    for (size_t i = 0; i < self->count; i++)
        if (!find_borders(&self->replacements[i], arena))
            return false;
    return true;
}

void replacer_release(struct replacer *self) {
    buffer_release(&self->window);
    buffer_release(&self->marks);
}

/* Overlapping occurrences are all marked, since a match before them may cover some. */
static void search_for(struct replacer *self, size_t index, size_t from) {
    struct replacement *replacement = &self->replacements[index];
    uint8_t *marks = (uint8_t *)self->marks.data;
    size_t matched = replacement->matched;
    for (size_t i = from; i < self->window.length; i++) {
        matched = extend(replacement, matched, ascii_lower(self->window.data[i]));
        if (matched < replacement->match.length)
            continue;
        /* A match can't start in bytes that have been dropped, since they were replaced. */
        uint8_t *mark = matched <= i + 1 ? &marks[i + 1 - matched] : NULL;
        if (mark && (!*mark || *mark > index + 1))
            *mark = (uint8_t)(index + 1);
        matched = replacement->borders[matched];
    }
    replacement->matched = matched;
}

static void search(struct replacer *self, size_t from) {
    size_t unsettled = 0;
    if (from < self->marks.length)
        memset(self->marks.data + from, 0, self->marks.length - from);
    for (size_t i = 0; i < self->count; i++) {
        if (self->replacements[i].is_spent)
            continue;
        search_for(self, i, from);
        unsettled = MAX(unsettled, self->replacements[i].matched);
    }
    size_t length = self->window.length;
    self->settled = self->has_ended ? length : length - MIN(length, unsettled);
}

static void drop_front(struct buffer *buffer, size_t count) {
    buffer->length -= count;
    memmove(buffer->data, buffer->data + count, buffer->length);
}

bool replacer_feed(struct replacer *self, struct text input, bool is_last) {
    /* Moving no more bytes than are dropped keeps the time linear when the input trickles. */
    if (self->taken && self->taken >= self->window.length - self->taken) {
        drop_front(&self->window, self->taken);
        drop_front(&self->marks, self->taken);
        self->taken = 0;
    }
    size_t from = self->window.length;
    buffer_append(&self->window, input);
    buffer_append(&self->marks, input);
    if (self->window.failed || self->marks.failed)
        return false;
    self->has_ended = is_last;
    search(self, from);
    return true;
}

/* The spent text's marks may hide those of later ones, so the rest is searched again. */
static void spend(struct replacer *self, struct replacement *replacement) {
    replacement->is_spent = true;
    for (size_t i = 0; i < self->count; i++)
        self->replacements[i].matched = 0;
    search(self, self->taken);
}

struct text replacer_next(struct replacer *self) {
    const uint8_t *marks = (const uint8_t *)self->marks.data;
    while (self->taken < self->settled) {
        size_t start = self->taken;
        while (self->taken < self->settled && !marks[self->taken])
            self->taken++;
        if (self->taken > start)
            return (struct text){self->window.data + start, self->taken - start};
        struct replacement *replacement = &self->replacements[marks[start] - 1];
        self->taken += replacement->match.length;
        if (self->once)
            spend(self, replacement);
        if (replacement->text.length)
            return replacement->text;
    }
    return TEXT("");
}
