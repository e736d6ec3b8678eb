/*
 * A use of a name is recorded as a call, in its place among the scope's others. Once the name is
 * registered, that call becomes the registered one, so no module knows of names.
 */
#include "config/registry.h"

struct registration {
    const char *kind;
    const char *name;
    const struct schema *schema;
    const void *options;
    const struct registration *next;
};

struct name_use {
    struct edge_scope *scope;
    struct call *call; /* Its schema is `use_schema` until the name is registered. */
    struct name_use *next;
};

static bool check_use(const void *given, struct problem *problem) {
    const edge_registered_options *options = given;
    return (options->kind && options->name) ||
           problem_set(problem, "`kind` and `name` are required");
}

#define OPTIONS_TYPE edge_registered_options
static const struct option use_options[] = {OPTION(kind, STRING), OPTION(name, STRING)};
static const struct schema use_schema = {
    SCHEMA(edge_use_registered, SCOPES_HTTP | SCOPES_RELAY, use_options),
    .module = MODULE_HOST,
    .check = check_use,
};
#undef OPTIONS_TYPE

static const struct registration *find(const struct draft *draft, const char *kind,
                                       const char *name) {
    const struct registration *found = draft->registrations;
    while (found && (strcmp(found->kind, kind) != 0 || strcmp(found->name, name) != 0))
        found = found->next;
    return found;
}

static int resolve(const struct name_use *use) {
    struct draft *draft = use->scope->draft;
    const edge_registered_options *named = use->call->options;
    const struct registration *found =
        use->call->schema == &use_schema ? find(draft, named->kind, named->name) : NULL;
    if (!found)
        return EDGE_OK;
    struct problem problem;
    struct options_header *options = arena_zalloc(&draft->arena, found->schema->size);
    if (options && (found->schema->scopes & use->scope->kind)) {
        memcpy(options, found->options, found->schema->size);
        options->origin = named->origin ? named->origin : options->origin;
        use->call->schema = found->schema;
        use->call->options = options;
        return EDGE_OK;
    }
    if (options)
        problem_set(&problem, "the %s \"%s\" can't be used in this scope", named->kind,
                    named->name);
    else
        problem_out_of_memory(&problem);
    return draft_fail(draft, named->origin, &problem);
}

static bool add(struct draft *draft, struct registration added, struct problem *problem) {
    if (!added.name || !added.name[0])
        return problem_set(problem, "edge_%s_register: a name is required", added.kind);
    if (find(draft, added.kind, added.name))
        return problem_set(problem, "edge_%s_register: \"%s\" is registered already", added.kind,
                           added.name);
    struct registration *kept = ARENA_NEW(&draft->arena, struct registration);
    added.name = arena_copy(&draft->arena, text_of(added.name)).data;
    if (!kept || !added.name)
        return problem_out_of_memory(problem);
    *kept = added;
    draft->registrations = kept;
    return true;
}

int registry_add(edge_server *server, const char *kind, const char *name,
                 const struct schema *schema, const void *given) {
    if (!server)
        return EDGE_ERROR_INVALID;
    struct draft *draft = edge_server_scope(server)->draft;
    int status;
    const void *options = draft_accept(draft, schema, given, &status);
    if (!options)
        return status;
    struct problem problem;
    if (!add(draft, (struct registration){kind, name, schema, options, draft->registrations},
             &problem))
        return draft_fail(draft, options_origin(options), &problem);
    for (const struct name_use *use = draft->name_uses; use && status == EDGE_OK; use = use->next)
        status = resolve(use);
    return status;
}

int edge_use_registered(edge_scope *scope, const edge_registered_options *options) {
    int status = draft_call(scope, &use_schema, options);
    if (status != EDGE_OK)
        return status;
    struct draft *draft = scope->draft;
    struct name_use *use = ARENA_NEW(&draft->arena, struct name_use);
    if (!use)
        return draft_fail_for_memory(draft);
    *use = (struct name_use){scope, scope->last_call, draft->name_uses};
    draft->name_uses = use;
    return resolve(use);
}

static void report_unknown(struct compiler *compiler, const edge_registered_options *named) {
    char storage[256];
    struct buffer known = buffer_over(storage, sizeof storage);
    for (const struct registration *other = compiler->snapshot->draft->registrations; other;
         other = other->next)
        if (strcmp(other->kind, named->kind) == 0)
            buffer_format(&known, "%s %s", known.length ? "," : "; it has", other->name);
    compile_error(compiler, named->origin, "this program has no %s called \"%s\"%.*s", named->kind,
                  named->name, TEXT_ARGUMENTS(buffer_text(&known)));
}

void check_registered_names(struct compiler *compiler) {
    for (const struct name_use *use = compiler->snapshot->draft->name_uses; use; use = use->next)
        if (use->call->schema == &use_schema)
            report_unknown(compiler, use->call->options);
}
