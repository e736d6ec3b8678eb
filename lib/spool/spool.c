/* When a spool's bytes move from memory to its file, and where its reader finds them. */
#include "spool/spool.h"

#include "spool/spool_file.h"

/* This much is outside the budget, so that a small body takes no lock and is never refused. */
#define FREE_MEMORY (16 * KIB)
/* How far past its threshold a spool accepts slices while earlier slices are being written. */
#define WRITE_BEHIND (64 * KIB)
/* A smaller slice is copied, since it could keep a much larger block alive. */
#define SMALLEST_SHARED_SLICE (PAGE_BYTES / 4 * 3)
/* Disk space is freed in multiples of a page, or of this if the file may be large. */
#define DISCARD_STEP (1 * MIB)

static uint64_t tail_start(const struct spool *spool) {
    return spool_length(spool) - spool->tail.queue.bytes;
}

static uint64_t disk_held(const struct spool *spool) {
    return spool->file ? spool->file->usage.held.of[SPOOL_DISK] : 0;
}

static size_t being_written(const struct spool *spool) {
    return spool->file ? spool->file->being_written : 0;
}

static void charge_memory(struct spool *spool) {
    size_t bytes = spool->tail.queue.bytes;
    uint64_t pages = (bytes - MIN(bytes, FREE_MEMORY) + PAGE_BYTES - 1) / PAGE_BYTES;
    uint64_t wanted = pages * PAGE_BYTES;
    uint64_t held = spool->usage.held.of[SPOOL_MEMORY];
    spool_usage_remove(&spool->usage, SPOOL_MEMORY, held - MIN(held, wanted));
    spool->lacks_memory =
        spool_usage_add(&spool->usage, SPOOL_MEMORY, wanted - MIN(wanted, held)) != SPOOL_GRANTED;
}

static void drop_tail_before(struct spool *spool, uint64_t position) {
    if (position <= tail_start(spool))
        return;
    slice_queue_drop(&spool->tail.queue, (size_t)(position - tail_start(spool)));
    charge_memory(spool);
}

static void leave_file(struct spool *spool) {
    if (spool->file)
        spool_file_leave(spool->file);
    spool->file = NULL;
}

/* Returns false. A spool is counted once, however often it tries again. */
static bool refuse(struct spool *spool, enum spool_obstacle obstacle) {
    spool->obstacle = obstacle;
    if (obstacle != SPOOL_OWN_LIMIT && !spool->was_refused) {
        spool->was_refused = true;
        counter_add(&spool->options.loop->counters,
                    COUNTER_SPOOL_OVER_BUDGET + (unsigned)(obstacle - SPOOL_NO_BUDGET), 1);
    }
    return false;
}

static bool is_granted(struct spool *spool, enum spool_verdict verdict) {
    return verdict == SPOOL_GRANTED ||
           refuse(spool, verdict == SPOOL_OVER_SHARE ? SPOOL_NO_SHARE : SPOOL_NO_BUDGET);
}

static void give_back_what_was_read(struct spool *spool) {
    struct spool_file *file = spool->file;
    uint64_t read = spool->position - spool->file_start;
    if (read >= file->length) {
        if (!file->being_written)
            leave_file(spool);
        return;
    }
    uint64_t step = spool->options.file_bytes < 4 * DISCARD_STEP ? PAGE_BYTES : DISCARD_STEP;
    spool_file_discard(file, read - read % step);
}

/* Takes note of what the threads have done since the last call. */
static void catch_up(struct spool *spool) {
    struct spool_file *file = spool->file;
    if (!file)
        return;
    spool->error = spool->error ? spool->error : file->write_error;
    drop_tail_before(spool, spool->file_start + file->length);
    if (spool->options.mode == SPOOL_QUEUE)
        give_back_what_was_read(spool);
}

static bool open_file(struct spool *spool) {
    struct spool_usage usage = spool->usage;
    usage.held = (struct spool_amounts){0};
    if (!is_granted(spool, spool_usage_add(&usage, SPOOL_FILES, 1)))
        return false;
    const struct spool_options *options = &spool->options;
    spool->file = spool_file_new(&usage, options->threads, options->task, options->folder);
    spool->file_start = tail_start(spool);
    if (spool->file)
        return true;
    spool_usage_remove(&usage, SPOOL_FILES, 1);
    spool->error = -ENOMEM;
    return refuse(spool, SPOOL_DISK_ERROR);
}

static bool start_write(struct spool *spool) {
    size_t bytes =
        (size_t)MIN(spool->tail.queue.bytes, spool->options.file_bytes - disk_held(spool));
    if (spool->error || !bytes)
        return refuse(spool, spool->error ? SPOOL_DISK_ERROR : SPOOL_OWN_LIMIT);
    if ((!spool->file && !open_file(spool)) ||
        !is_granted(spool, spool_usage_add(&spool->file->usage, SPOOL_DISK, bytes)))
        return false;
    spool_file_write(spool->file, &spool->tail.queue, bytes);
    spool->error = spool->file->write_error;
    return !spool->error || refuse(spool, SPOOL_DISK_ERROR);
}

enum spool_state spool_advance(struct spool *spool) {
    catch_up(spool);
    size_t bytes = spool->tail.queue.bytes;
    if (!being_written(spool) && bytes <= spool->options.memory_bytes && !spool->lacks_memory)
        return SPOOL_OPEN;
    if (!being_written(spool) && !start_write(spool))
        return SPOOL_FULL;
    /* A queue's reader is slow anyway, so saving memory matters more than speed. */
    if (spool->options.mode == SPOOL_QUEUE || spool->lacks_memory)
        return SPOOL_BUSY;
    return bytes - MIN(bytes, spool->options.memory_bytes) <= WRITE_BEHIND ? SPOOL_OPEN
                                                                           : SPOOL_BUSY;
}

bool spool_has_room_for(struct spool *spool, uint64_t length) {
    return length <= MAX(spool->options.memory_bytes, PAGE_BYTES) ||
           is_granted(spool, spool_usage_check(&spool->usage, SPOOL_DISK, length));
}

bool spool_append(struct spool *spool, const struct slice *slice, bool is_last) {
    const struct memory *memory = spool->options.loop->memory;
    struct inbox *tail = &spool->tail;
    bool is_shared = slice->length >= SMALLEST_SHARED_SLICE || (is_last && !tail->queue.count);
    bool is_kept = is_shared ? slice_queue_push(&tail->queue, memory, slice)
                             : inbox_pack(tail, memory, slice_text(slice), UINT64_MAX);
    tail->received += is_shared && is_kept ? slice->length : 0;
    spool->is_ended = is_last;
    if (is_shared || is_last)
        slice_release(&tail->room);
    charge_memory(spool);
    return is_kept;
}

static void read_tail(const struct spool *spool, size_t limit, struct slice *slice) {
    const struct slice *next = slice_queue_front(&spool->tail.queue);
    uint64_t skipped = spool->position - tail_start(spool);
    for (; skipped >= next->length; next++)
        skipped -= next->length;
    *slice = slice_share(next->owner, text_head(text_skip(slice_text(next), skipped), limit));
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct spool *spool = CONTAINER_OF(body, struct spool, body);
    bool is_queue = spool->options.mode == SPOOL_QUEUE;
    catch_up(spool);
    /*
     * A socket refers to the pages of a range that it was sent. A queue discards pages once they
     * are read, so it gives out only copies.
     */
    if (spool->position < tail_start(spool))
        spool_file_read(spool->file, spool->position - spool->file_start, demand.limit,
                        demand.files && !is_queue, slice);
    else if (spool_has_unread(spool))
        read_tail(spool, demand.limit, slice);
    if (spool->file && spool->file->read_error) {
        spool->error = spool->file->read_error;
        spool->obstacle = SPOOL_DISK_ERROR;
        return BODY_FAILED;
    }
    spool->position += slice->length;
    if (is_queue) {
        drop_tail_before(spool, spool->position);
        catch_up(spool);
    }
    if (spool->is_ended && !spool_has_unread(spool))
        return BODY_LAST;
    return slice->length ? BODY_MORE : BODY_WAIT;
}

void spool_init(struct spool *spool, const struct spool_options *options) {
    *spool = (struct spool){
        .body.pull = pull,
        .options = *options,
        .usage = {.budget = options->budget,
                  .loop = options->loop,
                  .client = options->client,
                  .is_optional = options->mode == SPOOL_QUEUE},
    };
}

void spool_release(struct spool *spool) {
    leave_file(spool);
    inbox_release(&spool->tail, spool->options.loop->memory);
    spool->tail.received = spool->position = 0;
    spool->is_ended = false;
    charge_memory(spool);
}

struct error_text spool_failure(const struct spool *spool) {
    static const struct error_text reasons[] = {
        [SPOOL_OWN_LIMIT] = {"it is over its size limit"},
        [SPOOL_NO_BUDGET] = {"the spool's budget is spent"},
        [SPOOL_NO_SHARE] = {"the client has used its share of the spool's budget"},
    };
    if (spool->obstacle != SPOOL_DISK_ERROR)
        return reasons[spool->obstacle];
    struct error_text described = {0};
    struct buffer text = buffer_over(described.text, sizeof described.text - 1);
    buffer_format(&text, "the temporary file failed: %s", io_error(spool->error).text);
    return described;
}
