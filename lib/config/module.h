/*
 * A feature as the core knows it. Each folder of lib/modules defines one `NAME_module`, and
 * lib/modules/meson.build lists them in the order that they run. Every member is optional.
 */
#pragma once

#include "base/text.h"
#include "edge_features.h"

struct account;
struct address;
struct compiler;
struct edge_event;
struct edge_message;
struct exchange;
struct report;
struct scope;
struct server_overrides;
struct services;
struct site;
struct snapshot;
struct tls_resumption;
struct tunnel_watcher;
struct upstream;
struct variable;

/* What a running server lends to its modules. */
struct module_context {
    const struct memory *memory;
    const struct log *log;
    struct metrics *metrics;
    size_t tracked_clients;
    uint64_t seed; /* Random, for tables whose keys clients choose. */
    struct server_overrides *overrides;
    /* Read it in `commit`. It points at NULL until some configuration has a TLS listener. */
    struct tls_resumption *const *resumption;
};

/* What the host has done to an upstream's server. */
enum server_change {
    SERVER_CHANGE_JOIN,
    SERVER_CHANGE_ENABLE,
    SERVER_CHANGE_DRAIN
};

/* Takes what a module opens as root for a server that will run as another user. */
struct resource_sink {
    /* `kind` is an EDGE_RESOURCE_* value. The descriptor stays the caller's. */
    void (*take)(struct resource_sink *sink, int kind, const char *name, int descriptor);
};

/* The arguments of edge_publish(), or of edge_publish_event() if there is an `event`. */
struct publish_call {
    const char *topic;
    const struct edge_message *message;
    const struct edge_event *event;
};

struct module {
    const struct variable *variables; /* The last has no name. */
    /* Its `compile` and `compile_site` are called for relays too, whose exchanges have no request.
     */
    bool serves_relays;

    /* The sizes of its state. The core allocates each part, zeroed. */
    size_t settings_size; /* For a scope, which shares its parent's until compile_own_settings(). */
    size_t snapshot_size; /* For a whole configuration. */
    size_t server_size;   /* For a running server, across reloads. */
    size_t worker_size;

    /* Compiling. These report faults through the compiler. */
    void (*compile)(struct compiler *compiler, struct scope *scope);    /* Outer scopes first. */
    void (*compile_site)(struct compiler *compiler, struct site *site); /* After the site's TLS. */
    void (*compile_upstream)(struct compiler *compiler, struct upstream *upstream);
    void (*finish)(struct compiler *compiler); /* After all listeners. */

    /* For edge_check(): reports what would keep the snapshot from starting. */
    void (*check)(const struct snapshot *snapshot, struct report *report);
    /* Called as root before `account` takes over. `sink` is NULL if this process becomes it. */
    bool (*hand_over)(const struct snapshot *snapshot, const struct account *account,
                      struct resource_sink *sink, struct report *report);

    /* A running server calls these one at a time. `stop` follows even a `start` that failed. */
    bool (*start)(void *server, const struct module_context *context);
    /*
     * Ties a snapshot to the server's state. It may yet be discarded, so nothing else changes. A
     * failure that is not reported is taken for a lack of memory.
     */
    bool (*prepare)(void *server, struct snapshot *snapshot, struct report *report);
    /* Warns of what the process can't do for a prepared snapshot, now that root is given up. */
    void (*review)(const struct snapshot *snapshot, struct report *report);
    void (*commit)(void *server, struct snapshot *snapshot);
    /*
     * A successor is about to start, and needs the module's folders and its work to itself. This is
     * called again with false if the successor fails.
     */
    void (*give_way)(void *server, bool gives_way);
    /*
     * A polled server asks this over and over after its workers have ended, until it is false, so
     * that `stop` needn't wait on the host's thread. It must become false within a few seconds.
     */
    bool (*is_finishing)(void *server);
    void (*stop)(void *server); /* After the workers. It releases the snapshots that it holds. */

    /* For edge_reopen_logs(). It may be called from a signal handler, and before `start`. */
    void (*reopen_files)(void *server);
    /* For edge_log_replace(). Zero or a negated errno value; -ENOENT if it has no such file. */
    int (*replace_file)(void *server, const char *path, int descriptor);

    /* On any thread, with the running snapshot. It must not wait. */
    void (*note_server_change)(const struct snapshot *snapshot, const struct upstream *upstream,
                               const struct address *address, enum server_change change);
    /*
     * Whether other servers will learn of the changes noted so far. With `may_wait` it may take a
     * few seconds to find out. No lock is held.
     */
    bool (*confirm_sharing)(const struct snapshot *snapshot, bool may_wait);

    /* On any thread, and perhaps before `start`. Returns an EDGE_* code, and a static `why`. */
    int (*publish)(void *server, const struct publish_call *call, const char **why);

    /* A worker may be opened before `start`, and again after it is closed. */
    void (*open_worker)(void *worker, void *server, struct services *services);
    void (*close_worker)(void *worker);

    /*
     * An HTTP/1 tunnel outlives its exchange. This may add a watcher for what has to last until
     * the tunnel ends. It returns false if the module needs the whole exchange kept instead.
     */
    bool (*watch_tunnel)(struct exchange *exchange, struct tunnel_watcher **watchers);
};

/*
 * `table` has MODULE_COUNT entries, indexed by the MODULE_* numbers. Those of modules that the
 * build leaves out are NULL.
 */
#define FOR_EACH_MODULE(module, id, table)    \
    for (int id = 1; id < MODULE_COUNT; id++) \
        for (const struct module *module = (table)[id]; module; module = NULL)
