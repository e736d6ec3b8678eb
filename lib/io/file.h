/*
 * Files that are served. Each call that may wait for a disk has an _at_once form for workers, which
 * gives IO_AGAIN unless the kernel has the answer cached. Errors are negated errno values.
 */
#pragma once

#include "io/io.h"

enum link_policy {
    LINKS_FOLLOWED,
    LINKS_REFUSED,
    LINKS_OF_SAME_OWNER
};

struct file_name {
    const char *path;
    enum link_policy links;
    size_t trusted; /* Links in this many leading bytes are followed regardless. */
    /* This many final bytes may be a client's. They must be spelled as the file system has them. */
    size_t requested;
};

/* An impossible device, for files in the host's memory. Their contents' hash is their inode. */
#define MEMORY_DEVICE UINT64_MAX

struct file_status {
    int descriptor;     /* IO_NO_DESCRIPTOR for a directory. */
    bool is_executable; /* The owner may execute it. */
    bool is_unreadable; /* Set with EACCES, if a regular file is there. */
    uint64_t size;
    int64_t modified; /* Seconds since 1970. */
    uint64_t changed; /* Nanoseconds; any write moves it. */
    uint64_t device, inode;
};

enum {
    LONGEST_FILE_PATH = 4095
};

/* Opens a regular file, or finds a directory. Anything else is -ENXIO, and a refused link -ELOOP.
 */
MUST_USE int file_open(const struct file_name *name, struct file_status *status);
MUST_USE int file_open_at_once(const struct file_name *name, struct file_status *status);
/* Describes a file more cheaply than opening it does. `status` gets no descriptor. */
MUST_USE int file_stat_at_once(const struct file_name *name, struct file_status *status);
void file_close(int descriptor);
/* Describes a regular file, which need not be readable. Any other kind of file gives -ENXIO. */
MUST_USE int file_inspect(const char *path, struct file_status *status);
/* Writes a path with its symbolic links resolved, as a C string. */
MUST_USE int file_resolve(const char *path, char resolved[LONGEST_FILE_PATH + 1]);

MUST_USE ptrdiff_t file_read(int descriptor, char *bytes, size_t size, uint64_t offset);
MUST_USE ptrdiff_t file_read_at_once(int descriptor, char *bytes, size_t size, uint64_t offset);
/* Checks only the range's two ends. Being wrong about the middle costs one disk read. */
bool file_is_in_memory(int descriptor, uint64_t offset, size_t length);

/* How many descriptors the process may have open. */
size_t file_descriptor_limit(void);
