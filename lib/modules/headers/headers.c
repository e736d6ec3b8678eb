/* Compiling a scope's added headers, charset and expiry, and adding the first two to a response. */
#include "modules/headers/headers.h"

#include "exchange/respond.h"
#include "exchange/variables.h"

static enum step charset_filter(struct exchange *exchange, const void *data) {
    const edge_responses_options *settings = exchange_settings(exchange)->responses;
    struct text charset = template_expand(exchange, data, CONTEXT_HEADER);
    if (!charset.length || text_equal(charset, TEXT("off")))
        return STEP_NEXT;
    /* Anything but a token could add a parameter to the header. */
    if (!field_name_is_valid(charset)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" is not a charset",
                     TEXT_ARGUMENTS(charset));
        return STEP_NEXT;
    }
    return respond_add_charset(exchange, charset, settings->charset_types) ? STEP_NEXT : STEP_ABORT;
}

/* A response may have only one of each of these, so the scope's header replaces the original. */
static bool stands_once(enum field_id id) {
    return id == FIELD_CONTENT_TYPE || id == FIELD_ETAG || id == FIELD_LAST_MODIFIED ||
           id == FIELD_SERVER || id == FIELD_DATE;
}

static bool has_max_age(struct text list) {
    while (list.length)
        if (text_starts_with_caseless(text_trim(text_split(&list, ',')), TEXT("max-age=")))
            return true;
    return false;
}

static bool states_max_age(const struct fields *fields) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id == FIELD_CACHE_CONTROL && has_max_age(field->value))
            return true;
    return false;
}

/* Returns zero, or the status to fail with. */
static int apply_rule(struct exchange *exchange, const struct header_rule *rule) {
    if (rule->successful_only && !status_takes_headers(exchange->response.status))
        return 0;
    struct text value = template_expand(exchange, rule->value, CONTEXT_HEADER);
    if (!value.data)
        return 500;
    if (!field_value_is_valid(value))
        return 400;
    value = text_trim(value);
    if (rule->id == FIELD_UPGRADE) {
        if (exchange->response.status == 426 && value.length)
            exchange->response.upgrade = value;
        return 0;
    }
    if (rule->id == FIELD_CACHE_CONTROL && exchange->upstream && has_max_age(value) &&
        !states_max_age(&exchange->response.fields))
        restart_age(exchange);
    bool is_validator = rule->id == FIELD_ETAG || rule->id == FIELD_LAST_MODIFIED;
    if (value.length ? stands_once(rule->id) : is_validator)
        fields_remove(&exchange->response.fields, rule->id);
    return !value.length || respond_field(exchange, rule->id, rule->name, value) ? 0 : 500;
}

/* A value that no header can hold turns the response into a 400. */
static enum step headers_filter(struct exchange *exchange, const void *data) {
    const struct header_rules *rules = data;
    VECTOR_FOR_EACH (const struct header_rule, rule, rules) {
        int status = apply_rule(exchange, rule);
        if (status)
            return respond_error(exchange, status);
    }
    return STEP_NEXT;
}

static bool forbids_compression(const struct header_rule *rule) {
    struct field added = {rule->name, rule->value->source, rule->id};
    return rule->id == FIELD_CONTENT_ENCODING ||
           fields_have_token(&(struct fields){&added, 1, 1}, FIELD_CACHE_CONTROL,
                             TEXT("no-transform"));
}

static void compile_rules(struct compiler *compiler, const struct scope *scope,
                          struct header_settings *own) {
    const struct edge_scope *source = scope->source;
    struct header_inheritance list = {.rules = &own->rules,
                                      .first = call_find(source->first_call, &header_schema),
                                      .inheritance = scope->settings.responses->header_inheritance,
                                      .names_repeat = true,
                                      .cure = "add_header_inherit"};
    FOR_EACH_CALL (call, source, &header_schema) {
        const edge_header_options *options = call->options;
        enum field_id id = field_identify(text_of(options->name));
        /* Upgrade goes out only with a 426, which isn't a successful response. */
        if (field_is_hop_by_hop(id) && (id != FIELD_UPGRADE || options->successful_only == EDGE_ON))
            compile_warning(compiler, options->origin,
                            "%s is not added: the connection's own headers are the server's to set",
                            options->name);
        else
            header_rules_add(compiler, &list.own, options);
    }
    header_rules_inherit(compiler, &list);
    own->forbids_compression = false;
    VECTOR_FOR_EACH (const struct header_rule, rule, &own->rules)
        own->forbids_compression |= forbids_compression(rule);
}

static void compile_templates(struct compiler *compiler, const struct edge_scope *source,
                              struct header_settings *own) {
    FOR_EACH_CALL (call, source, &responses_schema) {
        const edge_responses_options *options = call->options;
        struct text charset = text_of(options->charset);
        if (charset.data)
            own->charset =
                charset.length ? compile_template(compiler, charset, options->origin) : NULL;
        struct text expires = text_of(options->expires);
        if (text_equal(expires, TEXT("off")))
            own->expires = NULL;
        else if (expires.data)
            own->expires = compile_template(compiler, expires, options->origin);
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const edge_responses_options *options = scope->settings.responses;
    if (scope_has_call(scope->source, &header_schema) ||
        scope_has_call(scope->source, &responses_schema) ||
        options->header_inheritance == EDGE_INHERIT_NONE) {
        struct header_settings *own = compile_own_settings(compiler, scope, MODULE_HEADERS);
        if (!own)
            return;
        compile_rules(compiler, scope, own);
        compile_templates(compiler, scope->source, own);
    }
    const struct header_settings *settings = scope->module_settings[MODULE_HEADERS];
    if (settings->charset)
        compile_add_action(compiler, scope, FILTERS,
                           (struct action){charset_filter, .data = settings->charset});
    if (settings->expires)
        compile_add_action(compiler, scope, FILTERS,
                           (struct action){expires_filter, .data = settings->expires});
    if (settings->rules.count)
        compile_add_action(compiler, scope, FILTERS,
                           (struct action){headers_filter, .data = &settings->rules});
    VECTOR_FOR_EACH (const struct header_rule, rule, &settings->rules)
        scope->sets_alt_svc |= rule->id == FIELD_ALT_SVC;
}

const struct module headers_module = {.settings_size = sizeof(struct header_settings),
                                      .compile = compile};
