/* Finding the server that a request is bound to, and binding it to the one that has answered. */
#include "modules/sticky/sticky.h"

#include "config/compiler.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "modules/sticky/exported.h"
#include "upstream/selection.h"

enum {
    TEN_YEARS = 10 * 365 * 86400
};

struct templates {
    const struct template **items;
    uint32_t count, capacity;
};

struct sticky {
    struct affinity affinity;
    const edge_sticky_options *options;
    struct text zone;
    const struct template *domain, *same_site;
    struct templates asked; /* For the route or the session's ID in a request. */
    struct templates created;
};

/* The module's state for a snapshot. */
struct sticky_snapshot {
    bool binds_by_responses;
    size_t capacity;
    struct sticky_sessions *sessions;
};

/* The module's state for a request. */
struct sticky_request {
    const struct sticky *sticky;
    const struct selection *selection;
    uint64_t known_key; /* Of the learnt session that the request came with, or zero. */
};

static struct sticky_snapshot *state_of(const struct snapshot *snapshot) {
    return snapshot->modules[MODULE_STICKY];
}

static struct sticky_sessions *sessions_of(const struct exchange *exchange) {
    return state_of(exchange->session.lease->snapshot)->sessions;
}

static uint64_t expiry_of(const struct sticky *sticky, const struct exchange *exchange) {
    return loop_after_ms(exchange_loop(exchange), sticky->options->timeout_ms);
}

static struct text first_value(struct exchange *exchange, const struct templates *templates) {
    struct text value = TEXT_NONE;
    for (size_t i = 0; i < templates->count && !value.length; i++)
        value = template_expand(exchange, templates->items[i], CONTEXT_PLAIN);
    return value;
}

static void bind_request(const struct affinity *affinity, struct exchange *exchange,
                         struct selection *selection) {
    const struct sticky *sticky = CONTAINER_OF(affinity, struct sticky, affinity);
    const edge_sticky_options *options = sticky->options;
    struct text value = options->cookie
                            ? request_find_cookie(&exchange->request, text_of(options->cookie))
                            : first_value(exchange, &sticky->asked);
    uint64_t key = 0;
    if (value.length && options->lookup) {
        key = sticky_session_key(sessions_of(exchange), sticky->zone, value);
        selection->route_id = sticky_session_find(
            sessions_of(exchange), key, exchange_loop(exchange)->now, expiry_of(sticky, exchange));
    } else if (value.length) {
        selection->route_id = route_id_of(value);
    }
    struct sticky_request *request =
        options->routes ? NULL : exchange_new_state(exchange, MODULE_STICKY, sizeof *request, NULL);
    if (request)
        *request = (struct sticky_request){sticky, selection, selection->route_id ? key : 0};
}

/* Variables may hold a client's text, which must not add attributes of its own. */
static void write_attribute(struct exchange *exchange, const char *name,
                            const struct template *template, struct buffer *out) {
    struct text value = template ? template_expand(exchange, template, CONTEXT_HEADER) : TEXT_NONE;
    if (value.length && field_value_is_valid(value) && !text_contains(value, ';'))
        buffer_format(out, "; %s=%.*s", name, TEXT_ARGUMENTS(value));
}

static void write_lifetime(const struct exchange *exchange, int64_t milliseconds,
                           struct buffer *out) {
    int64_t seconds = milliseconds == EDGE_OFF ? TEN_YEARS : milliseconds / 1000;
    buffer_append(out, TEXT("; expires="));
    http_date_write((int64_t)(loop_wall_time(exchange_loop(exchange)) / SECOND) + seconds, out);
    buffer_append(out, TEXT("; max-age="));
    buffer_append_number(out, (uint64_t)seconds);
}

static bool set_cookie(struct exchange *exchange, const struct sticky *sticky, struct text route) {
    const edge_sticky_options *options = sticky->options;
    struct composition cookie;
    struct buffer *out = &cookie.text;
    composition_begin(&cookie, exchange, 0);
    buffer_format(out, "%s=%.*s", options->cookie, TEXT_ARGUMENTS(route));
    if (options->lifetime_ms)
        write_lifetime(exchange, options->lifetime_ms, out);
    write_attribute(exchange, "domain", sticky->domain, out);
    buffer_append(out, options->http_only == EDGE_ON ? TEXT("; httponly") : TEXT(""));
    buffer_append(out, options->secure == EDGE_ON ? TEXT("; secure") : TEXT(""));
    write_attribute(exchange, "samesite", sticky->same_site, out);
    if (options->path)
        buffer_format(out, "; path=%s", options->path);
    struct text name = TEXT("Set-Cookie");
    struct text value = composition_end(&cookie);
    return value.data && respond_field(exchange, field_identify(name), name, value);
}

/* A known session whose server couldn't be used moves to the one that answered. */
static void learn(struct exchange *exchange, const struct sticky_request *request,
                  uint64_t route_id) {
    const struct sticky *sticky = request->sticky;
    struct text id = first_value(exchange, &sticky->created);
    uint64_t key = id.length ? sticky_session_key(sessions_of(exchange), sticky->zone, id)
                   : route_id != request->selection->route_id ? request->known_key
                                                              : 0;
    if (key)
        sticky_session_bind(sessions_of(exchange), key, route_id, exchange_loop(exchange)->now,
                            expiry_of(sticky, exchange));
}

enum step sticky_note_server(struct exchange *exchange) {
    const struct sticky_request *request = exchange_state(exchange, MODULE_STICKY);
    if (!request || !request->selection->count || !exchange->is_upstreams)
        return STEP_NEXT;
    const struct member *member = request->selection->chosen[request->selection->count - 1];
    if (request->sticky->options->cookie)
        return set_cookie(exchange, request->sticky, member->route) ? STEP_NEXT
                                                                    : respond_error(exchange, 500);
    learn(exchange, request, member->route_id);
    return STEP_NEXT;
}

static enum step note_server(struct exchange *exchange, const void *data) {
    (void)data;
    return sticky_note_server(exchange);
}

/* A condition gets its handler later, from its location. */
static void compile(struct compiler *compiler, struct scope *scope) {
    struct sticky_snapshot *state = state_of(compiler->snapshot);
    if (!scope->parent)
        FOR_EACH_CHILD (child, scope->source)
            FOR_EACH_CALL (call, child, &sticky_schema)
                state->binds_by_responses |= !((const edge_sticky_options *)call->options)->routes;
    if (state->binds_by_responses &&
        (scope_is_gateway(scope) || (scope->source->kind & (SCOPE_BRANCH | SCOPE_OTHER_METHODS))))
        compile_add_action(compiler, scope, FILTERS, (struct action){.run = note_server});
}

static void compile_list(struct compiler *compiler, const char *const *sources,
                         const edge_origin *origin, struct templates *templates) {
    for (; sources && *sources; sources++)
        (void)COMPILE_PUSH(compiler, templates,
                           compile_template(compiler, text_of(*sources), origin));
}

static void compile_sticky(struct compiler *compiler, struct upstream *upstream,
                           const struct call *call) {
    const edge_sticky_options *options = compile_with_defaults(compiler, call);
    struct sticky *sticky = COMPILE_NEW(compiler, struct sticky);
    if (!options || !sticky)
        return;
    if (upstream->affinity)
        compile_error(compiler, options->origin, "this upstream is sticky already");
    if (upstream->is_for_relays && !options->routes)
        compile_error(compiler, options->origin,
                      "a relay sees no cookies, so it can only be sticky by route");
    *sticky = (struct sticky){
        {bind_request}, options, .zone = options->zone ? text_of(options->zone) : upstream->name};
    if (options->domain)
        sticky->domain = compile_template(compiler, text_of(options->domain), options->origin);
    if (options->same_site)
        sticky->same_site =
            compile_template(compiler, text_of(options->same_site), options->origin);
    compile_list(compiler, options->routes ? options->routes : options->lookup, options->origin,
                 &sticky->asked);
    compile_list(compiler, options->create, options->origin, &sticky->created);
    state_of(compiler->snapshot)->capacity += options->lookup ? (size_t)options->sessions : 0;
    upstream->affinity = &sticky->affinity;
}

static void compile_upstream_calls(struct compiler *compiler, struct upstream *upstream) {
    FOR_EACH_CALL (call, upstream->source, &sticky_schema)
        compile_sticky(compiler, upstream, call);
}

static bool prepare(void *server, struct snapshot *snapshot, struct report *report) {
    (void)report;
    state_of(snapshot)->sessions = server;
    return true;
}

static void commit(void *server, struct snapshot *snapshot) {
    sticky_sessions_resize(server, state_of(snapshot)->capacity);
}

const struct module sticky_module = {
    .snapshot_size = sizeof(struct sticky_snapshot),
    .server_size = sizeof(struct sticky_sessions),
    .compile = compile,
    .compile_upstream = compile_upstream_calls,
    .start = sticky_sessions_start,
    .prepare = prepare,
    .commit = commit,
    .stop = sticky_sessions_stop,
};
