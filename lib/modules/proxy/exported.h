/* For grpc_pass and webtransport_pass, which build their requests as the proxy does. */
#pragma once

#include "config/header_rules.h"
#include "gateway/gateway.h"

/* What sets one prefix of directives apart from another. */
struct proxy_family {
    int module; /* Its settings start with a struct proxy_settings. */
    const struct schema *options, *header, *tls;
    const struct schema *edit;                 /* May be NULL. */
    const char *directive, *inherit_directive; /* For messages. */
    struct text scheme, secure_scheme;
    bool takes_addresses; /* Its URLs need no scheme, and have no URI. */
};

extern const struct proxy_family proxy_family;

struct proxy_settings {
    const edge_proxy_options *options;
    struct header_rules headers;
    const struct proxy_edits *edits; /* NULL if there are none. */
    const struct proxy_pass *pass;   /* It counts only where it is the handler's data too. */
};

/* A location's URL, compiled. */
struct proxy_pass {
    struct gateway_target target;
    const struct proxy_family *family;
    const edge_origin *origin;
    struct text written;           /* The URL. */
    struct text host;              /* As the URL has it; absent if that has variables. */
    const struct template *start;  /* What precedes the URI, if that has variables; or NULL. */
    const struct template *uri;    /* NULL if the URL has none. */
    const struct template *method; /* NULL for the client's. */
};

/* The state of one request. */
struct proxy {
    struct gateway gateway;
    const struct proxy_pass *pass;
    struct text host;      /* The URL's, with its variables put in. */
    struct text uri_start; /* What the variables before a URL's own URI put after the host. */
};

MUST_USE bool proxy_check_url(const struct proxy_family *family, const char *url,
                              struct problem *problem);
/* What precedes the URI, if there are variables in that; otherwise absent. */
struct text proxy_url_varying_start(struct text written);
/* Call this for every scope, before the next. */
void proxy_compile_settings(struct compiler *compiler, struct scope *scope,
                            const struct proxy_family *family);
/* Makes `handler` the scope's, with the compiled URL as its data. NULL on failure. */
struct proxy_pass *proxy_compile_pass(struct compiler *compiler, struct scope *scope,
                                      const struct proxy_family *family, const char *url,
                                      const struct upstream_protocol *protocol,
                                      struct handler handler);

/*
 * Builds the request, and sets the exchange's `action_state` to `size` bytes that start with a
 * struct proxy. Returns zero or the status to fail with.
 */
MUST_USE int proxy_begin(struct exchange *exchange, const struct proxy_pass *pass, size_t size);
/* Begins if that is still to do, and then does as gateway_advance(). */
enum step proxy_advance(struct exchange *exchange, const struct proxy_pass *pass);
/* Makes the server's head the exchange's, and applies the scope's edits to it. */
MUST_USE bool proxy_adopt_head(struct proxy *proxy);
