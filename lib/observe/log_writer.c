/* Taking the workers' batches, and dealing their lines out to the files. */
#include "observe/log_writer.h"

#include "io/error.h"
#include "io/system.h"
#include "io/thread.h"

#include <stdatomic.h>

/* About half a second of lines at a worker's full speed, or a minute at 1,000 requests a second. */
#define MOST_QUEUED (8 * MIB)
/* A queue that has grown past this, during a stall, is given back. */
#define LARGEST_KEPT_QUEUE (256 * KIB)
#define REPORT_INTERVAL (10 * SECOND)
/* How long a stop waits for the readers of pipes. */
#define PARTING_TIME SECOND

enum {
    /* For the full pipes that are too many to be waited on, and for the end of PARTING_TIME. */
    RETRY_MS = 250
};

struct log_writer {
    struct arena arena;
    const struct log *log;
    _Atomic bool *must_reopen;
    struct table files_by_path;
    VECTOR(struct log_file *) files;
    struct thread thread;
    struct bell bell;
    _Atomic bool must_stop;

    struct mutex lock; /* Guards `queue`, and is never held over a write. */
    struct buffer queue;

    /* The thread's own. */
    struct buffer taken;
    struct link waiting;
    uint64_t next_report;
    bool may_have_drops;
};

static bool refuse_target(const struct log_target *target, int error, struct report *report) {
    struct problem problem;
    problem_set(&problem, "can't write the access log \"%s\": %s", log_path_name(target->path),
                io_error(error).text);
    report_error(report, error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM, target->origin,
                 problem.message);
    return false;
}

void log_targets_check(const struct snapshot *snapshot, struct report *report) {
    for (size_t i = 0; i < snapshot->log_targets.count; i++) {
        int error = appender_check(snapshot->log_targets.items[i]->path);
        if (error)
            refuse_target(snapshot->log_targets.items[i], error, report);
    }
}

static struct text next_line(struct text *batch, struct log_file **file) {
    struct line_header header;
    memcpy(&header, batch->data, sizeof header);
    struct text line = text_head(text_skip(*batch, sizeof header), header.length);
    *batch = text_skip(*batch, sizeof header + header.length);
    *file = header.file;
    return line;
}

void log_writer_wake(struct log_writer *writer) {
    bell_ring(&writer->bell);
}

void log_writer_submit(struct log_writer *writer, struct text batch) {
    mutex_lock(&writer->lock);
    bool was_empty = writer->queue.length == 0;
    buffer_append(&writer->queue, batch);
    bool refused = writer->queue.failed;
    writer->queue.failed = false;
    mutex_unlock(&writer->lock);

    for (struct log_file *file; refused && batch.length;) {
        next_line(&batch, &file);
        log_file_count_drop(file);
    }
    if (was_empty)
        log_writer_wake(writer);
}

static void reopen_if_asked(struct log_writer *writer) {
    if (!atomic_exchange(writer->must_reopen, false))
        return;
    for (size_t i = 0; i < writer->files.count; i++)
        log_file_reopen(writer->files.items[i]);
}

static void take_queue(struct log_writer *writer) {
    mutex_lock(&writer->lock);
    struct buffer full = writer->queue;
    writer->queue = writer->taken;
    mutex_unlock(&writer->lock);
    writer->taken = full;
}

static void deal_lines(struct log_writer *writer) {
    for (struct text batch = buffer_text(&writer->taken); batch.length;) {
        struct log_file *file;
        struct text line = next_line(&batch, &file);
        log_file_add(file, line);
        if (!link_is_listed(&file->waiting))
            list_append(&writer->waiting, &file->waiting);
    }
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
    for (size_t i = 0; i < writer->files.count; i++)
        log_file_report(writer->files.items[i]);
    writer->may_have_drops = false;
    writer->next_report = system_now(NULL) + REPORT_INTERVAL;
}

static void write_lines(struct log_writer *writer) {
    /* In this order, so that a line made after a request to reopen goes to the new file. */
    take_queue(writer);
    reopen_if_asked(writer);
    deal_lines(writer);
    flush_files(writer);
    report_drops(writer);
}

static void wait_for_work(struct log_writer *writer) {
    struct appender full[MOST_AWAITED_APPENDERS];
    size_t count = 0;
    LIST_FOR_EACH (link, &writer->waiting)
        if (count < COUNT_OF(full))
            full[count++] = CONTAINER_OF(link, struct log_file, waiting)->appender;
    bell_wait(&writer->bell, full, count, count || writer->may_have_drops ? RETRY_MS : -1);
}

static void run(void *user) {
    struct log_writer *writer = user;
    while (!atomic_load(&writer->must_stop)) {
        wait_for_work(writer);
        write_lines(writer);
    }
    write_lines(writer);
    uint64_t deadline = system_now(NULL) + PARTING_TIME;
    while (!list_is_empty(&writer->waiting) && system_now(NULL) < deadline) {
        wait_for_work(writer);
        flush_files(writer);
    }
}

static void close_file(void *file) {
    log_file_close(file);
}

static int attach_file(struct log_writer *writer, struct log_target *target) {
    struct arena *arena = &writer->arena;
    target->file = table_find(&writer->files_by_path, text_of(target->path));
    if (target->file)
        return 0;
    struct text path = arena_copy(arena, text_of(target->path));
    struct log_file *file = target->file = ARENA_NEW(arena, struct log_file);
    int error =
        file && path.data ? log_file_open(file, path.data, arena->memory, writer->log) : -ENOMEM;
    if (error)
        return error;
    bool kept = arena_on_release(arena, close_file, file) &&
                VECTOR_PUSH(arena, &writer->files, file) &&
                table_put(&writer->files_by_path, path, file);
    return kept ? 0 : -ENOMEM;
}

static int open_writer(struct log_writer *writer, const struct memory *memory) {
    arena_init(&writer->arena, memory, SIZE_MAX);
    table_init(&writer->files_by_path, memory, 0);
    writer->queue = writer->taken = buffer_growing(NULL, 0, memory, MOST_QUEUED);
    list_init(&writer->waiting);
    if (!mutex_init(&writer->lock))
        return -ENOMEM;
    int error = bell_open(&writer->bell);
    if (error)
        mutex_destroy(&writer->lock);
    return error;
}

static void free_writer(struct log_writer *writer) {
    const struct memory *memory = writer->arena.memory;
    table_release(&writer->files_by_path);
    arena_release(&writer->arena);
    buffer_release(&writer->queue);
    buffer_release(&writer->taken);
    bell_close(&writer->bell);
    mutex_destroy(&writer->lock);
    memory_free(memory, writer);
}

static bool begin_writing(struct log_writer *writer, struct snapshot *snapshot,
                          struct report *report) {
    struct log_target **targets = snapshot->log_targets.items;
    for (size_t i = 0; i < snapshot->log_targets.count; i++) {
        int error = attach_file(writer, targets[i]);
        if (error)
            return refuse_target(targets[i], error, report);
    }
    int error = thread_start(&writer->thread, run, writer);
    return !error || refuse_target(targets[0], error, report);
}

struct log_writer *log_writer_start(struct snapshot *snapshot, const struct log *log,
                                    _Atomic bool *must_reopen, struct report *report) {
    const struct memory *memory = snapshot->arena.memory;
    struct log_writer *writer = memory_zalloc(memory, sizeof *writer);
    int error = writer ? open_writer(writer, memory) : -ENOMEM;
    if (error) {
        refuse_target(snapshot->log_targets.items[0], error, report);
        memory_free(memory, writer);
        return NULL;
    }
    writer->log = log;
    writer->must_reopen = must_reopen;
    if (begin_writing(writer, snapshot, report))
        return writer;
    free_writer(writer);
    return NULL;
}

void log_writer_stop(struct log_writer *writer) {
    if (!writer)
        return;
    atomic_store(&writer->must_stop, true);
    log_writer_wake(writer);
    thread_join(&writer->thread);
    free_writer(writer);
}
