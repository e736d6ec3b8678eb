/* A store's folder: its paths, its lock, and the state file that holds its secret and its purges.
 */
#include "modules/cache/store/disk.h"

#include "base/cursor.h"
#include "io/blocking.h"
#include "io/error.h"
#include "io/named_file.h"
#include "io/system.h"
#include "io/temp_file.h"
#include "modules/cache/store/private.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#define OWN_FOLDER "/edge-cache"
#define STATE_MAGIC TEXT("libedge cache 1\n")
#define LARGEST_UNSENT (16 * MIB)
#define LARGEST_STATE (4 * PURGE_LOG_BYTES)

enum {
    LONGEST_NAME = 100,
    ROOM_ATTEMPTS = 8
};

static struct path path_in(const char *folder, const char *name) {
    struct path path = {.name = strlen(folder) + 1};
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

void disk_prepare(const char *folder, const struct account *user) {
    temp_folder_prepare(folder, user);
    temp_folder_prepare(path_in(folder, &OWN_FOLDER[1]).text, user);
}

bool disk_set_folder(struct store *store, const char *folder) {
    size_t size = strlen(folder) + sizeof OWN_FOLDER;
    store->disk.root = memory_alloc(store->memory, size);
    if (store->disk.root)
        snprintf(store->disk.root, size, "%s" OWN_FOLDER, folder);
    return store->disk.root != NULL;
}

static struct buffer begin_path(const struct store *store, size_t folder, struct path *path) {
    struct buffer out = buffer_over(path->text, sizeof path->text);
    buffer_append(&out, text_of(store->disk.root));
    buffer_append_byte(&out, '/');
    buffer_append_hex(&out, (struct text){&(char){(char)folder}, 1});
    path->name = out.length + 1;
    return out;
}

/* disk_open() has made sure that every path fits. */
static void end_path(struct buffer *out, const uint64_t *numbers, size_t count,
                     struct text ending) {
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(out, i ? '-' : '/');
        buffer_append_hex_number(out, numbers[i]);
    }
    buffer_append(out, ending);
    buffer_append_byte(out, '\0');
}

void path_of_folder(const struct store *store, size_t folder, struct path *path) {
    struct buffer out = begin_path(store, folder, path);
    end_path(&out, NULL, 0, TEXT(""));
}

void path_of_entry(const struct store *store, const struct entry_file *file, struct path *path) {
    const uint64_t numbers[] = {store->disk.volume, file->id.key, file->id.variant, file->id.stamp,
                                file->blocks};
    struct buffer out = begin_path(store, folder_of(file->id.key), path);
    end_path(&out, numbers, COUNT_OF(numbers), TEXT(".edge"));
}

void path_of_draft(const struct store *store, const struct file_draft *draft, struct path *path) {
    const uint64_t numbers[] = {store->disk.volume, draft->stamp};
    struct buffer out = begin_path(store, folder_of(draft->key), path);
    end_path(&out, numbers, COUNT_OF(numbers), TEXT(".edge"));
}

static bool is_lower_hex(int byte) {
    return ascii_is_digit(byte) || (byte >= 'a' && byte <= 'f');
}

enum file_kind entry_name_read(struct text name, uint32_t volume, struct entry_file *file) {
    uint64_t numbers[5] = {0};
    size_t count = 0;
    struct cursor cursor = cursor_of(name);
    do {
        struct text digits = cursor_take_while(&cursor, is_lower_hex);
        if (!digits.length || digits.length > 2 * sizeof *numbers || count == COUNT_OF(numbers) ||
            (digits.length > 1 && digits.data[0] == '0'))
            return FILE_FOREIGN;
        for (size_t i = 0; i < digits.length; i++)
            numbers[count] = numbers[count] << 4 | (uint64_t)ascii_hex_value(digits.data[i]);
        count++;
    } while (cursor_accept(&cursor, '-'));
    if (count < 2 || !text_equal(cursor.rest, TEXT(".edge")))
        return FILE_FOREIGN;
    *file = (struct entry_file){{numbers[1], numbers[2], numbers[3]}, (uint32_t)numbers[4], 0};
    bool is_entry = count == COUNT_OF(numbers) && numbers[0] == volume && numbers[4] <= UINT32_MAX;
    return is_entry ? FILE_ENTRY : FILE_LEFT_OVER;
}

/* Logs only at powers of two, so that a failing disk can't fill the log. */
int disk_note_error(struct store *store, const char *verb, const struct path *path, int error) {
    uint64_t count = atomic_fetch_add(&store->counts[CACHE_DISK_ERRORS], 1) + 1;
    if ((count & (count - 1)) == 0)
        log_write(store->log, EDGE_LOG_ERROR, "can't %s \"%s\": %s (the cache's error %" PRIu64 ")",
                  verb, path->text, error == -EBADMSG ? "it is damaged" : io_error(error).text,
                  count);
    return error;
}

static bool parse_state(struct store *store, struct text bytes) {
    struct text rest = text_head(bytes, bytes.length - MIN(bytes.length, sizeof(uint64_t)));
    struct cursor end = cursor_of(text_skip(bytes, rest.length));
    struct cursor cursor = cursor_of(rest);
    uint64_t sum, secret, run;
    if (!cursor_integer(&end, sizeof sum, &sum) || sum != checksum(rest, 0) ||
        !cursor_accept_text(&cursor, STATE_MAGIC) ||
        !cursor_integer(&cursor, sizeof secret, &secret) ||
        !cursor_integer(&cursor, sizeof run, &run) || run + 1 >= UINT64_MAX >> STAMP_BITS ||
        !purge_log_read(&store->purges, cursor.rest))
        return false;
    store->secret = secret;
    store->stamp = (run + 1) << STAMP_BITS;
    return true;
}

/* A new secret makes a new volume, and so discards every file. */
static int read_state(struct store *store) {
    struct buffer bytes = buffer_growing(NULL, 0, store->memory, LARGEST_STATE);
    struct path path = path_in(store->disk.root, "state");
    int error = blocking_read_file(path.text, &bytes);
    bool is_known = !error && parse_state(store, buffer_text(&bytes));
    buffer_release(&bytes);
    if (is_known || error_is_shortage(error))
        return error;
    if (error != -ENOENT)
        log_write(store->log, EDGE_LOG_WARNING,
                  "\"%s\" is damaged or of another version, so the cache starts empty", path.text);
    purge_log_release(&store->purges);
    purge_log_init(&store->purges, store->memory, store->secret);
    return system_random(NULL, &store->secret, sizeof store->secret) ? 0 : -EIO;
}

static int replace_file(const struct path *draft, const struct path *path, struct text bytes) {
    int file = named_file_create(draft->text);
    if (file < 0)
        return file;
    struct slice slice = slice_borrow(bytes);
    int error = temp_file_write(file, &slice, 1, 0);
    file_close(file);
    return error ? error : named_file_rename(draft->text, path->text);
}

static void load_progress(struct store *store) {
    char storage[2 * LONGEST_NUMBER];
    struct buffer digits = buffer_over(storage, sizeof storage);
    uint64_t time;
    if (blocking_read_file(path_in(store->disk.root, "fleet").text, &digits) == 0 &&
        text_to_number(buffer_text(&digits), &time))
        store->disk.fleet_progress = time;
}

/* If this fails, the earlier time stays, and the next start only repeats some purges. */
static void save_progress(struct store *store, uint64_t time) {
    char storage[LONGEST_NUMBER];
    struct path path = path_in(store->disk.root, "fleet");
    struct path draft = path_in(store->disk.root, "fleet.new");
    int error = replace_file(&draft, &path, number_text(storage, time));
    if (error)
        disk_note_error(store, "write", &path, error);
}

void disk_note_progress(struct store *store, uint64_t time) {
    mutex_lock(&store->lock);
    if (store->disk.is_open && time > store->disk.fleet_progress) {
        store->disk.fleet_progress = time;
        store->disk.is_unsaved = true;
        condition_wake_one(&store->disk.has_work);
    }
    mutex_unlock(&store->lock);
}

uint64_t disk_read_progress(struct store *store) {
    mutex_lock(&store->lock);
    uint64_t time = store->disk.fleet_progress;
    mutex_unlock(&store->lock);
    return time;
}

bool disk_save_unsent(struct store *store, struct text purges) {
    if (!store->disk.is_open)
        return false;
    struct buffer all = buffer_growing(NULL, 0, store->memory, LARGEST_UNSENT);
    struct path path = path_in(store->disk.root, "unsent");
    struct path draft = path_in(store->disk.root, "unsent.new");
    int error = blocking_read_file(path.text, &all);
    buffer_append(&all, purges);
    if (!error || error == -ENOENT)
        error = all.failed ? -EFBIG : replace_file(&draft, &path, buffer_text(&all));
    buffer_release(&all);
    if (error)
        disk_note_error(store, "write", &path, error);
    return !error;
}

void disk_take_unsent(struct store *store, struct buffer *out) {
    if (!store->disk.is_open)
        return;
    struct path path = path_in(store->disk.root, "unsent");
    int error = blocking_read_file(path.text, out);
    if (!error || error == -EFBIG)
        named_file_remove(path.text);
    else if (error != -ENOENT)
        disk_note_error(store, "read", &path, error);
}

/* If the purges can't be saved, the old state goes, and the next start discards the cache. */
static void save_state(struct store *store) {
    struct buffer bytes = buffer_growing(NULL, 0, store->memory, LARGEST_STATE);
    buffer_append(&bytes, STATE_MAGIC);
    buffer_append_integer(&bytes, sizeof store->secret, store->secret);
    mutex_lock(&store->lock);
    buffer_append_integer(&bytes, sizeof store->stamp, store->stamp >> STAMP_BITS);
    purge_log_write(&store->purges, &bytes);
    store->disk.is_unsaved = false;
    uint64_t progress = store->disk.fleet_progress;
    mutex_unlock(&store->lock);
    buffer_append_integer(&bytes, sizeof(uint64_t), checksum(buffer_text(&bytes), 0));
    struct path path = path_in(store->disk.root, "state");
    struct path draft = path_in(store->disk.root, "state.new");
    int error = bytes.failed ? -ENOMEM : 0;
    if (!error && !store->disk.has_stray_file)
        error = replace_file(&draft, &path, buffer_text(&bytes));
    buffer_release(&bytes);
    store->disk.lacks_state = error != 0;
    if (!error && progress)
        save_progress(store, progress);
    if (!error)
        return;
    named_file_remove(path.text);
    named_file_remove(draft.text);
    disk_note_error(store, "write", &path, error);
}

static int open_locked(struct store *store) {
    struct disk *disk = &store->disk;
    int error = read_state(store);
    if (error)
        return error;
    load_progress(store);
    disk->volume = (uint32_t)keyed_hash(TEXT("volume"), store->secret);
    save_state(store);
    disk->is_open = true;
    error = thread_start(&disk->manager, disk_manage, store);
    if (error)
        disk->is_open = false;
    return error;
}

int disk_open(struct store *store) {
    struct disk *disk = &store->disk;
    if (!disk->root || disk->was_tried)
        return 0;
    disk->was_tried = true;
    if (strlen(disk->root) + LONGEST_NAME > LONGEST_FILE_PATH)
        return -ENAMETOOLONG;
    disk->lock_file = named_file_lock(path_in(disk->root, "lock").text);
    if (disk->lock_file < 0)
        return disk->lock_file;
    int error = open_locked(store);
    if (error)
        file_close(disk->lock_file);
    return error;
}

bool disk_has_failed(const struct store *store) {
    return store->disk.was_tried && !store->disk.is_open;
}

static struct cache_entry *free_doomed(struct store *store, struct cache_entry *doomed) {
    struct cache_entry *next = doomed->next;
    memory_free(store->memory, doomed);
    return next;
}

void disk_close(struct store *store) {
    struct disk *disk = &store->disk;
    if (disk->is_open) {
        mutex_lock(&store->lock);
        disk->is_closing = true;
        condition_wake_one(&disk->has_work);
        mutex_unlock(&store->lock);
        thread_join(&disk->manager);
        disk->is_unsaved = disk->is_unsaved || disk->lacks_state;
        disk_flush(store);
        while (disk->doomed)
            disk->doomed = free_doomed(store, disk->doomed);
        if (disk->ownership == FOLDER_OURS)
            file_close(disk->lock_file);
    }
    memory_free(store->memory, disk->root);
}

/* A purged response whose file stays would come back at the next start, unless the state goes. */
static void remove_file(struct store *store, const struct cache_entry *entry) {
    struct entry_file file = file_of_entry(entry);
    struct path path;
    path_of_entry(store, &file, &path);
    int error = named_file_remove(path.text);
    if (error && error != -ENOENT && error != -ENOTDIR) {
        disk_note_error(store, "remove", &path, error);
        named_file_remove(path_in(store->disk.root, "state").text);
        store->disk.has_stray_file = true;
    }
}

/* The files go first, since the state may say that their purges have been carried out. */
static void flush_locked(struct store *store) {
    mutex_lock(&store->lock);
    struct cache_entry *doomed = store->disk.doomed;
    bool is_unsaved = store->disk.is_unsaved;
    store->disk.doomed = NULL;
    mutex_unlock(&store->lock);
    for (; doomed; doomed = free_doomed(store, doomed))
        remove_file(store, doomed);
    if (is_unsaved)
        save_state(store);
}

void disk_flush(struct store *store) {
    mutex_lock(&store->disk.lock);
    if (store->disk.ownership == FOLDER_OURS)
        flush_locked(store);
    mutex_unlock(&store->disk.lock);
}

/* The caller holds the disk's lock. */
static void take_back(struct disk *disk) {
    if (disk->is_open)
        disk->lock_file = named_file_lock(path_in(disk->root, "lock").text);
    disk->ownership = disk->is_open && disk->lock_file < 0 ? FOLDER_WANTED_BACK : FOLDER_OURS;
}

void disk_lend(struct store *store, bool lends) {
    struct disk *disk = &store->disk;
    mutex_lock(&disk->lock);
    if (lends && disk->is_open && disk->ownership == FOLDER_OURS) {
        flush_locked(store);
        file_close(disk->lock_file);
    }
    if (lends)
        disk->ownership = FOLDER_LENT;
    else if (disk->ownership != FOLDER_OURS)
        take_back(disk);
    mutex_unlock(&disk->lock);
}

bool disk_is_lent(const struct store *store) {
    return store->disk.ownership != FOLDER_OURS;
}

static void lock_again(struct disk *disk) {
    struct path path = path_in(disk->root, "lock");
    struct path parent = path_in(disk->root, "");
    parent.text[strlen(disk->root) - strlen(OWN_FOLDER)] = '\0';
    disk_prepare(parent.text, NULL);
    /* This fails if the old lock is still there, since that is ours. */
    int lock_file = named_file_lock(path.text);
    if (lock_file < 0)
        return;
    file_close(disk->lock_file);
    disk->lock_file = lock_file;
}

void disk_follow_deletion(struct store *store) {
    struct disk *disk = &store->disk;
    struct file_status status;
    mutex_lock(&disk->lock);
    if (disk->ownership == FOLDER_WANTED_BACK)
        take_back(disk);
    if (disk->ownership == FOLDER_OURS && !disk->lacks_state && !disk->has_stray_file &&
        file_inspect(path_in(disk->root, "state").text, &status) == -ENOENT) {
        store_purge(store, &(struct purge){PURGE_KEY_PREFIX, TEXT(""), false});
        log_write(store->log, EDGE_LOG_INFO, "\"%s\" has been emptied, and so is its cache",
                  disk->root);
        lock_again(disk);
    }
    mutex_unlock(&disk->lock);
}

static bool evict_bytes(struct store *store, uint64_t bytes) {
    mutex_lock(&store->lock);
    uint64_t before = store->entries.weight;
    while ((before - store->entries.weight) * BLOCK_BYTES < bytes && store_evict(store))
        continue;
    bool has_evicted = store->entries.weight < before;
    mutex_unlock(&store->lock);
    return has_evicted;
}

bool disk_make_room(struct store *store, uint64_t bytes) {
    mutex_lock(&store->lock);
    uint64_t min_free = store->limits.min_free_bytes;
    mutex_unlock(&store->lock);
    disk_flush(store);
    for (int i = 0; min_free && i < ROOM_ATTEMPTS; i++) {
        uint64_t room = temp_folder_room(store->disk.root);
        if (room >= min_free + bytes)
            return true;
        if (!evict_bytes(store, min_free + bytes - room))
            break;
        disk_flush(store);
    }
    return !min_free;
}
