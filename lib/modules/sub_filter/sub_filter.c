/* Compiling a scope's substitutions, and putting a replacer around the bodies that get them. */
#include "modules/sub_filter/sub_filter.h"

#include "exchange/variables.h"
#include "modules/sub_filter/replacer.h"
#include "pipeline/body_editor.h"

struct substitution {
    const struct template *match;
    const struct template *replacement;
};

struct sub_filter_settings {
    const edge_substitutions_options *options;
    VECTOR(struct substitution) substitutions;
};

struct substituted_body {
    struct edited_body edited;
    struct replacer replacer;
    struct text unwritten;
};

static const struct sub_filter_settings *settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_SUB_FILTER);
}

static enum edit_status substitute(struct edited_body *edited, struct buffer *out) {
    struct substituted_body *self = CONTAINER_OF(edited, struct substituted_body, edited);
    if (edited->status == EDIT_NEEDS_INPUT &&
        !replacer_feed(&self->replacer, slice_text(&edited->input), edited->input_is_last))
        return EDIT_FAILED;
    while (edit_write(&self->unwritten, out)) {
        self->unwritten = replacer_next(&self->replacer);
        if (!self->unwritten.length)
            return EDIT_NEEDS_INPUT;
    }
    return EDIT_AGAIN;
}

static bool expand(struct exchange *exchange, const struct substitution *substitution,
                   struct replacement *replacement) {
    struct text match = template_expand(exchange, substitution->match, CONTEXT_PLAIN);
    replacement->match = match.data ? arena_copy_lower(&exchange->arena, match) : TEXT_NONE;
    replacement->text = template_expand(exchange, substitution->replacement, CONTEXT_PLAIN);
    return replacement->match.data && replacement->text.data;
}

static void release(void *replacer) {
    replacer_release(replacer);
}

static bool begin(struct exchange *exchange) {
    const struct sub_filter_settings *settings = settings_of(exchange);
    size_t count = settings->substitutions.count;
    struct substituted_body *self = ARENA_NEW(&exchange->arena, struct substituted_body);
    struct replacement *replacements = arena_array(&exchange->arena, count, sizeof *replacements);
    if (!self || !replacements)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!expand(exchange, &settings->substitutions.items[i], &replacements[i]))
            return false;
    self->edited.edit = substitute;
    self->replacer = (struct replacer){
        .replacements = replacements, .count = count, .once = settings->options->once == EDGE_ON};
    return arena_on_release(&exchange->arena, release, &self->replacer) &&
           replacer_begin(&self->replacer, &exchange->arena) &&
           response_mark_edited(exchange, settings->options->keep_validators == EDGE_ON) &&
           edited_body_wrap(&self->edited, exchange);
}

/* A short text can occur by chance in compressed bytes, and replacing it would damage them. */
static bool applies(struct exchange *exchange, struct text type, struct text coding) {
    return !coding.length && media_type_is_among(type, settings_of(exchange)->options->types);
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct sub_filter_settings *own = compile_own_settings(compiler, scope, MODULE_SUB_FILTER);
    if (!own)
        return;
    own->options = compile_options(compiler, scope->source, &substitutions_schema, own->options);
    if (scope_has_call(scope->source, &substitution_schema))
        memset(&own->substitutions, 0, sizeof own->substitutions);
    FOR_EACH_CALL (call, scope->source, &substitution_schema) {
        const edge_substitution_options *options = call->options;
        struct substitution substitution = {
            compile_template(compiler, text_of(options->match), options->origin),
            compile_template(compiler, text_of(options->replacement), options->origin)};
        if (own->substitutions.count == MOST_REPLACEMENTS)
            compile_error(compiler, options->origin, "a scope can have %d substitutions at most",
                          MOST_REPLACEMENTS);
        else
            (void)COMPILE_PUSH(compiler, &own->substitutions, substitution);
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct body_editor editor = {applies, begin, &substitution_schema,
                                              "texts in the body are replaced"};
    if (scope_has_call(scope->source, &substitution_schema) ||
        scope_has_call(scope->source, &substitutions_schema))
        compile_own(compiler, scope);
    const struct sub_filter_settings *settings = scope->module_settings[MODULE_SUB_FILTER];
    if (settings->substitutions.count)
        compile_add_editor(compiler, scope, &editor);
}

const struct module sub_filter_module = {.settings_size = sizeof(struct sub_filter_settings),
                                         .compile = compile};
