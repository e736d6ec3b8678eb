/* The contexts that have been loaded lately, by their files' paths. */
#include "modules/certificate_files/certificate_files.h"

#include "io/system.h"

struct loaded {
    struct link link;
    struct tls_context *context;
    uint64_t expires_at;
    size_t length;
    char paths[];
};

/* A "data:" path is a private key, so it is wiped. */
static void discard(struct certificate_files *files, struct loaded *loaded) {
    table_remove(&files->by_paths, (struct text){loaded->paths, loaded->length});
    link_remove(&loaded->link);
    tls_context_free(loaded->context);
    memory_wipe(loaded->paths, loaded->length);
    memory_free(files->memory, loaded);
}

static void trim(struct certificate_files *files, size_t count) {
    while (files->by_paths.count > count)
        discard(files, CONTAINER_OF(files->recency.next, struct loaded, link));
}

static void release(void *object) {
    struct certificate_files *files = object;
    trim(files, 0);
    table_release(&files->by_paths);
    mutex_destroy(&files->lock);
}

bool certificate_cache_init(struct compiler *compiler, struct certificate_files *files) {
    uint64_t seed;
    if (!system_random(NULL, &seed, sizeof seed) || !mutex_init(&files->lock))
        return compile_out_of_memory(compiler);
    files->memory = compiler->arena->memory;
    list_init(&files->recency);
    table_init(&files->by_paths, files->memory, seed);
    return arena_on_release(compiler->arena, release, files) || compile_out_of_memory(compiler);
}

struct tls_context *certificate_cache_find(struct certificate_files *files, struct text paths,
                                           uint64_t now) {
    mutex_lock(&files->lock);
    const struct loaded *loaded = table_find(&files->by_paths, paths);
    struct tls_context *context =
        tls_context_share(loaded && now < loaded->expires_at ? loaded->context : NULL);
    mutex_unlock(&files->lock);
    return context;
}

void certificate_cache_keep(struct certificate_files *files, struct text paths,
                            const struct tls_context *context, uint64_t now) {
    struct loaded *fresh =
        files->most_cached ? memory_zalloc(files->memory, sizeof *fresh + paths.length) : NULL;
    if (!fresh)
        return;
    fresh->context = tls_context_share(context);
    fresh->expires_at = now + files->lifetime;
    fresh->length = paths.length;
    paths.data = memcpy(fresh->paths, paths.data, paths.length);
    mutex_lock(&files->lock);
    struct loaded *stale = table_find(&files->by_paths, paths);
    if (stale)
        discard(files, stale);
    trim(files, files->most_cached - 1);
    list_append(&files->recency, &fresh->link);
    if (!table_put(&files->by_paths, paths, fresh))
        discard(files, fresh);
    mutex_unlock(&files->lock);
}
