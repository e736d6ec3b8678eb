/* Taking the workers' batches, and distributing their lines to the files. */
#include "modules/logs/log_writer.h"

#include "config/provider.h"
#include "io/deputy.h"
#include "io/file.h"
#include "io/system.h"

/* This is about half a second of lines at full speed, or a minute at 1,000 requests a second. */
#define MOST_QUEUED (8 * MIB)
/* A queue that has grown past this, while a file was slow, is freed. */
#define LARGEST_KEPT_QUEUE (256 * KIB)
#define REPORT_INTERVAL (10 * SECOND)
/* How long closing waits for the readers of pipes. */
#define CLOSE_TIMEOUT SECOND

enum {
    /* How often to retry full pipes that are too many to wait on, and to check CLOSE_TIMEOUT. */
    RETRY_MS = 250
};

struct shared_file {
    struct log_file file;
    struct log_writer *writer;
    size_t users;             /* How many snapshots use the file. */
    _Atomic bool is_provided; /* The host opens the file, since this process may not. */
    _Atomic int replacement;  /* A descriptor to switch to, or IO_NO_DESCRIPTOR. */
    char path[];
};

static struct shared_file *file_at(struct link *link) {
    return CONTAINER_OF(link, struct shared_file, file.link);
}

static struct text next_line(struct text *batch, struct log_file **file) {
    struct line_header header;
    memcpy(&header, batch->data, sizeof header);
    struct text line = text_head(text_skip(*batch, sizeof header), header.length);
    *batch = text_skip(*batch, sizeof header + header.length);
    *file = header.file;
    return line;
}

void log_writer_reopen(void *state) {
    struct log_writer *writer = state;
    atomic_store(&writer->must_reopen, true);
    if (writer->is_started)
        wakeup_signal(&writer->wakeup);
}

void log_writer_count_drop(struct log_writer *writer, struct log_file *file) {
    if (file)
        log_file_count_drop(file);
    else
        atomic_fetch_add(&writer->named_drops, 1);
}

void log_writer_submit(struct log_writer *writer, struct text batch) {
    mutex_lock(&writer->lock);
    bool was_empty = writer->queue.length == 0;
    buffer_append(&writer->queue, batch);
    bool refused = writer->queue.failed;
    writer->queue.failed = false;
    writer->has_unwritten = true;
    mutex_unlock(&writer->lock);

    for (struct log_file *file; refused && batch.length;) {
        next_line(&batch, &file);
        log_writer_count_drop(writer, file);
    }
    if (was_empty)
        wakeup_signal(&writer->wakeup);
}

static void adopt_new_files(struct log_writer *writer) {
    for (struct link *link; (link = list_pop(&writer->new_files));)
        list_append(&writer->files, link);
}

static void reopen_if_asked(struct log_writer *writer) {
    if (!atomic_exchange(&writer->must_reopen, false))
        return;
    LIST_FOR_EACH (link, &writer->files)
        if (!atomic_load(&file_at(link)->is_provided))
            log_file_reopen(&file_at(link)->file);
}

static void take_replacement(struct shared_file *shared) {
    int descriptor = atomic_exchange(&shared->replacement, IO_NO_DESCRIPTOR);
    if (descriptor != IO_NO_DESCRIPTOR)
        log_file_replace(&shared->file, descriptor);
}

/* The flag is read after the queue is taken, and a file may have arrived in between. */
static void take_replacements(struct log_writer *writer) {
    if (!atomic_exchange(&writer->has_replacements, false))
        return;
    mutex_lock(&writer->lock);
    adopt_new_files(writer);
    mutex_unlock(&writer->lock);
    LIST_FOR_EACH (link, &writer->files)
        take_replacement(file_at(link));
}

static void take_unused_files(struct log_writer *writer, struct link *unused) {
    writer->has_unused_files = false;
    LIST_FOR_EACH_SAFE (link, &writer->files) {
        if (file_at(link)->users)
            continue;
        table_remove(&writer->files_by_path, text_of(file_at(link)->path));
        link_remove(link);
        list_append(unused, link);
    }
}

static void close_files(struct link *files) {
    for (struct link *link; (link = list_pop(files));) {
        struct shared_file *shared = file_at(link);
        link_remove(&shared->file.waiting);
        take_replacement(shared);
        log_file_close(&shared->file);
        memory_free(shared->writer->context->memory, shared);
    }
}

/* A file that no snapshot uses any more has its last lines in the queue that is taken here. */
static void take_queue(struct log_writer *writer, struct link *unused) {
    mutex_lock(&writer->lock);
    adopt_new_files(writer);
    if (writer->has_unused_files)
        take_unused_files(writer, unused);
    struct buffer full = writer->queue;
    writer->queue = writer->taken;
    mutex_unlock(&writer->lock);
    writer->taken = full;
}

static void distribute_lines(struct log_writer *writer) {
    for (struct text batch = buffer_text(&writer->taken); batch.length;) {
        struct log_file *file;
        struct text line = next_line(&batch, &file);
        if (!file) {
            named_files_add(&writer->named, line, writer->context->memory, writer->context->log);
            continue;
        }
        log_file_add(file, line);
        if (!link_is_listed(&file->waiting))
            list_append(&writer->waiting, &file->waiting);
    }
    named_files_close(&writer->named);
    writer->may_have_drops |= atomic_load(&writer->named_drops) != 0;
    buffer_clear(&writer->taken);
    if (writer->taken.capacity > LARGEST_KEPT_QUEUE)
        buffer_release(&writer->taken);
}

static void flush_files(struct log_writer *writer) {
    LIST_FOR_EACH_SAFE (link, &writer->waiting) {
        struct log_file *file = CONTAINER_OF(link, struct log_file, waiting);
        log_file_flush(file);
        writer->may_have_drops |= atomic_load(&file->dropped) != file->reported;
        if (!file->is_full)
            link_remove(link);
    }
}

static void report_drops(struct log_writer *writer) {
    if (!writer->may_have_drops || system_now(NULL) < writer->next_report)
        return;
    LIST_FOR_EACH (link, &writer->files)
        log_file_report(&file_at(link)->file);
    uint64_t named_drops = atomic_exchange(&writer->named_drops, 0);
    if (named_drops)
        log_write(writer->context->log, EDGE_LOG_ERROR,
                  "access logs with variables in their paths: lines dropped: %ju",
                  (uintmax_t)named_drops);
    writer->may_have_drops = false;
    writer->next_report = system_now(NULL) + REPORT_INTERVAL;
}

static void wait_for_work(struct log_writer *writer) {
    struct appender full[MOST_AWAITED_APPENDERS];
    size_t count = 0;
    LIST_FOR_EACH (link, &writer->waiting)
        if (count < COUNT_OF(full))
            full[count++] = CONTAINER_OF(link, struct log_file, waiting)->appender;
    wakeup_wait(&writer->wakeup, full, count, count || writer->may_have_drops ? RETRY_MS : -1);
}

static bool any_is_full(const struct link *files) {
    LIST_FOR_EACH (link, files)
        if (file_at(link)->file.is_full)
            return true;
    return false;
}

static void drain_and_close(struct log_writer *writer, struct link *files) {
    if (list_is_empty(files))
        return;
    mutex_lock(&writer->lock);
    uint64_t deadline = writer->close_by ? writer->close_by : system_now(NULL) + CLOSE_TIMEOUT;
    mutex_unlock(&writer->lock);
    while (any_is_full(files) && system_now(NULL) < deadline) {
        wait_for_work(writer);
        flush_files(writer);
    }
    close_files(files);
    /* The waits may have consumed the wakeup for lines that are still queued. */
    wakeup_signal(&writer->wakeup);
}

static void write_lines(struct log_writer *writer) {
    struct link unused;
    list_init(&unused);
    /* This order makes a line that is logged after a request to reopen go to the new file. */
    take_queue(writer, &unused);
    reopen_if_asked(writer);
    take_replacements(writer);
    distribute_lines(writer);
    flush_files(writer);
    report_drops(writer);
    drain_and_close(writer, &unused);
    mutex_lock(&writer->lock);
    writer->has_unwritten = writer->queue.length || !list_is_empty(&writer->waiting);
    mutex_unlock(&writer->lock);
}

static void run(void *user) {
    struct log_writer *writer = user;
    while (!atomic_load(&writer->must_stop)) {
        wait_for_work(writer);
        write_lines(writer);
    }
    write_lines(writer);
}

static void leave_file(void *object) {
    struct shared_file *shared = object;
    struct log_writer *writer = shared->writer;
    mutex_lock(&writer->lock);
    bool is_unused = --shared->users == 0;
    writer->has_unused_files |= is_unused;
    mutex_unlock(&writer->lock);
    if (is_unused)
        wakeup_signal(&writer->wakeup);
}

static struct shared_file *join_file(struct log_writer *writer, struct text path) {
    mutex_lock(&writer->lock);
    struct shared_file *shared = table_find(&writer->files_by_path, path);
    if (shared)
        shared->users++;
    mutex_unlock(&writer->lock);
    return shared;
}

static bool add_file(struct log_writer *writer, struct shared_file *shared) {
    mutex_lock(&writer->lock);
    bool added = table_put(&writer->files_by_path, text_of(shared->path), shared);
    if (added)
        list_append(&writer->new_files, &shared->file.link);
    mutex_unlock(&writer->lock);
    if (!added)
        log_file_close(&shared->file);
    return added;
}

static int open_destination(struct shared_file *shared, int provided, struct problem *problem) {
    const struct module_context *context = shared->writer->context;
    if (is_syslog(shared->path))
        return log_file_open_syslog(&shared->file, shared->path, context->memory, context->log,
                                    problem)
                   ? 0
               : problem_status(problem) == EDGE_ERROR_MEMORY ? -ENOMEM
                                                              : -EINVAL;
    int descriptor = provided >= 0 ? descriptor_duplicate(provided)
                                   : appender_open_descriptor(shared->path, NULL);
    return log_file_open(&shared->file, shared->path, descriptor, context->memory, context->log);
}

/* `provided` is the host's descriptor for the file, or negative. */
static int open_file(struct log_writer *writer, const char *path, int provided,
                     struct shared_file **opened, struct problem *problem) {
    size_t size = strlen(path) + 1;
    struct shared_file *shared = memory_zalloc(writer->context->memory, sizeof *shared + size);
    if (!shared)
        return -ENOMEM;
    memcpy(shared->path, path, size);
    shared->writer = writer;
    shared->users = 1;
    shared->is_provided = provided >= 0;
    shared->replacement = IO_NO_DESCRIPTOR;
    int error = open_destination(shared, provided, problem);
    if (!error && !add_file(writer, shared))
        error = -ENOMEM;
    if (error)
        memory_free(writer->context->memory, shared);
    *opened = error ? NULL : shared;
    return error;
}

static int offer_replacement(struct shared_file *shared, int descriptor) {
    if (shared->file.syslog)
        return -ENOENT;
    int copy = descriptor_duplicate(descriptor);
    if (copy < 0)
        return copy;
    atomic_store(&shared->is_provided, true);
    int untaken = atomic_exchange(&shared->replacement, copy);
    if (untaken != IO_NO_DESCRIPTOR)
        file_close(untaken);
    atomic_store(&shared->writer->has_replacements, true);
    wakeup_signal(&shared->writer->wakeup);
    return 0;
}

int log_writer_replace(void *state, const char *path, int descriptor) {
    struct log_writer *writer = state;
    struct shared_file *shared = writer->is_started ? join_file(writer, text_of(path)) : NULL;
    if (!shared)
        return -ENOENT;
    int error = offer_replacement(shared, descriptor);
    leave_file(shared);
    return error;
}

int log_writer_attach(struct log_writer *writer, struct snapshot *snapshot,
                      struct log_target *target, struct problem *problem) {
    int provided = is_syslog(target->path)
                       ? IO_NO_DESCRIPTOR
                       : provider_find_descriptor(snapshot->draft, EDGE_RESOURCE_LOG, target->path);
    struct shared_file *shared = join_file(writer, text_of(target->path));
    bool is_open = shared != NULL;
    int error = is_open ? 0 : open_file(writer, target->path, provided, &shared, problem);
    if (error || !arena_on_release(&snapshot->arena, leave_file, shared))
        return error ? error : -ENOMEM;
    target->file = &shared->file;
    return is_open && provided >= 0 ? offer_replacement(shared, provided) : 0;
}

int log_writer_start(struct log_writer *writer) {
    table_init(&writer->files_by_path, writer->context->memory, 0);
    writer->queue = writer->taken = buffer_growing(NULL, 0, writer->context->memory, MOST_QUEUED);
    list_init(&writer->new_files);
    list_init(&writer->files);
    list_init(&writer->waiting);
    if (!mutex_init(&writer->lock))
        return -ENOMEM;
    int error = wakeup_open(&writer->wakeup);
    if (!error && (error = thread_start(&writer->thread, run, writer)) != 0)
        wakeup_close(&writer->wakeup);
    if (error)
        mutex_destroy(&writer->lock);
    writer->is_started = !error;
    return error;
}

bool log_writer_is_finishing(void *state) {
    struct log_writer *writer = state;
    if (!writer->is_started)
        return false;
    uint64_t now = system_now(NULL);
    mutex_lock(&writer->lock);
    writer->close_by = writer->close_by ? writer->close_by : now + CLOSE_TIMEOUT;
    bool is_finishing = writer->has_unwritten && now < writer->close_by;
    mutex_unlock(&writer->lock);
    return is_finishing;
}

void log_writer_stop(void *state) {
    struct log_writer *writer = state;
    if (!writer->is_started)
        return;
    atomic_store(&writer->must_stop, true);
    wakeup_signal(&writer->wakeup);
    thread_join(&writer->thread);
    table_release(&writer->files_by_path);
    buffer_release(&writer->queue);
    buffer_release(&writer->taken);
    wakeup_close(&writer->wakeup);
    mutex_destroy(&writer->lock);
}
