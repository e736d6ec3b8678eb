/* The module's life cycle: compiling formats and logs, and opening their files. */
#include "modules/logs/access_log.h"

#include "config/provider.h"
#include "io/file.h"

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
             "\"user_agent\":\"$http_user_agent\",\"upstream_addr\":\"$upstream_addr\","
             "\"request_id\":\"$request_id\"}",
     .escape = EDGE_ESCAPE_JSON},
    {.name = "main",
     .line = "$remote_addr [$time_local] $protocol $status $bytes_sent $bytes_received "
             "$session_time upstream=$upstream_addr",
     .for_relays = EDGE_ON},
    {.name = "json",
     .line = "{\"time\":\"$time_iso8601\",\"remote_addr\":\"$remote_addr\","
             "\"protocol\":\"$protocol\",\"status\":$status,\"bytes_sent\":$bytes_sent,"
             "\"bytes_received\":$bytes_received,\"session_time\":$session_time,"
             "\"upstream_addr\":\"$upstream_addr\"}",
     .escape = EDGE_ESCAPE_JSON,
     .for_relays = EDGE_ON},
};

static struct log_targets *targets_of(const struct snapshot *snapshot) {
    return snapshot->modules[MODULE_LOGS];
}

static struct table *formats_of(const struct compiler *compiler) {
    return &targets_of(compiler->snapshot)->formats[compiler->for_relays];
}

static const struct log_format *define_format(struct compiler *compiler,
                                              const edge_log_format_options *options) {
    struct log_format *format = COMPILE_NEW(compiler, struct log_format);
    if (!format || !compile_put(compiler, formats_of(compiler), text_of(options->name), format))
        return NULL;
    format->line = compile_template(compiler, text_of(options->line), options->origin);
    format->escape = options->escape ? options->escape : EDGE_ESCAPE_DEFAULT;
    return format;
}

static const struct log_format *find_format(struct compiler *compiler,
                                            const edge_access_log_options *log) {
    const char *name = log->format ? log->format : "main";
    const struct log_format *format = table_find(formats_of(compiler), text_of(name));
    if (format)
        return format;
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (compile_takes(compiler, presets[i].for_relays) &&
            text_equal(text_of(presets[i].name), text_of(name)))
            return define_format(compiler, &presets[i]);
    compile_error(compiler, log->origin,
                  "unknown log format \"%s\": define it, or use main%s or json", name,
                  compiler->for_relays ? "" : ", combined");
    return NULL;
}

static const struct log_target *find_target(struct compiler *compiler,
                                            const edge_access_log_options *log) {
    const char *path = is_syslog(log->path) ? log->path
                       : log->path          ? compile_path(compiler, log->path)
                                            : "";
    if (!path)
        return NULL;
    struct log_target *target = table_find(&targets_of(compiler->snapshot)->by_path, text_of(path));
    if (target)
        return target;
    target = COMPILE_NEW(compiler, struct log_target);
    if (!target ||
        !compile_put(compiler, &targets_of(compiler->snapshot)->by_path, text_of(path), target) ||
        !COMPILE_PUSH(compiler, &targets_of(compiler->snapshot)->all, target))
        return NULL;
    compiler->snapshot->held_descriptors++;
    *target = (struct log_target){.path = path, .origin = log->origin};
    return target;
}

static void compile_formats(struct compiler *compiler, const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &log_format_schema) {
        const edge_log_format_options *options = call->options;
        if (!compile_takes(compiler, options->for_relays))
            continue;
        if (table_find(formats_of(compiler), text_of(options->name)))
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

static void compile_own(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    struct access_logs *own = compile_own_settings(compiler, scope, MODULE_LOGS);
    if (!own)
        return;
    *own = (struct access_logs){0};
    if (turns_logs_off(source))
        return;
    FOR_EACH_CALL (call, source, &access_log_schema) {
        const edge_access_log_options *options = call->options;
        struct access_log log = {.format = find_format(compiler, options)};
        if (options->path_is_template == EDGE_ON && !is_syslog(options->path) &&
            text_contains(text_of(options->path), '$'))
            log.path = compile_template(compiler, text_of(options->path), options->origin);
        else
            log.target = find_target(compiler, options);
        if (log.path && !targets_of(compiler->snapshot)->has_named_files)
            compiler->snapshot->held_descriptors += MOST_OPEN_NAMED_FILES;
        targets_of(compiler->snapshot)->has_named_files |= log.path != NULL;
        if (options->condition)
            log.condition =
                compile_template(compiler, text_of(options->condition), options->origin);
        if ((log.target || log.path) && log.format)
            (void)COMPILE_PUSH(compiler, own, log);
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (!compile_table(compiler, formats_of(compiler)) ||
        !compile_table(compiler, &targets_of(compiler->snapshot)->by_path))
        return;
    if (!scope->parent)
        compile_formats(compiler, &scope->source->draft->root);
    if (scope_has_call(scope->source, &access_log_schema))
        compile_own(compiler, scope);
    const struct access_logs *logs = scope->module_settings[MODULE_LOGS];
    if (logs->count)
        compile_add_action(compiler, scope, LOGGERS,
                           (struct action){access_log_write, .data = logs});
}

static bool refuse(const struct log_target *target, int error, struct report *report) {
    struct problem problem;
    problem_set(&problem, "can't write the access log \"%s\": %s", log_path_name(target->path),
                error == -ELOOP ? "it is a link in a folder that isn't root's alone, or a loop"
                                : io_error(error).text);
    report_error(report, error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM, target->origin,
                 problem.message);
    return false;
}

static bool refuse_syslog(const struct log_target *target, const struct problem *problem,
                          struct report *report) {
    report_error(report, problem_status(problem), target->origin, problem->message);
    return false;
}

static void check_syslog(const struct snapshot *snapshot, const struct log_target *target,
                         struct report *report) {
    struct problem problem = {0};
    struct edge_syslog *syslog = syslog_open(target->path, &snapshot->draft->memory, &problem);
    if (syslog)
        syslog_close(syslog);
    else
        refuse_syslog(target, &problem, report);
}

static void check(const struct snapshot *snapshot, struct report *report) {
    VECTOR_FOR_EACH (struct log_target *const, target, &targets_of(snapshot)->all) {
        const char *path = (*target)->path;
        if (is_syslog(path)) {
            check_syslog(snapshot, *target, report);
            continue;
        }
        int error =
            provider_find(snapshot->draft, EDGE_RESOURCE_LOG, path) ? 0 : appender_check(path);
        if (error)
            refuse(*target, error, report);
    }
}

/* A process that gives up root itself has opened its logs already. */
static bool hand_over(const struct snapshot *snapshot, const struct account *account,
                      struct resource_sink *sink, struct report *report) {
    for (size_t i = 0; sink && i < targets_of(snapshot)->all.count; i++) {
        const struct log_target *target = targets_of(snapshot)->all.items[i];
        if (is_syslog(target->path))
            continue;
        int descriptor = appender_open_descriptor(target->path, account);
        if (descriptor < 0)
            return refuse(target, descriptor, report);
        sink->take(sink, EDGE_RESOURCE_LOG, target->path, descriptor);
        file_close(descriptor);
    }
    return true;
}

static bool start(void *state, const struct module_context *context) {
    ((struct log_writer *)state)->context = context;
    return true;
}

static void read_drops(void *file, uint64_t *values) {
    values[LOG_DROPS] = atomic_load(&((struct log_file *)file)->dropped);
}

static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    struct log_writer *writer = state;
    bool has_logs = targets_of(snapshot)->all.count || targets_of(snapshot)->has_named_files;
    int error = writer->is_started || !has_logs ? 0 : log_writer_start(writer);
    if (error)
        return report_failure(report, "start the thread that writes logs", error);
    for (size_t i = 0; i < targets_of(snapshot)->all.count; i++) {
        struct log_target *target = targets_of(snapshot)->all.items[i];
        struct problem problem = {0};
        error = log_writer_attach(writer, snapshot, target, &problem);
        if (error)
            return problem.message[0] ? refuse_syslog(target, &problem, report)
                                      : refuse(target, error, report);
        if (!snapshot_add_series(snapshot, writer->context->metrics, SERIES_LOG,
                                 text_of(log_path_name(target->path)), TEXT_NONE,
                                 (struct sampler){read_drops, target->file}))
            return false;
    }
    return true;
}

const struct module logs_module = {
    .serves_relays = true,
    .settings_size = sizeof(struct access_logs),
    .snapshot_size = sizeof(struct log_targets),
    .server_size = sizeof(struct log_writer),
    .worker_size = sizeof(struct log_batch),
    .compile = compile,
    .check = check,
    .hand_over = hand_over,
    .start = start,
    .prepare = prepare,
    .is_finishing = log_writer_is_finishing,
    .stop = log_writer_stop,
    .reopen_files = log_writer_reopen,
    .replace_file = log_writer_replace,
    .open_worker = log_batch_open,
    .close_worker = log_batch_close,
    .watch_tunnel = access_log_watch_tunnel,
};
