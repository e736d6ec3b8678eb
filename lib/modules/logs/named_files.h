/* The access logs whose paths have variables. Only the writer's thread uses these. */
#pragma once

#include "modules/logs/log_file.h"

enum {
    MOST_OPEN_NAMED_FILES = 16
};

/* They stay open for one round of writing, so a file that is moved or removed needs no signal. */
struct named_files {
    struct log_file items[MOST_OPEN_NAMED_FILES];
    size_t count;
    uint64_t quiet_until;
};

/*
 * `entry` is a path, the root that has to exist or else nothing, and the line; the first two end in
 * a NUL. It must last until named_files_close().
 */
void named_files_add(struct named_files *files, struct text entry, const struct memory *memory,
                     const struct log *log);
void named_files_close(struct named_files *files);
