/* Lookups: from the exchange's memory, the worker's cache, the kernel's cache, or a thread. */
#include "handlers/file_lookup.h"

#include "config/memory_files.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "files/cache.h"
#include "io/error.h"
#include "loop/offload.h"

#include <stdatomic.h>

/* With this many waiting for a thread the disk is stuck or swamped, and more get 503. */
enum {
    MOST_WAITING_LOOKUPS = 1024
};

struct lookup_job {
    struct job job;
    struct open_file *file;
    int error;
    struct exchange *exchange; /* NULL once that has ended. */
};

struct file_lookups {
    VECTOR(struct open_file *) known;
    struct lookup_job *pending; /* For the last of them. */
};

enum step lookup_step(struct exchange *exchange, lookup_result result) {
    return result == LOOKUP_PENDING ? STEP_WAIT : respond_error(exchange, result);
}

static void release_lookups(void *object) {
    struct file_lookups *lookups = object;
    if (lookups->pending) {
        lookups->pending->exchange = NULL;
        atomic_store(&lookups->pending->job.abandoned, true);
    }
    for (size_t i = 0; i < lookups->known.count; i++)
        block_release(&lookups->known.items[i]->block);
}

static bool uses_cache(const edge_file_cache_options *settings) {
    return settings->entries != EDGE_OFF && settings->valid_ms != EDGE_OFF;
}

static void settle(struct exchange *exchange, struct open_file *file, int error) {
    const edge_file_cache_options *settings = exchange_settings(exchange)->file_cache;
    open_file_settle(file, error, exchange_loop(exchange)->now);
    if (open_file_failure_status(file) != 404)
        exchange_log(exchange, EDGE_LOG_ERROR, "can't open \"%s\": %s", file->name.path,
                     io_error(error).text);
    if (uses_cache(settings) &&
        (!error || (settings->errors == EDGE_ON && open_file_error_is_lasting(file))))
        file_cache_add(exchange->arrival.services->file_cache, file);
}

static void open_on_thread(struct job *job) {
    struct lookup_job *lookup = CONTAINER_OF(job, struct lookup_job, job);
    lookup->error = file_open(&lookup->file->name, &lookup->file->status);
}

static void finish_lookup(struct job *job) {
    struct lookup_job *lookup = CONTAINER_OF(job, struct lookup_job, job);
    struct exchange *exchange = lookup->exchange;
    if (exchange) {
        settle(exchange, lookup->file, lookup->error);
        exchange->lookups->pending = NULL;
        loop_schedule(job->loop, exchange->task);
    } else {
        open_file_settle(lookup->file, lookup->error, job->loop->now);
    }
    block_release(&lookup->file->block);
    memory_free(job->loop->memory, lookup);
}

static lookup_result open_later(struct exchange *exchange, struct open_file *file) {
    struct loop *loop = exchange_loop(exchange);
    struct lookup_job *lookup = memory_alloc(loop->memory, sizeof *lookup);
    if (!lookup)
        return 503;
    *lookup = (struct lookup_job){
        {.work = open_on_thread, .finish = finish_lookup}, file, -ECANCELED, exchange};
    if (!offload_submit(exchange->arrival.services->file_threads, loop, &lookup->job,
                        MOST_WAITING_LOOKUPS)) {
        memory_free(loop->memory, lookup);
        return 503;
    }
    block_retain(&file->block);
    exchange->lookups->pending = lookup;
    return LOOKUP_PENDING;
}

static bool remember(struct exchange *exchange, struct open_file *file) {
    if (!VECTOR_PUSH(&exchange->arena, &exchange->lookups->known, file))
        return false;
    block_retain(&file->block);
    return true;
}

static lookup_result open_afresh(struct exchange *exchange, struct text key, enum link_policy links,
                                 size_t trusted, struct open_file **found) {
    struct open_file *file = open_file_new(exchange->arena.memory, key, links, trusted);
    if (!file)
        return 503;
    bool remembered = remember(exchange, file);
    *found = remembered ? file : NULL;
    block_release(&file->block);
    if (!remembered)
        return 503;
    int error = file_open_at_once(&(*found)->name, &(*found)->status);
    if (error == IO_AGAIN)
        return open_later(exchange, *found);
    settle(exchange, *found, error);
    return 0;
}

static lookup_result find_in_memory(struct exchange *exchange, struct text path,
                                    struct open_file **found) {
    struct open_file *file = open_file_new(exchange->arena.memory, TEXT("\0"), LINKS_FOLLOWED, 0);
    if (!file)
        return 503;
    struct lease *lease = exchange->arrival.lease;
    const struct memory_file *given = snapshot_find_file(lease->snapshot, path);
    if (given)
        open_file_borrow(file, &lease->block, given->content, given->modified, given->hash);
    open_file_settle(file, given ? 0 : -ENOENT, exchange_loop(exchange)->now);
    bool remembered = remember(exchange, file);
    *found = remembered ? file : NULL;
    block_release(&file->block);
    return remembered ? 0 : 503;
}

static lookup_result find(struct exchange *exchange, struct text key, enum link_policy links,
                          size_t trusted, struct open_file **file) {
    const struct file_lookups *lookups = exchange->lookups;
    for (size_t i = 0; i < lookups->known.count; i++) {
        *file = lookups->known.items[i];
        if (text_equal((*file)->key, key))
            return lookups->pending && lookups->pending->file == *file ? LOOKUP_PENDING : 0;
    }
    if (lookups->pending)
        return LOOKUP_PENDING;
    const edge_file_cache_options *settings = exchange_settings(exchange)->file_cache;
    *file = uses_cache(settings)
                ? file_cache_find(exchange->arrival.services->file_cache, key, settings->valid_ms)
                : NULL;
    if (*file && (!(*file)->error || settings->errors == EDGE_ON))
        return remember(exchange, *file) ? 0 : 503;
    return open_afresh(exchange, key, links, trusted, file);
}

static size_t trusted_length(struct exchange *exchange, struct text mapped) {
    const struct template *from = exchange->scope->files->symlinks_from;
    struct text start = from ? template_expand(exchange, from, CONTEXT_PLAIN) : TEXT_NONE;
    struct text rest = text_skip(mapped, start.length);
    bool whole_components = !rest.length || rest.data[0] == '/' || text_ends_with(start, TEXT("/"));
    return text_starts_with(mapped, start) && whole_components ? start.length : 0;
}

lookup_result file_look_up(struct exchange *exchange, struct text mapped, struct open_file **file) {
    if (mapped.length > LONGEST_FILE_PATH)
        return 404;
    if (!exchange->lookups) {
        exchange->lookups = ARENA_NEW(&exchange->arena, struct file_lookups);
        if (!exchange->lookups ||
            !arena_on_release(&exchange->arena, release_lookups, exchange->lookups))
            return 503;
    }
    const struct document_root *root = exchange->scope->files->root;
    if (root && root->is_in_memory)
        return find_in_memory(exchange, mapped, file);
    int64_t symlinks = exchange_settings(exchange)->files->symlinks;
    enum link_policy links = symlinks == EDGE_SYMLINKS_FOLLOW   ? LINKS_FOLLOWED
                             : symlinks == EDGE_SYMLINKS_REFUSE ? LINKS_REFUSED
                                                                : LINKS_OF_SAME_OWNER;
    size_t trusted = links == LINKS_FOLLOWED ? 0 : trusted_length(exchange, mapped);
    char storage[FILE_KEY_SIZE];
    struct buffer key = buffer_over(storage, sizeof storage);
    file_key_write(mapped, links, trusted, &key);
    return find(exchange, buffer_text(&key), links, trusted, file);
}
