/* The calls that add log formats and access logs, and that send a host's lines to syslog. */
#include "modules/logs/access_log.h"

#include "server/server.h"

static bool check_format(const void *given, struct problem *problem) {
    const edge_log_format_options *options = given;
    if (!text_of(options->name).length || !options->line)
        return problem_set(problem, "a log format needs a name and a line");
    if (options->for_relays != EDGE_ON && text_equal(text_of(options->name), TEXT("combined")))
        return problem_set(problem, "the log format \"combined\" is fixed; choose another name");
    return true;
}

static bool check_log(const void *given, struct problem *problem) {
    const edge_access_log_options *options = given;
    if (options->enabled == EDGE_OFF && (options->path || options->format || options->condition))
        return problem_set(problem, "an access log that is off takes no path, format or condition");
    if (options->path && !options->path[0])
        return problem_set(problem, "an access log's path can't be empty");
    return true;
}

#define OPTIONS_TYPE edge_log_format_options
static const struct option format_options[] = {
    OPTION(name, STRING),
    OPTION(line, STRING),
    OPTION_RANGE(escape, NUMBER, EDGE_ESCAPE_DEFAULT, EDGE_ESCAPE_NONE),
    OPTION(for_relays, SWITCH),
};
const struct schema log_format_schema = {
    SCHEMA(edge_log_format_add, SCOPE_SERVER, format_options),
    .module = MODULE_LOGS,
    .check = check_format,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_access_log_options
static const struct option log_options[] = {
    OPTION(path, STRING),       OPTION(format, STRING),  OPTION(condition, STRING),
    OPTION(reserved, RESERVED), OPTION(enabled, SWITCH), OPTION(path_is_template, SWITCH),
};
const struct schema access_log_schema = {
    SCHEMA(edge_access_log_add, SCOPES_HTTP | SCOPES_RELAY, log_options),
    .module = MODULE_LOGS,
    .check = check_log,
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_log_format_add, edge_log_format_options, log_format_schema)
SCOPE_CALL(edge_access_log_add, edge_access_log_options, access_log_schema)

#if HAS_MODULE_LOGS
edge_syslog *edge_syslog_open(edge_server *server, const char *destination) {
    struct problem problem = {0};
    edge_syslog *syslog = syslog_open(destination, &memory_system, &problem);
    if (!syslog && server)
        server->error = problem;
    return syslog;
}

int edge_syslog_write(const edge_syslog *syslog, int64_t level, const char *message) {
    if (!syslog || !message)
        return EDGE_ERROR_INVALID;
    return syslog_send_at(syslog, level, text_of(message)) ? EDGE_ERROR_SYSTEM : EDGE_OK;
}

void edge_syslog_close(edge_syslog *syslog) {
    if (syslog)
        syslog_close(syslog);
}
#else
edge_syslog *edge_syslog_open(edge_server *server, const char *destination) {
    (void)destination;
    if (server)
        problem_set(&server->error,
                    "syslog needs a libedge that is built with the module \"logs\"");
    return NULL;
}

int edge_syslog_write(const edge_syslog *syslog, int64_t level, const char *message) {
    (void)syslog, (void)level, (void)message;
    return EDGE_ERROR_INVALID;
}

void edge_syslog_close(edge_syslog *syslog) {
    (void)syslog;
}
#endif
