/* Finding a file among the exchange's earlier lookups, in the caches, or on a thread. */
#include "exchange/file_lookup.h"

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

/* Opens a file on a thread, for every exchange that waits for it. */
struct open_job {
    struct job job;
    struct open_file *file;
    struct open_file *replaced; /* The cache's outdated entry for this file, or NULL. */
    int error;
    struct link waiters;
};

struct file_lookups {
    struct exchange *exchange;
    VECTOR(struct open_file *) known;
    size_t first_current; /* Earlier items of `known` are outdated, but may be in use. */
    uint64_t sequence; /* A file that the cache has checked since this number needs no new check. */
    uint64_t active_at;  /* The loop's time at the latest lookup. */
    bool has_yielded;    /* The exchange has yielded since it took `sequence`. */
    bool is_interrupted; /* The latest lookup made its phase wait. */

    struct open_job *pending; /* The job that opens the last item of `known`. */
    struct link waiting;      /* Among that job's waiters. */
};

enum step lookup_step(struct exchange *exchange, lookup_result result) {
    return result == LOOKUP_PENDING ? STEP_WAIT : respond_error(exchange, result);
}

static struct file_cache *cache_of(const struct exchange *exchange) {
    return exchange->session.services->file_cache;
}

static void stop_sharing(struct open_job *job) {
    if (job->replaced && job->replaced->reopening == job)
        job->replaced->reopening = NULL;
}

static void release_lookups(void *object) {
    struct file_lookups *lookups = object;
    link_remove(&lookups->waiting);
    if (lookups->pending && list_is_empty(&lookups->pending->waiters)) {
        stop_sharing(lookups->pending);
        atomic_store(&lookups->pending->job.abandoned, true);
    }
    for (size_t i = 0; i < lookups->known.count; i++)
        block_release(&lookups->known.items[i]->block);
}

static bool uses_cache(const struct exchange *exchange) {
    return exchange_settings(exchange)->file_cache->entries != EDGE_OFF;
}

static void settle(struct exchange *exchange, struct open_file *file, int error) {
    open_file_settle(file, error, exchange_loop(exchange)->now);
    if (open_file_failure_status(file) != 404)
        exchange_log(exchange, EDGE_LOG_ERROR, "can't open \"%s\": %s", file->name.path,
                     io_error(error).text);
    if (uses_cache(exchange) && open_file_error_is_lasting(file))
        file_cache_add(cache_of(exchange), file);
}

static void open_on_thread(struct job *job) {
    struct open_job *self = CONTAINER_OF(job, struct open_job, job);
    self->error = file_open(&self->file->name, &self->file->status);
}

static struct file_lookups *waiter_at(struct link *link) {
    return CONTAINER_OF(link, struct file_lookups, waiting);
}

static void finish_opening(struct job *job) {
    struct open_job *self = CONTAINER_OF(job, struct open_job, job);
    if (list_is_empty(&self->waiters))
        open_file_settle(self->file, self->error, job->loop->now);
    else
        settle(waiter_at(self->waiters.next)->exchange, self->file, self->error);
    for (struct link *link; (link = list_pop(&self->waiters));) {
        waiter_at(link)->pending = NULL;
        loop_schedule(job->loop, waiter_at(link)->exchange->task);
    }
    stop_sharing(self);
    if (self->replaced)
        block_release(&self->replaced->block);
    block_release(&self->file->block);
    memory_free(job->loop->memory, self);
}

static lookup_result await_job(struct file_lookups *lookups, struct open_job *job) {
    lookups->pending = job;
    list_append(&job->waiters, &lookups->waiting);
    return LOOKUP_PENDING;
}

static lookup_result open_later(struct exchange *exchange, struct open_file *file,
                                struct open_file *replaced) {
    struct loop *loop = exchange_loop(exchange);
    struct open_job *job = memory_alloc(loop->memory, sizeof *job);
    if (!job)
        return 503;
    *job = (struct open_job){.job = {.work = open_on_thread, .finish = finish_opening},
                             .file = file,
                             .replaced = replaced,
                             .error = -ECANCELED};
    list_init(&job->waiters);
    if (!offload_submit(exchange->session.services->file_threads, loop, &job->job,
                        MOST_WAITING_LOOKUPS)) {
        memory_free(loop->memory, job);
        return 503;
    }
    block_retain(&file->block);
    if (replaced) {
        block_retain(&replaced->block);
        replaced->reopening = job;
    }
    return await_job(exchange->lookups, job);
}

static bool remember(struct exchange *exchange, struct open_file *file) {
    if (!VECTOR_PUSH(&exchange->arena, &exchange->lookups->known, file))
        return false;
    block_retain(&file->block);
    return true;
}

/* On entry, `*found` is the cache's entry for the key, or NULL. */
static lookup_result open_afresh(struct exchange *exchange, struct text key,
                                 const struct file_name *rules, struct open_file **found) {
    struct open_file *replaced = *found;
    struct open_file *file = open_file_new(exchange->arena.memory, key, rules);
    if (!file)
        return 503;
    bool remembered = remember(exchange, file);
    *found = remembered ? file : NULL;
    block_release(&file->block);
    if (!remembered)
        return 503;
    file_cache_stamp(cache_of(exchange), *found);
    int error = file_open_at_once(&(*found)->name, &(*found)->status);
    if (error == IO_AGAIN)
        return open_later(exchange, *found, replaced);
    settle(exchange, *found, error);
    return 0;
}

static lookup_result find_in_memory(struct exchange *exchange, struct text path,
                                    struct open_file **found) {
    struct open_file *file =
        open_file_new(exchange->arena.memory, TEXT("\0"), &(struct file_name){0});
    if (!file)
        return 503;
    struct lease *lease = exchange->session.lease;
    const struct memory_file *given = snapshot_find_file(lease->snapshot, path);
    if (given)
        open_file_borrow(file, &lease->block, given->content, given->modified, given->hash);
    open_file_settle(file, given ? 0 : -ENOENT, exchange_loop(exchange)->now);
    bool remembered = remember(exchange, file);
    *found = remembered ? file : NULL;
    block_release(&file->block);
    return remembered ? 0 : 503;
}

static bool needs_no_check(const struct exchange *exchange, const struct open_file *file) {
    const edge_file_cache_options *settings = exchange_settings(exchange)->file_cache;
    if (file->checked_sequence >= exchange->lookups->sequence)
        return true;
    return settings->valid_ms != EDGE_OFF && (!file->error || settings->errors == EDGE_ON) &&
           exchange_loop(exchange)->now <
               file->checked_at + (uint64_t)settings->valid_ms * MILLISECOND;
}

bool file_has_current_read(const struct exchange *exchange, const struct open_file *file) {
    const struct file_lookups *lookups = exchange->lookups;
    return file->shared_read.length && lookups && lookups->sequence &&
           file->read_sequence >= lookups->sequence;
}

/* Lets the other ready connections read their requests first, so that one check serves them all. */
static bool yield_once(struct exchange *exchange) {
    struct loop *loop = exchange_loop(exchange);
    if (exchange->lookups->has_yielded || list_is_empty(&loop->ready))
        return false;
    exchange->lookups->has_yielded = true;
    loop_schedule(loop, exchange->task);
    return true;
}

static lookup_result find_in_cache(struct exchange *exchange, struct text key,
                                   const struct file_name *rules, struct open_file **file) {
    struct open_file *entry = *file =
        uses_cache(exchange) ? file_cache_find(cache_of(exchange), key) : NULL;
    if (!entry)
        return open_afresh(exchange, key, rules, file);
    if (needs_no_check(exchange, entry))
        return remember(exchange, entry) ? 0 : 503;
    if (yield_once(exchange))
        return LOOKUP_PENDING;
    struct open_job *job = entry->reopening;
    if (job && needs_no_check(exchange, job->file))
        return remember(exchange, job->file) ? await_job(exchange->lookups, job) : 503;
    if (file_cache_confirm(cache_of(exchange), entry))
        return remember(exchange, entry) ? 0 : 503;
    return open_afresh(exchange, key, rules, file);
}

/* An exchange that has waited for something else, such as an upstream, may expect new files. */
static void renew_sequence(struct file_lookups *lookups) {
    uint64_t now = exchange_loop(lookups->exchange)->now;
    if (!lookups->sequence || (lookups->active_at != now && !lookups->is_interrupted)) {
        lookups->sequence = file_cache_next_sequence(cache_of(lookups->exchange));
        lookups->first_current = lookups->known.count;
        lookups->has_yielded = false;
    }
    lookups->active_at = now;
}

static lookup_result find(struct exchange *exchange, struct text key, const struct file_name *rules,
                          struct open_file **file) {
    struct file_lookups *lookups = exchange->lookups;
    if (lookups->pending)
        return LOOKUP_PENDING;
    renew_sequence(lookups);
    for (size_t i = lookups->first_current; i < lookups->known.count; i++) {
        *file = lookups->known.items[i];
        if (text_equal((*file)->key, key))
            return 0;
    }
    return find_in_cache(exchange, key, rules, file);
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
        exchange->lookups->exchange = exchange;
    }
    const struct document_root *root = exchange->scope->files->root;
    if (root && root->is_in_memory)
        return find_in_memory(exchange, mapped, file);
    int64_t symlinks = exchange_settings(exchange)->files->symlinks;
    enum link_policy links = symlinks == EDGE_SYMLINKS_FOLLOW   ? LINKS_FOLLOWED
                             : symlinks == EDGE_SYMLINKS_REFUSE ? LINKS_REFUSED
                                                                : LINKS_OF_SAME_OWNER;
    struct file_name rules = {
        .links = links,
        .trusted = links == LINKS_FOLLOWED ? 0 : trusted_length(exchange, mapped),
        .requested = mapped.length - file_configured_length(exchange, mapped),
    };
    char storage[FILE_KEY_SIZE];
    struct buffer key = buffer_over(storage, sizeof storage);
    file_key_write(mapped, &rules, &key);
    lookup_result result = find(exchange, buffer_text(&key), &rules, file);
    exchange->lookups->is_interrupted = result == LOOKUP_PENDING;
    return result;
}
