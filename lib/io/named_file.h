/*
 * Files that the server makes, replaces and removes by name. No call follows a symbolic link in a
 * path's last part. Unless it says otherwise, each may wait for the disk, and returns zero or a
 * negated errno value.
 */
#pragma once

#include "io/io.h"

/* These three return a descriptor that can be read and written. */
MUST_USE int named_file_create(const char *path); /* It empties a file that is there. */
MUST_USE int named_file_open(const char *path);
/* Gives -EBUSY if another descriptor has the lock, which lasts until it is closed. */
MUST_USE int named_file_lock(const char *path);

MUST_USE int named_file_truncate(int file, uint64_t length);
MUST_USE int named_file_rename(const char *from, const char *to);
int named_file_remove(const char *path);
int named_file_list(const char *folder, void (*visit)(void *user, const char *name), void *user);

/* As `changed` in struct file_status, or zero on failure. An open file's inode is in memory. */
uint64_t named_file_changed(int file);
