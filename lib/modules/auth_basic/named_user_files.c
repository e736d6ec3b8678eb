/* The user files that requests name through variables. The least recently used ones make way. */
#include "modules/auth_basic/auth_basic.h"

#include "exchange/file_lookup.h"
#include "io/system.h"

enum {
    MOST_IDLE_FILES = 1024
};

struct named_file {
    struct user_file file;
    struct named_files *owner;
    struct link link; /* Among the idle files, while it has no holder. */
    size_t holders;
    char path[];
};

struct named_files {
    const struct memory *memory;
    struct mutex lock;
    struct table by_path;
    struct link idle;
    size_t idle_count;
};

static void named_file_free(struct named_file *named) {
    htpasswd_free(named->file.users);
    mutex_destroy(&named->file.lock);
    memory_free(named->owner->memory, named);
}

static void forget_oldest(struct named_files *files) {
    struct named_file *oldest = CONTAINER_OF(files->idle.next, struct named_file, link);
    link_remove(&oldest->link);
    files->idle_count--;
    table_remove(&files->by_path, text_of(oldest->path));
    named_file_free(oldest);
}

/* Every holder has a lease on the snapshot, so by now all the files are idle. */
static void release_files(void *object) {
    struct named_files *files = object;
    while (files->idle_count)
        forget_oldest(files);
    table_release(&files->by_path);
    mutex_destroy(&files->lock);
}

void compile_named_user_files(struct compiler *compiler) {
    struct user_files *all = compiler->snapshot->modules[MODULE_AUTH_BASIC];
    struct named_files *files = all->named ? NULL : COMPILE_NEW(compiler, struct named_files);
    if (!files)
        return;
    uint64_t seed = 0;
    bool is_seeded = system_random(NULL, &seed, sizeof seed);
    files->memory = compiler->arena->memory;
    table_init(&files->by_path, files->memory, seed);
    list_init(&files->idle);
    if (is_seeded && mutex_init(&files->lock) &&
        arena_on_release(compiler->arena, release_files, files))
        all->named = files;
    else
        compile_out_of_memory(compiler);
}

/* A file counts as missing until it is read, so no reader waits for one that a client made up. */
static struct named_file *add_file(struct named_files *files, struct text path) {
    struct named_file *named = memory_zalloc(files->memory, sizeof *named + path.length + 1);
    if (!named || !mutex_init(&named->file.lock)) {
        memory_free(files->memory, named);
        return NULL;
    }
    named->owner = files;
    named->file.path = memcpy(named->path, path.data, path.length);
    named->file.is_named = true;
    named->file.error = -ENOENT;
    named->file.users = htpasswd_parse(files->memory, TEXT(""), NULL);
    list_init(&named->file.waiters);
    if (named->file.users && table_put(&files->by_path, text_of(named->path), named))
        return named;
    named_file_free(named);
    return NULL;
}

static void hold_locked(struct named_file *named) {
    named->holders++;
    named->owner->idle_count -= link_is_listed(&named->link);
    link_remove(&named->link);
}

void user_file_hold(struct user_file *file) {
    if (!file->is_named)
        return;
    struct named_file *named = CONTAINER_OF(file, struct named_file, file);
    mutex_lock(&named->owner->lock);
    hold_locked(named);
    mutex_unlock(&named->owner->lock);
}

void user_file_drop(struct user_file *file) {
    if (!file || !file->is_named)
        return;
    struct named_file *named = CONTAINER_OF(file, struct named_file, file);
    struct named_files *files = named->owner;
    mutex_lock(&files->lock);
    if (--named->holders == 0) {
        list_append(&files->idle, &named->link);
        files->idle_count++;
    }
    if (files->idle_count > MOST_IDLE_FILES)
        forget_oldest(files);
    mutex_unlock(&files->lock);
}

int user_file_find_named(struct exchange *exchange, const struct template *name,
                         struct user_file **file) {
    const struct user_files *all = exchange->session.lease->snapshot->modules[MODULE_AUTH_BASIC];
    struct text path = exchange_expand_file_name(exchange, name);
    if (!path.data) {
        exchange_log(exchange, EDGE_LOG_ERROR, "the user file \"%.*s\" would be outside its folder",
                     TEXT_ARGUMENTS(name->source));
        return 403;
    }
    mutex_lock(&all->named->lock);
    struct named_file *named = table_find(&all->named->by_path, path);
    named = named ? named : add_file(all->named, path);
    if (named)
        hold_locked(named);
    mutex_unlock(&all->named->lock);
    *file = named ? &named->file : NULL;
    return named ? 0 : 503;
}
