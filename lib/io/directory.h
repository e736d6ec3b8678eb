/* Reading a directory that is served. It waits for the disk, so it is never for a worker. */
#pragma once

#include "io/file.h"

enum entry_kind {
    ENTRY_DIRECTORY,
    ENTRY_FILE,
    ENTRY_OTHER
};

/* A symbolic link is described by its target, unless it has none or links are not followed. */
struct directory_entry {
    const char *name;
    uint64_t size;
    int64_t modified; /* Seconds since 1970. */
    enum entry_kind kind;
};

/* Returns zero to go on, or the negated errno value that reading is to end with. */
typedef int directory_visitor(void *user, const struct directory_entry *entry);

/*
 * Visits the entries whose names don't start with a dot. `checked` is NULL if links are followed.
 * Otherwise it is the directory that the path was found to lead to, and any other is -ELOOP.
 */
MUST_USE int directory_read(const char *path, const struct file_status *checked,
                            directory_visitor *visit, void *user);
