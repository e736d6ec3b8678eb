/* Reading and sorting a directory on a thread, within the budget for buffered bodies. */
#include "modules/autoindex/autoindex.h"

#include "io/error.h"
#include "loop/offload.h"
#include "spool/budget.h"

#include <stdatomic.h>
#include <stdlib.h>

/* This holds about a million entries, and as much again for their names. */
#define LARGEST_PART (32 * MIB)
/* What a listing counts as while its size is unknown, so that no client can fill the queue. */
#define DEPOSIT (256 * KIB)
enum {
    MOST_WAITING_LISTINGS = 1024
};

struct read_directory {
    struct job job;
    struct task *request; /* NULL once the request has no more use for it. */
    bool is_read;
    struct spool_usage usage;

    /* The thread has these until the job has finished. */
    struct file_status checked;
    bool follows_links;
    int error;
    struct arena names;
    struct buffer entries;
    char path[];
};

static void listing_free(struct read_directory *listing) {
    const struct memory *memory = listing->names.memory;
    spool_usage_remove(&listing->usage, SPOOL_MEMORY, UINT64_MAX);
    arena_release(&listing->names);
    buffer_release(&listing->entries);
    memory_free(memory, listing);
}

static int add_entry(void *user, const struct directory_entry *found) {
    struct read_directory *listing = user;
    if (atomic_load(&listing->job.abandoned))
        return -ECANCELED;
    struct directory_entry entry = *found;
    entry.name = arena_copy(&listing->names, text_of(found->name)).data;
    buffer_append(&listing->entries, text_of_bytes(&entry, sizeof entry));
    return entry.name && !listing->entries.failed ? 0 : -ENOMEM;
}

static int compare_entries(const void *left, const void *right) {
    const struct directory_entry *first = left;
    const struct directory_entry *second = right;
    int order = (second->kind == ENTRY_DIRECTORY) - (first->kind == ENTRY_DIRECTORY);
    return order ? order : strcmp(first->name, second->name);
}

static struct entries entries_of(const struct read_directory *listing) {
    return (struct entries){(const void *)listing->entries.data,
                            listing->entries.length / sizeof(struct directory_entry)};
}

static void read_on_thread(struct job *job) {
    struct read_directory *listing = CONTAINER_OF(job, struct read_directory, job);
    listing->error = directory_read(
        listing->path, listing->follows_links ? NULL : &listing->checked, add_entry, listing);
    if (!listing->error && listing->entries.length)
        qsort(listing->entries.data, entries_of(listing).count, sizeof(struct directory_entry),
              compare_entries);
}

static void finish_reading(struct job *job) {
    struct read_directory *listing = CONTAINER_OF(job, struct read_directory, job);
    if (!listing->request) {
        listing_free(listing);
        return;
    }
    listing->is_read = true;
    spool_usage_remove(&listing->usage, SPOOL_MEMORY, DEPOSIT);
    size_t bytes = listing->names.allocated + listing->entries.capacity;
    if (!listing->error && bytes &&
        spool_usage_add(&listing->usage, SPOOL_MEMORY, bytes) != SPOOL_GRANTED)
        listing->error = -ENOMEM;
    loop_schedule(job->loop, listing->request);
}

/* The module's state for a request is a pointer to its latest listing. */
static void drop_listing(void *state) {
    struct read_directory **held = state;
    struct read_directory *listing = *held;
    *held = NULL;
    if (listing && listing->is_read) {
        listing_free(listing);
    } else if (listing) {
        listing->request = NULL;
        atomic_store(&listing->job.abandoned, true);
    }
}

static struct read_directory *begin_reading(struct exchange *exchange, struct text mapped,
                                            const struct open_file *directory) {
    struct services *services = exchange->session.services;
    const struct memory *memory = services->loop->memory;
    const struct autoindex_worker *worker = services->modules[MODULE_AUTOINDEX];
    struct read_directory *listing = memory_zalloc(memory, sizeof *listing + mapped.length + 1);
    if (!listing)
        return NULL;
    listing->job.work = read_on_thread;
    listing->job.finish = finish_reading;
    listing->request = exchange->task;
    listing->usage = (struct spool_usage){.budget = services->spool_budget,
                                          .loop = services->loop,
                                          .client = exchange_budget_client(exchange)};
    listing->checked = directory->status;
    listing->follows_links = directory->name.links == LINKS_FOLLOWED;
    arena_init(&listing->names, memory, LARGEST_PART);
    listing->entries = buffer_growing(NULL, 0, memory, LARGEST_PART);
    memcpy(listing->path, mapped.data, mapped.length);
    if (spool_usage_add(&listing->usage, SPOOL_MEMORY, DEPOSIT) == SPOOL_GRANTED &&
        offload_submit(worker->readers->threads, services->loop, &listing->job,
                       MOST_WAITING_LISTINGS))
        return listing;
    listing_free(listing);
    return NULL;
}

static int report_failure_to_read(const struct exchange *exchange, struct text mapped, int error) {
    exchange_log(exchange, EDGE_LOG_ERROR, "can't list \"%.*s\": %s", TEXT_ARGUMENTS(mapped),
                 error == -ENOMEM ? "there is no room for it within spool_memory_limit"
                                  : io_error(error).text);
    if (error == -ENOENT || error == -ENOTDIR)
        return 404;
    return error == -EACCES || error == -ELOOP ? 403 : error_is_shortage(error) ? 503 : 500;
}

lookup_result listing_read(struct exchange *exchange, struct text mapped,
                           const struct open_file *directory, struct entries *entries) {
    struct read_directory **held = exchange_state(exchange, MODULE_AUTOINDEX);
    if (!held)
        held = exchange_new_state(exchange, MODULE_AUTOINDEX, sizeof(struct read_directory *),
                                  drop_listing);
    if (!held)
        return 503;
    if (*held && !text_equal(text_of((*held)->path), mapped))
        drop_listing(held);
    if (!*held)
        *held = begin_reading(exchange, mapped, directory);
    if (*held && !(*held)->is_read)
        return LOOKUP_PENDING;
    int error = *held ? (*held)->error : -ENOMEM;
    if (error) {
        drop_listing(held);
        return report_failure_to_read(exchange, mapped, error);
    }
    *entries = entries_of(*held);
    return 0;
}
