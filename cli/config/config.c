/* From the command line to a loaded config. */
#include "config/config.h"

#include "path.h"
#include "system.h"

#include <stdlib.h>

struct config *config_new(void) {
    struct config *config = calloc(1, sizeof *config);
    /* As in nginx, a stop waits for requests unless the config limits that. */
    edge_server *server =
        edge_server_new(EDGE_SERVER(.shutdown_timeout_ms = EDGE_OFF, .trim_heap = EDGE_ON));
    if (!config || !server)
        exit_out_of_memory();
    config->server = server;
    config->made_at = wall_time();
    config->diagnostics.pool = &config->pool;
    return config;
}

void config_free(struct config *config) {
    edge_server_free(config->server);
    pool_release(&config->pool);
    free(config);
}

void config_replace(struct config **running, bool is_reloaded, struct config *fresh,
                    const struct config *first) {
    struct config *unused = is_reloaded ? *running : fresh;
    if (is_reloaded)
        *running = fresh;
    if (unused != first)
        config_free(unused);
}

static void add_path(struct config *config, const struct named_path **list, const char *path,
                     struct position position) {
    struct named_path *added = pool_allocate(&config->pool, sizeof *added);
    *added = (struct named_path){path, position, *list};
    *list = added;
}

static void add_error_log(struct config *config, const char *path, const char *route,
                          struct position position) {
    bool is_first = config->log_count++ == 0;
    if (is_first && !is_syslog(path)) {
        config->log_path = path;
        config->log_position = position;
    }
    /* The main log is a file of plain text, and any other needs a route. */
    if (is_first && !is_syslog(path) && route[1] == 't')
        return;
    if (!is_first && !config->log_route)
        add_path(config, &config->block_logs, config->log_path, config->log_position);
    add_path(config, &config->block_logs, path, position);
    config->log_route = route;
}

static void take_setting(void *user, const edge_setting *setting) {
    struct config *config = user;
    const char *text = pool_string(&config->pool, setting->text);
    const char *detail = pool_string(&config->pool, setting->detail);
    struct position position = {pool_string(&config->pool, setting->origin->file),
                                (uint32_t)setting->origin->line, (uint32_t)setting->origin->column};
    switch (setting->kind) {
    case EDGE_SETTING_USER:
        config->user = text;
        config->group = detail;
        config->user_position = position;
        break;
    case EDGE_SETTING_PID_FILE:
        config->pid_path = text;
        config->pid_position = position;
        break;
    case EDGE_SETTING_DESCRIPTOR_LIMIT:
        config->descriptor_limit = setting->number;
        break;
    case EDGE_SETTING_ERROR_LOG:
        add_error_log(config, text, detail, position);
        break;
    case EDGE_SETTING_BLOCK_ERROR_LOG:
        add_path(config, &config->block_logs, text, position);
        break;
    case EDGE_SETTING_TRANSPARENT_BIND:
        config->binds_transparently = true;
        break;
    case EDGE_SETTING_ROOT:
        add_path(config, &config->roots, text, position);
        break;
    case EDGE_SETTING_CERTIFICATE_FILE:
        add_path(config, &config->certificate_files,
                 path_join(&config->pool, config->directory, text), position);
        break;
    default:
        break;
    }
}

static bool is_shortcut(const struct config *config, const char *name) {
    return config->shortcut.name && equal(config->shortcut.name, name);
}

static void take_source(void *user, const edge_resource *resource) {
    struct config *config = user;
    diagnostics_add_source(&config->diagnostics, resource)->generated =
        is_shortcut(config, resource->name);
}

static const edge_resource *find_source(void *user, int kind, const char *name) {
    struct config *config = user;
    if (is_shortcut(config, name))
        return &config->shortcut;
    add_path(config, kind == EDGE_RESOURCE_LISTING ? &config->patterns : &config->files,
             pool_string(&config->pool, name), NO_POSITION);
    return config->find ? config->find(config->find_user, kind, name) : NULL;
}

static void take_diagnostic(void *user, const edge_diagnostic *diagnostic) {
    diagnose_from_library(&((struct config *)user)->diagnostics, diagnostic);
}

static const char *name_config(struct config *config, const struct arguments *arguments) {
    if (arguments->command) {
        const char *name = pool_format(&config->pool, "<%s>", arguments->command);
        const char *text = shortcut_text(config, arguments);
        config->shortcut = *EDGE_OPTIONS(edge_resource, .name = name, .bytes = text,
                                         .length = (int64_t)strlen(text));
        return name;
    }
    const char *path = path_join(&config->pool, arguments->prefix,
                                 arguments->config_file ? arguments->config_file : "edge.conf");
    if (path_folder_length(path) && !arguments->prefix)
        config->directory = pool_copy(&config->pool, path, path_folder_length(path));
    int error = arguments->config_file || config->find ? 0 : check_path(path, false);
    if (error)
        config_error(config, NO_POSITION, "can't read \"%s\": %s; see edge-cli --help", path,
                     strerror(error));
    return path;
}

static const char *first_log_path(struct config *config, const char *name) {
    if (!name || equal(name, "stderr"))
        return NULL;
    return equal(name, "stdout") ? "/dev/stdout"
                                 : path_join(&config->pool, config->directory, name);
}

const char *config_load(struct config *config, const struct arguments *arguments) {
    config->directory = arguments->prefix;
    config->started_as_root |= process_is_root();
    /* The library's default depends on the user, and the serving process is no longer root. */
    if (config->started_as_root)
        edge_set_acme(edge_server_scope(config->server),
                      EDGE_ACME(.storage = "/var/lib/edge/acme"));
    config->log_path = first_log_path(config, arguments->error_log);
    const char *name = name_config(config, arguments);
    if (config_has_errors(config))
        return name;
    config->is_loaded = true;
    if (edge_config_load(config->server,
                         EDGE_CONFIG(.path = name, .text = arguments->directives, .name = "<-g>",
                                     .directory = config->directory, .standalone = EDGE_ON,
                                     .default_port = config->started_as_root ? 80 : 0,
                                     .report = take_diagnostic, .on_setting = take_setting,
                                     .on_source = take_source, .find = find_source,
                                     .user = config)) != EDGE_OK)
        config_take_error(config);
    return name;
}

void config_take_error(struct config *config) {
    if (!config_has_errors(config))
        diagnose_from_line(&config->diagnostics, edge_server_error(config->server));
}

void config_check(struct config *config) {
    if (config->is_loaded &&
        edge_check(config->server, diagnose_from_library, &config->diagnostics) != EDGE_OK)
        config_take_error(config);
}
