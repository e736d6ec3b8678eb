/* Which requests get a listing, or a random file as their index. */
#include "modules/autoindex/autoindex.h"

#include "exchange/path.h"
#include "exchange/respond.h"
#include "loop/offload.h"
#include "modules/static/exported.h"

enum {
    READER_THREADS = 2
};

struct autoindex_settings {
    const edge_listing_options *options;
};

static const edge_listing_options *options_of(const struct exchange *exchange) {
    const struct autoindex_settings *settings =
        exchange_module_settings(exchange, MODULE_AUTOINDEX);
    return settings->options;
}

static enum step explain(struct exchange *exchange, const char *what, struct text mapped) {
    EXPLAIN(exchange, EDGE_STEP_HANDLER, origin_of_call(exchange->scope->source, &listing_schema),
            "%s %.*s", what, TEXT_ARGUMENTS(mapped));
    return STEP_EXPLAINED;
}

static enum step list(struct exchange *exchange, struct text mapped,
                      const struct open_file *directory) {
    if (exchange->request.method == METHOD_POST)
        return respond_error(exchange, 403);
    if (exchange->explaining)
        return explain(exchange, "a listing of", mapped);
    struct entries entries;
    lookup_result result = listing_read(exchange, mapped, directory, &entries);
    return result ? lookup_step(exchange, result)
                  : respond_with_listing(exchange, options_of(exchange), entries);
}

/* NULL if there is no file, or no randomness. */
static const char *pick_file(struct io *io, struct entries entries) {
    uint64_t files = 0;
    uint64_t choice;
    for (size_t i = 0; i < entries.count; i++)
        files += entries.items[i].kind == ENTRY_FILE;
    if (!files || !io->backend->random(io, &choice, sizeof choice))
        return NULL;
    choice %= files;
    const struct directory_entry *entry = entries.items;
    while (entry->kind != ENTRY_FILE || choice--)
        entry++;
    return entry->name;
}

/* Whatever keeps this from choosing a file is left for the handler to answer. */
static enum step choose_index(struct exchange *exchange, const void *data) {
    (void)data;
    if (!text_ends_with(exchange->path.text, TEXT("/")) || exchange->request.method == METHOD_OTHER)
        return STEP_NEXT;
    struct text mapped;
    struct open_file *directory;
    lookup_result result = static_map_request(exchange, &mapped);
    if (!result)
        result = file_look_up(exchange, mapped, &directory);
    if (result || !open_file_is_directory(directory))
        return result == LOOKUP_PENDING ? STEP_WAIT : STEP_NEXT;
    if (exchange->explaining)
        return explain(exchange, "a random file in", mapped);
    struct entries entries;
    result = listing_read(exchange, mapped, directory, &entries);
    if (result)
        return lookup_step(exchange, result);
    const char *name = pick_file(exchange_loop(exchange)->io, entries);
    if (!name)
        return STEP_NEXT;
    result = exchange_append_to_path(exchange, text_of(name));
    return result ? respond_error(exchange, result) : STEP_RESTART;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct directory_handler lister = {list};
    const struct autoindex_settings *settings = scope->module_settings[MODULE_AUTOINDEX];
    if (scope_has_call(scope->source, &listing_schema)) {
        struct autoindex_settings *own = compile_own_settings(compiler, scope, MODULE_AUTOINDEX);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &listing_schema, own->options);
        settings = own;
    }
    const struct document_root *root = scope->files ? scope->files->root : NULL;
    if (!settings->options || !root || root->is_in_memory)
        return;
    if (settings->options->enabled == EDGE_ON)
        static_pass_directories(compiler, scope, &lister);
    if (settings->options->random_index == EDGE_ON && !scope->handler)
        compile_add_action(compiler, scope, BEFORE_HANDLER,
                           (struct action){.run = choose_index, .explain = choose_index});
}

static bool start(void *state, const struct module_context *context) {
    struct directory_readers *readers = state;
    readers->threads = offload_new(context->memory, READER_THREADS);
    return readers->threads != NULL;
}

static void stop(void *state) {
    offload_free(((struct directory_readers *)state)->threads);
}

static void open_worker(void *worker, void *server, struct services *services) {
    (void)services;
    ((struct autoindex_worker *)worker)->readers = server;
}

const struct module autoindex_module = {
    .settings_size = sizeof(struct autoindex_settings),
    .server_size = sizeof(struct directory_readers),
    .worker_size = sizeof(struct autoindex_worker),
    .compile = compile,
    .start = start,
    .stop = stop,
    .open_worker = open_worker,
};
