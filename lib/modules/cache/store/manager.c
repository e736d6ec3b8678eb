/*
 * The thread that looks after a store's folder. It lists the files at the start, removes those of
 * removed and inactive entries, and carries purges through to the entries that nobody asks for.
 */
#include "modules/cache/store/disk.h"

#include "io/named_file.h"
#include "io/system.h"
#include "modules/cache/store/private.h"

#include <stdio.h>

enum {
    BUCKETS_PER_STEP = 256,
    LONGEST_REST_SECONDS = 60,
    /* Sweeping reads every file's head, so a larger cache collects its purges for longer. */
    ENTRIES_PER_SECOND_OF_DELAY = 1000,
};

struct manager {
    struct store *store;
    size_t unloaded;
    size_t folder; /* The one that is being listed. */
    uint64_t next_pass;
    uint64_t next_look; /* At whether the folder is still there. */
    uint64_t purged_at; /* When the oldest purge that awaits a sweep was noticed, or zero. */

    /* A pass goes through the whole index, a few buckets at a time. */
    bool is_passing;
    size_t bucket;
    uint64_t sweeps_to; /* The stamp up to which the pass applies purges, or zero. */
    bool is_sweep_incomplete;
};

static uint32_t wall_seconds(void) {
    return (uint32_t)(system_wall_time(NULL) / SECOND);
}

static bool add_file(struct store *store, const struct entry_file *file) {
    mutex_lock(&store->lock);
    uint64_t checked = MAX(file->id.stamp, store->purges.swept);
    bool is_wanted = checked >= store->purges.lost && file->id.stamp <= store->stamp;
    struct cache_entry *entry =
        is_wanted ? entry_add(store, &file->id, file->blocks, wall_seconds()) : NULL;
    if (entry) {
        entry->has_file = true;
        entry->checked = checked;
    }
    store_trim(store);
    mutex_unlock(&store->lock);
    return entry != NULL;
}

/* Nothing is written to a folder until it has been listed, so every draft in it is an old one. */
static void visit(void *user, const char *name) {
    const struct manager *self = user;
    struct entry_file file;
    enum file_kind kind = entry_name_read(text_of(name), self->store->disk.volume, &file);
    if (kind == FILE_FOREIGN || (kind == FILE_ENTRY && folder_of(file.id.key) == self->folder &&
                                 add_file(self->store, &file)))
        return;
    struct path path;
    path_of_folder(self->store, self->folder, &path);
    snprintf(path.text + path.name - 1, sizeof path.text - path.name, "/%s", name);
    if (!disk_is_lent(self->store))
        named_file_remove(path.text);
}

/* A folder that a request is waiting for goes first. */
static size_t choose_folder(struct store *store) {
    const struct disk *disk = &store->disk;
    size_t chosen = FOLDERS;
    mutex_lock(&store->lock);
    for (size_t i = 0; i < FOLDERS; i++)
        if (!disk->is_loaded[i] && (chosen == FOLDERS || disk->is_wanted[i]))
            chosen = i;
    mutex_unlock(&store->lock);
    return chosen;
}

static void load_folder(struct manager *self) {
    struct store *store = self->store;
    struct path path;
    self->folder = choose_folder(store);
    path_of_folder(store, self->folder, &path);
    int error = named_file_list(path.text, visit, self);
    bool is_missed = error && error != -ENOENT && error != -ENOTDIR;
    if (is_missed)
        disk_note_error(store, "list", &path, error);
    mutex_lock(&store->lock);
    /* Files that are not in the index would miss every purge, so none so far can be trusted. */
    if (is_missed) {
        store->purges.lost = store->purges.latest = ++store->stamp;
        store->disk.is_unsaved = true;
    }
    store->disk.is_loaded[self->folder] = true;
    waiters_wake_all(&store->disk.waiters, NULL);
    mutex_unlock(&store->lock);
    self->unloaded--;
}

/* These two let go of the lock while they use the disk. An entry that they can't check goes. */
static void check_file(struct store *store, struct entry_file file) {
    struct cache_object *head;
    mutex_unlock(&store->lock);
    int error = entry_file_read_head(store, &file, &head);
    mutex_lock(&store->lock);
    struct cache_entry *entry = index_find_id(&store->index, &file.id);
    if (entry && !entry->object && error) {
        entry_remove(store, entry);
    } else if (entry && !entry->object) {
        entry_meet_purges(store, entry, &head->record);
    }
    object_release(head);
}

static void mark_file(struct store *store, struct cache_entry *entry) {
    struct entry_file file = file_of_entry(entry);
    entry->lacks_mark = false;
    mutex_unlock(&store->lock);
    int error = entry_file_mark_expired(store, &file);
    mutex_lock(&store->lock);
    entry = index_find_id(&store->index, &file.id);
    if (entry && error)
        entry_remove(store, entry);
}

/* Returns whether the entry needed nothing. Otherwise its bucket may have changed. */
static bool tend(struct manager *self, struct cache_entry *entry, uint32_t now) {
    struct store *store = self->store;
    bool lacks_mark = self->sweeps_to && entry->lacks_mark;
    if (entry_is_inactive(store, entry, now) || entry->checked < store->purges.lost) {
        entry_remove(store, entry);
    } else if (entry->checked < self->sweeps_to && entry->object) {
        entry_meet_purges(store, entry, &entry->object->record);
    } else if (entry->checked < self->sweeps_to) {
        check_file(store, file_of_entry(entry));
    } else if (lacks_mark && entry->has_file && !entry->is_being_written) {
        mark_file(store, entry);
    } else {
        self->is_sweep_incomplete |= lacks_mark && entry->is_being_written;
        return true;
    }
    return false;
}

static void end_pass(struct manager *self) {
    struct store *store = self->store;
    self->is_passing = false;
    if (!self->sweeps_to || self->is_sweep_incomplete)
        return;
    /* The state may say that the purges are done only once their files have gone. */
    disk_flush(store);
    mutex_lock(&store->lock);
    purge_log_retire(&store->purges, self->sweeps_to);
    store->disk.is_unsaved = true;
    mutex_unlock(&store->lock);
}

static void continue_pass(struct manager *self) {
    struct store *store = self->store;
    uint32_t now = wall_seconds();
    mutex_lock(&store->lock);
    for (size_t end = self->bucket + BUCKETS_PER_STEP;
         self->bucket < MIN(end, store->index.capacity); self->bucket++)
        for (struct cache_entry *entry = store->index.buckets[self->bucket]; entry;)
            entry = tend(self, entry, now) ? entry->next : store->index.buckets[self->bucket];
    bool is_over = self->bucket >= store->index.capacity;
    mutex_unlock(&store->lock);
    if (is_over)
        end_pass(self);
}

/* These run under the lock. */

static uint64_t sweep_time(struct manager *self, uint64_t now) {
    const struct store *store = self->store;
    if (store->purges.latest <= store->purges.swept)
        return NEVER;
    self->purged_at = self->purged_at ? self->purged_at : now;
    bool is_urgent = store->purges.bytes > PURGE_LOG_BYTES / 4;
    return self->purged_at + SECOND +
           (is_urgent ? 0 : store->index.count / ENTRIES_PER_SECOND_OF_DELAY * SECOND);
}

static void begin_pass(struct manager *self, uint64_t now) {
    struct store *store = self->store;
    uint32_t rest = MIN(MAX(store->limits.inactive_seconds / 10, 1), LONGEST_REST_SECONDS);
    bool sweeps = now >= sweep_time(self, now);
    self->is_passing = true;
    self->bucket = 0;
    self->is_sweep_incomplete = false;
    self->sweeps_to = sweeps ? store_settled_stamp(store) : 0;
    self->purged_at = sweeps ? 0 : self->purged_at;
    self->next_pass = now + rest * SECOND;
    store->disk.is_unsaved = store->disk.is_unsaved || store->disk.lacks_state;
}

static bool wait_for_work(struct manager *self) {
    struct disk *disk = &self->store->disk;
    mutex_lock(&self->store->lock);
    while (!disk->is_closing && !self->unloaded && !self->is_passing) {
        uint64_t now = system_now(NULL);
        uint64_t due = MIN(self->next_pass, sweep_time(self, now));
        if (now >= due)
            begin_pass(self, now);
        else if (((disk->doomed || disk->is_unsaved) && !disk_is_lent(self->store)) ||
                 now >= self->next_look)
            break;
        else
            condition_wait_for(&disk->has_work, &self->store->lock,
                               MIN(due, self->next_look) - now);
    }
    bool goes_on = !disk->is_closing;
    mutex_unlock(&self->store->lock);
    return goes_on;
}

void disk_manage(void *store) {
    struct manager self = {.store = store, .unloaded = FOLDERS};
    while (wait_for_work(&self)) {
        if (system_now(NULL) >= self.next_look) {
            self.next_look = system_now(NULL) + SECOND;
            disk_follow_deletion(store);
        }
        disk_flush(store);
        if (self.is_passing && !self.bucket)
            disk_make_room(store, 0);
        if (self.unloaded)
            load_folder(&self);
        else if (self.is_passing)
            continue_pass(&self);
    }
}
