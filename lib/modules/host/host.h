/* The host's callbacks: its handlers, its hooks, and the certificates that it supplies. */
#pragma once

#include "config/compiler.h"
#include "modules/host/exported.h"

#include <edge/hooks.h>

extern const struct schema handler_schema, hook_schema, variable_schema, certificate_hook_schema;

/* What edge_route() records on a location, just before the route's handler. */
struct route_options {
    size_t size;
    const edge_origin *origin;
    const char *method; /* NULL for any. */
    const char *path;
};

extern const struct schema route_schema;

struct host_settings {
    VECTOR(const struct hook *) hooks;       /* Those of outer scopes first. */
    struct certificate_source *certificates; /* NULL unless the site has a certificate hook. */
};

/* A site's certificate hook. Its cache changes, and so has a lock, which only handshakes take. */
struct certificate_source {
    edge_certificate_hook_options hook;
    struct tls_server_options policy; /* The site's TLS options, without a certificate. */

    const struct memory *memory;
    struct mutex lock;
    struct table by_name;
    struct link recency; /* The least recently used first. */
};

/* Returns a context for the caller to free, or NULL if the name is not cached or has expired. */
MUST_USE struct tls_context *certificate_source_find(struct certificate_source *source,
                                                     struct text name, uint64_t now);
/* The cache takes its own reference to `context`, if it has the memory. */
void certificate_source_keep(struct certificate_source *source, struct text name,
                             const struct tls_context *context, uint64_t now);

action_function host_handle; /* Its data is an edge_handler_options. */
/* Its two halves. The first sets `action_state`, and returns zero or the status to fail with. */
MUST_USE int host_begin(struct exchange *exchange, const edge_handler_options *options);
enum step host_advance(edge_request *request);
/* Logs that the body is over `body_bytes`, and returns 413. */
int host_refuse_for_size(const struct exchange *exchange, const edge_handler_options *options,
                         bool is_hook);
/* Reads on into `whole_body`, until `body_is_over`. Returns zero or the status to fail with. */
MUST_USE int host_gather_body(edge_request *request);
/* For a handler with `on_part`. Each returns zero or the status to fail with. */
MUST_USE int parts_begin(edge_request *request);
MUST_USE int parts_deliver(edge_request *request, struct text bytes);
/* Gathers the body for a hook, and leaves it for the location too. It returns as the above do. */
MUST_USE int hook_read_body(edge_request *call);
action_function hook_finish; /* Its data is a struct hook. */

/* The call's options with their defaults, or NULL. */
const edge_handler_options *host_compile_handler(struct compiler *compiler, const struct call *call,
                                                 const struct scope *scope);
void host_set_handler(struct compiler *compiler, struct scope *scope, struct action action,
                      const edge_origin *origin);
void host_define_variables(struct compiler *compiler);
void host_compile_routes(struct compiler *compiler, struct scope *scope);
/* Gives a hook the parameters of the route that would answer. False when memory is out. */
MUST_USE bool route_tell_hook(edge_request *call);

/* Returns NULL, or what is wrong with the cookie. */
const char *cookie_write(const edge_cookie *cookie, bool is_secure, struct buffer *out);

void host_compile_certificates(struct compiler *compiler, struct site *site);
/* This is the snapshot's `certify`. Freeing the session cancels the wait for the host. */
MUST_USE bool host_certify(struct tls_session *tls, struct text hello,
                           const struct session *session, struct task *task);
