/* The steps from a config's texts to calls on a server. */
#include "reader/directives/table.h"

static bool add_sources(struct config *config) {
    const struct reader_setup *setup = config->setup;
    const edge_config_options *options = setup->options;
    if (options->text && strlen(options->text) > LARGEST_CONFIG)
        return config_error(config, NO_POSITION, "a config can be 64 MiB at most");
    if (options->text)
        source_add(&config->sources, options->name, options->text, strlen(options->text));
    const char *reason;
    return !setup->path || source_read(&config->sources, setup->path, &reason) ||
           config_error(config, NO_POSITION, "can't read \"%s\": %s", setup->path, reason);
}

/* Returns false if reading had to stop early. */
static bool parse(struct config *config, struct statement **first) {
    struct parser parser = {.pool = &config->pool,
                            .sources = &config->sources,
                            .diagnostics = &config->diagnostics,
                            .directory = config->setup->directory,
                            .tail = first,
                            .words.pool = &config->pool};
    /* Includes append more sources, which must not be parsed a second time. */
    const struct source *last = config->sources.last;
    const struct source *source = config->sources.first;
    bool is_whole;
    while ((is_whole = parse_source(&parser, source)) && source != last)
        source = source->next;
    return is_whole;
}

static bool finish_standalone(struct config *config, const char *name) {
    if (!config->has_access_log)
        edge_access_log_add(edge_server_scope(config->server),
                            EDGE_ACCESS_LOG(.format = "combined"));
    if (config->site_count == 0 && config->diagnostics.counts[SEVERITY_ERROR] == 0)
        config_error(config, NO_POSITION,
                     "\"%s\" has no server block, so there is nothing to serve", name);
    return config->site_count > 0;
}

static bool translate(struct config *config, const void *unused) {
    (void)unused;
    if (!add_sources(config))
        return false;
    const char *name = config->sources.last->name;
    struct statement *first = NULL;
    bool is_whole = parse(config, &first);
    edge_scope *site = config->setup->options->site;
    /* `events` and `http` are optional, so the top level stands for both. */
    struct block top = {.config = config,
                        .contexts = site ? IN_SERVER : IN_MAIN | IN_EVENTS | IN_HTTP,
                        .scope = site ? site : edge_server_scope(config->server)};
    apply_statements(&top, first);
    return (!config_is_standalone(config) || finish_standalone(config, name)) && is_whole;
}

typedef bool reader_job(struct config *config, const void *argument);

/* The pool jumps back here if memory runs out. It owns all there is to free, so nothing leaks. */
static enum reader_outcome attempt(struct config *config, reader_job *job, const void *argument) {
    if (setjmp(config->pool.on_exhaustion))
        return READER_OUT_OF_MEMORY;
    config->table = directives_new(&config->pool);
    return job(config, argument) ? READER_READ_ALL : READER_STOPPED_EARLY;
}

static enum reader_outcome run(const struct reader_setup *setup, reader_job *job,
                               const void *argument) {
    struct config *config = setup->allocator(setup->allocator_user, NULL, sizeof *config);
    if (!config)
        return READER_OUT_OF_MEMORY;
    memset(config, 0, sizeof *config);
    config->setup = config->pool.setup = setup;
    config->server = setup->server;
    config->sources.pool = config->diagnostics.pool = &config->pool;
    enum reader_outcome outcome = attempt(config, job, argument);
    pool_release(&config->pool);
    setup->allocator(setup->allocator_user, config, 0);
    return outcome;
}

enum reader_outcome reader_load(const struct reader_setup *setup) {
    return run(setup, translate, NULL);
}

struct directive_visitor {
    edge_directive_sink *each;
    void *user;
};

static bool list_directives(struct config *config, const void *argument) {
    const struct directive_visitor *visitor = argument;
    directives_list(config->table, &config->pool, visitor->each, visitor->user);
    return true;
}

enum reader_outcome reader_list_directives(const struct reader_setup *setup,
                                           edge_directive_sink *each, void *user) {
    return run(setup, list_directives, &(struct directive_visitor){each, user});
}
