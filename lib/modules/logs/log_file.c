/* Writing whole lines to a file that may be slow, full or renamed. */
#include "modules/logs/log_file.h"

#include "io/error.h"

#include <stdatomic.h>

/* This holds tens of thousands of lines, for a pipe whose reader pauses. */
#define MOST_BACKLOG (4 * MIB)
/* Larger writes cost no less for each byte. */
#define WRITE_BYTES (64 * KIB)

static void init(struct log_file *file, const char *path, const struct memory *memory,
                 const struct log *log) {
    *file = (struct log_file){
        .path = path, .log = log, .backlog = buffer_growing(NULL, 0, memory, MOST_BACKLOG)};
}

int log_file_open(struct log_file *file, const char *path, int descriptor,
                  const struct memory *memory, const struct log *log) {
    init(file, path, memory, log);
    return appender_adopt(&file->appender, descriptor);
}

bool log_file_open_syslog(struct log_file *file, const char *path, const struct memory *memory,
                          const struct log *log, struct problem *problem) {
    init(file, path, memory, log);
    file->syslog = syslog_open(path, memory, problem);
    return file->syslog != NULL;
}

void log_file_count_drop(struct log_file *file) {
    atomic_fetch_add_explicit(&file->dropped, 1, memory_order_relaxed);
}

void log_file_report(struct log_file *file) {
    uint64_t dropped = atomic_load_explicit(&file->dropped, memory_order_relaxed);
    if (dropped == file->reported)
        return;
    log_write(file->log, EDGE_LOG_ERROR, "access log \"%s\": lines dropped: %ju (%s)",
              log_path_name(file->path), (uintmax_t)(dropped - file->reported),
              file->error ? io_error(file->error).text : "they came faster than it took them");
    file->reported = dropped;
    file->error = 0;
}

/* Drops the backlog's lines, all but its first `kept` bytes. */
static void drop_after(struct log_file *file, size_t kept) {
    for (struct text rest = text_skip(buffer_text(&file->backlog), kept); rest.length;) {
        text_split(&rest, '\n');
        log_file_count_drop(file);
    }
    file->backlog.length = kept;
}

void log_file_close(struct log_file *file) {
    drop_after(file, 0);
    log_file_report(file);
    buffer_release(&file->backlog);
    if (file->syslog)
        syslog_close(file->syslog);
    else
        appender_close(&file->appender);
}

void log_file_reopen(struct log_file *file) {
    if (file->path[0] && file->appender.is_regular && !appender_is_at(&file->appender, file->path))
        log_file_replace(file, appender_open_descriptor(file->path, NULL));
}

void log_file_replace(struct log_file *file, int descriptor) {
    struct appender fresh;
    int error = appender_adopt(&fresh, descriptor);
    if (error) {
        log_write(file->log, EDGE_LOG_ERROR, "can't reopen the access log \"%s\": %s", file->path,
                  io_error(error).text);
        return;
    }
    if (appenders_share_a_file(&fresh, &file->appender)) {
        appender_close(&fresh);
        return;
    }
    /* The rest of a line must not start the new file. */
    if (file->begun)
        drop_after(file, 0);
    file->begun = 0;
    appender_close(&file->appender);
    file->appender = fresh;
}

static void forget_written(struct log_file *file, size_t count) {
    struct buffer *backlog = &file->backlog;
    if (count == 0)
        return;
    size_t last_break = text_find_last(text_head(buffer_text(backlog), count), '\n');
    file->begun = last_break < count ? count - last_break - 1 : file->begun + count;
    backlog->length -= count;
    memmove(backlog->data, backlog->data + count, backlog->length);
}

/* A partly written line is truncated away, or else finished when the file next accepts bytes. */
static void give_up(struct log_file *file, int error) {
    if (file->begun && appender_take_back(&file->appender, file->begun))
        file->begun = 0;
    file->error = error;
    drop_after(file, file->begun ? text_find(buffer_text(&file->backlog), '\n') + 1 : 0);
}

/* Returns as appender_write() does. A syslog server gets one line at a time. */
static ptrdiff_t write_some(const struct log_file *file, struct text lines) {
    if (!file->syslog)
        return appender_write(&file->appender, lines);
    size_t length = text_find(lines, '\n');
    int error = syslog_send_line(file->syslog, text_head(lines, length));
    return error ? error : (ptrdiff_t)length + 1;
}

void log_file_flush(struct log_file *file) {
    struct text rest = buffer_text(&file->backlog);
    ptrdiff_t result = 0;
    while (rest.length && (result = write_some(file, rest)) > 0)
        rest = text_skip(rest, (size_t)result);
    forget_written(file, file->backlog.length - rest.length);
    file->is_full = rest.length && result == 0;
    if (result < 0)
        give_up(file, (int)result);
    if (!file->backlog.length)
        buffer_release(&file->backlog);
}

void log_file_add(struct log_file *file, struct text line) {
    if (file->backlog.length >= WRITE_BYTES && !file->is_full)
        log_file_flush(file);
    buffer_append(&file->backlog, line);
    if (file->backlog.failed)
        log_file_count_drop(file);
    file->backlog.failed = false;
}
