/* edge-cli: from the command line to a config, which is then checked or served. */
#include "arguments.h"
#include "directives/table.h"
#include "explain.h"
#include "load.h"
#include "pid_file.h"
#include "run.h"

#include <errno.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static void test(struct config *config, const struct arguments *arguments) {
    const char *name = config_load(config, arguments);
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

static void explain(struct config *config, const struct arguments *arguments) {
    config_load(config, arguments);
    if (config_has_errors(config))
        config_check(config);
    else
        explain_request(config, arguments);
    diagnostics_print(&config->diagnostics, SEVERITY_ERROR, stderr);
}

static void serve(struct config *config, const struct arguments *arguments) {
    config_load(config, arguments);
    if (config_has_errors(config))
        config_check(config);
    else
        run_server(config, arguments);
    diagnostics_print(&config->diagnostics, SEVERITY_ERROR, stderr);
}

/* A config with errors can still say which server to stop, but isn't worth reloading. */
static bool command(struct config *config, const struct arguments *arguments) {
    bool is_read = config_load(config, arguments) != NULL;
    bool reloads = equal(arguments->signal, "reload");
    if (reloads)
        config_check(config);
    if (config_has_errors(config) && (reloads || !is_read || !config->pid_path)) {
        diagnostics_print(&config->diagnostics, SEVERITY_ERROR, stderr);
        return false;
    }
    return pid_file_signal(config->pid_path, arguments->signal);
}

static bool act(const struct arguments *arguments) {
    struct config *config = config_new();
    bool has_signalled = false;
    if (arguments->help)
        fputs(usage, stdout);
    else if (arguments->version)
        printf("edge-cli %s\n", edge_version());
    else if (arguments->list_directives)
        directives_print(config->table, &config->pool, stdout);
    else if (arguments->test || arguments->dump)
        test(config, arguments);
    else if (arguments->explained_url)
        explain(config, arguments);
    else if (arguments->signal)
        has_signalled = command(config, arguments);
    else
        serve(config, arguments);
    bool succeeded = arguments->signal ? has_signalled : !config_has_errors(config);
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
