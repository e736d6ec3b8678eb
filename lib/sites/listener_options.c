/* The options that belong to an address's sockets, whichever sites or relays listen there. */
#include "sites/sites.h"

#include "base/duration.h"
#include "config/place.h"

/* Linux takes no more than these. */
enum {
    LONGEST_KEEPALIVE_MS = 32767 * 1000,
    MOST_KEEPALIVE_PROBES = 127
};

static bool check_listener(const void *given, struct problem *problem) {
    const edge_listener_options *options = given;
    struct place place;
    if (!options->address)
        return problem_set(problem, "`address` is missing; it is like \"127.0.0.1:8080\"");
    if (options->udp == EDGE_ON && options->keepalive == EDGE_ON)
        return problem_set(problem, "keepalive probes are for TCP, not for UDP or QUIC");
    return place_parse(text_of(options->address), true, &place, problem);
}

#define OPTIONS_TYPE edge_listener_options
static const struct option listener_options[] = {
    OPTION(address, STRING),
    OPTION(reserved, RESERVED),
    OPTION(udp, SWITCH),
    OPTION(dual_stack, SWITCH),
    OPTION_RANGE(send_buffer_bytes, NUMBER, 1, INT32_MAX),
    OPTION_RANGE(receive_buffer_bytes, NUMBER, 1, INT32_MAX),
    OPTION(keepalive, SWITCH),
    OPTION_RANGE(keepalive_idle_ms, NUMBER, 1000, LONGEST_KEEPALIVE_MS),
    OPTION_RANGE(keepalive_interval_ms, NUMBER, 1000, LONGEST_KEEPALIVE_MS),
    OPTION_RANGE(keepalive_probes, NUMBER, 1, MOST_KEEPALIVE_PROBES),
};
static const struct schema listener_schema = {
    SCHEMA(edge_listener_configure, SCOPE_SERVER, listener_options),
    .check = check_listener,
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_listener_configure, edge_listener_options, listener_schema)

static void overlay(int *value, int64_t given) {
    if (given)
        *value = (int)given;
}

static void tune(struct compiler *compiler, struct binding *binding,
                 const edge_listener_options *options) {
    struct socket_tuning *tuning = COMPILE_NEW(compiler, struct socket_tuning);
    if (!tuning)
        return;
    if (binding->tuning)
        *tuning = *binding->tuning;
    binding->tuning = tuning;
    overlay(&tuning->send_buffer_bytes, options->send_buffer_bytes);
    overlay(&tuning->receive_buffer_bytes, options->receive_buffer_bytes);
    if (binding->endpoint.path)
        return;
    if (options->keepalive)
        tuning->keepalive = options->keepalive == EDGE_ON;
    overlay(&tuning->keepalive_idle_seconds, options->keepalive_idle_ms / 1000);
    overlay(&tuning->keepalive_interval_seconds, options->keepalive_interval_ms / 1000);
    overlay(&tuning->keepalive_probes, options->keepalive_probes);
}

/*
 * IPv4 gets sockets of its own, with the same sites behind them. Its clients then have plain IPv4
 * addresses, which address rules match, and a reload can turn the option on or off.
 */
static void add_ipv4_twin(struct compiler *compiler, struct binding *binding,
                          const edge_listener_options *options) {
    const struct address *address = &binding->endpoint.address;
    if (options->dual_stack != EDGE_ON || address->family != ADDRESS_IPV6 ||
        !address_is_wildcard(address))
        return;
    struct named_endpoints found;
    compile_place(compiler, &(struct place){.port = address->port}, options->origin, &found);
    size_t count = compiler->snapshot->bindings.count;
    const struct binding *blank = found.count ? compile_binding(compiler, found.endpoints[0],
                                                                found.names[0], binding->udp, NULL)
                                              : NULL;
    struct binding *twin = COMPILE_NEW(compiler, struct binding);
    if (!blank || !twin || compiler->snapshot->bindings.count == count)
        return;
    /* The copy only borrows the tables of names, so it can't go where a new binding owns some. */
    *twin = *binding;
    twin->name = blank->name;
    twin->endpoint = blank->endpoint;
    compiler->snapshot->bindings.items[count] = twin;
}

typedef void binding_edit(struct compiler *compiler, struct binding *binding,
                          const edge_listener_options *options);

static void edit_bindings(struct compiler *compiler, const edge_listener_options *options,
                          binding_edit *edit) {
    struct place place;
    struct problem problem;
    struct named_endpoints found = {0};
    if (place_parse(text_of(options->address), true, &place, &problem))
        compile_place(compiler, &place, options->origin, &found);
    for (size_t i = 0; i < found.count; i++) {
        size_t count = compiler->snapshot->bindings.count;
        struct binding *binding = compile_binding(compiler, found.endpoints[i], found.names[i],
                                                  options->udp == EDGE_ON, options->origin);
        if (binding && compiler->snapshot->bindings.count > count)
            compile_error(compiler, options->origin, "nothing listens on %s", binding->name.data);
        else if (binding)
            edit(compiler, binding, options);
    }
}

void compile_listener_options(struct compiler *compiler, const struct edge_scope *root) {
    binding_edit *const edits[] = {tune, add_ipv4_twin};
    for (size_t i = 0; i < COUNT_OF(edits) && !compiler->report->errors; i++)
        FOR_EACH_CALL (call, root, &listener_schema)
            edit_bindings(compiler, call->options, edits[i]);
}
