/* The calls that add the host's handlers, routes, hooks, variables and certificate hooks. */
#include "modules/host/host.h"

#include "config/registry.h"
#include "pipeline/compile.h"

static bool check_handler(const void *given, struct problem *problem) {
    const edge_handler_options *options = given;
    if (options->on_body && options->on_part)
        return problem_set(problem, "give `on_body` or `on_part`, not both");
    return options->on_request || problem_set(problem, "`on_request` is required");
}

#define OPTIONS_TYPE edge_handler_options
static const struct option handler_options[] = {
    OPTION(on_request, POINTER),
    OPTION(on_body, POINTER),
    OPTION(on_writable, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(body_bytes, NUMBER, 1, 1 << 30),
    OPTION_RANGE(queue_bytes, NUMBER, 1, 1 << 30),
    OPTION(on_stopping, POINTER),
    OPTION(on_stall, POINTER),
    OPTION_MILLISECONDS(stall_ms, NUMBER),
    OPTION(on_part, POINTER),
    OPTION(reserved2, RESERVED),
    OPTION_RANGE(part_count, NUMBER, 1, 1000000),
};
static const edge_handler_options handler_defaults = {.size = sizeof handler_defaults,
                                                      .timeout_ms = 60000,
                                                      .body_bytes = 1 << 20,
                                                      .queue_bytes = 256 << 10,
                                                      .stall_ms = 500,
                                                      .part_count = 100};
const struct schema handler_schema = {
    SCHEMA(edge_handle, SCOPE_LOCATION, handler_options),
    .module = MODULE_HOST,
    .check = check_handler,
    .defaults = &handler_defaults,
};
static const struct schema route_handler_schema = {
    SCHEMA(edge_route, SCOPE_LOCATION, handler_options),
    .module = MODULE_HOST,
    .check = check_handler,
    .defaults = &handler_defaults,
};
#undef OPTIONS_TYPE

/* "/:id.json" would match "/5.xml" and have no "id", and a repeated name would hide a value. */
static bool check_parameters(struct text path, struct problem *problem) {
    while (path.length) {
        struct text segment = text_split(&path, '/');
        if (!text_starts_with(segment, TEXT(":")))
            continue;
        bool is_valid = !text_contains(segment, '.') && !text_contains(text_skip(segment, 1), ':');
        for (struct text rest = path; is_valid && rest.length;)
            is_valid = !text_equal(text_split(&rest, '/'), segment);
        if (!is_valid)
            return problem_set(
                problem, "the parameter \"%.*s\" must be a whole segment with a name of its own",
                TEXT_ARGUMENTS(segment));
    }
    return true;
}

static bool check_route(const void *given, struct problem *problem) {
    const struct route_options *options = given;
    struct text method = text_of(options->method);
    bool is_capitals = field_name_is_valid(method);
    for (size_t i = 0; i < method.length; i++)
        is_capitals = is_capitals && !(method.data[i] >= 'a' && method.data[i] <= 'z');
    if (method.data && !is_capitals)
        return problem_set(problem, "\"%s\" is not a method such as GET", method.data);
    struct text path = text_of(options->path);
    if (!text_starts_with(path, TEXT("/")) || strpbrk(path.data, "?*{}") ||
        strstr(path.data, "/:/") || text_ends_with(path, TEXT("/:")))
        return problem_set(problem, "\"%.*s\" is not a path such as /ports/:id",
                           TEXT_ARGUMENTS(path));
    return check_parameters(path, problem);
}

#define OPTIONS_TYPE struct route_options
static const struct option route_options[] = {OPTION(method, STRING), OPTION(path, STRING)};
const struct schema route_schema = {
    SCHEMA(edge_route, SCOPE_LOCATION, route_options),
    .module = MODULE_HOST,
    .check = check_route,
};
#undef OPTIONS_TYPE

static bool check_hook(const void *given, struct problem *problem) {
    const edge_hook_options *options = given;
    if (options->body_bytes && options->stage && options->stage != EDGE_HOOK_ACCESS)
        return problem_set(problem, "only an access hook can read the body");
    return options->on_request || problem_set(problem, "`on_request` is required");
}

#define OPTIONS_TYPE edge_hook_options
static const struct option hook_options[] = {
    OPTION(on_request, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(stage, NUMBER, EDGE_HOOK_ARRIVAL, EDGE_HOOK_FINISH),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(body_bytes, NUMBER, 1, 1 << 30),
};
const struct schema hook_schema = {
    SCHEMA(edge_hook_add, SCOPES_HTTP | SCOPES_RELAY, hook_options),
    .module = MODULE_HOST,
    .check = check_hook,
    .defaults = EDGE_HOOK(.stage = EDGE_HOOK_ACCESS, .timeout_ms = 10000),
};
#undef OPTIONS_TYPE

static bool check_variable(const void *given, struct problem *problem) {
    return variable_check_name(((const edge_variable_options *)given)->name, problem);
}

#define OPTIONS_TYPE edge_variable_options
static const struct option variable_options[] = {OPTION(name, STRING), OPTION(reserved, RESERVED),
                                                 OPTION(for_relays, SWITCH), OPTION(get, POINTER),
                                                 OPTION(user, POINTER)};
const struct schema variable_schema = {
    SCHEMA(edge_variable_add, SCOPE_SERVER, variable_options),
    .module = MODULE_HOST,
    .check = check_variable,
};
#undef OPTIONS_TYPE

static bool check_certificate_hook(const void *given, struct problem *problem) {
    return ((const edge_certificate_hook_options *)given)->on_handshake ||
           problem_set(problem, "`on_handshake` is required");
}

#define OPTIONS_TYPE edge_certificate_hook_options
static const struct option certificate_hook_options[] = {
    OPTION(on_handshake, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(cache_entries, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(cache_ms, NUMBER),
};
const struct schema certificate_hook_schema = {
    SCHEMA(edge_certificate_hook, SCOPE_SITE | SCOPE_RELAY, certificate_hook_options),
    .module = MODULE_HOST,
    .check = check_certificate_hook,
    .defaults =
        EDGE_CERTIFICATE_HOOK(.timeout_ms = 5000, .cache_entries = 1000, .cache_ms = 600000),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_handle, edge_handler_options, handler_schema)
SCOPE_CALL(edge_hook_add, edge_hook_options, hook_schema)
SERVER_CALL(edge_variable_add, edge_variable_options, variable_schema)
SCOPE_CALL(edge_certificate_hook, edge_certificate_hook_options, certificate_hook_schema)

static void write_route_regex(struct text path, struct buffer *out) {
    buffer_append_byte(out, '^');
    for (size_t i = 0; i < path.length; i++) {
        if (path.data[i] == ':' && path.data[i - 1] == '/') {
            buffer_append(out, TEXT("[^/]+"));
            i += text_find(text_skip(path, i), '/') - 1;
            continue;
        }
        if (strchr("\\.[]()+|$^", path.data[i]))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, path.data[i]);
    }
    buffer_append(out, TEXT("\\z"));
}

/* The routes of one path share a location, whatever they call its parameters. */
static edge_scope *find_location(const edge_scope *outer, const edge_location_options *wanted) {
    for (edge_scope *child = outer->first_child; child; child = child->next_sibling) {
        if (child->kind != SCOPE_LOCATION)
            continue;
        const edge_location_options *options = child->options;
        if (text_equal(text_of(options->exact), text_of(wanted->exact)) &&
            text_equal(text_of(options->regex), text_of(wanted->regex)) &&
            scope_has_call(child, &route_schema))
            return child;
        edge_scope *inner = find_location(child, wanted);
        if (inner)
            return inner;
    }
    return NULL;
}

static edge_scope *location_for(edge_scope *parent, const struct route_options *route,
                                const edge_location_options *wanted) {
    const edge_scope *site = parent;
    while (site->kind == SCOPE_LOCATION)
        site = site->parent;
    edge_scope *shared = find_location(site, wanted);
    if (shared && shared->parent != parent) {
        struct problem problem;
        problem_set(&problem,
                    "edge_route: \"%s\" has a route under another parent, and one would hide the "
                    "other; give them one parent, whose hook can go by the method",
                    route->path);
        draft_fail(parent->draft, route->origin, &problem);
        return NULL;
    }
    int status;
    const void *own = draft_accept(parent->draft, &location_schema, wanted, &status);
    if (!own)
        return NULL;
    /* One route's choice to go without a prefix's guards doesn't speak for the other methods. */
    if (shared && !wanted->parent)
        shared->options = own;
    return shared ? shared : draft_add_scope(parent, SCOPE_LOCATION, &location_schema, own);
}

static edge_scope *add_location(edge_scope *given, const struct route_options *route) {
    /* The server's scope counts as naming no parent, so the route can't slip past a guarded prefix.
     */
    edge_scope *named = given->kind == SCOPE_SERVER ? NULL : given;
    edge_scope *parent = named ? named : draft_default_site(given->draft);
    if (!parent)
        return NULL;
    struct problem problem = {0};
    const edge_location_options *outer = parent->kind == SCOPE_LOCATION ? parent->options : NULL;
    if (outer && outer->prefix && !text_starts_with(text_of(route->path), text_of(outer->prefix))) {
        problem_set(&problem, "edge_route: write \"%s\" in full, starting with its parent's \"%s\"",
                    route->path, outer->prefix);
        draft_fail(parent->draft, route->origin, &problem);
        return NULL;
    }
    size_t size = 3 * strlen(route->path) + sizeof "^\\z";
    struct buffer regex = buffer_over(arena_zalloc(&parent->draft->arena, size), size - 1);
    if (!regex.data) {
        problem_out_of_memory(&problem);
        draft_fail(parent->draft, route->origin, &problem);
        return NULL;
    }
    write_route_regex(text_of(route->path), &regex);
    bool is_exact = !strstr(route->path, "/:");
    return location_for(parent, route,
                        EDGE_LOCATION(.origin = route->origin, .parent = named,
                                      .exact = is_exact ? route->path : NULL,
                                      .regex = is_exact ? NULL : regex.data));
}

int edge_route(edge_scope *parent, const char *method, const char *path,
               const edge_handler_options *options) {
    int status = EDGE_ERROR_INVALID;
    struct draft *draft = parent ? parent->draft : NULL;
    const edge_handler_options *handler =
        draft ? draft_accept(draft, &route_handler_schema, options, &status) : NULL;
    if (!handler)
        return status;
    struct route_options given = {sizeof given, handler->origin, method, path};
    const struct route_options *route = draft_accept(draft, &route_schema, &given, &status);
    if (!route)
        return status;
    edge_scope *location = add_location(parent, route);
    if (!location)
        return draft->failures.status;
    status = draft_record(location, &route_schema, route);
    return status == EDGE_OK ? draft_record(location, &route_handler_schema, handler) : status;
}

int edge_handler_register(edge_server *server, const char *name,
                          const edge_handler_options *options) {
    return registry_add(server, "handler", name, &handler_schema, options);
}

int edge_hook_register(edge_server *server, const char *name, const edge_hook_options *options) {
    return registry_add(server, "hook", name, &hook_schema, options);
}
