/* edge-cli: from the command line to a config, which is then checked or served. */
#include "arguments.h"
#include "commands.h"
#include "host_checks.h"
#include "system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static void print_diagnostics(const struct config *config, enum severity mildest) {
    fputs(diagnostics_text(&config->diagnostics, mildest), stderr);
}

static void print_sources(const struct config *config) {
    for (const struct source *source = config->diagnostics.first_source; source;
         source = source->next) {
        const edge_resource *file = &source->resource;
        const char *text = file->bytes;
        if (file->kind == EDGE_RESOURCE_CONFIG)
            printf("# configuration file %s:\n%s%s\n", file->name, text,
                   file->length == 0 || text[file->length - 1] == '\n' ? "" : "\n");
    }
}

static void print_directive(void *user, const edge_directive_info *directive) {
    (void)user;
    printf("%s\t%s\t%s\n", directive->name, directive->effect, directive->contexts);
}

static void list_directives(struct config *config) {
    if (edge_config_directives(config->server, print_directive, NULL) != EDGE_OK)
        exit_out_of_memory();
}

static void test(struct config *config, const struct arguments *arguments) {
    const char *name = config_load(config, arguments);
    check_server(config);
    print_diagnostics(config, arguments->quiet ? SEVERITY_ERROR : SEVERITY_NOTE);
    if (config_has_errors(config))
        return;
    if (!arguments->quiet)
        fprintf(stderr, "edge-cli: %s is valid\n", name);
    if (arguments->dump)
        print_sources(config);
}

static int explain_or_serve(struct config *config, const struct arguments *arguments) {
    config_load(config, arguments);
    int status = EXIT_FAILURE;
    if (config_has_errors(config))
        config_check(config);
    else if (arguments->explained_url)
        status = explain_request(config, arguments);
    else
        status = run_server(config, arguments);
    print_diagnostics(config, SEVERITY_ERROR);
    tell_predecessor(diagnostics_text(&config->diagnostics, SEVERITY_ERROR));
    return status;
}

/* A config with errors can still name the pid file. The running server judges it for a reload. */
static int ask_server(struct config *config, const struct arguments *arguments) {
    config_load(config, arguments);
    if (config_has_errors(config) && !config->pid_path) {
        print_diagnostics(config, SEVERITY_ERROR);
        return EXIT_FAILURE;
    }
    if (!config->pid_path) {
        fprintf(stderr,
                "edge-cli: %s finds the server by the config's pid directive, and it has none\n",
                arguments->signal ? "-s" : arguments->control[0]);
        return EXIT_FAILURE;
    }
    bool succeeded = arguments->signal ? signal_server(config->pid_path, arguments->signal)
                                       : control_server(config->pid_path, arguments);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns as run_server() does. */
static int act(struct config *config, const struct arguments *arguments) {
    if (arguments->help)
        fputs(usage, stdout);
    else if (arguments->version)
        printf("edge-cli %s\n", edge_version());
    else if (arguments->list_directives)
        list_directives(config);
    else if (arguments->test || arguments->dump)
        test(config, arguments);
    else
        return arguments->signal || arguments->control_count ? ask_server(config, arguments)
                                                             : explain_or_serve(config, arguments);
    return config_has_errors(config) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(char **words) {
    struct arguments arguments;
    if (!arguments_parse(words, &arguments))
        return EXIT_USAGE;
    struct config *config = config_new();
    int status = act(config, &arguments);
    config_free(config);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "edge-cli: can't write the output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}

int main(int count, char **words) {
    (void)count;
    return process_finish(run(process_start(words)));
}
