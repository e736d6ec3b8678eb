/*
 * The thread that writes access logs, so that no worker waits for a file. It belongs to the server,
 * and its files are keyed by path, so they outlive a snapshot.
 */
#pragma once

#include "config/snapshot.h"
#include "io/thread.h"
#include "modules/logs/named_files.h"

/* A log file as a snapshot names it. There is one target for each distinct path. */
struct log_target {
    const char *path; /* Empty for standard error. */
    const edge_origin *origin;
    struct log_file *file; /* Belongs to the server, and is set before the snapshot serves. */
};

/* A batch is a run of these, unaligned, each followed by its line. */
struct line_header {
    struct log_file *file; /* If NULL, the line is an entry for named_files_add(). */
    size_t length;
};

/* The module's state for a server. */
struct log_writer {
    const struct module_context *context;
    _Atomic bool is_started; /* The thread starts when some scope first has a log. */
    _Atomic bool must_reopen;
    struct thread thread;
    struct wakeup wakeup;
    _Atomic bool must_stop;
    _Atomic bool has_replacements;
    _Atomic uint64_t named_drops; /* Lines for files with variables, since the last report. */

    struct mutex lock; /* Guards this group, and is never held over a write. */
    struct buffer queue;
    struct table files_by_path;
    struct link new_files;
    bool has_unused_files;
    bool has_unwritten;
    uint64_t close_by; /* Zero until a polled server has begun to wait for the last lines. */

    /* Only the writer's thread uses these. */
    struct link files;
    struct buffer taken;
    struct named_files named;
    struct link waiting;
    uint64_t next_report;
    bool may_have_drops;
};

/* Starts the thread. Returns zero or a negated errno value. */
MUST_USE int log_writer_start(struct log_writer *writer);
/*
 * Opens a target's file until its last snapshot is released. Returns zero or a negated errno value,
 * and for syslog also sets `problem`.
 */
MUST_USE int log_writer_attach(struct log_writer *writer, struct snapshot *snapshot,
                               struct log_target *target, struct problem *problem);

/* `file` is NULL for a path with variables. Any thread may call this. */
void log_writer_count_drop(struct log_writer *writer, struct log_file *file);
/* Copies the batch, or counts its lines as dropped. It never waits for a file. */
void log_writer_submit(struct log_writer *writer, struct text batch);

/* The module's functions; config/module.h describes them. */
int log_writer_replace(void *state, const char *path, int descriptor);
void log_writer_reopen(void *state);
bool log_writer_is_finishing(void *state);
void log_writer_stop(void *state); /* Writes what has been submitted first. */
