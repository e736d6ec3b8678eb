/* The exported calls that change a running server's upstreams. */
#include "server/server.h"

struct change {
    const char *upstream;
    const char *address;
    enum membership membership;
    edge_upstream_server_options options; /* Zero unless the server joins. */
};

#define NO_SUCH_UPSTREAM "there is no upstream of that name"
#define NO_ADDRESS "the address must be like 192.0.2.1:8080"

/* Any thread may be refused, so a refusal's message has to be a static string. */
static const char *refusal_for(const struct problem *problem) {
    static const char *const usual[] = {NO_SUCH_UPSTREAM, NO_ADDRESS, NO_SUCH_SERVER};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (strcmp(problem->message, usual[i]) == 0)
            return usual[i];
    return "the upstream wasn't changed; the log says why";
}

/* An HTTP upstream goes before a relay's upstream of the same name. */
static const struct upstream *find_upstream(const struct snapshot *snapshot, struct text name) {
    const struct upstream *found = NULL;
    for (size_t i = 0; i < snapshot->upstreams.count; i++) {
        const struct upstream *upstream = snapshot->upstreams.items[i];
        if (upstream->source && text_equal_caseless(upstream->name, name) &&
            (!found || upstream->identity.length < found->identity.length))
            found = upstream;
    }
    return found;
}

static void tell_modules(const struct snapshot *snapshot, const struct upstream *upstream,
                         const struct address *address, const struct change *change) {
    enum server_change kind = change->options.size                       ? SERVER_CHANGE_JOIN
                              : change->membership == MEMBERSHIP_DRAINED ? SERVER_CHANGE_DRAIN
                                                                         : SERVER_CHANGE_ENABLE;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->note_server_change && change->membership != MEMBERSHIP_REMOVED)
            module->note_server_change(snapshot, upstream, address, kind);
}

static bool apply(struct runtime *runtime, const struct change *change, struct problem *problem) {
    const struct upstream *upstream = find_upstream(runtime->snapshot, text_of(change->upstream));
    struct address address;
    if (!HAS_UPSTREAMS || !upstream)
        return problem_set(problem, NO_SUCH_UPSTREAM);
    if (!address_parse(text_of(change->address), &address) || !address.port)
        return problem_set(problem, NO_ADDRESS);
    if (!server_overrides_change(&runtime->overrides, upstream, &address, change->membership,
                                 change->options.size ? &change->options : NULL, problem))
        return false;
    tell_modules(runtime->snapshot, upstream, &address, change);
    return true;
}

/* If the change is already known to be wrong, `problem` says why. */
static int carry_out(edge_server *server, const struct change *change, struct problem *problem) {
    mutex_lock(&server->state);
    struct runtime *runtime = server->runtime;
    bool is_running = runtime && runtime->snapshot;
    bool changed = is_running && !problem->message[0] && apply(runtime, change, problem);
    struct log log = is_running ? runtime->shared.log : (struct log){0};
    mutex_unlock(&server->state);
    if (changed || !is_running)
        return changed ? EDGE_OK : server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    log_write(&log, EDGE_LOG_ERROR, "can't change the server \"%s\" of the upstream \"%s\": %s",
              change->address ? change->address : "", change->upstream, problem->message);
    return server_refuse(server, problem_status(problem), refusal_for(problem));
}

static void read_options(const edge_upstream_server_options *given, struct change *change,
                         const struct memory *memory, struct problem *problem) {
    edge_upstream_server_options *options = &change->options;
    if (!options_resize(options, sizeof *options, given, problem))
        return;
    change->address = options->address;
    struct arena copies;
    arena_init(&copies, memory, SIZE_MAX);
    if (options_adopt(&upstream_server_schema, options, &copies, problem) &&
        (options->quic_id || options->route || options->service))
        problem_set(problem, "a QUIC ID, a route or a service takes a reload");
    arena_release(&copies);
    options->origin = NULL,
    options->address = options->quic_id = options->route = options->service = NULL;
    options_inherit(&upstream_server_schema, options, upstream_server_schema.defaults);
}

int edge_upstream_join(edge_server *server, const char *upstream,
                       const edge_upstream_server_options *options) {
    if (!server || !upstream || !options)
        return EDGE_ERROR_INVALID;
    struct change change = {.upstream = upstream, .membership = MEMBERSHIP_ACTIVE};
    struct problem problem = {0};
    read_options(options, &change, &server->draft->memory, &problem);
    return carry_out(server, &change, &problem);
}

static int confirm_sharing(edge_server *server) {
    bool may_wait = !server_is_called_by_a_worker(server), is_shared = true;
    struct runtime *runtime;
    struct snapshot *snapshot = server_hold_snapshot(server, &runtime);
    if (!snapshot)
        return EDGE_OK;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->confirm_sharing)
            is_shared &= module->confirm_sharing(snapshot, may_wait);
    server_drop_snapshot(server, snapshot);
    return is_shared ? EDGE_OK : EDGE_NOT_SHARED;
}

static int set_membership(edge_server *server, const struct change *change) {
    if (!server || !change->upstream)
        return EDGE_ERROR_INVALID;
    int status = carry_out(server, change, &(struct problem){0});
    bool is_for_the_fleet = HAS_MODULE_FLEET && change->membership != MEMBERSHIP_REMOVED;
    return status == EDGE_OK && is_for_the_fleet ? confirm_sharing(server) : status;
}

int edge_upstream_enable(edge_server *server, const char *upstream, const char *address) {
    return set_membership(server, &(struct change){upstream, address, MEMBERSHIP_ACTIVE, {0}});
}

int edge_upstream_drain(edge_server *server, const char *upstream, const char *address) {
    return set_membership(server, &(struct change){upstream, address, MEMBERSHIP_DRAINED, {0}});
}

int edge_upstream_remove(edge_server *server, const char *upstream, const char *address) {
    return set_membership(server, &(struct change){upstream, address, MEMBERSHIP_REMOVED, {0}});
}
