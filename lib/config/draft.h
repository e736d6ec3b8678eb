/*
 * A configuration as the host gave it: a tree of scopes, each with the calls made on it, checked
 * and copied but not interpreted. It only ever grows, so snapshots can point into it.
 */
#pragma once

#include "base/vector.h"
#include "config/module.h"
#include "config/report.h"
#include "config/schema.h"

struct call {
    const struct schema *schema;
    const void *options;
    struct edge_scope *opened; /* Set by draft_open_scope(). */
    struct call *next;
};

struct edge_scope {
    struct draft *draft;
    enum scope_kind kind;
    unsigned depth;
    const void *options; /* The options of the call that added this scope. */
    struct edge_scope *parent;
    struct edge_scope *first_child, *last_child, *next_sibling;
    struct call *first_call, *last_call;
};

struct failed_call {
    int status;
    const edge_origin *origin;
    const char *message;
};

struct draft {
    struct memory memory;
    struct arena arena;
    _Atomic unsigned references;
    _Atomic bool frozen;                 /* Set while the server runs. */
    const struct module *const *modules; /* For FOR_EACH_MODULE(). */
    struct edge_scope root;
    struct edge_scope
        relays; /* It has no parent, so that relays inherit no call that is for HTTP. */
    struct edge_scope *default_site;
    const char *last_origin_file;
    edge_cleanup *cleanup; /* May be NULL. */
    void *cleanup_user;
    const edge_provider_options *provider; /* May be NULL. */
    const struct registration *registrations;
    struct name_use *name_uses;
    struct file_reader *file_reader; /* Set only during edge_gather(). */

    /* Why the latest call was refused without failing the draft. Any thread may set it. */
    const char *_Atomic refusal;
    bool has_config_defaults; /* A config file has been loaded. */
    bool is_cut_short;        /* A config could be read only in part, so it isn't compiled. */
    struct report failures;   /* Holds the first failure, which is sticky. */
    VECTOR(struct failed_call) failed_calls;
};

MUST_USE struct draft *draft_new(const struct memory *memory, const struct module *const *modules);
struct draft *draft_retain(struct draft *draft);
void draft_release(struct draft *draft);

/* Records a call on a scope, which may be NULL. Returns an EDGE_* code. */
int draft_call(struct edge_scope *scope, const struct schema *schema, const void *given);

/* These define an exported function that does only that, on a scope or on the server's own. */
#define SCOPE_CALL(function, type, schema)                 \
    int function(edge_scope *scope, const type *options) { \
        return draft_call(scope, &(schema), options);      \
    }
#define SERVER_CALL(function, type, schema)                               \
    int function(edge_server *server, const type *options) {              \
        return draft_call(edge_server_scope(server), &(schema), options); \
    }

/* The two halves of draft_call(), for calls that name their scope in their options. */
MUST_USE void *draft_accept(struct draft *draft, const struct schema *schema, const void *given,
                            int *status);
int draft_record(struct edge_scope *scope, const struct schema *schema, const void *accepted);

MUST_USE struct edge_scope *draft_add_scope(struct edge_scope *parent, enum scope_kind kind,
                                            const struct schema *schema, const void *accepted);
/* Records a call that has a scope of its own, which is not among the parent's children. */
MUST_USE struct edge_scope *draft_open_scope(struct edge_scope *parent, enum scope_kind kind,
                                             const struct schema *schema, const void *given);
MUST_USE struct edge_scope *draft_default_site(struct draft *draft);

/* Records an error that keeps the draft from starting, and returns its code. */
int draft_fail(struct draft *draft, const edge_origin *origin, const struct problem *problem);
int draft_fail_for_memory(struct draft *draft);
/* The same as draft_fail(), for an origin that isn't the draft's own yet. */
int draft_fail_at(struct draft *draft, const edge_origin *origin, struct problem *problem);
/* Notes a static message for edge_server_error(), and returns `code`. Safe from any thread. */
static inline int draft_refuse(struct draft *draft, int code, const char *message) {
    draft->refusal = message;
    return code;
}
void draft_replay_failures(const struct draft *draft, struct report *report);

/* The first call of a kind at or after `call`, or NULL. */
const struct call *call_find(const struct call *call, const struct schema *schema);

/* The first call of a kind on the scope, or else on the nearest one around it that has any. */
const struct call *call_find_inherited(const struct edge_scope *scope, const struct schema *schema);

static inline bool scope_has_call(const struct edge_scope *scope, const struct schema *schema) {
    return call_find(scope->first_call, schema) != NULL;
}

static inline bool scope_sets_guard(const struct edge_scope *scope) {
    for (const struct call *call = scope->first_call; call; call = call->next)
        if (call->schema->guard_role != SETS_NO_GUARD)
            return true;
    return false;
}

#define FOR_EACH_CALL(call, scope, schema)                                       \
    for (const struct call *call = call_find((scope)->first_call, schema); call; \
         call = call_find(call->next, schema))

#define FOR_EACH_CHILD(child, scope) \
    for (const struct edge_scope *child = (scope)->first_child; child; child = child->next_sibling)

static inline const edge_origin *options_origin(const void *options) {
    const edge_origin *origin = NULL;
    if (options)
        memcpy(&origin, (const char *)options + offsetof(struct options_header, origin),
               sizeof(const edge_origin *));
    return origin;
}

static inline const edge_origin *origin_of_call(const struct edge_scope *scope,
                                                const struct schema *schema) {
    const struct call *call = call_find_inherited(scope, schema);
    return call ? options_origin(call->options) : NULL;
}

/* The origin of the call that gave a topic's field the value that it has in this scope. */
const edge_origin *draft_origin_of(const struct edge_scope *scope, const struct schema *schema,
                                   size_t offset);
