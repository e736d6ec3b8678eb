/* Sending the three parts in turn. */
#include "modules/addition/addition.h"

#include "pipeline/inclusion.h"

struct addition_settings {
    const edge_addition_options *options;
};

struct framed_body {
    struct edited_body edited;
    struct text before, after; /* Each is emptied once it has been sent. */
    struct inclusion inclusion;
};

static const edge_addition_options *options_of(const struct exchange *exchange) {
    const struct addition_settings *settings = exchange_module_settings(exchange, MODULE_ADDITION);
    return settings->options;
}

static enum edit_status include(struct framed_body *self, struct text *target, struct buffer *out) {
    if (!self->inclusion.subrequest &&
        !inclusion_begin(&self->inclusion, self->edited.exchange, *target))
        return EDIT_FAILED;
    enum edit_status status = inclusion_write(&self->inclusion, out);
    if (status != EDIT_NEEDS_INPUT)
        return status;
    inclusion_end(&self->inclusion);
    *target = TEXT("");
    return EDIT_AGAIN;
}

static enum edit_status frame(struct edited_body *edited, struct buffer *out) {
    struct framed_body *self = CONTAINER_OF(edited, struct framed_body, edited);
    if (self->before.length)
        return include(self, &self->before, out);
    struct text rest = slice_text(&edited->input);
    bool is_written = edit_write(&rest, out);
    slice_advance(&edited->input, edited->input.length - rest.length);
    if (!is_written)
        return EDIT_AGAIN;
    return edited->input_is_last && self->after.length ? include(self, &self->after, out)
                                                       : EDIT_NEEDS_INPUT;
}

static void release(void *inclusion) {
    inclusion_end(inclusion);
}

static bool begin(struct exchange *exchange) {
    struct framed_body *self = ARENA_NEW(&exchange->arena, struct framed_body);
    if (!self)
        return false;
    self->edited.edit = frame;
    self->before = text_of(options_of(exchange)->before);
    self->after = text_of(options_of(exchange)->after);
    return arena_on_release(&exchange->arena, release, &self->inclusion) &&
           response_mark_edited(exchange, true) && edited_body_wrap(&self->edited, exchange);
}

/* The status is still zero when a file's handler asks whether it may serve a range. */
static bool applies(struct exchange *exchange, struct text type, struct text coding) {
    int status = exchange->response.status;
    return !exchange->parent && (status == 200 || !status) && !coding.length &&
           media_type_is_among(type, options_of(exchange)->types);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct body_editor editor = {applies, begin, &addition_schema,
                                              "other bodies are added around this one"};
    const struct addition_settings *settings = scope->module_settings[MODULE_ADDITION];
    if (scope_has_call(scope->source, &addition_schema)) {
        struct addition_settings *own = compile_own_settings(compiler, scope, MODULE_ADDITION);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &addition_schema, own->options);
        settings = own;
    }
    if (settings->options && (settings->options->before[0] || settings->options->after[0]))
        compile_add_editor(compiler, scope, &editor);
}

const struct module addition_module = {.settings_size = sizeof(struct addition_settings),
                                       .compile = compile};
