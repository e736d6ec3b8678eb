/* The call that loads a config. */
#include "modules/config_file/config_file.h"

static bool check_config(const void *given, struct problem *problem) {
    const edge_config_options *options = given;
    if (options->site && (options->site->kind != SCOPE_SITE || options->standalone == EDGE_ON))
        return problem_set(problem, "`site` must be a site, and doesn't go with `standalone`");
    return options->path || options->text || problem_set(problem, "give a `path` or a `text`");
}

#define OPTIONS_TYPE edge_config_options
static const struct option config_options[] = {
    OPTION(path, STRING),        OPTION(text, POINTER),
    OPTION(name, STRING),        OPTION(directory, STRING),
    OPTION(site, POINTER),       OPTION(report, POINTER),
    OPTION(on_setting, POINTER), OPTION(on_source, POINTER),
    OPTION(find, POINTER),       OPTION(user, POINTER),
    OPTION(standalone, SWITCH),  OPTION_RANGE(default_port, NUMBER, 1, 65535),
};
static const struct schema config_schema = {
    SCHEMA(edge_config_load, SCOPE_SERVER, config_options),
    .module = MODULE_CONFIG_FILE,
    .check = check_config,
};
#undef OPTIONS_TYPE

int edge_config_load(edge_server *server, const edge_config_options *options) {
    if (!server)
        return EDGE_ERROR_INVALID;
    int status;
    edge_config_options *accepted =
        draft_accept(edge_server_scope(server)->draft, &config_schema, options, &status);
    if (!accepted)
        return status;
    accepted->name = accepted->name ? accepted->name : "<text>";
    return HAS_MODULE_CONFIG_FILE ? config_file_load(server, accepted) : EDGE_ERROR_INVALID;
}
