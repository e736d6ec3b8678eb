/* Which responses are read for commands, and the two variables about the date. */
#include "modules/ssi/ssi.h"

struct ssi_settings {
    const edge_ssi_options *options;
};

static const edge_ssi_options *options_of(const struct exchange *exchange) {
    return ((const struct ssi_settings *)exchange_module_settings(exchange, MODULE_SSI))->options;
}

static bool applies(struct exchange *exchange, struct text type, struct text coding) {
    return !coding.length && media_type_is_among(type, options_of(exchange)->types);
}

static bool begin(struct exchange *exchange) {
    const edge_ssi_options *options = options_of(exchange);
    return response_mark_edited(exchange, options->keep_validators == EDGE_ON) &&
           ssi_begin_page(exchange, options);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct body_editor editor = {applies, begin, &ssi_schema,
                                              "SSI commands in the body are run"};
    const struct ssi_settings *settings = scope->module_settings[MODULE_SSI];
    if (scope_has_call(scope->source, &ssi_schema)) {
        struct ssi_settings *own = compile_own_settings(compiler, scope, MODULE_SSI);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &ssi_schema, own->options);
        settings = own;
    }
    if (settings->options && settings->options->enabled == EDGE_ON)
        compile_add_editor(compiler, scope, &editor);
}

static struct text date_gmt(struct exchange *exchange, struct text member) {
    (void)member;
    return ssi_time(exchange, SSI_TIME_FORMAT, false);
}

static struct text date_local(struct exchange *exchange, struct text member) {
    (void)member;
    return ssi_time(exchange, SSI_TIME_FORMAT, true);
}

static const struct variable variables[] = {
    {"date_gmt", date_gmt, .flags = VARIABLE_IS_LATE | VARIABLE_IS_NOT_RESERVED},
    {"date_local", date_local, .flags = VARIABLE_IS_LATE | VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module ssi_module = {
    .variables = variables, .settings_size = sizeof(struct ssi_settings), .compile = compile};
