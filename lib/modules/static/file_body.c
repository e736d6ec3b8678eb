/* A file as a body. Bytes in the page cache are read on the worker, and the rest on a thread. */
#include "modules/static/static.h"

#include "files/cache.h"
#include "loop/offload.h"

/* Up to this size, reading a range and writing it with the head costs less than a second write. */
#define LARGEST_COPIED_RANGE (16 * KIB)
/* A queued range holds no memory, so this bounds only the time that one write takes. */
#define LONGEST_SENT_RANGE (1 * MIB)
#define WARMTH_LASTS (1 * SECOND)

struct file_body {
    struct body body;
    struct exchange *exchange;
    struct open_file *file;
    struct file_part *part;
    struct file_part *last_part;
    struct read_job *pending;
    struct slice fetched; /* Bytes that have been read from the start of the part's range. */
    int error;
};

struct read_job {
    struct job job;
    struct open_file *file;
    struct slice room;
    uint64_t offset;
    ptrdiff_t result;
    struct file_body *body; /* NULL once the body has been released. */
};

static void take_in(struct file_body *self, struct slice room, ptrdiff_t result) {
    if (result > 0) {
        self->fetched = room;
        self->fetched.length = (size_t)result;
        return;
    }
    slice_release(&room);
    self->error = result ? (int)result : -ENODATA;
}

static void read_on_thread(struct job *job) {
    struct read_job *read = CONTAINER_OF(job, struct read_job, job);
    read->result = file_read(read->file->status.descriptor, (char *)read->room.data,
                             read->room.length, read->offset);
}

static void finish_read(struct job *job) {
    struct read_job *read = CONTAINER_OF(job, struct read_job, job);
    if (read->body) {
        take_in(read->body, read->room, read->result);
        read->body->pending = NULL;
        loop_schedule(job->loop, read->body->exchange->task);
    } else {
        slice_release(&read->room);
    }
    block_release(&read->file->block);
    memory_free(job->loop->memory, read);
}

static void read_later(struct file_body *self, struct slice room) {
    struct services *services = self->exchange->session.services;
    struct read_job *read = memory_alloc(services->loop->memory, sizeof *read);
    if (read)
        *read = (struct read_job){{.work = read_on_thread, .finish = finish_read},
                                  self->file,
                                  room,
                                  self->part->range.start,
                                  -ECANCELED,
                                  self};
    /* Each response has at most one read under way, which bounds the threads' queue. */
    if (!read || !offload_submit(services->file_threads, services->loop, &read->job, SIZE_MAX)) {
        memory_free(services->loop->memory, read);
        take_in(self, room, -ENOMEM);
        return;
    }
    block_retain(&self->file->block);
    self->pending = read;
}

static bool was_warm(const struct open_file *file, uint64_t start, size_t length, uint64_t now) {
    return now < file->warm_until && start >= file->warm_start && start + length <= file->warm_end;
}

static void note_warmth(struct open_file *file, uint64_t start, size_t length, uint64_t now) {
    file->warm_start = start;
    file->warm_end = start + length;
    file->warm_until = now + WARMTH_LASTS;
}

static bool is_warm(struct open_file *file, uint64_t start, size_t length, uint64_t now) {
    if (was_warm(file, start, length, now))
        return true;
    if (!file_is_in_memory(file->status.descriptor, start, length))
        return false;
    note_warmth(file, start, length, now);
    return true;
}

/* On some file systems, asking whether a read would block costs several times the read itself. */
static ptrdiff_t read_if_warm(struct open_file *file, char *bytes, size_t size, uint64_t start,
                              uint64_t now) {
    if (was_warm(file, start, size, now))
        return file_read(file->status.descriptor, bytes, size, start);
    ptrdiff_t count = file_read_at_once(file->status.descriptor, bytes, size, start);
    if (count > 0)
        note_warmth(file, start, (size_t)count, now);
    return count;
}

static void fetch(struct file_body *self, size_t size) {
    struct loop *loop = exchange_loop(self->exchange);
    struct slice room;
    char *bytes = pages_slice(&loop->pages, size, &room);
    if (!bytes) {
        self->error = -ENOMEM;
        return;
    }
    ptrdiff_t result =
        read_if_warm(self->file, bytes, room.length, self->part->range.start, loop->now);
    if (result == IO_AGAIN) {
        read_later(self, room);
        return;
    }
    take_in(self, room, result);
    if (self->part->range.start == 0)
        file_cache_share_read(self->exchange->session.services->file_cache, self->file,
                              &self->fetched);
}

/* Leaves the slice empty if it has to wait, or fails. */
static void take_range(struct file_body *self, struct demand demand, struct slice *slice) {
    struct byte_range *range = &self->part->range;
    size_t length = (size_t)MIN(range->end - range->start, LONGEST_SENT_RANGE);
    if (!self->fetched.length && !self->pending && !self->error) {
        if (self->file->content)
            self->fetched = slice_share(&self->file->block,
                                        (struct text){self->file->content + range->start, length});
        else if (file_has_current_read(self->exchange, self->file))
            self->fetched = slice_share(
                self->file->shared_read.owner,
                text_head(text_skip(slice_text(&self->file->shared_read), (size_t)range->start),
                          length));
        else if (demand.files && length > LARGEST_COPIED_RANGE &&
                 exchange_settings(self->exchange)->files->sendfile != EDGE_OFF &&
                 is_warm(self->file, range->start, length, exchange_loop(self->exchange)->now))
            *slice =
                (struct slice){block_retain(&self->file->block), {.offset = range->start}, length};
        else
            fetch(self, MIN(length, demand.limit));
    }
    if (self->fetched.length)
        *slice = slice_cut(&self->fetched, demand.limit);
    range->start += slice->length;
}

static bool is_used_up(const struct file_part *part) {
    return part->lead.length == 0 && part->range.start == part->range.end;
}

static enum body_status pull_file(struct body *body, struct demand demand, struct slice *slice) {
    struct file_body *self = CONTAINER_OF(body, struct file_body, body);
    struct file_part *part = self->part;
    if (part->lead.length) {
        *slice = slice_borrow(text_head(part->lead, demand.limit));
        part->lead = text_skip(part->lead, slice->length);
    } else if (!is_used_up(part)) {
        take_range(self, demand, slice);
    }
    if (self->error) {
        exchange_log(self->exchange, EDGE_LOG_ERROR, "can't read \"%s\": %s", self->file->name.path,
                     self->error == -ENODATA ? "it has shrunk" : io_error(self->error).text);
        return BODY_FAILED;
    }
    if (!is_used_up(part))
        return slice->length ? BODY_MORE : BODY_WAIT;
    if (part == self->last_part)
        return BODY_LAST;
    self->part++;
    return BODY_MORE;
}

static void release_file_body(void *object) {
    struct file_body *self = object;
    slice_release(&self->fetched);
    if (self->pending) {
        self->pending->body = NULL;
        atomic_store(&self->pending->job.abandoned, true);
    }
}

struct body *file_body_new(struct exchange *exchange, struct open_file *file,
                           struct file_part *parts, size_t count) {
    struct file_body *self = arena_alloc(&exchange->arena, sizeof *self);
    if (!self)
        return NULL;
    *self = (struct file_body){.body.pull = pull_file,
                               .exchange = exchange,
                               .file = file,
                               .part = parts,
                               .last_part = parts + count - 1};
    return arena_on_release(&exchange->arena, release_file_body, self) ? &self->body : NULL;
}
