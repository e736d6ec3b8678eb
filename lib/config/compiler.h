/*
 * The tools for turning a draft into a snapshot. Compiling reports a fault and carries on, so that
 * one check finds every fault. A snapshot with any fault is thrown away.
 */
#pragma once

#include "base/buffer.h"
#include "config/draft.h"
#include "config/snapshot.h"

/*
 * An address of a site that verifies clients. Any site can turn on the address's TLS, so that is
 * known only when all have been compiled.
 */
struct verifying_listen {
    struct site *site;
    const struct binding *binding;
    const edge_origin *origin;
};

struct compiler {
    struct snapshot *snapshot;
    struct arena *arena;
    struct report *report;

    /* As in nginx, relays have variables, log formats and zones apart from HTTP's. */
    bool for_relays;
    struct table slots_by_name[2];     /* By `for_relays`. */
    VECTOR(struct text) relay_sockets; /* The relays' templates that spell out a "unix:" address. */
    VECTOR(struct slot *) slots;
    struct table upstreams;
    struct table client_contexts;
    struct table bindings;
    VECTOR(struct verifying_listen) verifying_listens;
    struct regex_scratch *scratch; /* NULL until it is needed. */
    struct site *site;             /* The site that is being compiled. */
    const struct tls_context *shared_tls;
    bool shared_tls_was_tried;
};

/* Whether a call that has a `for_relays` option belongs to the part that is being compiled. */
static inline bool compile_takes(const struct compiler *compiler, edge_switch for_relays) {
    return compiler->for_relays == (for_relays == EDGE_ON);
}

/* These three report an error, and return false. */
PRINTF_LIKE(3, 4)
bool compile_error(struct compiler *compiler, const edge_origin *origin, const char *format, ...);
bool compile_out_of_memory(struct compiler *compiler);
bool compile_problem(struct compiler *compiler, const edge_origin *origin,
                     const struct problem *problem);
PRINTF_LIKE(3, 4)
void compile_warning(struct compiler *compiler, const edge_origin *origin, const char *format, ...);

/* Each of these reports its own failure. */
MUST_USE void *compile_array(struct compiler *compiler, size_t count, size_t size);
MUST_USE struct text compile_keep(struct compiler *compiler, struct text text);
MUST_USE struct text compile_lower(struct compiler *compiler, struct text text);
/* The table is released with the snapshot. It is set up only once, so this may be called again. */
MUST_USE bool compile_table(struct compiler *compiler, struct table *table);
bool compile_put(struct compiler *compiler, struct table *table, struct text key,
                 const void *value);
/* A path with the base directory before it, if it is relative. */
MUST_USE const char *compile_path(struct compiler *compiler, const char *path);
/* Reads a file into a new buffer. Call compile_forget_file() afterwards, even on failure. */
MUST_USE bool compile_read_file(struct compiler *compiler, const char *path, size_t limit,
                                const edge_origin *origin, struct buffer *contents);
void compile_forget_file(struct buffer *contents);
/* Keeps a file that has just been read from being served, unless its contents are public. */
MUST_USE bool compile_note_secret(struct compiler *compiler, const char *path,
                                  struct text contents);

#define COMPILE_NEW(compiler, type) ((type *)compile_array(compiler, 1, sizeof(type)))
#define COMPILE_PUSH(compiler, vector, ...) \
    (VECTOR_PUSH((compiler)->arena, vector, __VA_ARGS__) || compile_out_of_memory(compiler))

/*
 * A scope's options of one inherited kind: its calls laid over `inherited`, or over the defaults
 * if that is NULL. NULL when memory is out.
 */
MUST_USE const void *compile_options(struct compiler *compiler, const struct edge_scope *source,
                                     const struct schema *schema, const void *inherited);
/* A copy of one call's options with the defaults filled in. NULL when memory is out. */
MUST_USE const void *compile_with_defaults(struct compiler *compiler, const struct call *call);
/* Does compile_options() for each of the core's topics. `settings` starts as the parent's. */
MUST_USE bool compile_settings(struct compiler *compiler, const struct edge_scope *source,
                               struct settings *settings);
/* Gives the scope its own copy of a module's settings, to change. NULL when memory is out. */
MUST_USE void *compile_own_settings(struct compiler *compiler, struct scope *scope, int module);
/* Actions aren't inherited: a module adds them to every scope that needs them. */
void compile_add_action(struct compiler *compiler, struct scope *scope, enum action_list which,
                        struct action action);
/* A second handler for a scope is an error. */
void compile_set_handler(struct compiler *compiler, struct scope *scope, struct handler handler);

/* From EDGE_TLS_* values to a set of enum tls_version. */
unsigned compile_tls_versions(int64_t versions);
/* From a `verify_depth` to the TLS core's `depth`. */
int compile_tls_depth(int64_t depth);
/* Warns of what will make handshakes fail, such as an expired certificate. */
void compile_tls_review(struct compiler *compiler, const struct tls_context *context,
                        const edge_origin *origin);
/* Must run before anything reads a file, since the file may be in memory. */
void compile_memory_files(struct compiler *compiler, const struct edge_scope *root);
/* The binding for an address, which is made if it is new. `name` is the address in writing. */
MUST_USE struct binding *compile_binding(struct compiler *compiler, struct endpoint endpoint,
                                         struct text name, bool udp, const edge_origin *origin);
