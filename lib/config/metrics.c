/* Scopes that serve the server's numbers. */
#include "config/compiler.h"

#define OPTIONS_TYPE edge_metrics_options
static const struct option metrics_options[] = {
    OPTION_RANGE(format, NUMBER, EDGE_METRICS_PROMETHEUS, EDGE_METRICS_STUB_STATUS),
};
const struct schema metrics_schema = {
    SCHEMA(edge_serve_metrics, SCOPE_SITE | SCOPE_LOCATION, metrics_options),
};
#undef OPTIONS_TYPE

void compile_metrics(struct compiler *compiler, const struct edge_scope *source,
                     struct scope *scope) {
    FOR_EACH_CALL (call, source, &metrics_schema) {
        const edge_metrics_options *options = call->options;
        if (scope->proxy_pass || scope->metrics_format)
            compile_error(compiler, options->origin,
                          "a location can have only one of proxy_pass, metrics and stub_status");
        scope->metrics_format = options->format ? (int)options->format : EDGE_METRICS_PROMETHEUS;
    }
}
