/* The exported calls that add to the scope tree, and the shorthands among their options. */
#include "l4/compile.h"
#include "pipeline/compile.h"
#include "server/server.h"
#include "sites/sites.h"

static const void *accept_call(edge_server *server, const struct schema *schema,
                               const void *given) {
    int status;
    return server ? draft_accept(server->draft, schema, given, &status) : NULL;
}

static int check_owner(edge_server *server, const edge_scope *scope, const edge_origin *origin) {
    if (scope->draft == server->draft)
        return EDGE_OK;
    struct problem problem;
    problem_set(&problem, "a site or location of another server was given");
    return draft_fail(server->draft, origin, &problem);
}

int edge_listen(edge_server *server, const edge_listen_options *options) {
    int status = EDGE_ERROR_INVALID;
    const edge_listen_options *own =
        server ? draft_accept(server->draft, &listen_schema, options, &status) : NULL;
    if (!own)
        return status;
    edge_scope *scope = own->site ? own->site : edge_server_scope(server);
    status = check_owner(server, scope, own->origin);
    return status == EDGE_OK ? draft_record(scope, &listen_schema, own) : status;
}

edge_scope *edge_default_site(edge_server *server) {
    return server ? draft_default_site(server->draft) : NULL;
}

static bool expand_site(edge_scope *site, const edge_site_options *options) {
    const edge_origin *origin = options->origin;
    for (const char *const *name = options->names; name && *name; name++)
        if (edge_site_name_add(site, EDGE_SITE_NAME(.origin = origin, .name = *name)) < 0)
            return false;
    if (options->root &&
        edge_set_files(site, EDGE_FILES(.origin = origin, .root = options->root)) < 0)
        return false;
    return (!options->certificate && !options->key) ||
           edge_set_tls(site, EDGE_TLS(.origin = origin, .certificate = options->certificate,
                                       .key = options->key)) == EDGE_OK;
}

edge_scope *edge_site_add(edge_server *server, const edge_site_options *options) {
    const edge_site_options *own = accept_call(server, &site_schema, options);
    edge_scope *site =
        own ? draft_add_scope(&server->draft->root, SCOPE_SITE, &site_schema, own) : NULL;
    return site && expand_site(site, own) ? site : NULL;
}

static bool expand_location(edge_scope *location, const edge_location_options *options) {
    const edge_origin *origin = options->origin;
    if ((options->root || options->alias) &&
        edge_set_files(location, EDGE_FILES(.origin = origin, .root = options->root,
                                            .alias = options->alias)) < 0)
        return false;
    if (options->proxy_pass &&
        edge_proxy_pass(location, EDGE_PROXY_PASS(.origin = origin, .url = options->proxy_pass)) <
            0)
        return false;
    if (options->handler &&
        edge_handle(location, EDGE_HANDLER(.origin = origin, .on_request = options->handler,
                                           .user = options->handler_user)) < 0)
        return false;
    return (!options->status && !options->body && !options->redirect) ||
           edge_return(location, EDGE_RETURN(.origin = origin, .status = options->status,
                                             .body = options->body,
                                             .redirect = options->redirect)) == EDGE_OK;
}

edge_scope *edge_location_add(edge_server *server, const edge_location_options *options) {
    const edge_location_options *own = accept_call(server, &location_schema, options);
    if (!own)
        return NULL;
    edge_scope *parent = own->parent ? own->parent : edge_default_site(server);
    if (!parent || check_owner(server, parent, own->origin) < 0)
        return NULL;
    edge_scope *location = draft_add_scope(parent, SCOPE_LOCATION, &location_schema, own);
    return location && expand_location(location, own) ? location : NULL;
}

edge_scope *edge_upstream_add(edge_server *server, const edge_upstream_options *options) {
    const edge_upstream_options *own = accept_call(server, &upstream_schema, options);
    if (!own)
        return NULL;
    edge_scope *upstream =
        draft_add_scope(&server->draft->root, SCOPE_UPSTREAM, &upstream_schema, own);
    for (const char *const *address = own->servers; upstream && address && *address; address++)
        if (edge_upstream_server_add(
                upstream, EDGE_UPSTREAM_SERVER(.origin = own->origin, .address = *address)) < 0)
            return NULL;
    return upstream;
}

edge_scope *edge_relays_scope(edge_server *server) {
    return server ? &server->draft->relays : NULL;
}

int edge_relay_listen(edge_scope *relay, const edge_relay_listen_options *options) {
    int status = draft_call(relay, &relay_listen_schema, options);
    if (status != EDGE_OK)
        return status;
    const edge_relay_listen_options *own = relay->last_call->options;
    return draft_call(relay, &listen_schema,
                      EDGE_LISTEN(.origin = own->origin, .address = own->address, .site = relay,
                                  .udp = own->udp, .backlog = own->backlog));
}

edge_scope *edge_relay_add(edge_server *server, const edge_relay_options *options) {
    const edge_relay_options *own = accept_call(server, &relay_schema, options);
    edge_scope *relay =
        own ? draft_add_scope(&server->draft->relays, SCOPE_RELAY, &relay_schema, own) : NULL;
    if (!relay || !own->address)
        return relay;
    int status = edge_relay_listen(
        relay, EDGE_RELAY_LISTEN(.origin = own->origin, .address = own->address, .udp = own->udp));
    return status == EDGE_OK ? relay : NULL;
}
