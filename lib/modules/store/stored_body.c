/* Writing a body to a temporary file on a thread as it passes, and renaming that once it is whole.
 */
#include "modules/store/store.h"

#include "io/error.h"
#include "io/file.h"
#include "io/temp_file.h"
#include "loop/offload.h"
#include "spool/budget.h"

struct stored_body {
    struct job job;
    struct body body;
    struct body *source; /* NULL if the body is empty. */
    struct offload *threads;
    struct task *request; /* NULL once that has ended. */
    struct spool_usage usage;
    bool is_busy;

    /* The thread has these while it is busy. */
    enum body_status status; /* BODY_LAST puts the file in place, and BODY_FAILED removes it. */
    int descriptor;
    int error;
    unsigned mode;
    int64_t modified;
    uint64_t length;
    struct slice slice;
    char temporary[LONGEST_FILE_PATH + 1];
    char path[];
};

static int write_slice(struct stored_body *self) {
    struct buffer name = buffer_over(self->temporary, sizeof self->temporary);
    if (self->descriptor < 0)
        self->descriptor = temp_file_open_beside(self->path, self->mode, &name);
    if (self->descriptor < 0)
        return self->descriptor;
    int error = temp_file_write(self->descriptor, &self->slice, 1, self->length);
    self->length += self->slice.length;
    return error || self->status != BODY_LAST
               ? error
               : temp_file_publish(self->descriptor, self->temporary, self->path, self->mode,
                                   self->modified);
}

static void work(struct job *job) {
    struct stored_body *self = CONTAINER_OF(job, struct stored_body, job);
    if (self->status != BODY_FAILED)
        self->error = write_slice(self);
    if (self->error)
        self->status = BODY_FAILED;
    if (self->status == BODY_MORE || self->descriptor < 0)
        return;
    if (self->status == BODY_FAILED)
        temp_file_remove(self->temporary);
    file_close(self->descriptor);
    self->descriptor = IO_NO_DESCRIPTOR;
}

/* Each body has one job at a time, and holds one of the budget's files, which bounds the queue. */
static void submit(struct stored_body *self, enum body_status status) {
    self->status = status;
    self->is_busy = offload_submit(self->threads, self->usage.loop, &self->job, SIZE_MAX);
    if (self->is_busy)
        return;
    self->status = BODY_FAILED;
    work(&self->job);
}

static void end_if_unused(struct stored_body *self) {
    if (!self->request && !self->is_busy && self->descriptor >= 0)
        submit(self, BODY_FAILED);
    if (self->request || self->is_busy)
        return;
    slice_release(&self->slice);
    spool_usage_remove(&self->usage, SPOOL_FILES, 1);
    memory_free(self->usage.loop->memory, self);
}

static void finish(struct job *job) {
    struct stored_body *self = CONTAINER_OF(job, struct stored_body, job);
    self->is_busy = false;
    slice_release(&self->slice);
    if (self->error)
        log_write(&job->loop->log, EDGE_LOG_ERROR, "can't save \"%s\": %s", self->path,
                  io_error(self->error).text);
    if (self->request)
        loop_schedule(job->loop, self->request);
    end_if_unused(self);
}

static void leave_request(void *object) {
    struct stored_body *self = object;
    self->request = NULL;
    end_if_unused(self);
}

/* If saving fails, the client still gets its response. */
static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct stored_body *self = CONTAINER_OF(body, struct stored_body, body);
    if (self->is_busy)
        return BODY_WAIT;
    enum body_status status =
        self->source ? body_pull(self->source, (struct demand){.limit = demand.limit}, slice)
                     : BODY_LAST;
    if (status == BODY_WAIT || self->status != BODY_MORE)
        return status;
    bool is_kept = !slice->length || slice_keep(&self->slice, self->usage.loop->memory, slice);
    submit(self, is_kept ? status : BODY_FAILED);
    return status;
}

bool store_body(struct exchange *exchange, struct text path, unsigned mode) {
    struct services *services = exchange->session.services;
    struct stored_body *self =
        memory_zalloc(services->loop->memory, sizeof *self + path.length + 1);
    if (!self)
        return false;
    self->job.work = work;
    self->job.finish = finish;
    self->body.pull = pull;
    self->source = exchange->response_body;
    self->threads = services->file_threads;
    self->usage = (struct spool_usage){.budget = services->spool_budget,
                                       .loop = services->loop,
                                       .client = exchange_budget_client(exchange),
                                       .is_optional = true};
    self->descriptor = IO_NO_DESCRIPTOR;
    self->mode = mode;
    memcpy(self->path, path.data, path.length);
    if (!http_date_parse(fields_get(&exchange->response.fields, FIELD_LAST_MODIFIED),
                         &self->modified))
        self->modified = 0;
    if (spool_usage_add(&self->usage, SPOOL_FILES, 1) != SPOOL_GRANTED) {
        end_if_unused(self);
        return false;
    }
    self->request = exchange->task;
    if (!arena_on_release(&exchange->arena, leave_request, self))
        return false;
    exchange->response_body = &self->body;
    return true;
}
