/* Where a location passes its requests, and compiling that for any *_pass directive. */
#pragma once

#include "upstream/transaction.h"

struct scope;

struct tls_choice {
    const struct upstream *upstream;
    const struct upstream_tls *tls;
};

struct gateway_target {
    const struct upstream_protocol *protocol;
    const struct schema *tls_schema; /* Of its TLS settings. NULL for the proxy's. */
    const struct upstream *upstream; /* NULL if compiling it failed. */
    const struct upstream_tls *tls;  /* NULL for plain text. */
    /* If variables choose the host: the declared upstreams for which `tls` doesn't hold. */
    VECTOR(struct tls_choice) tls_choices;
    const char *request_folder; /* For temporary files, as is the next. NULL for the default. */
    const char *response_folder;
    /* The settings of these names. Each is NULL or empty if it isn't set. */
    const struct template *bind, *body, *rate;
    VECTOR(const struct template *) early_hints;
};

/* Has the temporary folders that one call names checked at start, even if no location uses them. */
void gateway_list_folders(struct compiler *compiler, const edge_proxy_options *options);

/* A module sets the target's `protocol`, and calls this and then one of the next two. */
void gateway_compile_settings(struct compiler *compiler, const struct scope *scope,
                              const struct schema *schema, const edge_proxy_options *settings,
                              struct gateway_target *target);
void gateway_compile_upstream(struct compiler *compiler, const struct scope *scope,
                              struct upstream *upstream, bool secure,
                              struct gateway_target *target);
/* For a host that variables choose. `written` is the address with its variables. */
void gateway_compile_dynamic(struct compiler *compiler, const struct scope *scope,
                             struct text written, bool may_be_secure,
                             struct gateway_target *target);
