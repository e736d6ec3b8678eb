/*
 * A folder of secrets, whose files are replaced whole or not at all. No file in it is reached
 * through a symbolic link. The calls wait for the disk, and return zero or a negated errno value.
 */
#pragma once

#include "base/buffer.h"

#define FOLDER_LOCK_FILE "lock"
/* One name is enough, since there is one writer at a time. */
#define FOLDER_UNFINISHED_FILE "unfinished"

struct folder {
    int descriptor;
    int lock;
    int provided; /* Negative, or a borrowed descriptor for a user who can't follow the path. */
};

#define FOLDER_PROVIDED(descriptor) ((struct folder){-1, -1, descriptor})

enum folder_use {
    FOLDER_READING,
    /* Makes what is missing, and locks other writers out, or fails with -EBUSY. */
    FOLDER_WRITING,
};

/* Opens the folder `name` in `parent`. `folder` starts closed, and is always safe to close. */
MUST_USE int folder_open(struct folder *folder, const char *parent, const char *name,
                         enum folder_use use);
/* Duplicates `provided` if this process can't follow the folder's path; else it is negative. */
MUST_USE int folder_keep_if_barred(const char *parent, const char *name, int provided);
void folder_close(struct folder *folder);

MUST_USE int folder_read(const struct folder *folder, const char *name, struct buffer *contents);
/* Once this has succeeded, the file survives a power cut. */
MUST_USE int folder_write(const struct folder *folder, const char *name, struct text contents);
void folder_remove(const struct folder *folder, const char *name);
int folder_list(const struct folder *folder, void (*visit)(void *user, const char *name),
                void *user);

/*
 * For root. Gives a user the folder, made if need be, and each one beside it that has been written
 * to in this way, with their files; and `parent`, if it holds nothing else. It follows no link of
 * that user's and none inside `parent`, and skips files that have other names. Returns the folder's
 * descriptor.
 */
MUST_USE int folder_hand_over(const char *parent, const char *name, uint32_t user, uint32_t group);

/* Appends /var/lib for root, else the user's XDG state folder, or %LOCALAPPDATA%. False if none. */
MUST_USE bool folder_for_state(struct buffer *path);
