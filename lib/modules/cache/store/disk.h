/*
 * A store's folder. Unless its comment says otherwise, a function waits for the disk, and so is for
 * the file threads, the store's manager, or a thread that is reloading.
 */
#pragma once

#include "io/account.h"
#include "io/file.h"
#include "modules/cache/store/store.h"

/* Makes the folders for a cache, and gives them to `user` unless that is NULL. */
void disk_prepare(const char *folder, const struct account *user);
/* Only notes the path. */
MUST_USE bool disk_set_folder(struct store *store, const char *folder);
/*
 * Locks the folder, reads its state and starts the manager, if that hasn't been tried. Returns zero
 * or a negated errno value, after which the store has only memory.
 */
MUST_USE int disk_open(struct store *store);
bool disk_has_failed(const struct store *store);
void disk_close(struct store *store);
/* Leaves the folder to a successor, or takes it back. Meanwhile no entry's file is changed. */
void disk_lend(struct store *store, bool lends);
bool disk_is_lent(const struct store *store);

/*
 * Notes the time up to which a fleet's purges have been carried out, to be saved after those
 * purges. Reading gives what was last noted, perhaps by an earlier run, or zero. Neither waits.
 */
void disk_note_progress(struct store *store, uint64_t time);
uint64_t disk_read_progress(struct store *store);

/*
 * Keeps purges that a fleet's store has yet to get, for a later run. Both work on a lent folder
 * too, since a server that has been replaced still has its own to hand on.
 */
MUST_USE bool disk_save_unsent(struct store *store, struct text purges);
/* Appends them to `out` and removes their file. If they don't fit, `out` fails. */
void disk_take_unsent(struct store *store, struct buffer *out);

/* Removes the files of removed entries, and saves the purges. */
void disk_flush(struct store *store);
/* If somebody has deleted the state file, empties the store too, and sets the folder up again. */
void disk_follow_deletion(struct store *store);
/* Evicts until the file system has its `min_free` and these bytes, and says whether it then has. */
bool disk_make_room(struct store *store, uint64_t bytes);

/*
 * Reads and checks an entry's file. Returns zero or a negated errno value, which is -EBADMSG for
 * damage. A worker passes `at_once`, and gets IO_AGAIN in place of a wait.
 */
MUST_USE int entry_file_read(struct store *store, const struct entry_file *file, bool at_once,
                             struct cache_object **object);
/* Whether that error is the file's own, as opposed to a passing shortage. */
bool entry_file_is_bad(int error);
/* Whether the object's open file is as it was when it was checked. This doesn't wait. */
bool entry_file_is_intact(const struct cache_object *object);

enum {
    MOST_WRITTEN_CHUNKS = 16
};

/* A file that is being written. It gets its name only once it is whole. */
struct file_draft {
    int file; /* IO_NO_DESCRIPTOR until the first write. */
    uint64_t stamp;
    uint64_t key;
    uint64_t length;
};

/* These return zero or a negated errno value, having logged it. */
MUST_USE int file_draft_append(struct store *store, struct file_draft *draft,
                               const struct slice *slices, size_t count);
/* Adds the head, and names the file. -ECANCELED if the object's entry has gone. */
MUST_USE int file_draft_finish(struct store *store, struct file_draft *draft,
                               const struct cache_object *object);
/* Leaves the descriptor open. */
void file_draft_discard(struct store *store, const struct file_draft *draft);
MUST_USE int entry_file_rewrite_head(struct store *store, const struct entry_file *file,
                                     const struct cache_object *object);

/* For the manager. */

struct path {
    char text[LONGEST_FILE_PATH + 1];
    size_t name; /* Where its last part starts. */
};

void path_of_folder(const struct store *store, size_t folder, struct path *path);
void path_of_entry(const struct store *store, const struct entry_file *file, struct path *path);
void path_of_draft(const struct store *store, const struct file_draft *draft, struct path *path);

enum file_kind {
    FILE_FOREIGN,
    FILE_LEFT_OVER, /* An unfinished file of ours, or one of a discarded cache. */
    FILE_ENTRY
};

enum file_kind entry_name_read(struct text name, uint32_t volume, struct entry_file *file);
/* The object has no body. */
MUST_USE int entry_file_read_head(struct store *store, const struct entry_file *file,
                                  struct cache_object **object);
MUST_USE int entry_file_mark_expired(struct store *store, const struct entry_file *file);
/* Counts and logs a negated errno value, and returns it. */
int disk_note_error(struct store *store, const char *verb, const struct path *path, int error);
void disk_manage(void *store);
