/* The module's life cycle, which carries each cache's store from one snapshot to the next. */
#include "modules/cache/request.h"

#include "base/quota.h"
#include "io/error.h"
#include "modules/cache/purge.h"
#include "modules/cache/store/disk.h"

#include <stdatomic.h>

#define USUAL_MEMORY (64 * MIB)
/* By default a cache gets one part in this many of a limit on the server's memory. */
enum {
    QUOTA_PARTS = 8
};

struct kept_store {
    struct kept_store *next;
    struct store *store;
    _Atomic size_t users; /* Snapshots. */
    bool has_folder;
    bool is_replaced; /* Its folder failed, and a later store has tried again. */
    char identity[];  /* Its folder, or else its name. */
};

struct cache_server {
    const struct module_context *context;
    struct kept_store *stores;
};

static const struct declared_caches *caches_of(const struct snapshot *snapshot) {
    return snapshot->modules[MODULE_CACHE];
}

static struct store_limits limits_of(const struct cache_server *server,
                                     const struct declared_cache *cache) {
    const edge_cache_options *options = cache->options;
    size_t share = quota_limit(server->context->memory) / QUOTA_PARTS;
    uint64_t usual = MIN(share, USUAL_MEMORY);
    uint64_t memory = options->memory_bytes ? (uint64_t)options->memory_bytes : usual;
    return (struct store_limits){
        .entries = (size_t)options->entries,
        .memory_bytes = memory,
        .unwritten_bytes = MAX(memory, usual),
        .disk_bytes = options->disk_bytes ? (uint64_t)options->disk_bytes : UINT64_MAX,
        .min_free_bytes = (uint64_t)options->min_free_bytes,
        .inactive_seconds = (uint32_t)((options->inactive_ms + 999) / 1000),
        .open_files = cache_open_files(),
    };
}

static bool start(void *state, const struct module_context *context) {
    ((struct cache_server *)state)->context = context;
    return true;
}

/* Closing a store waits for its disk, so that is left to a reload, and never done by a worker. */
static void free_unused(struct cache_server *server) {
    for (struct kept_store **holder = &server->stores; *holder;) {
        struct kept_store *kept = *holder;
        if (atomic_load(&kept->users)) {
            holder = &kept->next;
            continue;
        }
        *holder = kept->next;
        store_free(kept->store);
        memory_free(server->context->memory, kept);
    }
}

static void stop(void *state) {
    free_unused(state);
}

static void leave_store(void *object) {
    atomic_fetch_sub(&((struct kept_store *)object)->users, 1);
}

static struct kept_store *add_store(struct cache_server *server, const struct declared_cache *cache,
                                    const char *identity) {
    const struct module_context *context = server->context;
    struct kept_store *kept = memory_zalloc(context->memory, sizeof *kept + strlen(identity) + 1);
    if (kept)
        kept->store = store_new(context->memory, context->log, context->seed, cache->folder);
    if (!kept || !kept->store) {
        memory_free(context->memory, kept);
        return NULL;
    }
    struct store_limits limits = limits_of(server, cache);
    store_set_limits(kept->store, &limits);
    memcpy(kept->identity, identity, strlen(identity) + 1);
    kept->has_folder = cache->folder != NULL;
    kept->next = server->stores;
    return server->stores = kept;
}

/* A store whose folder couldn't be opened isn't kept, so that a reload tries again. */
static struct kept_store *find_store(struct cache_server *server,
                                     const struct declared_cache *cache) {
    const char *identity = cache->folder ? cache->folder : cache->options->name;
    for (struct kept_store *kept = server->stores; kept; kept = kept->next)
        if (kept->has_folder == (cache->folder != NULL) && strcmp(kept->identity, identity) == 0 &&
            !disk_has_failed(kept->store))
            return kept;
    return add_store(server, cache, identity);
}

static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    (void)report;
    struct cache_server *server = state;
    free_unused(server);
    purge_follow_fleet(snapshot);
    VECTOR_FOR_EACH (struct declared_cache *const, each, &caches_of(snapshot)->all) {
        struct kept_store *kept = find_store(server, *each);
        if (!kept)
            return false;
        atomic_fetch_add(&kept->users, 1);
        (*each)->store = kept->store;
        if (!arena_on_release(&snapshot->arena, leave_store, kept) ||
            !snapshot_add_series(snapshot, server->context->metrics, SERIES_CACHE,
                                 text_of((*each)->options->name), TEXT_NONE,
                                 (struct sampler){store_sample, kept->store}))
            return false;
    }
    return true;
}

static bool hand_over(const struct snapshot *snapshot, const struct account *account,
                      struct resource_sink *sink, struct report *report) {
    (void)sink, (void)report;
    VECTOR_FOR_EACH (struct declared_cache *const, each, &caches_of(snapshot)->all)
        if ((*each)->folder)
            disk_prepare((*each)->folder, account->user ? account : NULL);
    return true;
}

/* Folders are opened here, as the user that will write in them, and before any worker looks. */
static void review(const struct snapshot *snapshot, struct report *report) {
    VECTOR_FOR_EACH (struct declared_cache *const, each, &caches_of(snapshot)->all) {
        const struct declared_cache *cache = *each;
        if (!cache->folder || store_has_disk(cache->store))
            continue;
        disk_prepare(cache->folder, NULL);
        int error = disk_open(cache->store);
        if (!error)
            continue;
        struct problem problem;
        problem_set(&problem, "the cache \"%s\" has only memory, since it can't use \"%s\": %s",
                    cache->options->name, cache->folder,
                    error == -EBUSY ? "another server has that folder" : io_error(error).text);
        report_warning(report, cache->options->origin, problem.message);
    }
}

/* The folder's files have missed the purges that came while it couldn't be used. */
static void inherit_purges(const struct cache_server *server, const struct declared_cache *cache) {
    for (struct kept_store *kept = server->stores; cache->folder && kept; kept = kept->next) {
        if (kept->store == cache->store || kept->is_replaced || !kept->has_folder ||
            strcmp(kept->identity, cache->folder) != 0)
            continue;
        kept->is_replaced = true;
        if (!store_has_purged(kept->store))
            continue;
        store_purge(cache->store, &(struct purge){PURGE_KEY_PREFIX, TEXT(""), false});
        if (store_has_disk(cache->store))
            disk_flush(cache->store);
    }
}

static void commit(void *state, struct snapshot *snapshot) {
    VECTOR_FOR_EACH (struct declared_cache *const, each, &caches_of(snapshot)->all) {
        struct store_limits limits = limits_of(state, *each);
        store_set_limits((*each)->store, &limits);
        inherit_purges(state, *each);
    }
    free_unused(state);
}

static void give_way(void *state, bool gives_way) {
    const struct cache_server *server = state;
    for (struct kept_store *kept = server->stores; kept; kept = kept->next)
        disk_lend(kept->store, gives_way);
}

static struct text cache_status(struct exchange *exchange, struct text member) {
    static const char *const names[] = {"",      "HIT",      "MISS",        "EXPIRED",
                                        "STALE", "UPDATING", "REVALIDATED", "BYPASS"};
    (void)member;
    const struct cache_request *request = exchange_state(exchange, MODULE_CACHE);
    return text_of(names[request ? request->report.status : STATUS_NONE]);
}

static struct text slice_range(struct exchange *exchange, struct text member) {
    (void)member;
    const struct cache_request *request = exchange_state(exchange, MODULE_CACHE);
    return request && request->slice_range.data ? request->slice_range : TEXT("");
}

static const struct variable variables[] = {
    {"slice_range", .get = slice_range},
    {"upstream_cache_status", .get = cache_status},
    {0},
};

const struct module cache_module = {
    .variables = variables,
    .settings_size = sizeof(struct cache_settings),
    .snapshot_size = sizeof(struct declared_caches),
    .server_size = sizeof(struct cache_server),
    .compile = cache_compile,
    .finish = identities_choose,
    .hand_over = hand_over,
    .start = start,
    .prepare = prepare,
    .review = review,
    .commit = commit,
    .give_way = give_way,
    .stop = stop,
};
