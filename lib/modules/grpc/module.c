/* gRPC as a handler: the proxy over HTTP/2, with nothing buffered and with trailers. */
#include "modules/grpc/grpc.h"

#include "config/compiler.h"
#include "proto/grpc/grpc.h"

struct grpc_settings {
    struct proxy_settings proxy; /* It comes first, where the proxy's code looks for it. */
    bool is_in_use;              /* By any location of the configuration. */
};

static enum step respond(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    bool is_call = grpc_is_call(&exchange->request);
    gateway->reads_ahead = false;
    /* A stated length would show among the call's metadata, and would forbid an early end. */
    if (is_call)
        exchange->response.body_length = LENGTH_UNKNOWN;
    exchange->is_duplex = is_call;
    enum step step = gateway_respond(gateway);
    return !is_call || grpc_guard_body(gateway) ? step : gateway_refuse(gateway, 503);
}

static enum step handle(struct exchange *exchange, const void *data) {
    enum step step = proxy_advance(exchange, data);
    if (step != STEP_NEXT)
        return step;
    struct proxy *proxy = exchange->action_state;
    return gateway_adopt_head(&proxy->gateway) ? respond(&proxy->gateway)
                                               : gateway_refuse(&proxy->gateway, 503);
}

static enum step explain(struct exchange *exchange, const void *data) {
    const struct proxy_pass *pass = data;
    EXPLAIN(exchange, EDGE_STEP_HANDLER, pass->origin, "gRPC, to %s", pass->written.data);
    return STEP_EXPLAINED;
}

static void compile_pass(struct compiler *compiler, struct scope *scope,
                         const edge_grpc_pass_options *options) {
    struct handler handler = {{handle, .explain = explain}, "grpc_pass", .origin = options->origin};
    const struct proxy_pass *pass = proxy_compile_pass(compiler, scope, &grpc_family,
                                                       options->address, &upstream_http2, handler);
    if (!pass || pass->start)
        return;
    /* A gRPC server refuses a plain GET, so that is sent only to a path that the check names. */
    struct upstream *upstream = (struct upstream *)pass->target.upstream;
    const edge_health_check_options *check = upstream->settings.health_check;
    if (check->type != EDGE_CHECK_GRPC && strcmp(check->uri, "/") == 0)
        upstream->checks_only_connect = true;
}

static bool is_used_within(const struct edge_scope *source) {
    if (scope_has_call(source, &grpc_pass_schema))
        return true;
    FOR_EACH_CHILD (child, source)
        if (is_used_within(child))
            return true;
    return false;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (!scope->parent) {
        struct grpc_settings *own = compile_own_settings(compiler, scope, MODULE_GRPC);
        if (own)
            own->is_in_use = is_used_within(scope->source);
    }
    const struct grpc_settings *settings = scope->module_settings[MODULE_GRPC];
    if (!settings->is_in_use)
        return;
    proxy_compile_settings(compiler, scope, &grpc_family);
    FOR_EACH_CALL (call, scope->source, &grpc_pass_schema)
        compile_pass(compiler, scope, call->options);
    /* A call can be refused in any scope, as when no location matches its service. */
    compile_add_action(compiler, scope, FILTERS, (struct action){.run = grpc_report_error});
}

const struct module grpc_module = {.settings_size = sizeof(struct grpc_settings),
                                   .compile = compile};
