/* A request's body in a named file, which a thread writes and reads back a page at a time. */
#include "modules/request_body/request_body.h"

#include "exchange/respond.h"
#include "io/error.h"
#include "io/file.h"
#include "io/temp_file.h"
#include "loop/offload.h"
#include "spool/budget.h"

enum {
    MOST_WAITING_JOBS = 1024,
    PULLS_PER_TURN = 64
};

enum stage {
    STAGE_WRITING,
    STAGE_READING, /* The file is whole. */
    STAGE_CLOSING,
};

struct body_file {
    struct job job;
    struct body body;
    struct offload *threads;
    struct task *request; /* NULL once that has ended. */
    struct spool_usage usage;
    bool is_busy;
    bool is_kept;
    bool has_last_slice;
    bool is_whole;

    /* The thread has these while it is busy. */
    enum stage stage;
    int descriptor;
    int error;
    uint64_t length;
    uint64_t read_length;
    size_t taken; /* Of the page's bytes, by the reader. */
    struct buffer page, path;
    char page_storage[PAGE_BYTES];
    char path_storage[LONGEST_FILE_PATH + 1];
};

static int write_page(struct body_file *file) {
    if (file->descriptor < 0)
        file->descriptor = temp_file_open_named(&file->path);
    if (file->descriptor < 0)
        return file->descriptor;
    struct slice page = slice_borrow(buffer_text(&file->page));
    int error = temp_file_write(file->descriptor, &page, 1, file->length);
    file->length += page.length;
    file->page.length = 0;
    return error;
}

static int read_page(struct body_file *file) {
    size_t wanted = (size_t)MIN(file->length - file->read_length, PAGE_BYTES);
    ptrdiff_t count = file_read(file->descriptor, file->page.data, wanted, file->read_length);
    if (count <= 0)
        return count ? (int)count : -EIO;
    file->page.length = (size_t)count;
    file->taken = 0;
    file->read_length += (uint64_t)count;
    return 0;
}

static void work(struct job *job) {
    struct body_file *file = CONTAINER_OF(job, struct body_file, job);
    if (file->stage != STAGE_CLOSING) {
        file->error = file->stage == STAGE_WRITING ? write_page(file) : read_page(file);
    } else if (file->descriptor >= 0) {
        if (!file->is_kept || !file->is_whole)
            temp_file_remove(file->path.data);
        file_close(file->descriptor);
    }
}

static bool submit(struct body_file *file, size_t most_waiting) {
    file->is_busy = offload_submit(file->threads, file->usage.loop, &file->job, most_waiting);
    return file->is_busy;
}

static void body_file_free(struct body_file *file) {
    for (enum spool_resource each = 0; each < SPOOL_RESOURCES; each++)
        spool_usage_remove(&file->usage, each, UINT64_MAX);
    memory_free(file->usage.loop->memory, file);
}

/* Removing a large file takes a while, so that too is for a thread if there is one. */
static void begin_closing(struct body_file *file) {
    file->stage = STAGE_CLOSING;
    if (submit(file, SIZE_MAX))
        return;
    work(&file->job);
    body_file_free(file);
}

static void finish(struct job *job) {
    struct body_file *file = CONTAINER_OF(job, struct body_file, job);
    file->is_busy = false;
    if (file->request)
        loop_schedule(job->loop, file->request);
    else if (file->stage != STAGE_CLOSING)
        begin_closing(file);
    else
        body_file_free(file);
}

static void leave_request(void *object) {
    struct body_file *file = object;
    file->request = NULL;
    if (!file->is_busy)
        begin_closing(file);
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct body_file *file = CONTAINER_OF(body, struct body_file, body);
    if (file->is_busy)
        return BODY_WAIT;
    struct text piece = text_head(text_skip(buffer_text(&file->page), file->taken), demand.limit);
    if (file->error || (piece.length && !slice_copy(slice, file->usage.loop->memory, piece)))
        return BODY_FAILED;
    file->taken += piece.length;
    if (file->read_length == file->length && file->taken == file->page.length)
        return BODY_LAST;
    return piece.length ? BODY_MORE : submit(file, SIZE_MAX) ? BODY_WAIT : BODY_FAILED;
}

struct body_file *body_file_new(struct exchange *exchange, const char *folder, bool is_kept) {
    struct services *services = exchange->session.services;
    struct body_file *file = memory_zalloc(services->loop->memory, sizeof *file);
    if (!file)
        return NULL;
    file->job.work = work;
    file->job.finish = finish;
    file->body.pull = pull;
    file->threads = services->file_threads;
    file->request = exchange->task;
    file->usage = (struct spool_usage){.budget = services->spool_budget,
                                       .loop = services->loop,
                                       .client = exchange_budget_client(exchange)};
    file->is_kept = is_kept;
    file->descriptor = IO_NO_DESCRIPTOR;
    file->page = buffer_over(file->page_storage, sizeof file->page_storage);
    file->path = buffer_over(file->path_storage, sizeof file->path_storage);
    if (folder)
        buffer_append(&file->path, text_of(folder));
    else
        spool_budget_write_default_folder(services->spool_budget, &file->path);
    if (spool_usage_add(&file->usage, SPOOL_FILES, 1) != SPOOL_GRANTED) {
        body_file_free(file);
        return NULL;
    }
    return arena_on_release(&exchange->arena, leave_request, file) ? file : NULL;
}

static enum step refuse(struct exchange *exchange, const char *reason) {
    exchange_log(exchange, EDGE_LOG_ERROR, "can't save the request's body: %s", reason);
    return respond_error(exchange, 503);
}

static enum step fill_page(struct body_file *file, struct exchange *exchange) {
    for (int pulls = 0; !file->has_last_slice && file->page.length < PAGE_BYTES; pulls++) {
        if (pulls == PULLS_PER_TURN) {
            loop_defer(exchange_loop(exchange), exchange->task);
            return STEP_WAIT;
        }
        struct slice slice;
        enum body_status status =
            exchange_pull_request(exchange, PAGE_BYTES - file->page.length, &slice);
        buffer_append(&file->page, slice_text(&slice));
        slice_release(&slice);
        if (status == BODY_WAIT)
            return STEP_WAIT;
        if (status == BODY_FAILED)
            return respond_error(exchange,
                                 exchange->request_failure ? exchange->request_failure : 400);
        file->has_last_slice = status == BODY_LAST;
    }
    return STEP_NEXT;
}

enum step body_file_fill(struct body_file *file, struct exchange *exchange) {
    if (file->is_busy)
        return STEP_WAIT;
    if (file->error)
        return refuse(exchange, io_error(file->error).text);
    if (file->has_last_slice) {
        file->is_whole = true;
        file->stage = STAGE_READING;
        exchange->request_body = &file->body;
        exchange->request_bytes = 0;
        return STEP_NEXT;
    }
    enum step step = fill_page(file, exchange);
    if (step != STEP_NEXT)
        return step;
    if (file->page.length &&
        spool_usage_add(&file->usage, SPOOL_DISK, file->page.length) != SPOOL_GRANTED)
        return refuse(exchange, "the budget for temporary files is spent");
    return submit(file, MOST_WAITING_JOBS) ? STEP_WAIT : refuse(exchange, "the disk is too busy");
}

struct text body_file_path(const struct body_file *file) {
    return file->is_whole ? buffer_text(&file->path) : TEXT("");
}
