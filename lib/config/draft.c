/* Building the scope tree, and remembering the calls that failed. */
#include "config/draft.h"

#include <stdatomic.h>

/* Compiling and routing recurse over the tree, so its depth bounds their use of the stack. */
enum {
    DEEPEST_SCOPE = 32
};

struct draft *draft_new(const struct memory *memory, const struct module *const *modules) {
    struct draft *draft = memory_zalloc(memory, sizeof *draft);
    if (!draft)
        return NULL;
    draft->memory = *memory;
    draft->modules = modules;
    arena_init(&draft->arena, &draft->memory, SIZE_MAX);
    atomic_init(&draft->references, 1);
    draft->root = (struct edge_scope){.draft = draft, .kind = SCOPE_SERVER};
    draft->relays = (struct edge_scope){.draft = draft, .kind = SCOPE_RELAYS};
    return draft;
}

struct draft *draft_retain(struct draft *draft) {
    atomic_fetch_add(&draft->references, 1);
    return draft;
}

void draft_release(struct draft *draft) {
    if (!draft || atomic_fetch_sub(&draft->references, 1) != 1)
        return;
    struct memory memory = draft->memory;
    arena_release(&draft->arena);
    if (draft->cleanup)
        draft->cleanup(draft->cleanup_user);
    memory_free(&memory, draft);
}

int draft_fail(struct draft *draft, const edge_origin *origin, const struct problem *problem) {
    int status = problem_status(problem);
    report_error(&draft->failures, status, origin, problem->message);
    if (draft->failed_calls.count == MOST_DIAGNOSTICS)
        return status;
    struct failed_call failed = {status, origin,
                                 arena_copy(&draft->arena, text_of(problem->message)).data};
    if (!failed.message || !VECTOR_PUSH(&draft->arena, &draft->failed_calls, failed))
        return EDGE_ERROR_MEMORY;
    return status;
}

void draft_replay_failures(const struct draft *draft, struct report *report) {
    VECTOR_FOR_EACH (const struct failed_call, failed, &draft->failed_calls)
        report_error(report, failed->status, failed->origin, failed->message);
    if (draft->failures.status != EDGE_OK && report->status == EDGE_OK)
        report_error(report, draft->failures.status, NULL, draft->failures.first.message);
}

/* Without an origin, the function's name is the host's only clue to where it went wrong. */
static int fail_call(struct draft *draft, const struct schema *schema, const edge_origin *origin,
                     struct problem *problem) {
    if (!origin && !problem->out_of_memory)
        problem_set(problem, "%s: %s", schema->function, problem->message);
    return draft_fail(draft, origin, problem);
}

int draft_fail_for_memory(struct draft *draft) {
    struct problem problem;
    problem_out_of_memory(&problem);
    return draft_fail(draft, NULL, &problem);
}

static bool adopt_origin(struct draft *draft, const edge_origin **origin, struct problem *problem) {
    const edge_origin *given = *origin;
    *origin = NULL;
    if (!given)
        return true;
    edge_origin *copy = ARENA_NEW(&draft->arena, edge_origin);
    if (!copy)
        return problem_out_of_memory(problem);
    if (!options_resize(copy, sizeof *copy, given, problem))
        return false;
    struct text file = text_of(copy->file);
    if (!draft->last_origin_file || !text_equal(file, text_of(draft->last_origin_file)))
        draft->last_origin_file = arena_copy(&draft->arena, file).data;
    if (!draft->last_origin_file)
        return problem_out_of_memory(problem);
    copy->file = draft->last_origin_file;
    *origin = copy;
    return true;
}

int draft_fail_at(struct draft *draft, const edge_origin *origin, struct problem *problem) {
    adopt_origin(draft, &origin, problem);
    return draft_fail(draft, origin, problem);
}

void *draft_accept(struct draft *draft, const struct schema *schema, const void *given,
                   int *status) {
    *status =
        atomic_load(&draft->frozen)
            ? draft_refuse(draft, EDGE_ERROR_STATE,
                           "a running server can't be configured; give a draft to edge_reload()")
            : EDGE_OK;
    if (*status != EDGE_OK)
        return NULL;
    char *options = arena_zalloc(&draft->arena, schema->size);
    if (!options) {
        *status = draft_fail_for_memory(draft);
        return NULL;
    }
    struct problem problem;
    void *origin = options + offsetof(struct options_header, origin);
    if (options_resize(options, schema->size, given, &problem) &&
        adopt_origin(draft, origin, &problem) &&
        check_module(schema->module, schema->module != 0, &problem) &&
        options_adopt(schema, options, &draft->arena, &problem))
        return options;
    *status = fail_call(draft, schema, options_origin(options), &problem);
    return NULL;
}

static const char *describe_kind(enum scope_kind kind) {
    switch (kind) {
    case SCOPE_SERVER:
        return "the server's own scope";
    case SCOPE_SITE:
        return "a site";
    case SCOPE_LOCATION:
        return "a location";
    case SCOPE_RELAY:
        return "a relay";
    case SCOPE_RELAYS:
        return "the relays' scope";
    case SCOPE_UPSTREAM:
        return "an upstream";
    case SCOPE_TABLE:
        return "a table";
    case SCOPE_MAP:
        return "a map";
    case SCOPE_OTHER_METHODS:
        return "the scope for other methods";
    case SCOPE_BRANCH:
        return "a condition";
    default:
        return "a site's condition";
    }
}

static int check_scope(struct edge_scope *scope, const struct schema *schema,
                       const void *accepted) {
    if (schema->scopes & scope->kind)
        return EDGE_OK;
    struct problem problem;
    problem_set(&problem, "this doesn't apply to %s", describe_kind(scope->kind));
    return fail_call(scope->draft, schema, options_origin(accepted), &problem);
}

int draft_record(struct edge_scope *scope, const struct schema *schema, const void *accepted) {
    int status = check_scope(scope, schema, accepted);
    if (status != EDGE_OK)
        return status;
    struct call *call = ARENA_NEW(&scope->draft->arena, struct call);
    if (!call)
        return draft_fail_for_memory(scope->draft);
    *call = (struct call){.schema = schema, .options = accepted};
    *(scope->last_call ? &scope->last_call->next : &scope->first_call) = call;
    scope->last_call = call;
    return EDGE_OK;
}

int draft_call(struct edge_scope *scope, const struct schema *schema, const void *given) {
    if (!scope)
        return EDGE_ERROR_INVALID;
    int status;
    const void *accepted = draft_accept(scope->draft, schema, given, &status);
    return accepted ? draft_record(scope, schema, accepted) : status;
}

static struct edge_scope *new_scope(struct edge_scope *parent, enum scope_kind kind) {
    struct edge_scope *scope = ARENA_NEW(&parent->draft->arena, struct edge_scope);
    if (!scope) {
        draft_fail_for_memory(parent->draft);
        return NULL;
    }
    *scope = (struct edge_scope){
        .draft = parent->draft, .kind = kind, .depth = parent->depth + 1, .parent = parent};
    return scope;
}

struct edge_scope *draft_add_scope(struct edge_scope *parent, enum scope_kind kind,
                                   const struct schema *schema, const void *accepted) {
    if (check_scope(parent, schema, accepted) != EDGE_OK)
        return NULL;
    if (parent->depth == DEEPEST_SCOPE) {
        struct problem problem;
        problem_set(&problem, "scopes may nest %d deep at most", DEEPEST_SCOPE);
        fail_call(parent->draft, schema, options_origin(accepted), &problem);
        return NULL;
    }
    struct edge_scope *scope = new_scope(parent, kind);
    if (!scope)
        return NULL;
    scope->options = accepted;
    *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = scope;
    parent->last_child = scope;
    return scope;
}

struct edge_scope *draft_open_scope(struct edge_scope *parent, enum scope_kind kind,
                                    const struct schema *schema, const void *given) {
    if (draft_call(parent, schema, given) != EDGE_OK)
        return NULL;
    struct call *call = parent->last_call;
    call->opened = new_scope(parent, kind);
    if (call->opened)
        call->opened->options = call->options;
    return call->opened;
}

struct edge_scope *draft_default_site(struct draft *draft) {
    if (draft->default_site || atomic_load(&draft->frozen))
        return draft->default_site;
    struct edge_scope *root = &draft->root;
    struct edge_scope *site = new_scope(root, SCOPE_SITE);
    if (!site)
        return NULL;
    site->next_sibling = root->first_child;
    root->first_child = site;
    root->last_child = root->last_child ? root->last_child : site;
    draft->default_site = site;
    return site;
}

const struct call *call_find(const struct call *call, const struct schema *schema) {
    while (call && call->schema != schema)
        call = call->next;
    return call;
}

const struct call *call_find_inherited(const struct edge_scope *scope,
                                       const struct schema *schema) {
    const struct call *call = NULL;
    for (; scope && !call; scope = scope->parent)
        call = call_find(scope->first_call, schema);
    return call;
}

const edge_origin *draft_origin_of(const struct edge_scope *scope, const struct schema *schema,
                                   size_t offset) {
    const struct option *option = schema->options;
    while (option->offset != offset)
        option++;
    const void *setter = NULL;
    for (; scope && !setter; scope = scope->parent)
        FOR_EACH_CALL (call, scope, schema)
            if (option_is_set(option, call->options))
                setter = call->options;
    return options_origin(setter);
}
