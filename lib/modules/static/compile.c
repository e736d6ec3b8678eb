/* Compiling index files and try_files, and making a scope with a root serve files. */
#include "modules/static/static.h"

static void add_templates(struct compiler *compiler, const char *const *sources,
                          const edge_origin *origin, struct templates *templates) {
    for (; *sources; sources++) {
        const struct template *template = compile_template(compiler, text_of(*sources), origin);
        if (template)
            (void)COMPILE_PUSH(compiler, templates, template);
    }
}

static struct codings parse_codings(const char *const *names) {
    struct codings codings = {0};
    for (enum coding coding; names && *names; names++)
        if (coding_find(text_of(*names), &coding))
            codings_add(&codings, coding);
    return codings;
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct static_settings *own = compile_own_settings(compiler, scope, MODULE_STATIC);
    if (!own)
        return;
    if (!scope->parent)
        add_templates(compiler, ((const edge_files_options *)files_schema.defaults)->index, NULL,
                      &own->index);
    struct templates index = {0};
    FOR_EACH_CALL (call, scope->source, &files_schema) {
        const edge_files_options *options = call->options;
        if (!options->index)
            continue;
        add_templates(compiler, options->index, options->origin, &index);
        own->index = index;
    }
    own->precompressed = parse_codings(scope->settings.files->precompressed);
}

static bool compile_fallback(struct compiler *compiler, const edge_try_files_options *options,
                             struct try_files *rule) {
    struct text fallback = text_of(options->fallback);
    if (text_starts_with(fallback, TEXT("@")) && !text_contains(fallback, '$')) {
        rule->named = find_named_location(compiler, fallback);
        return rule->named || compile_error(compiler, options->origin,
                                            "this site has no location \"%s\"", fallback.data);
    }
    if (!text_starts_with(fallback, TEXT("=")))
        return compile_uri(compiler, fallback, options->origin, &rule->path, &rule->query);
    uint64_t status;
    if (!text_to_number(text_skip(fallback, 1), &status) || status < 200 || status > 999)
        return compile_error(compiler, options->origin, "\"%s\" is not a status such as =404",
                             fallback.data);
    rule->status = (int)status;
    return true;
}

static void compile_try_files(struct compiler *compiler, const struct call *call,
                              struct scope *scope) {
    const edge_try_files_options *options = call->options;
    const struct call *second = call_find(call->next, &try_files_schema);
    if (second)
        compile_error(compiler, options_origin(second->options),
                      "this scope has a try_files already");
    struct try_files *rule = COMPILE_NEW(compiler, struct try_files);
    if (!rule)
        return;
    rule->origin = options->origin;
    add_templates(compiler, options->paths, options->origin, &rule->paths);
    if (compile_fallback(compiler, options, rule))
        compile_add_action(compiler, scope, BEFORE_HANDLER,
                           (struct action){try_files_run, try_files_explain, rule});
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct handler files = {
        .action = {.run = static_serve, .explain = static_explain}};
    if (!scope->parent || scope_has_call(scope->source, &files_schema))
        compile_own(compiler, scope);
    const struct call *try_files = call_find(scope->source->first_call, &try_files_schema);
    if (try_files)
        compile_try_files(compiler, try_files, scope);
    if (scope->files && scope->files->root)
        scope->fallback = &files;
}

void static_pass_directories(struct compiler *compiler, struct scope *scope,
                             const struct directory_handler *handler) {
    struct handler *files = scope->fallback && scope->fallback->action.run == static_serve
                                ? COMPILE_NEW(compiler, struct handler)
                                : NULL;
    if (!files)
        return;
    files->action = (struct action){static_serve, static_explain, handler};
    scope->fallback = files;
}

const struct module static_module = {.settings_size = sizeof(struct static_settings),
                                     .compile = compile};
