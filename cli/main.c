/* edge-cli: from the command line to a config, which is then checked or served. */
#include "arguments.h"
#include "directives/table.h"
#include "run.h"
#include "shortcuts.h"

#include <errno.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static const char *folder_of(struct pool *pool, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? pool_copy(pool, path, (size_t)(slash - path) + 1) : NULL;
}

static void add_config_file(struct config *config, const struct arguments *arguments) {
    const char *name = arguments->config_file ? arguments->config_file : "edge.conf";
    const char *path = path_join(&config->pool, arguments->prefix, name);
    if (!arguments->prefix)
        config->directory = folder_of(&config->pool, path);
    const char *reason;
    if (!source_read(&config->sources, path, &reason))
        diagnose(&config->diagnostics, SEVERITY_ERROR, NO_POSITION, "can't read \"%s\": %s%s", path,
                 reason, arguments->config_file ? "" : "; see edge-cli --help");
}

/* Returns the config's name, or NULL if there is none to read. */
static const char *load(struct config *config, const struct arguments *arguments) {
    config->directory = arguments->prefix;
    if (arguments->error_log && !equal(arguments->error_log, "stderr"))
        config->log_path = path_join(&config->pool, arguments->prefix, arguments->error_log);
    if (arguments->directives)
        source_add(&config->sources, "<-g>", arguments->directives);
    if (arguments->command)
        shortcut_add_source(config, arguments);
    else
        add_config_file(config, arguments);
    if (config_has_errors(config))
        return NULL;
    const char *name = config->sources.last->name;
    config_translate(config);
    return name;
}

static void test(struct config *config, const struct arguments *arguments) {
    const char *name = load(config, arguments);
    check_server(config);
    diagnostics_print(&config->diagnostics, arguments->quiet ? SEVERITY_ERROR : SEVERITY_NOTE,
                      stderr);
    if (config_has_errors(config))
        return;
    if (!arguments->quiet)
        fprintf(stderr, "edge-cli: %s is valid\n", name);
    if (arguments->dump)
        sources_print(&config->sources, stdout);
}

static void serve(struct config *config, const struct arguments *arguments) {
    load(config, arguments);
    if (config_has_errors(config))
        config_check(config);
    else
        run_server(config);
    diagnostics_print(&config->diagnostics, SEVERITY_ERROR, stderr);
}

static bool act(const struct arguments *arguments) {
    struct config *config = config_new();
    if (arguments->help)
        fputs(usage, stdout);
    else if (arguments->version)
        printf("edge-cli %s\n", edge_version());
    else if (arguments->list_directives)
        directives_print(config->table, &config->pool, stdout);
    else if (arguments->test || arguments->dump)
        test(config, arguments);
    else
        serve(config, arguments);
    bool succeeded = !config_has_errors(config);
    config_free(config);
    return succeeded;
}

int main(int count, char **words) {
    (void)count;
    setvbuf(stderr, NULL, _IOLBF, 0);
    struct arguments arguments;
    if (!arguments_parse(words, &arguments))
        return EXIT_USAGE;
    bool succeeded = act(&arguments);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "edge-cli: can't write the output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
