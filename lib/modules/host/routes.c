/* Routes: choosing a handler by the request's method, and reading the parameters in its path. */
#include "modules/host/host.h"

#include "exchange/path.h"
#include "exchange/respond.h"

struct route {
    struct text method; /* Absent for any. */
    struct text path;
    const edge_handler_options *handler;
};

struct routes {
    VECTOR(struct route) list;
    struct text allowed; /* For a 405's Allow. */
};

static const struct route *find_route(const struct routes *routes, struct text method) {
    VECTOR_FOR_EACH (const struct route, route, &routes->list)
        if (text_equal(route->method, method))
            return route;
    return NULL;
}

static const struct route *choose_route(const struct routes *routes,
                                        const struct request *request) {
    const struct route *route = find_route(routes, request->method_name);
    if (!route && request->method == METHOD_HEAD)
        route = find_route(routes, TEXT("GET"));
    return route ? route : find_route(routes, TEXT_NONE);
}

/* Names and values in turn, as edge_request_param() reads them. NULL on failure. */
static char *read_parameters(struct exchange *exchange, struct text pattern) {
    struct text path = exchange_segmented_path(exchange);
    size_t size = pattern.length + path.length + 1;
    char *pairs = path.data ? memory_zalloc(exchange_loop(exchange)->memory, size) : NULL;
    struct buffer out = buffer_over(pairs, pairs ? size - 1 : 0);
    while (pairs && pattern.length && path.length) {
        struct text name = text_split(&pattern, '/');
        struct text value = text_split(&path, '/');
        if (!text_starts_with(name, TEXT(":")))
            continue;
        append_string(&out, text_skip(name, 1));
        for (size_t i = 0; i < value.length; i++)
            buffer_append_byte(&out, (char)(value.data[i] ? value.data[i] : '/'));
        buffer_append_byte(&out, '\0');
    }
    return pairs;
}

static enum step handle(struct exchange *exchange, const void *data) {
    const struct routes *routes = data;
    if (exchange->action_state)
        return host_advance(exchange->action_state);
    const struct route *route = choose_route(routes, &exchange->request);
    if (!route)
        return respond_field(exchange, FIELD_OTHER, TEXT("Allow"), routes->allowed)
                   ? respond_with_page(exchange, 405)
                   : STEP_ABORT;
    int status = host_begin(exchange, route->handler);
    if (status)
        return respond_error(exchange, status);
    edge_request *request = exchange->action_state;
    request->parameters[PARAMETERS_OF_ROUTE] = read_parameters(exchange, route->path);
    return request->parameters[PARAMETERS_OF_ROUTE] ? host_advance(request)
                                                    : request_fail(request, 503);
}

bool route_tell_hook(edge_request *call) {
    struct exchange *exchange = call->exchange;
    const struct handler *handler = exchange->scope->handler;
    const struct route *route = handler && handler->action.run == handle
                                    ? choose_route(handler->action.data, &exchange->request)
                                    : NULL;
    if (route)
        call->parameters[PARAMETERS_OF_ROUTE] = read_parameters(exchange, route->path);
    return !route || call->parameters[PARAMETERS_OF_ROUTE];
}

static enum step explain(struct exchange *exchange, const void *data) {
    const struct route *route = choose_route(data, &exchange->request);
    if (!route)
        return respond_error(exchange, 405);
    EXPLAIN(exchange, EDGE_STEP_HANDLER, route->handler->origin, "the host's route %s",
            route->path.data);
    return STEP_EXPLAINED;
}

static void allow(struct compiler *compiler, struct routes *routes, struct text method) {
    struct text start = routes->allowed.length
                            ? arena_join(compiler->arena, routes->allowed, TEXT(", "))
                            : TEXT("");
    routes->allowed = start.data ? arena_join(compiler->arena, start, method) : TEXT_NONE;
    if (!routes->allowed.data)
        compile_out_of_memory(compiler);
}

/* edge_route() records the route and then its handler. */
static void add_route(struct compiler *compiler, const struct scope *scope, struct routes *routes,
                      const struct call *call) {
    const struct route_options *options = call->options;
    struct route route = {text_of(options->method), text_of(options->path),
                          call->next ? host_compile_handler(compiler, call->next, scope) : NULL};
    if (find_route(routes, route.method))
        compile_error(compiler, options->origin, "there is a route for %s %s already",
                      options->method ? options->method : "any method on", options->path);
    (void)COMPILE_PUSH(compiler, &routes->list, route);
    allow(compiler, routes, route.method);
}

void host_compile_routes(struct compiler *compiler, struct scope *scope) {
    struct routes *routes =
        scope_has_call(scope->source, &route_schema) ? COMPILE_NEW(compiler, struct routes) : NULL;
    if (!routes)
        return;
    FOR_EACH_CALL (call, scope->source, &route_schema)
        add_route(compiler, scope, routes, call);
    if (find_route(routes, TEXT("GET")) && !find_route(routes, TEXT("HEAD")))
        allow(compiler, routes, TEXT("HEAD"));
    scope->matches_segments = true;
    host_set_handler(compiler, scope, (struct action){handle, explain, routes}, scope->origin);
}
