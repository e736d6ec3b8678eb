/* Log formats, and the access logs of each scope. */
#include "config/compiler.h"

static const edge_log_format_options presets[] = {
    {.name = "main",
     .line = "$remote_addr \"$request\" $status $body_bytes_sent $request_time host=$host "
             "upstream=$upstream_addr"},
    {.name = "combined",
     .line = "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent "
             "\"$http_referer\" \"$http_user_agent\""},
    {.name = "json",
     .line = "{\"time\":\"$time_iso8601\",\"remote_addr\":\"$remote_addr\","
             "\"remote_user\":\"$remote_user\",\"host\":\"$host\",\"method\":\"$request_method\","
             "\"uri\":\"$request_uri\",\"protocol\":\"$server_protocol\",\"status\":$status,"
             "\"body_bytes_sent\":$body_bytes_sent,\"request_time\":$request_time,"
             "\"request_completion\":\"$request_completion\",\"referer\":\"$http_referer\","
             "\"user_agent\":\"$http_user_agent\",\"upstream_addr\":\"$upstream_addr\"}",
     .escape = EDGE_ESCAPE_JSON},
};

static bool check_format(const void *given, struct problem *problem) {
    const edge_log_format_options *options = given;
    if (!text_of(options->name).length || !options->line)
        return problem_set(problem, "a log format needs a name and a line");
    if (text_equal(text_of(options->name), TEXT("combined")))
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
};
const struct schema log_format_schema = {
    SCHEMA(edge_log_format_add, SCOPE_SERVER, format_options),
    .check = check_format,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_access_log_options
static const struct option log_options[] = {
    OPTION(path, STRING),       OPTION(format, STRING),  OPTION(condition, STRING),
    OPTION(reserved, RESERVED), OPTION(enabled, SWITCH),
};
const struct schema access_log_schema = {
    SCHEMA(edge_access_log_add, SCOPES_HTTP, log_options),
    .check = check_log,
};
#undef OPTIONS_TYPE

static const struct log_format *define_format(struct compiler *compiler,
                                              const edge_log_format_options *options) {
    struct log_format *format = COMPILE_NEW(compiler, struct log_format);
    if (!format || !compile_put(compiler, &compiler->log_formats, text_of(options->name), format))
        return NULL;
    format->line = compile_template(compiler, text_of(options->line), options->origin);
    format->escape = options->escape ? options->escape : EDGE_ESCAPE_DEFAULT;
    return format;
}

static const struct log_format *find_format(struct compiler *compiler,
                                            const edge_access_log_options *log) {
    const char *name = log->format ? log->format : "main";
    const struct log_format *format = table_find(&compiler->log_formats, text_of(name));
    if (format)
        return format;
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (text_equal(text_of(presets[i].name), text_of(name)))
            return define_format(compiler, &presets[i]);
    compile_error(compiler, log->origin,
                  "unknown log format \"%s\": define it, or use main, combined or json", name);
    return NULL;
}

static const struct log_target *find_target(struct compiler *compiler,
                                            const edge_access_log_options *log) {
    const char *path = log->path ? compile_path(compiler, log->path) : "";
    if (!path)
        return NULL;
    struct log_target *target = table_find(&compiler->log_targets, text_of(path));
    if (target)
        return target;
    target = COMPILE_NEW(compiler, struct log_target);
    if (!target || !compile_put(compiler, &compiler->log_targets, text_of(path), target) ||
        !COMPILE_PUSH(compiler, &compiler->snapshot->log_targets, target))
        return NULL;
    *target = (struct log_target){.path = path, .origin = log->origin};
    return target;
}

static void compile_formats(struct compiler *compiler, const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &log_format_schema) {
        const edge_log_format_options *options = call->options;
        if (table_find(&compiler->log_formats, text_of(options->name)))
            compile_error(compiler, options->origin, "the log format \"%s\" is defined twice",
                          options->name);
        else
            define_format(compiler, options);
    }
}

static bool turns_logs_off(const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &access_log_schema)
        if (((const edge_access_log_options *)call->options)->enabled == EDGE_OFF)
            return true;
    return false;
}

void compile_logs(struct compiler *compiler, const struct edge_scope *source, struct scope *scope) {
    compile_formats(compiler, source);
    if (call_find(source->first_call, &access_log_schema))
        scope->access_logs = (struct access_logs){0};
    if (turns_logs_off(source))
        return;
    FOR_EACH_CALL (call, source, &access_log_schema) {
        const edge_access_log_options *options = call->options;
        struct access_log log = {find_target(compiler, options), find_format(compiler, options),
                                 NULL};
        if (options->condition)
            log.condition =
                compile_template(compiler, text_of(options->condition), options->origin);
        if (log.target && log.format)
            (void)COMPILE_PUSH(compiler, &scope->access_logs, log);
    }
}
