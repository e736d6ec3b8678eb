/* Which responses are saved, and under what names. */
#include "modules/store/store.h"

#include "exchange/file_lookup.h"

enum {
    GATEWAYS = EDGE_STORE_SCGI + 1,
    USUAL_MODE = 0600
};

struct store_rule {
    bool is_on;
    const struct template *path; /* NULL for the request's own file under the root. */
    unsigned mode;               /* Zero for the usual one. */
};

struct store_settings {
    struct store_rule rules[GATEWAYS];
    bool has_any;
};

/* NULL unless the scope's handler is a gateway whose responses are saved. */
static const struct store_rule *rule_of(const struct scope *scope) {
    static const enum handler_kind kinds[GATEWAYS] = {HANDLER_PROXY, HANDLER_FASTCGI, HANDLER_UWSGI,
                                                      HANDLER_SCGI};
    const struct store_settings *settings = scope->module_settings[MODULE_STORE];
    for (size_t i = 0; scope_is_gateway(scope) && i < GATEWAYS; i++)
        if (settings->rules[i].is_on && scope->handler->kind == kinds[i])
            return &settings->rules[i];
    return NULL;
}

/* A file has no headers, so a compressed body would later be served as if it were plain. */
static bool is_whole_resource(const struct exchange *exchange) {
    return exchange->is_upstreams && exchange->response.status == 200 && !exchange->is_tunnel &&
           exchange->request.method != METHOD_HEAD &&
           !fields_count(&exchange->response.fields, FIELD_CONTENT_ENCODING);
}

static struct text path_of(struct exchange *exchange, const struct store_rule *rule) {
    const struct document_root *root = exchange->scope->files->root;
    struct text mapped;
    if (rule->path)
        return exchange_expand_file_name(exchange, rule->path);
    return root && !root->is_in_memory &&
                   file_map(exchange, root->replaces_path ? TEXT("") : exchange->path.text,
                            &mapped) == 0
               ? mapped
               : TEXT_NONE;
}

static enum step filter(struct exchange *exchange, const void *data) {
    (void)data;
    const struct store_rule *rule = rule_of(exchange->scope);
    if (!rule || !is_whole_resource(exchange))
        return STEP_NEXT;
    struct text path = path_of(exchange, rule);
    if (!path.data || text_ends_with(path, TEXT("/")) ||
        !store_body(exchange, path, rule->mode ? rule->mode : USUAL_MODE))
        exchange_log(exchange, EDGE_LOG_ERROR,
                     "the response is not saved: its path names no file in the folder, or there "
                     "is no room");
    return STEP_NEXT;
}

static enum step explain(struct exchange *exchange, const void *data) {
    (void)data;
    if (rule_of(exchange->scope))
        EXPLAIN(exchange, EDGE_STEP_FILTER, origin_of_call(exchange->scope->source, &store_schema),
                "a 200 is saved as a file");
    return STEP_NEXT;
}

static void apply_call(struct compiler *compiler, const edge_store_options *options,
                       struct store_settings *own) {
    struct store_rule *rule = &own->rules[options->gateway];
    if (options->mode)
        rule->mode = (unsigned)options->mode;
    if (!options->enabled)
        return;
    rule->is_on = options->enabled == EDGE_ON;
    rule->path =
        options->path ? compile_template(compiler, text_of(options->path), options->origin) : NULL;
    own->has_any |= rule->is_on;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    FOR_EACH_CALL (call, scope->source, &store_schema) {
        struct store_settings *own = compile_own_settings(compiler, scope, MODULE_STORE);
        if (own)
            apply_call(compiler, call->options, own);
    }
    if (!((const struct store_settings *)scope->module_settings[MODULE_STORE])->has_any)
        return;
    compile_add_action(compiler, scope, ON_ADMISSION, (struct action){.explain = explain});
    compile_add_action(compiler, scope, FILTERS, (struct action){.run = filter});
}

const struct module store_module = {.settings_size = sizeof(struct store_settings),
                                    .compile = compile};
