/* The process: its workers, descriptors, user, pid file and error log. */
#include "reader/directives/values.h"

SETTER(server, edge_server_configure, use->config->server)

static void warn_if_untold(const struct use *use, const edge_setting *setting) {
    if (!config_tell(use->config, setting))
        warn(use, use->arguments, "\"%s %s\" is ignored: this program decides that for itself",
             use->directive->name, use->arguments->text);
}

static void apply_workers(const struct use *use) {
    const struct word *word = use->arguments;
    int64_t count = EDGE_WORKER_PER_CORE;
    if (!equal(word->text, "auto") && !(read_number(word->text, &count) && count > 0))
        refuse_value(use, word, "a number above zero, or auto");
    else if (config_is_standalone(use->config))
        edge_server_configure(use->config->server,
                              EDGE_SERVER(.origin = ORIGIN(word), .workers = count));
    else
        warn(use, word, "\"worker_processes\" is ignored: this program chooses its own threads");
}

static void apply_descriptor_limit(const struct use *use) {
    union value limit;
    if (parse_count(use, use->arguments, &limit))
        warn_if_untold(use, SETTING(use->arguments, .kind = EDGE_SETTING_DESCRIPTOR_LIMIT,
                                    .number = limit.number));
}

/* Adds a log to the earlier ones of its block, and returns the whole group so far. */
static struct log_group join_log_group(const struct use *use, const char *path, int64_t level,
                                       bool is_json) {
    struct config *config = use->config;
    struct log_group group = {.route = "", .outer = config->log_group};
    if (config->log_group && config->log_group->awaited == use->statement)
        group = *config->log_group;
    group.route = pool_format(&config->pool, "%s%d%c%s\n", group.route, (int)level,
                              is_json ? 'j' : 't', path ? path : "");
    group.level = level > group.level ? level : group.level;
    group.awaited = find_statement(use->statement->next, "error_log");
    config->log_group =
        group.awaited ? memcpy(pool_allocate(&config->pool, sizeof group), &group, sizeof group)
                      : group.outer;
    return group;
}

static void add_error_log(const struct use *use, const char *path, int64_t level, bool is_json) {
    struct config *config = use->config;
    struct log_group group = join_log_group(use, path, level, is_json);
    bool is_main = use->block->contexts & IN_MAIN;
    warn_if_untold(
        use, SETTING(use->arguments, .text = path, .detail = group.route,
                     .kind = is_main ? EDGE_SETTING_ERROR_LOG : EDGE_SETTING_BLOCK_ERROR_LOG));
    if (is_main)
        edge_server_configure(config->server, EDGE_SERVER(.log_level = group.level));
    else
        edge_set_error_log(use->scope, EDGE_ERROR_LOG(.label = group.route, .level = group.level));
}

static void apply_error_log(const struct use *use) {
    static const struct keyword levels[] = {
        {"debug", EDGE_LOG_DEBUG},  {"info", EDGE_LOG_INFO},   {"notice", EDGE_LOG_INFO},
        {"warn", EDGE_LOG_WARNING}, {"error", EDGE_LOG_ERROR}, {"crit", EDGE_LOG_ERROR},
        {"alert", EDGE_LOG_ERROR},  {"emerg", EDGE_LOG_ERROR}, {NULL, 0},
    };
    struct config *config = use->config;
    const struct word *path = &use->arguments[0];
    int64_t level = EDGE_LOG_ERROR;
    bool is_json = use->count > 1 && equal(use->arguments[use->count - 1].text, "json");
    if (use->count - is_json > 1 && !parse_keyword(use, &use->arguments[1], levels, &level))
        return;
    if (use->count - is_json > 2)
        refuse_value(use, &use->arguments[2], "only \"json\" after its level");
    else if (after_prefix(path->text, "memory:"))
        refuse_unsupported(use, path);
    else
        add_error_log(use, log_path_of(&config->pool, config->setup->directory, path->text), level,
                      is_json);
}

static void apply_user(const struct use *use) {
    const struct word *word = use->arguments;
    const char *group = use->count == 2 ? word[1].text : NULL;
    if (!config_tell(use->config,
                     SETTING(word, .kind = EDGE_SETTING_USER, .text = word->text, .detail = group)))
        edge_server_configure(use->config->server, EDGE_SERVER(.origin = ORIGIN(word),
                                                               .user = word->text, .group = group));
}

static void apply_pid(const struct use *use) {
    const char *path =
        path_join(&use->config->pool, use->config->setup->directory, use->arguments->text);
    warn_if_untold(use, SETTING(use->arguments, .kind = EDGE_SETTING_PID_FILE, .text = path));
}

static const struct directive rows[] = {
    {"user", IN_MAIN, TAKES(1, 2), .apply = apply_user},
    {"pid", IN_MAIN, TAKES(1), .apply = apply_pid},
    {"worker_processes", IN_MAIN, TAKES(1), .apply = apply_workers},
    {"worker_connections", IN_EVENTS, TAKES(1), FIELD(server, connections_per_worker, parse_count)},
    {"worker_shutdown_timeout", IN_MAIN, TAKES(1),
     FIELD(server, shutdown_timeout_ms, parse_time_or_off)},
    {"worker_shutdown_delay", IN_MAIN, TAKES(1),
     FIELD(server, shutdown_delay_ms, parse_time_or_off)},
    {"worker_rlimit_nofile", IN_MAIN, TAKES(1), .apply = apply_descriptor_limit},
    {"file_io_threads", IN_MAIN, TAKES(1), FIELD(server, file_threads, parse_count)},
    {"error_log", IN_MAIN | IN_HTTP_SCOPES, TAKES(1, 3), .repeats = true, .apply = apply_error_log},
};
const struct topic process_topic = {rows, COUNT_OF(rows)};
