/* Compiling the edits to upstreams' redirects and cookies. */
#include "config/compiler.h"

#include "http/cookie_flags.h"

static bool replaces(const edge_proxy_edit_options *options) {
    return options->action <= EDGE_EDIT_REPLACE;
}

static bool check_flags(struct text words, struct problem *problem) {
    struct cookie_flags flags;
    return text_contains(words, '$') || cookie_flags_parse(words, &flags) ||
           problem_set(problem, "a cookie's flags are secure, httponly, samesite=strict|lax|none, "
                                "nosecure, nohttponly and nosamesite");
}

static bool check_edit(const void *given, struct problem *problem) {
    const edge_proxy_edit_options *options = given;
    if (!options->part)
        return problem_set(problem, "an edit needs a `part`");
    if (options->action == EDGE_EDIT_UNMAP && options->part != EDGE_PART_REDIRECT)
        return problem_set(problem, "EDGE_EDIT_UNMAP is only for redirects");
    if (!replaces(options))
        return !(options->text || options->regex || options->replacement) ||
               problem_set(problem, "only EDGE_EDIT_REPLACE takes a text, regex or replacement");
    if (!options->text == !options->regex || !options->replacement)
        return problem_set(problem, "an edit needs a `replacement`, and a `text` or a `regex`");
    if (options->part == EDGE_PART_COOKIE_FLAGS)
        return check_flags(text_of(options->replacement), problem);
    return field_value_is_valid(text_of(options->replacement)) ||
           problem_set(problem, "the replacement has a line break or a control character");
}

#define OPTIONS_TYPE edge_proxy_edit_options
static const struct option edit_options[] = {
    OPTION(text, STRING),
    OPTION(regex, STRING),
    OPTION(replacement, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(part, NUMBER, EDGE_PART_REDIRECT, EDGE_PART_COOKIE_FLAGS),
    OPTION_RANGE(action, NUMBER, EDGE_EDIT_REPLACE, EDGE_EDIT_NOTHING),
    OPTION(caseless, SWITCH),
};
const struct schema proxy_edit_schema = {
    SCHEMA(edge_proxy_edit_add, SCOPES_HTTP, edit_options),
    .check = check_edit,
};
#undef OPTIONS_TYPE

static const struct template *compile_side(struct compiler *compiler, const char *written,
                                           const edge_proxy_edit_options *options) {
    bool has_idle_dot =
        options->part == EDGE_PART_COOKIE_DOMAIN && options->text && written[0] == '.';
    return compile_template(compiler, text_of(written + has_idle_dot), options->origin);
}

static struct proxy_edit compile_edit(struct compiler *compiler,
                                      const edge_proxy_edit_options *options) {
    if (!replaces(options))
        return (struct proxy_edit){.action = (int)options->action};
    struct proxy_edit edit = {.action = EDGE_EDIT_REPLACE};
    bool caseless = options->caseless == EDGE_ON || options->part >= EDGE_PART_COOKIE_DOMAIN;
    if (options->regex)
        edit.pattern = compile_pattern(compiler, options->regex, caseless, options->origin);
    else
        edit.text = compile_side(compiler, options->text, options);
    edit.replacement = compile_side(compiler, options->replacement, options);
    return edit;
}

void compile_proxy_edits(struct compiler *compiler, const struct edge_scope *source,
                         struct scope *scope) {
    struct proxy_edits *edits = call_find(source->first_call, &proxy_edit_schema)
                                    ? COMPILE_NEW(compiler, struct proxy_edits)
                                    : NULL;
    if (!edits)
        return;
    FOR_EACH_CALL (call, source, &proxy_edit_schema) {
        const edge_proxy_edit_options *options = call->options;
        (void)COMPILE_PUSH(compiler, &edits->by_part[options->part],
                           compile_edit(compiler, options));
    }
    for (size_t part = 0; scope->proxy_edits && part < COUNT_OF(edits->by_part); part++)
        if (edits->by_part[part].count == 0)
            edits->by_part[part] = scope->proxy_edits->by_part[part];
    scope->proxy_edits = edits;
}
