/* What the files of the module for FastCGI, uWSGI and SCGI share. */
#pragma once

#include "config/place.h"
#include "gateway/gateway.h"
#include "upstream/protocols/cgi_client.h"

enum cgi_protocol {
    CGI_FASTCGI,
    CGI_UWSGI,
    CGI_SCGI,
    CGI_PROTOCOLS
};

struct cgi_parameter {
    struct text name;
    const struct template *value;
    bool if_not_empty;
};

struct cgi_parameters {
    struct cgi_parameter *items;
    uint32_t count, capacity;
};

struct cgi_settings {
    const edge_proxy_options *gateway[CGI_PROTOCOLS];
    struct cgi_parameters parameters[CGI_PROTOCOLS];
    const edge_fastcgi_options *fastcgi;
    const struct regex *split; /* From `split_path_info`, or NULL. */
    const edge_uwsgi_options *uwsgi;
    const struct php_site *php; /* As the scope that asked for it has it, or NULL. */
};

/* A location's address, compiled. */
struct cgi_pass {
    struct gateway_target target;
    enum cgi_protocol protocol;
    const edge_origin *origin;
    const char *written;
    const struct template *varying; /* NULL unless the address has variables. */
    struct cgi_parameters defaults; /* Each is sent unless the scope sets one of its name. */
};

struct php_site {
    struct cgi_pass pass;
    const struct template *front_controller;
    struct text
        prefix; /* Of the paths that lead to its scope; absent if a prefix doesn't decide. */
    struct action files; /* What would have served the scope's files. */
    struct handler handler;
};

struct cgi_address {
    bool secure;
    struct text authority;
    struct place place;
};

/* The arrays are indexed by enum cgi_protocol. */
extern const struct schema cgi_pass_schemas[CGI_PROTOCOLS], cgi_param_schemas[CGI_PROTOCOLS],
    cgi_gateway_schemas[CGI_PROTOCOLS], fastcgi_schema, uwsgi_schema, php_schema;

extern const struct variable cgi_variables[];

static inline const struct cgi_settings *cgi_settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_CGI);
}

MUST_USE bool cgi_address_parse(enum cgi_protocol protocol, struct text written,
                                struct cgi_address *address, struct problem *problem);

/* The handler, whose data is a struct cgi_pass. */
action_function cgi_handle, cgi_explain;
/* The handler of a struct php_site, which also explains itself. */
action_function php_handle;
/* What php_handle() has cut off the path; absent if nothing. */
struct text php_path_info(const struct exchange *exchange);

/* Both return zero or the status to fail with. */
MUST_USE int cgi_build_parameters(struct exchange *exchange, const struct cgi_pass *pass,
                                  struct fields *parameters);
/* Refuses a path that could make a FastCGI application run another script than it names. */
MUST_USE int cgi_check_script(struct exchange *exchange);
