/* What the filters that change a response's content have in common, such as sub_filter and SSI. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"

struct body_editor {
    /* `type` has no parameters. `coding` is the Content-Encoding, or empty. */
    bool (*applies)(struct exchange *exchange, struct text type, struct text coding);
    /* Edits the head and wraps the body. It fails only for lack of memory. */
    bool (*begin)(struct exchange *exchange);
    const struct schema *schema; /* The call that turns it on, and what edge_explain() says. */
    const char *description;
};

void compile_add_editor(struct compiler *compiler, struct scope *scope,
                        const struct body_editor *editor);
/* Whether such a response will be edited, in which case a range of it can't be served. */
bool body_will_be_edited(struct exchange *exchange, struct text type, struct text coding);
/* Runs the editors of a subrequest, which meets no filter by itself. */
MUST_USE bool body_editors_begin(struct exchange *subrequest);

/* Drops the length, and the validators too unless they are kept, in which case the ETag is weak. */
MUST_USE bool response_mark_edited(struct exchange *exchange, bool keeps_validators);

enum edit_status {
    EDIT_AGAIN,       /* There is more to write without new input. */
    EDIT_NEEDS_INPUT, /* All input has been taken. After the last input, this ends the body. */
    EDIT_WAITS,       /* The exchange's task will be scheduled. */
    EDIT_FAILED,
};

struct edited_body {
    struct body body;
    /* Takes from `input` and appends to `out`, which has some room and doesn't grow. */
    enum edit_status (*edit)(struct edited_body *self, struct buffer *out);
    struct exchange *exchange;
    struct slice input; /* At most EDIT_INPUT_BYTES. */
    bool input_is_last;

    struct body *source;
    enum edit_status status;
};

#define EDIT_INPUT_BYTES (16 * KIB)

/* Puts `self`, which is in the exchange's arena and has `edit` set, in the body's place. */
MUST_USE bool edited_body_wrap(struct edited_body *self, struct exchange *exchange);

/* Moves what fits from the front of `text` to `out`, and says whether that was all of it. */
static inline bool edit_write(struct text *text, struct buffer *out) {
    struct text piece = text_head(*text, out->capacity - out->length);
    buffer_append(out, piece);
    *text = text_skip(*text, piece.length);
    return !text->length;
}
