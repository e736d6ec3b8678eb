/* Substitutions: however the body is split, the result is that of a plain search. */
#include "fuzz.h"

#include "modules/sub_filter/replacer.h"

enum {
    COUNT = 3
};

static void replace_plainly(const struct replacement *replacements, bool once, struct text body,
                            struct buffer *out) {
    bool is_spent[COUNT] = {0};
    while (body.length) {
        size_t i = 0;
        while (i < COUNT && (is_spent[i] || !replacements[i].match.length ||
                             !text_starts_with_caseless(body, replacements[i].match)))
            i++;
        struct text taken = take_bytes(&body, i < COUNT ? replacements[i].match.length : 1);
        buffer_append(out, i < COUNT ? replacements[i].text : taken);
        if (i < COUNT)
            is_spent[i] = once;
    }
}

void fuzz(struct text input) {
    struct arena arena;
    arena_init(&arena, &memory_system, SIZE_MAX);
    unsigned choice = take_byte(&input);
    struct replacement replacements[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        replacements[i].match = arena_copy_lower(&arena, take_part(&input));
        replacements[i].text = text_head(take_part(&input), 16);
    }
    struct replacer replacer = {.replacements = replacements, .count = COUNT, .once = choice & 1};
    struct buffer expected = roomy_buffer();
    struct buffer result = roomy_buffer();
    replace_plainly(replacements, replacer.once, input, &expected);
    INSIST(replacer_begin(&replacer, &arena));
    do {
        struct text piece = take_bytes(&input, 1 + choice / 2 % 16);
        INSIST(replacer_feed(&replacer, piece, !input.length));
        while ((piece = replacer_next(&replacer)).length)
            buffer_append(&result, piece);
    } while (input.length);
    INSIST(text_equal(buffer_text(&result), buffer_text(&expected)));
    replacer_release(&replacer);
    buffer_release(&expected);
    buffer_release(&result);
    arena_release(&arena);
}
