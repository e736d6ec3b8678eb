/*
 * An operator's config file, in nginx's language, and the names by which it uses the host's
 * callbacks. docs/reference/directives.md lists the directives.
 */
#ifndef EDGE_CONFIG_H
#define EDGE_CONFIG_H

#include "hooks.h"
#include "resources.h"
#include "websocket.h"
#include "webtransport.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a config says about the process, which is the host's to act on. */
enum {
    EDGE_SETTING_USER = 1,         /* `text` is the user, and `detail` the group or NULL. */
    EDGE_SETTING_PID_FILE,         /* `text` is the path. */
    EDGE_SETTING_DESCRIPTOR_LIMIT, /* `number` is the limit. */
    /*
     * An error_log, whose path or syslog destination is `text`, or NULL for standard error.
     * `detail` has a line for each log of its block so far: the digit of its level, "t" for text or
     * "j" for JSON, and then its path. An inner block's records have those lines as their `label`.
     */
    EDGE_SETTING_ERROR_LOG,
    EDGE_SETTING_BLOCK_ERROR_LOG,
    EDGE_SETTING_TRANSPARENT_BIND, /* The process has to keep the privilege for that. */
    EDGE_SETTING_ROOT,             /* `text` is a folder on disk that files are served from. */
    /* `text` is a certificate's or a key's file, for a host that reloads when one changes. */
    EDGE_SETTING_CERTIFICATE_FILE,
};

typedef struct edge_setting {
    size_t size;
    const edge_origin *origin;
    const char *text;
    const char *detail;
    int64_t kind; /* An EDGE_SETTING_* value. Ignore those that you don't know. */
    int64_t number;
} edge_setting;

typedef void edge_setting_sink(void *user, const edge_setting *setting);

typedef struct edge_config_options {
    size_t size;
    const edge_origin *origin;
    const char *path; /* A file, which may be one of edge_file_add()'s. */
    const char *text; /* Directives. With a `path` too, they are read before the file's. */
    const char *name; /* What diagnostics call `text`. Default "<text>". */
    /* Where the config's relative paths start. Default: the folder of `path`. */
    const char *directory;
    /*
     * The config is the inside of this site's `server` block, so that an operator can give the
     * host's own locations their listeners, certificates and guards.
     */
    edge_scope *site;
    edge_diagnostic_sink *report; /* Gets each error and warning, up to 100 of each. May be NULL. */
    /*
     * Without it `user` takes effect as in edge_server_options, and `pid`, `worker_rlimit_nofile`
     * and the path of an `error_log` get a warning.
     */
    edge_setting_sink *on_setting;
    /*
     * These let a second process load the same config, with no access to its files. The first is
     * given each EDGE_RESOURCE_CONFIG and _LISTING as it is read, and the second is asked for each.
     */
    edge_resource_sink *on_source;
    edge_resource_finder *find;
    void *user;
    /*
     * The config is the whole server, as for edge-cli. It must then have a `server` block, its
     * folder is the `base_directory`, and it logs requests to standard error unless it says
     * otherwise. Only then does `worker_processes` count, with a default of one for each core,
     * since more workers would call a host's callbacks from several threads at once. Default off.
     */
    edge_switch standalone;
    int64_t default_port; /* For a `server` with no `listen`. Default 80 for root, else 8000. */
} edge_config_options;

#define EDGE_CONFIG(...) EDGE_OPTIONS(edge_config_options, __VA_ARGS__)

/*
 * Makes the calls that a config stands for, so the host's own may come before and after it. Where
 * neither sets an option, the whole server then has nginx's default for it
 * (docs/reference/nginx.md). An error is sticky, like any failed call. What can't be judged until
 * the configuration is whole, such as a certificate, is reported by edge_check() and at the start.
 * To take up a changed file, load it into a draft for edge_reload().
 */
EDGE_API int edge_config_load(edge_server *server, const edge_config_options *options);

typedef struct edge_directive_info {
    size_t size;
    const char *name;
    const char *effect;   /* "applied", "no effect", "warning" or "not supported". */
    const char *contexts; /* Such as "http, server". */
} edge_directive_info;

typedef void edge_directive_sink(void *user, const edge_directive_info *directive);

/* Describes every directive that a config may have, and those that are refused by name. */
EDGE_API int edge_config_directives(edge_server *server, edge_directive_sink *each, void *user);

/*
 * These give callbacks a name, for `handler NAME;`, `hook NAME;`, `websocket NAME;` and
 * `webtransport NAME;`. They may come before or after the load. Each kind has names of its own.
 */
EDGE_API int edge_handler_register(edge_server *server, const char *name,
                                   const edge_handler_options *options);
EDGE_API int edge_hook_register(edge_server *server, const char *name,
                                const edge_hook_options *options);
EDGE_API int edge_websocket_register(edge_server *server, const char *name,
                                     const edge_websocket_options *options);
EDGE_API int edge_webtransport_register(edge_server *server, const char *name,
                                        const edge_webtransport_options *options);

typedef struct edge_registered_options {
    size_t size;
    const edge_origin *origin;
    const char *kind; /* "handler", "hook", "websocket" or "webtransport". */
    const char *name;
} edge_registered_options;

#define EDGE_REGISTERED(...) EDGE_OPTIONS(edge_registered_options, __VA_ARGS__)

/* What those directives do. A server with a name that nothing is registered for doesn't start. */
EDGE_API int edge_use_registered(edge_scope *scope, const edge_registered_options *options);

#ifdef __cplusplus
}
#endif

#endif
