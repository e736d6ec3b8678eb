/* Running a scope's body editors, and feeding each from the body that it has wrapped. */
#include "pipeline/body_editor.h"

#include "exchange/respond.h"

enum {
    /* An editor that takes input and writes nothing yields to other work after this many calls. */
    EDITS_PER_PULL = 8
};

static bool applies(const struct body_editor *editor, struct exchange *exchange, struct text type,
                    struct text coding) {
    return editor->applies(exchange, text_trim(text_split(&type, ';')), text_trim(coding));
}

static enum step run_editor(struct exchange *exchange, const void *data) {
    const struct body_editor *editor = data;
    const struct fields *fields = &exchange->response.fields;
    if (exchange->is_tunnel || !status_allows_body(exchange->response.status) ||
        !applies(editor, exchange, fields_get(fields, FIELD_CONTENT_TYPE),
                 fields_get(fields, FIELD_CONTENT_ENCODING)))
        return STEP_NEXT;
    return editor->begin(exchange) ? STEP_NEXT : respond_error(exchange, 500);
}

static enum step explain_editor(struct exchange *exchange, const void *data) {
    const struct body_editor *editor = data;
    EXPLAIN(exchange, EDGE_STEP_FILTER, origin_of_call(exchange->scope->source, editor->schema),
            "%s", editor->description);
    return STEP_NEXT;
}

void compile_add_editor(struct compiler *compiler, struct scope *scope,
                        const struct body_editor *editor) {
    /* An explanation ends before the filters, so they are described on the way in. */
    compile_add_action(compiler, scope, ON_ADMISSION,
                       (struct action){.explain = explain_editor, .data = editor});
    compile_add_action(compiler, scope, FILTERS, (struct action){run_editor, .data = editor});
}

bool body_will_be_edited(struct exchange *exchange, struct text type, struct text coding) {
    VECTOR_FOR_EACH (const struct action, filter, &exchange->scope->actions[FILTERS])
        if (filter->run == run_editor && applies(filter->data, exchange, type, coding))
            return true;
    return false;
}

bool body_editors_begin(struct exchange *subrequest) {
    VECTOR_FOR_EACH (const struct action, filter, &subrequest->scope->actions[FILTERS])
        if (filter->run == run_editor && run_editor(subrequest, filter->data) != STEP_NEXT)
            return false;
    return true;
}

bool response_mark_edited(struct exchange *exchange, bool keeps_validators) {
    struct fields *fields = &exchange->response.fields;
    exchange->response.body_length = LENGTH_UNKNOWN;
    /* Otherwise compression would take a cached copy of the file for this response, and back. */
    exchange->served.file = NULL;
    fields_remove(fields, FIELD_ACCEPT_RANGES);
    if (!keeps_validators) {
        fields_remove(fields, FIELD_LAST_MODIFIED);
        fields_remove(fields, FIELD_ETAG);
    }
    return respond_weaken_etags(exchange);
}

static bool has_ended(const struct edited_body *self) {
    return self->status == EDIT_NEEDS_INPUT && self->input_is_last;
}

/* False if the source has nothing for now, or has failed. */
static bool take_input(struct edited_body *self) {
    slice_release(&self->input);
    enum body_status status =
        self->source
            ? body_pull(self->source, (struct demand){.limit = EDIT_INPUT_BYTES}, &self->input)
            : BODY_LAST;
    self->input_is_last = status == BODY_LAST;
    if (status == BODY_FAILED)
        self->status = EDIT_FAILED;
    return status == BODY_MORE || status == BODY_LAST;
}

static void fill(struct edited_body *self, struct buffer *out) {
    for (int edits = 0; out->length < out->capacity && !has_ended(self); edits++) {
        if (edits == EDITS_PER_PULL) {
            if (!out->length)
                loop_defer(exchange_loop(self->exchange), self->exchange->task);
            return;
        }
        if (self->status == EDIT_FAILED || (self->status == EDIT_NEEDS_INPUT && !take_input(self)))
            return;
        self->status = self->edit(self, out);
        if (self->status == EDIT_WAITS)
            return;
    }
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct edited_body *self = CONTAINER_OF(body, struct edited_body, body);
    char *bytes =
        pages_slice(&exchange_loop(self->exchange)->pages, MIN(demand.limit, PAGE_BYTES), slice);
    if (!bytes)
        return BODY_FAILED;
    struct buffer out = buffer_over(bytes, slice->length);
    fill(self, &out);
    slice->length = out.length;
    if (out.length && !slice_unpin(slice))
        self->status = EDIT_FAILED;
    if (!out.length || self->status == EDIT_FAILED)
        slice_release(slice);
    if (self->status == EDIT_FAILED)
        return BODY_FAILED;
    return has_ended(self) ? BODY_LAST : out.length ? BODY_MORE : BODY_WAIT;
}

static void release(void *object) {
    slice_release(&((struct edited_body *)object)->input);
}

bool edited_body_wrap(struct edited_body *self, struct exchange *exchange) {
    self->body.pull = pull;
    self->exchange = exchange;
    self->source = exchange->response_body;
    self->status = EDIT_AGAIN;
    exchange->response_body = &self->body;
    return arena_on_release(&exchange->arena, release, self);
}
