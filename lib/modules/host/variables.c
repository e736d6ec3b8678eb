/* The host's own variables, which a hook sets or a callback gives. */
#include "modules/host/host.h"

#include "config/maps.h"
#include "pipeline/compile.h"

static struct text ask_host(struct exchange *exchange, const void *data, struct text subject) {
    (void)subject;
    const edge_variable_options *options = data;
    edge_request *request = request_new_for_reading(exchange);
    if (!request)
        return TEXT_NONE;
    handle_enter(&request->handle);
    const char *given = options->get(options->user, request);
    handle_leave(&request->handle);
    /* The text may be the handle's, and what the host read without memory is not to be trusted. */
    struct text value = request->lacks_memory
                            ? TEXT_NONE
                            : arena_copy(&exchange->arena, text_of(given ? given : ""));
    request_end(request);
    return value;
}

/* A callback is a map's lookup, which keeps the value for the request and refuses a cycle. */
static bool define(struct compiler *compiler, const edge_variable_options *options) {
    struct slot *slot = define_slot(compiler, text_of(options->name), options->origin);
    if (!slot)
        return false;
    slot->names_client = true;
    if (!options->get)
        return true;
    struct map *map = compile_define_map(compiler, options->name, "", options->origin);
    if (!map)
        return false;
    map->look_up = ask_host;
    map->table = options;
    return true;
}

void host_define_variables(struct compiler *compiler) {
    FOR_EACH_CALL (call, &compiler->snapshot->draft->root, &variable_schema)
        if (compile_takes(compiler, ((const edge_variable_options *)call->options)->for_relays))
            define(compiler, call->options);
}
