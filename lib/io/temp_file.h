/*
 * Temporary files, most of which have no name and so vanish when they are closed. Every call may
 * wait for the disk. Errors are negated errno values.
 */
#pragma once

#include "io/account.h"
#include "io/io.h"

/* Returns a descriptor. */
MUST_USE int temp_file_open(const char *folder);
/* Makes a file that does have a name. `path` holds the folder, and the name is appended to it. */
MUST_USE int temp_file_open_named(struct buffer *path);
void temp_file_remove(const char *path);
/*
 * Makes a hidden file in the folder of `path`, and writes its name. Missing folders are made, open
 * to those whom `mode` lets read.
 */
MUST_USE int temp_file_open_beside(const char *path, unsigned mode, struct buffer *name);
/* Renames such a file to `path`, with that mode. `modified` is in seconds since 1970, or zero. */
MUST_USE int temp_file_publish(int file, const char *name, const char *path, unsigned mode,
                               int64_t modified);
/* Writes all of the slices, which are in memory, or fails. */
MUST_USE int temp_file_write(int file, const struct slice *slices, size_t count, uint64_t offset);
/* Frees the blocks under a range, and says whether the file system could. */
MUST_USE bool temp_file_discard(int file, uint64_t offset, uint64_t length);

/* Appends the first of $TMPDIR, /var/tmp and /tmp that takes files, or else the last. */
void temp_folder_default(struct buffer *path);
/*
 * Makes the folder if only its last part is missing. If `user` isn't NULL, root gives that user
 * the folder too, unless it is in use or belongs to somebody else.
 */
void temp_folder_prepare(const char *folder, const struct account *user);
/* Returns zero if files can be made in the folder. */
MUST_USE int temp_folder_check(const char *folder);
/* The free bytes on the folder's file system, or zero if that is unknown. */
uint64_t temp_folder_room(const char *folder);
