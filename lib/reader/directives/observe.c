/* Watching a server: access logs, their formats, and the locations that serve metrics. */
#include "reader/directives/values.h"

SCOPE_SETTER(tracing)

static void read_log_parameter(const struct use *use, const struct word *word,
                               const char **condition) {
    const char *tuning = find_parameter(word, EDGE_LIST("buffer=", "flush="));
    if (tuning)
        note_no_effect(use, tuning, word);
    else if (after_prefix(word->template, "if="))
        *condition = after_prefix(word->template, "if=");
    else if (find_parameter(word, EDGE_LIST("gzip", "gzip=")))
        refuse_unsupported(use, word);
    else
        refuse_value(use, word, "if=, buffer= or flush= after its format");
}

static void turn_logs_off(const struct use *use) {
    if (use->count > 1)
        refuse_value(use, &use->arguments[1], "nothing after \"off\"");
    edge_access_log_add(use->scope,
                        EDGE_ACCESS_LOG(.origin = ORIGIN(use->arguments), .enabled = EDGE_OFF));
}

static void apply_access_log(const struct use *use) {
    const struct word *path = &use->arguments[0];
    union value file;
    if (use->block->contexts & IN_HTTP)
        use->config->has_access_log = true;
    if (equal(path->text, "off")) {
        turn_logs_off(use);
        return;
    }
    const char *condition = NULL;
    for (size_t i = 2; i < use->count; i++)
        read_log_parameter(use, &use->arguments[i], &condition);
    if (parse_template(use, path, &file))
        edge_access_log_add(
            use->scope, EDGE_ACCESS_LOG(.origin = ORIGIN(path),
                                        .path = log_path_of(&use->config->pool, NULL, file.string),
                                        .condition = condition, .path_is_template = EDGE_ON,
                                        .format = use->count > 1   ? path[1].text
                                                  : in_stream(use) ? NULL
                                                                   : "combined"));
}

static void apply_log_format(const struct use *use) {
    static const struct keyword escapes[] = {{"default", EDGE_ESCAPE_DEFAULT},
                                             {"json", EDGE_ESCAPE_JSON},
                                             {"none", EDGE_ESCAPE_NONE},
                                             {NULL, 0}};
    const struct word *name = &use->arguments[0];
    struct word choice;
    int64_t escape = EDGE_ESCAPE_DEFAULT;
    size_t first = split_parameter(&use->arguments[1], "escape=", &choice) ? 2 : 1;
    if (first == 2 && !parse_keyword(use, &choice, escapes, &escape))
        return;
    if (first == use->count) {
        refuse(use, &use->arguments[1], "\"log_format\" needs a line after \"escape=\"");
        return;
    }
    struct builder line = {.pool = &use->config->pool};
    for (size_t i = first; i < use->count; i++)
        builder_add_string(&line, use->arguments[i].template);
    edge_log_format_add(use->config->server,
                        EDGE_LOG_FORMAT(.origin = ORIGIN(name), .name = name->text,
                                        .line = line.data, .escape = escape,
                                        .for_relays = in_stream(use)));
}

static void apply_metrics(const struct use *use) {
    edge_serve_metrics(use->scope, EDGE_METRICS(.origin = ORIGIN(&use->statement->name)));
}

static void apply_status_page(const struct use *use) {
    edge_serve_status_page(use->scope, EDGE_STATUS_PAGE(.origin = ORIGIN(&use->statement->name)));
}

/* Old versions of nginx needed the argument. */
static void apply_stub_status(const struct use *use) {
    if (use->count && !equal(use->arguments[0].text, "on"))
        refuse_value(use, use->arguments, "\"on\" or nothing");
    edge_serve_metrics(use->scope, EDGE_METRICS(.origin = ORIGIN(&use->statement->name),
                                                .format = EDGE_METRICS_STUB_STATUS));
}

static const struct directive rows[] = {
    {"access_log", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, .apply = apply_access_log},
    {"log_format", IN_HTTP, TAKES(2, MANY), .repeats = true, .apply = apply_log_format},
    {"metrics", IN_SERVER | IN_LOCATION, TAKES(0), .apply = apply_metrics},
    {"status_page", IN_LOCATION, TAKES(0), .apply = apply_status_page},
    {"trace_context", IN_SITES, TAKES(1), FIELD(tracing, enabled, parse_switch)},
    {"stub_status", IN_SERVER | IN_LOCATION, TAKES(0, 1), .apply = apply_stub_status},
};
const struct topic observe_topic = {rows, COUNT_OF(rows)};
