/* Running the reader on a draft: its folders, its defaults, and its errors, which are sticky. */
#include "modules/config_file/config_file.h"

#include "config/paths.h"
#include "io/account.h"
#include "io/blocking.h"
#include "io/file.h"
#include "io/path.h"

static void tell_host(const struct load *load, int64_t level, const edge_origin *origin,
                      const char *message) {
    if (load->options->report)
        load->options->report(
            load->options->user,
            EDGE_OPTIONS(edge_diagnostic, .origin = origin, .message = message, .level = level));
}

/* These are the reader's own errors, and those of the calls that it has made. */
static void tell_of_failures(struct load *load) {
    for (; load->reported < load->draft->failed_calls.count; load->reported++) {
        const struct failed_call *failed = &load->draft->failed_calls.items[load->reported];
        tell_host(load, EDGE_LOG_ERROR, failed->origin, failed->message);
    }
}

static void take_diagnostic(void *user, const edge_diagnostic *diagnostic) {
    struct load *load = user;
    struct problem problem;
    problem_set(&problem, "%s", diagnostic->message);
    if (diagnostic->level == EDGE_LOG_ERROR)
        draft_fail_at(load->draft, diagnostic->origin, &problem);
    tell_of_failures(load);
    if (diagnostic->level != EDGE_LOG_ERROR)
        tell_host(load, diagnostic->level, diagnostic->origin, problem.message);
}

/* Sets the setup's `path` and `directory`, and returns the latter as a whole path. */
static const char *find_folder(struct draft *draft, struct reader_setup *setup) {
    struct arena *arena = &draft->arena;
    const char *base = draft_base_directory(draft);
    setup->path = draft_path(draft, base, setup->options->path);
    struct text folder = path_folder(text_of(setup->path));
    if (setup->options->directory)
        setup->directory = draft_path(draft, base, setup->options->directory);
    else if (folder.length)
        setup->directory = arena_copy(arena, folder).data;
    else
        setup->directory = base ? base : "";
    if (setup->options->path && !setup->path)
        return NULL;
    char working[LONGEST_FILE_PATH + 1];
    return draft_path(draft, file_resolve(".", working) == 0 ? working : NULL, setup->directory);
}

/* As a template, in which "$" is doubled. */
static const char *default_root(struct draft *draft, const char *anchor) {
    const char *path = draft_path(draft, anchor, "html");
    size_t size = path ? 2 * strlen(path) + 1 : 0;
    char *root = path ? arena_zalloc(&draft->arena, size) : NULL;
    for (char *end = root; root && *path; *end++ = *path++)
        if (*path == '$')
            *end++ = '$';
    return root;
}

/* The defaults go before the calls that the host has made, so that those still hold. */
static bool set_defaults(struct draft *draft, const struct reader_setup *setup) {
    const char *root = default_root(draft, setup->anchor);
    if (draft->has_config_defaults || !root)
        return root != NULL;
    struct edge_scope *scope = &draft->root;
    struct call *first = scope->first_call;
    struct call *last = scope->last_call;
    scope->first_call = scope->last_call = NULL;
    /* A library without the module for files refuses any root. */
    reader_set_defaults(setup->server, HAS_MODULE_STATIC ? root : NULL);
    if (setup->options->standalone == EDGE_ON)
        edge_server_configure(setup->server, EDGE_SERVER(.workers = EDGE_WORKER_PER_CORE));
    *(scope->last_call ? &scope->last_call->next : &scope->first_call) = first;
    scope->last_call = last ? last : scope->last_call;
    draft->has_config_defaults = true;
    return true;
}

static bool is_absolute(const char *path) {
    return path_is_absolute(text_of(path));
}

static const char *find_variable(void *user, const char *name) {
    struct draft *draft = ((struct load *)user)->draft;
    char storage[256];
    struct buffer value = buffer_growing(storage, sizeof storage, &draft->memory, LARGEST_CONFIG);
    bool is_set = environment_append(name, &value);
    const char *kept = value.failed ? NULL : arena_copy(&draft->arena, buffer_text(&value)).data;
    buffer_release(&value);
    /* The draft then fails, so no default can stand in for a value that is set. */
    if (!kept)
        (void)draft_fail_for_memory(draft);
    return is_set ? kept : NULL;
}

static enum reader_outcome read_config(edge_server *server, struct load *load) {
    struct draft *draft = load->draft;
    const edge_config_options *options = load->options;
    char name_storage[256];
    struct buffer host_name = buffer_over(name_storage, sizeof name_storage);
    machine_write_name(&host_name);
    char address_storage[sizeof "*:65535"];
    struct buffer address = buffer_over(address_storage, sizeof address_storage);
    buffer_format(&address, "*:%d",
                  options->default_port ? (int)options->default_port
                  : process_is_root()   ? 80
                                        : 8000);
    struct reader_setup setup = {.server = server,
                                 .options = options,
                                 .host_name = host_name.length ? buffer_string(&host_name) : NULL,
                                 .default_address = buffer_string(&address),
                                 .allocator = draft->memory.resize,
                                 .allocator_user = draft->memory.user,
                                 .fetch = load_fetch,
                                 .is_absolute = is_absolute,
                                 .find_variable = find_variable,
                                 .report = take_diagnostic,
                                 .user = load};
    const char *folder = find_folder(draft, &setup);
    if (options->standalone == EDGE_ON)
        edge_server_configure(server, EDGE_SERVER(.base_directory = folder));
    else
        setup.anchor = folder;
    return folder && set_defaults(draft, &setup) ? reader_load(&setup) : READER_OUT_OF_MEMORY;
}

int config_file_load(edge_server *server, const edge_config_options *accepted) {
    struct draft *draft = edge_server_scope(server)->draft;
    if (accepted->site && accepted->site->draft != draft) {
        struct problem problem;
        problem_set(&problem, "edge_config_load: `site` belongs to another server");
        return draft_fail(draft, accepted->origin, &problem);
    }
    struct load load = {draft, accepted, .reported = draft->failed_calls.count};
    size_t earlier_errors = draft->failures.errors;
    enum reader_outcome outcome = read_config(server, &load);
    load_forget_file(&load);
    int status =
        outcome == READER_OUT_OF_MEMORY ? draft_fail_for_memory(draft) : draft->failures.status;
    draft->is_cut_short |= outcome != READER_READ_ALL;
    tell_of_failures(&load);
    return draft->failures.errors > earlier_errors ? status : EDGE_OK;
}

int edge_config_directives(edge_server *server, edge_directive_sink *each, void *user) {
    if (!server || !each)
        return EDGE_ERROR_INVALID;
    const struct memory *memory = &edge_server_scope(server)->draft->memory;
    struct reader_setup setup = {.allocator = memory->resize, .allocator_user = memory->user};
    return reader_list_directives(&setup, each, user) == READER_READ_ALL ? EDGE_OK
                                                                         : EDGE_ERROR_MEMORY;
}

const struct module config_file_module = {0};
