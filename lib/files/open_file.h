/* What one lookup found: an open file, a directory or an error. Its block owns the contents. */
#pragma once

#include "base/list.h"
#include "http/date.h"
#include "io/file.h"

struct open_file {
    struct block block;
    const struct memory *memory;
    int error; /* Zero, or a negated errno value. */
    struct file_status status;
    const char *content;         /* NULL, or the whole file, which then has no descriptor. */
    struct block *content_owner; /* Keeps a borrowed `content` alive; may be NULL. */

    /* Made once for all the responses that use the file. */
    struct text etag;
    struct text last_modified;
    char etag_storage[sizeof "\"-\"" + 2 * 16];
    char date_storage[HTTP_DATE_LENGTH];

    /* A range that was in the page cache a moment ago, and so isn't asked about again. */
    uint64_t warm_start, warm_end, warm_until;

    /* A small file's latest whole read, and the cache's last sequence number at that time. */
    struct slice shared_read;
    uint64_t read_sequence;

    struct link recency;
    uint64_t opened_at;
    uint64_t used_at;

    /* When the latest check began, as a time and as the cache's last sequence number. */
    uint64_t checked_at;
    uint64_t checked_sequence;
    bool is_settled; /* The file is old enough that any later write changes its time stamp. */
    struct open_job *reopening; /* The latest job that checks the file on a thread, or NULL. */

    struct file_name name;
    struct text key; /* The name in full, link policy included. */
    char key_storage[];
};

enum {
    FILE_KEY_SIZE = LONGEST_FILE_PATH + 8
};

/* A key starts with the path and a NUL. Here and below, the path in `rules` is ignored. */
void file_key_write(struct text path, const struct file_name *rules, struct buffer *key);

/* Creates a file that has yet to be looked up. The caller holds the only reference. */
MUST_USE struct open_file *open_file_new(const struct memory *memory, struct text key,
                                         const struct file_name *rules);
/* Records the outcome of a lookup that was given the file's `name` and `status`. */
void open_file_settle(struct open_file *file, int error, uint64_t now);

/* Replaces a lookup, for a file in the host's memory. Absent `content` means a directory. */
void open_file_borrow(struct open_file *file, struct block *content_owner, struct text content,
                      int64_t modified, uint64_t hash);

/* Reads the file into memory and closes its unused descriptor, unless the read would block. */
void open_file_load(struct open_file *file);

static inline bool open_file_has_descriptor(const struct open_file *file) {
    return !file->error && file->status.descriptor != IO_NO_DESCRIPTOR;
}

static inline bool open_file_is_regular(const struct open_file *file) {
    return file->content || open_file_has_descriptor(file);
}

static inline bool open_file_is_directory(const struct open_file *file) {
    return !file->error && !open_file_is_regular(file);
}

/* Whether the error is the path's, as opposed to a passing shortage or a failing disk. */
bool open_file_error_is_lasting(const struct open_file *file);
/* The HTTP status for a lookup that gave no regular file. */
int open_file_failure_status(const struct open_file *file);
