/* Pulling slices from shared content. Only a file that isn't in the page cache needs a thread. */
#include "modules/cache/reader.h"

#include "gateway/gateway.h"
#include "io/error.h"
#include "io/file.h"
#include "loop/offload.h"
#include "modules/cache/store/store.h"

#include <stdatomic.h>

/* A driver copies a body this small beside its head, so a reference to it would be wasted. */
#define LARGEST_BORROWED_BODY (16 * KIB)
/* How much of a file is asked about, and sent, at a time. */
#define FILE_STRIDE (1 * MIB)

enum {
    CHUNKS_PER_TURN = 8
};

/* A block on this thread that holds one reference to something shared. */
struct hold {
    struct block block;
    const struct memory *memory;
    struct content *content;
    struct chunk *chunk;
};

struct file_job {
    struct job job;
    struct content_reader *reader; /* NULL once it no longer wants the bytes. */
    struct content *content;
    struct slice room;
    uint64_t offset;
    ptrdiff_t count;
};

static void destroy_hold(struct block *block) {
    struct hold *hold = CONTAINER_OF(block, struct hold, block);
    content_release(hold->content);
    if (hold->chunk)
        chunk_release(hold->chunk);
    memory_free(hold->memory, hold);
}

static struct hold *hold_new(const struct content_reader *reader, int file) {
    const struct memory *memory = exchange_loop(reader->exchange)->memory;
    struct hold *hold = memory_alloc(memory, sizeof *hold);
    if (hold)
        *hold = (struct hold){{destroy_hold, 1, file}, memory, NULL, NULL};
    return hold;
}

/* A settled body is all in its file or all in memory, and only a file outlasts chunks. */
static struct block *share_content(struct content_reader *reader, int file) {
    if (!reader->hold && (reader->hold = hold_new(reader, file)))
        reader->hold->content = content_retain(reader->content);
    return reader->hold ? block_retain(&reader->hold->block) : NULL;
}

static void take_memory(struct content_reader *reader, const struct extent *extent, size_t limit,
                        struct slice *slice) {
    *slice = slice_borrow((struct text){extent->bytes, (size_t)MIN(extent->length, limit)});
    if (reader->is_following) {
        struct hold *hold = hold_new(reader, BLOCK_IN_MEMORY);
        if (hold)
            hold->chunk = extent->chunk;
        else
            chunk_release(extent->chunk);
        slice->owner = hold ? &hold->block : NULL;
    } else if (reader->content->length <= LARGEST_BORROWED_BODY) {
        return;
    } else {
        slice->owner = share_content(reader, BLOCK_IN_MEMORY);
    }
    if (!slice->owner)
        reader->error = -ENOMEM;
}

static void take_count(struct content_reader *reader, struct slice room, ptrdiff_t count) {
    room.length = count > 0 ? (size_t)count : 0;
    reader->error = count > 0 ? 0 : count ? (int)count : -ENODATA;
    reader->fetched = room;
}

static void read_file(struct job *job) {
    struct file_job *self = CONTAINER_OF(job, struct file_job, job);
    self->count =
        file_read(self->content->file, (char *)self->room.data, self->room.length, self->offset);
}

static void finish_reading(struct job *job) {
    struct file_job *self = CONTAINER_OF(job, struct file_job, job);
    if (self->reader) {
        self->reader->job = NULL;
        take_count(self->reader, self->room, self->count);
        loop_schedule(job->loop, self->reader->exchange->task);
    } else {
        slice_release(&self->room);
    }
    content_release(self->content);
    memory_free(job->loop->memory, self);
}

static void read_on_thread(struct content_reader *reader, struct slice room) {
    struct services *services = reader->exchange->session.services;
    struct file_job *self = memory_alloc(services->loop->memory, sizeof *self);
    if (self)
        *self = (struct file_job){{.work = read_file, .finish = finish_reading},
                                  reader,
                                  reader->content,
                                  room,
                                  reader->position,
                                  -ECANCELED};
    if (self && offload_submit(services->file_threads, services->loop, &self->job, SIZE_MAX)) {
        content_retain(reader->content);
        reader->job = self;
        return;
    }
    memory_free(services->loop->memory, self);
    take_count(reader, room, -ENOMEM);
}

/* How much from the reader's position can be read without waiting. Popular files are asked less. */
static size_t warm_length(struct content_reader *reader, uint64_t available) {
    struct content *content = reader->content;
    uint64_t start = reader->position;
    uint64_t now = exchange_loop(reader->exchange)->now;
    if (start >= reader->warm_start && start < reader->warm_end)
        return (size_t)(reader->warm_end - start);
    size_t length = (size_t)MIN(available, FILE_STRIDE);
    bool is_shared = start == 0 && !reader->is_following;
    if (!is_shared || now >= atomic_load_explicit(&content->warm_until, memory_order_relaxed)) {
        if (!file_is_in_memory(content->file, start, length))
            return 0;
        if (is_shared)
            atomic_store_explicit(&content->warm_until, now + SECOND, memory_order_relaxed);
    }
    reader->warm_start = start;
    reader->warm_end = start + length;
    return length;
}

static void take_file(struct content_reader *reader, uint64_t available, struct demand demand,
                      struct slice *slice) {
    size_t warm = warm_length(reader, available);
    if (warm && demand.files && exchange_settings(reader->exchange)->files->sendfile != EDGE_OFF) {
        *slice = (struct slice){
            share_content(reader, reader->content->file), {.offset = reader->position}, warm};
        reader->error = slice->owner ? 0 : -ENOMEM;
        return;
    }
    struct slice room;
    char *bytes = pages_slice(&exchange_loop(reader->exchange)->pages,
                              (size_t)MIN(warm ? warm : available, demand.limit), &room);
    if (!bytes)
        reader->error = -ENOMEM;
    else if (warm)
        take_count(reader, room,
                   file_read(reader->content->file, bytes, room.length, reader->position));
    else
        read_on_thread(reader, room);
}

static void end_backlog(struct content_reader *reader) {
    if (reader->backlog)
        spool_release(reader->backlog);
    memory_free(exchange_loop(reader->exchange)->memory, reader->backlog);
    reader->backlog = NULL;
}

static bool begin_backlog(struct content_reader *reader, const struct backlog_limits *limits) {
    uint64_t start = reader->position;
    if (!limits->file_bytes || !content_is_held_up(reader->content, &start, FILL_WINDOW / 2))
        return false;
    reader->backlog =
        memory_alloc(exchange_loop(reader->exchange)->memory, sizeof *reader->backlog);
    if (!reader->backlog)
        return false;
    struct spool_options options = gateway_spool_options(reader->exchange, SPOOL_QUEUE);
    options.folder = limits->folder;
    options.memory_bytes = limits->memory_bytes;
    options.file_bytes = limits->file_bytes;
    spool_init(reader->backlog, &options);
    reader->backlog_start = start;
    return true;
}

static uint64_t backlog_end(const struct content_reader *reader) {
    return reader->backlog_start + spool_length(reader->backlog);
}

/* Returns whether there may be more. */
static bool put_aside(struct content_reader *reader) {
    struct extent extent = content_find(reader->content, &reader->follower, backlog_end(reader));
    if (!extent.chunk)
        return false;
    struct slice slice;
    take_memory(reader, &extent, PAGE_BYTES, &slice);
    if (!reader->error && !spool_append(reader->backlog, &slice, false))
        reader->error = -ENOMEM;
    slice_release(&slice);
    return true;
}

void reader_keep_up(struct content_reader *reader, const struct backlog_limits *limits) {
    if (!reader->is_following || (!reader->backlog && !begin_backlog(reader, limits)))
        return;
    for (int i = 0;
         !reader->error && spool_advance(reader->backlog) == SPOOL_OPEN && put_aside(reader); i++) {
        if (i == CHUNKS_PER_TURN) {
            loop_defer(exchange_loop(reader->exchange), reader->exchange->task);
            return;
        }
    }
}

/* A spool can't seek, so the bytes between two ranges are read and dropped. */
static enum body_status pull_backlog(struct content_reader *reader, struct demand demand,
                                     struct slice *slice) {
    uint64_t skipped = reader->position - reader->backlog_start - reader->backlog->position;
    if (skipped)
        demand = (struct demand){.limit = (size_t)MIN(skipped, PAGE_BYTES)};
    enum body_status status = body_pull(&reader->backlog->body, demand, slice);
    if (status == BODY_FAILED)
        exchange_log(reader->exchange, EDGE_LOG_ERROR, "can't read the buffered response: %s",
                     spool_failure(reader->backlog).text);
    if (status != BODY_MORE)
        return status;
    if (!skipped) {
        reader->position += slice->length;
        return status;
    }
    slice_release(slice);
    loop_defer(exchange_loop(reader->exchange), reader->exchange->task);
    return BODY_WAIT;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct content_reader *reader = CONTAINER_OF(body, struct content_reader, source.body);
    if (reader->backlog && reader->position >= backlog_end(reader))
        end_backlog(reader);
    if (reader->backlog && reader->position >= reader->backlog_start && !reader->error)
        return pull_backlog(reader, demand, slice);
    struct extent extent = content_find(
        reader->content, reader->is_following ? &reader->follower : NULL, reader->position);
    if (extent.chunk)
        take_memory(reader, &extent, demand.limit, slice);
    else if (extent.length && !reader->fetched.length && !reader->job && !reader->error)
        take_file(reader, extent.length, demand, slice);
    if (reader->fetched.length)
        *slice = slice_cut(&reader->fetched, demand.limit);
    if (reader->error) {
        slice_release(slice);
        exchange_log(reader->exchange, EDGE_LOG_ERROR, "can't read the cached response: %s",
                     io_error(reader->error).text);
        return BODY_FAILED;
    }
    reader->position += slice->length;
    if (extent.is_last && slice->length == extent.length)
        return BODY_LAST;
    return slice->length ? BODY_MORE : extent.is_cut ? BODY_FAILED : BODY_WAIT;
}

static void seek(struct seekable *source, uint64_t position) {
    struct content_reader *reader = CONTAINER_OF(source, struct content_reader, source);
    if (reader->job) {
        reader->job->reader = NULL;
        atomic_store(&reader->job->job.abandoned, true);
    }
    reader->job = NULL;
    slice_release(&reader->fetched);
    reader->position = position;
}

void reader_init(struct content_reader *reader, struct exchange *exchange) {
    reader->source.body.pull = pull;
    reader->source.seek = seek;
    reader->exchange = exchange;
    waiter_init(&reader->follower.waiter, exchange_loop(exchange), exchange->task);
}

void reader_open(struct content_reader *reader, struct content *content, bool is_followed) {
    reader->content = content;
    reader->is_following = is_followed || !atomic_load(&content->is_settled);
    /* A body that turns out too large to store is dropped behind its readers. */
    reader->source.only_forward = is_followed;
    if (reader->is_following && !is_followed)
        content_follow(content, &reader->follower);
}

void reader_close(struct content_reader *reader) {
    if (reader->is_following)
        content_unfollow(reader->content, &reader->follower);
    reader->is_following = false;
    end_backlog(reader);
    seek(&reader->source, 0);
    block_release(reader->hold ? &reader->hold->block : NULL);
    reader->hold = NULL;
}
