/*
 * Applications that speak FastCGI, uWSGI or SCGI. They are balanced, retried and buffered as the
 * proxy's upstreams are, but each protocol has settings and parameters of its own.
 */
#ifndef EDGE_CGI_H
#define EDGE_CGI_H

#include "proxy.h"
#include "upstream.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_cgi_pass_options {
    size_t size;
    const edge_origin *origin;
    /*
     * An upstream's name, "host:port" or "unix:/path". It may be a template, which can come to a
     * socket only by way of an upstream's name. For uWSGI it may start with "uwsgi://", or with
     * "suwsgi://" for TLS.
     */
    const char *address;
    const void *reserved;
} edge_cgi_pass_options;

#define EDGE_CGI_PASS(...) EDGE_OPTIONS(edge_cgi_pass_options, __VA_ARGS__)

/* Each makes the application this location's handler. Nested locations don't inherit it. */
EDGE_API int edge_fastcgi_pass(edge_scope *location, const edge_cgi_pass_options *options);
EDGE_API int edge_uwsgi_pass(edge_scope *location, const edge_cgi_pass_options *options);
EDGE_API int edge_scgi_pass(edge_scope *location, const edge_cgi_pass_options *options);

typedef struct edge_php_options {
    size_t size;
    const edge_origin *origin;
    const char *address; /* Of php-fpm, as in edge_cgi_pass_options. */
    /*
     * The path of the script that gets requests for which there is no file. Default: "index.php"
     * after the location's prefix if that ends in "/", and otherwise "/index.php".
     */
    const char *front_controller;
    edge_switch enabled; /* Off, with no address: undoes an outer scope's call. Default on. */
} edge_php_options;

#define EDGE_PHP(...) EDGE_OPTIONS(edge_php_options, __VA_ARGS__)

/*
 * Serves the root of a site or a location as a PHP application, in the locations inside it too, but
 * not where there is another handler. Scripts that exist are run with the usual parameters, other
 * files are served unless they are hidden or PHP source, and the front controller gets the rest.
 */
EDGE_API int edge_php_fastcgi(edge_scope *scope, const edge_php_options *options);

typedef struct edge_cgi_param_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    const char *value;        /* A template. */
    edge_switch if_not_empty; /* Leave the parameter out if it comes to nothing. Default off. */
} edge_cgi_param_options;

#define EDGE_CGI_PARAM(...) EDGE_OPTIONS(edge_cgi_param_options, __VA_ARGS__)

/*
 * Each adds a parameter to requests. A scope that adds any inherits none. The client's headers are
 * sent as HTTP_* parameters, except where a parameter of that name is added here. CONTENT_LENGTH is
 * always sent, and is always the body's true length.
 */
EDGE_API int edge_fastcgi_param_add(edge_scope *scope, const edge_cgi_param_options *options);
EDGE_API int edge_uwsgi_param_add(edge_scope *scope, const edge_cgi_param_options *options);
EDGE_API int edge_scgi_param_add(edge_scope *scope, const edge_cgi_param_options *options);

/*
 * Each is edge_set_proxy() for one protocol, with the same defaults. They refuse the fields that
 * are about HTTP: `method`, `preserve_host`, `unmap_redirects`, `header_inheritance` and
 * `chunk_requests`. A body of unknown length is always collected.
 */
EDGE_API int edge_set_fastcgi_proxy(edge_scope *scope, const edge_proxy_options *options);
EDGE_API int edge_set_uwsgi_proxy(edge_scope *scope, const edge_proxy_options *options);
EDGE_API int edge_set_scgi_proxy(edge_scope *scope, const edge_proxy_options *options);

typedef struct edge_fastcgi_options {
    size_t size;
    const edge_origin *origin;
    const char *index; /* Appended to a $fastcgi_script_name that ends in "/". Default: none. */
    /* A regex whose two groups cut the path into $fastcgi_script_name and $fastcgi_path_info. */
    const char *split_path_info;
    /* A response is invalid if the application writes one of these to stderr before its head. */
    const char *const *catch_stderr;
    const void *reserved;
    /*
     * Reuse connections to an upstream that sets `idle_connections` in edge_set_pool(). An idle
     * connection occupies one of php-fpm's processes. Default off.
     */
    edge_switch keep_connections;
} edge_fastcgi_options;

#define EDGE_FASTCGI(...) EDGE_OPTIONS(edge_fastcgi_options, __VA_ARGS__)

EDGE_API int edge_set_fastcgi(edge_scope *scope, const edge_fastcgi_options *options);

typedef struct edge_uwsgi_options {
    size_t size;
    const edge_origin *origin;
    /* The packet's modifiers, which choose a plugin: up to 255, or EDGE_OFF for the default, 0. */
    int64_t modifier1;
    int64_t modifier2;
    /* Bytes to put after the parameters, as they are. Default "". */
    const char *suffix;
    const void *reserved;
} edge_uwsgi_options;

#define EDGE_UWSGI(...) EDGE_OPTIONS(edge_uwsgi_options, __VA_ARGS__)

EDGE_API int edge_set_uwsgi(edge_scope *scope, const edge_uwsgi_options *options);

/* For "suwsgi://". What an upstream sets with edge_set_proxy_tls() wins over this. */
EDGE_API int edge_set_uwsgi_tls(edge_scope *scope, const edge_proxy_tls_options *options);

#ifdef __cplusplus
}
#endif

#endif
