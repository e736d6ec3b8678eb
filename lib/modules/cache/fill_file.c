/* Writing a fill's response to its file, on the file threads. */
#include "modules/cache/fill.h"

#include <stdatomic.h>

static struct fill *fill_of(struct job *job) {
    return CONTAINER_OF(job, struct fill, file.job);
}

/* Once a large body's start is in the file, its content has the descriptor. */
static void close_unless_shared(struct fill *fill) {
    struct file_draft *draft = &fill->file.draft;
    if (draft->file != IO_NO_DESCRIPTOR && draft->file != fill->object->content->file)
        file_close(draft->file);
    draft->file = IO_NO_DESCRIPTOR;
}

static void finish_file(struct fill *fill) {
    struct fill_file *self = &fill->file;
    self->error = file_draft_append(fill->store, &self->draft, self->slices, self->count);
    if (!self->error)
        self->error = file_draft_finish(fill->store, &self->draft, fill->object);
    if (self->error)
        file_draft_discard(fill->store, &self->draft);
    if (self->error || fill->object->content->length <= LARGEST_RESIDENT_BODY)
        close_unless_shared(fill);
}

static void work(struct job *job) {
    struct fill *fill = fill_of(job);
    struct fill_file *self = &fill->file;
    if (self->task == FILE_APPEND) {
        self->error = file_draft_append(fill->store, &self->draft, self->slices, self->count);
    } else if (self->task == FILE_FINISH) {
        finish_file(fill);
    } else if (self->task == FILE_REWRITE) {
        self->error = entry_file_rewrite_head(fill->store, &self->entry, fill->object);
    } else {
        file_draft_discard(fill->store, &self->draft);
        close_unless_shared(fill);
    }
}

static void after_append(struct fill *fill) {
    struct fill_file *self = &fill->file;
    if (!self->error) {
        content_move_to_file(fill->object->content, self->draft.file, self->draft.length);
        return;
    }
    if (self->must_finish)
        store_finish_writing(fill->store, fill->object, false);
    self->must_finish = false;
    self->must_discard = true;
    if (fill->stage == FILL_STORES)
        fill_stop_storing(fill);
}

static void after_finish(struct fill *fill) {
    struct fill_file *self = &fill->file;
    struct content *content = fill->object->content;
    if (self->task == FILE_FINISH && !self->error && content->length > LARGEST_RESIDENT_BODY) {
        content_move_to_file(content, self->draft.file, self->draft.length);
        atomic_store(&content->is_settled, true);
    } else if (self->task == FILE_FINISH) {
        close_unless_shared(fill);
    }
    self->draft.file = IO_NO_DESCRIPTOR;
    store_finish_writing(fill->store, fill->object, !self->error);
}

static void take_result(struct fill *fill) {
    struct fill_file *self = &fill->file;
    while (self->count)
        chunk_release(self->chunks[--self->count]);
    if (self->task == FILE_APPEND)
        after_append(fill);
    else if (self->task == FILE_DISCARD)
        close_unless_shared(fill);
    else
        after_finish(fill);
}

static void finish(struct job *job) {
    struct fill *fill = fill_of(job);
    fill->file.is_busy = false;
    take_result(fill);
    fill_file_advance(fill);
    if (fill->stage == FILL_IS_OVER)
        fill_settle(fill);
    else
        loop_schedule(job->loop, &fill->subrequest.task);
}

/* Each fill has one job at most, which bounds the threads' queue. */
static void submit(struct fill *fill) {
    struct fill_file *self = &fill->file;
    self->job.work = work;
    self->job.finish = finish;
    self->error = -ECANCELED;
    self->is_busy =
        offload_submit(fill->services->file_threads, fill->services->loop, &self->job, SIZE_MAX);
    if (!self->is_busy)
        take_result(fill);
}

/* Only this thread changes the chunks, so it reads them without the lock. */
static void gather_chunks(struct fill *fill, uint64_t bytes) {
    struct fill_file *self = &fill->file;
    const struct content *content = fill->object->content;
    for (; bytes && self->count < MOST_WRITTEN_CHUNKS; self->count++) {
        struct chunk *chunk = self->chunks[self->count] = content->chunks[self->count];
        atomic_fetch_add(&chunk->references, 1);
        self->slices[self->count] =
            slice_borrow((struct text){chunk->bytes, (size_t)MIN(bytes, CHUNK_BYTES)});
        bytes -= self->slices[self->count].length;
    }
}

void fill_file_advance(struct fill *fill) {
    struct fill_file *self = &fill->file;
    if (self->is_busy || !store_has_disk(fill->store))
        return;
    uint64_t waiting = content_bytes_in_memory(fill->object->content);
    if (self->must_discard) {
        self->must_discard = false;
        self->task = FILE_DISCARD;
        if (self->draft.file != IO_NO_DESCRIPTOR)
            submit(fill);
    } else if (self->must_finish) {
        self->must_finish = false;
        self->task = FILE_FINISH;
        gather_chunks(fill, waiting);
        submit(fill);
    } else if (fill->stage == FILL_STORES && waiting > LARGEST_RESIDENT_BODY) {
        self->task = FILE_APPEND;
        gather_chunks(fill, waiting - waiting % CHUNK_BYTES);
        submit(fill);
    }
}

void fill_file_rewrite(struct fill *fill) {
    fill->file.task = FILE_REWRITE;
    submit(fill);
}
