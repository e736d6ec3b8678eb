/* Reading, checking and writing one entry's file. */
#include "modules/cache/store/disk.h"

#include "http/message.h"
#include "io/error.h"
#include "io/named_file.h"
#include "io/temp_file.h"
#include "modules/cache/store/private.h"

#include <stdatomic.h>

/* Checking a larger file would hold up a worker, even from the page cache. */
enum {
    MOST_BLOCKS_AT_ONCE = 32
};

struct reading {
    struct store *store;
    const struct entry_file *entry;
    struct path path;
    struct file_status status;
    bool at_once;
    char *tail; /* The end of the file, or all of a small one. */
    size_t tail_length;
    struct footer footer;
    struct text head;
};

static struct text name_in(const struct path *path) {
    return text_of(path->text + path->name);
}

static int read_fully(const struct reading *self, char *bytes, size_t size, uint64_t offset) {
    int file = self->status.descriptor;
    ptrdiff_t count = self->at_once ? file_read_at_once(file, bytes, size, offset)
                                    : file_read(file, bytes, size, offset);
    if (count < 0)
        return (int)count;
    return (size_t)count == size ? 0 : self->at_once ? IO_AGAIN : -EBADMSG;
}

static int read_tail(struct reading *self, size_t length) {
    uint64_t size = self->status.size;
    self->tail_length = (size_t)MIN(length, size);
    memory_free(self->store->memory, self->tail);
    self->tail = memory_alloc(self->store->memory, self->tail_length + 1);
    return self->tail ? read_fully(self, self->tail, self->tail_length, size - self->tail_length)
                      : -ENOMEM;
}

static int read_head(struct reading *self, size_t first_read) {
    path_of_entry(self->store, self->entry, &self->path);
    struct file_name name = {.path = self->path.text, .links = LINKS_FOLLOWED, .trusted = 0};
    int error =
        self->at_once ? file_open_at_once(&name, &self->status) : file_open(&name, &self->status);
    if (error || self->status.descriptor == IO_NO_DESCRIPTOR) {
        self->status.descriptor = IO_NO_DESCRIPTOR;
        return error ? error : -EISDIR;
    }
    if ((error = read_tail(self, first_read)))
        return error;
    if (!footer_read((struct text){self->tail, self->tail_length}, self->status.size,
                     &self->footer))
        return -EBADMSG;
    size_t needed = (size_t)self->footer.head_length + FOOTER_BYTES;
    if (needed > self->tail_length && (error = read_tail(self, needed)))
        return error;
    self->head = (struct text){self->tail + self->tail_length - needed, needed - FOOTER_BYTES};
    uint64_t sum = footer_checksum(&self->footer, self->head, name_in(&self->path));
    return sum == self->footer.checksum ? 0 : -EBADMSG;
}

static int load_body(const struct reading *self, struct content *content) {
    if (!content_append(content, (struct text){self->tail, (size_t)self->footer.body_length}, NULL))
        return -ENOMEM;
    content_end(content, true, NULL);
    return content->checksum == self->footer.body_checksum ? 0 : -EBADMSG;
}

static int check_body(const struct reading *self) {
    char *chunk = memory_alloc(self->store->memory, CHUNK_BYTES);
    int error = chunk ? 0 : -ENOMEM;
    uint64_t sum = 0;
    for (uint64_t at = 0; !error && at < self->footer.body_length; at += CHUNK_BYTES) {
        size_t size = (size_t)MIN(self->footer.body_length - at, CHUNK_BYTES);
        error = read_fully(self, chunk, size, at);
        sum = error ? sum : checksum((struct text){chunk, size}, sum);
    }
    memory_free(self->store->memory, chunk);
    return error ? error : sum == self->footer.body_checksum ? 0 : -EBADMSG;
}

/* A file that hasn't changed since it was found intact isn't read through again. */
static int attach_body(struct reading *self, struct content *content) {
    int error = self->entry->verified == fold_time(self->status.changed) ? 0 : check_body(self);
    if (error)
        return error;
    content->state = CONTENT_WHOLE;
    content->length = content->chunks_start = content->file_length = self->footer.body_length;
    content->checksum = self->footer.body_checksum;
    content->file = self->status.descriptor;
    self->status.descriptor = IO_NO_DESCRIPTOR;
    return 0;
}

static int make_object(struct reading *self, bool wants_body, struct cache_object **object) {
    struct content *content = content_new(self->store->memory, self->footer.body_length);
    int error = content ? 0 : -ENOMEM;
    bool is_resident =
        self->tail_length == self->status.size && self->footer.body_length <= LARGEST_RESIDENT_BODY;
    if (!error && wants_body)
        error = is_resident ? load_body(self, content) : attach_body(self, content);
    *object = error ? NULL : object_parse(self->head, content);
    if (*object) {
        (*object)->id = self->entry->id;
        (*object)->is_marked_expired = self->footer.is_expired;
        atomic_store(&content->file_changed, self->status.changed);
        atomic_store(&content->is_settled, true);
    }
    content_release(content);
    return error || *object ? error : -EBADMSG;
}

static int read_entry(struct store *store, const struct entry_file *file, bool at_once,
                      bool wants_body, struct cache_object **object) {
    struct reading self;
    self.store = store, self.entry = file, self.at_once = at_once, self.tail = NULL;
    bool is_small = wants_body && file->blocks <= 2 * LARGEST_RESIDENT_BODY / BLOCK_BYTES;
    int error = read_head(&self, is_small ? 2 * LARGEST_RESIDENT_BODY : BLOCK_BYTES);
    *object = NULL;
    if (!error)
        error = make_object(&self, wants_body, object);
    if (self.status.descriptor != IO_NO_DESCRIPTOR)
        file_close(self.status.descriptor);
    memory_free(store->memory, self.tail);
    /* An entry's file may be removed by an eviction just as it is looked for. */
    if (error && error != IO_AGAIN && error != -ENOENT)
        disk_note_error(store, "read", &self.path, error);
    return error;
}

int entry_file_read(struct store *store, const struct entry_file *file, bool at_once,
                    struct cache_object **object) {
    *object = NULL;
    return at_once && file->blocks > MOST_BLOCKS_AT_ONCE
               ? IO_AGAIN
               : read_entry(store, file, at_once, true, object);
}

int entry_file_read_head(struct store *store, const struct entry_file *file,
                         struct cache_object **object) {
    return read_entry(store, file, false, false, object);
}

bool entry_file_is_bad(int error) {
    return error && error != IO_AGAIN && error != -ECANCELED && !error_is_shortage(error);
}

bool entry_file_is_intact(const struct cache_object *object) {
    struct content *content = object->content;
    return !atomic_load(&content->is_settled) || content->file == IO_NO_DESCRIPTOR ||
           named_file_changed(content->file) == atomic_load(&content->file_changed);
}

static int create(struct store *store, const struct file_draft *draft, const struct path *path) {
    int file = named_file_create(path->text);
    if (file != -ENOENT)
        return file;
    struct path folder;
    path_of_folder(store, folder_of(draft->key), &folder);
    temp_folder_prepare(store->disk.root, NULL);
    temp_folder_prepare(folder.text, NULL);
    return named_file_create(path->text);
}

int file_draft_append(struct store *store, struct file_draft *draft, const struct slice *slices,
                      size_t count) {
    struct path path;
    path_of_draft(store, draft, &path);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += slices[i].length;
    if (!disk_make_room(store, bytes + BLOCK_BYTES))
        return disk_note_error(store, "keep min_free and write", &path, -ENOSPC);
    int file = draft->file == IO_NO_DESCRIPTOR ? create(store, draft, &path) : draft->file;
    if (file < 0)
        return disk_note_error(store, "make", &path, file);
    draft->file = file;
    int error = temp_file_write(file, slices, count, draft->length);
    if (error)
        return disk_note_error(store, "write", &path, error);
    draft->length += bytes;
    return 0;
}

static int write_head(struct store *store, int file, const struct path *path,
                      const struct cache_object *object) {
    const struct content *content = object->content;
    struct footer footer = {content->length, content->checksum, .head_length = object->head.length};
    footer.checksum = footer_checksum(&footer, object->head, name_in(path));
    char storage[2048];
    struct buffer bytes = buffer_growing(storage, sizeof storage, store->memory, SIZE_MAX / 2);
    buffer_append(&bytes, object->head);
    footer_write(&footer, &bytes);
    struct slice slice = slice_borrow(buffer_text(&bytes));
    int error = bytes.failed ? -ENOMEM : temp_file_write(file, &slice, 1, content->length);
    buffer_release(&bytes);
    return error;
}

/* From here on, removing the entry also removes the file, which the disk's lock keeps in order. */
static bool adopt_file(struct store *store, const struct cache_object *object, bool has_file) {
    mutex_lock(&store->lock);
    struct cache_entry *entry = index_find_id(&store->index, &object->id);
    if (entry)
        entry->has_file = has_file;
    mutex_unlock(&store->lock);
    return entry != NULL;
}

int file_draft_finish(struct store *store, struct file_draft *draft,
                      const struct cache_object *object) {
    struct path from, to;
    path_of_draft(store, draft, &from);
    path_of_entry(store, &(struct entry_file){object->id, object_blocks(object), 0}, &to);
    int error = write_head(store, draft->file, &to, object);
    if (error)
        return disk_note_error(store, "write", &from, error);
    mutex_lock(&store->disk.lock);
    error = !disk_is_lent(store) && adopt_file(store, object, true)
                ? named_file_rename(from.text, to.text)
                : -ECANCELED;
    if (error)
        adopt_file(store, object, false);
    mutex_unlock(&store->disk.lock);
    if (error)
        return error == -ECANCELED ? error : disk_note_error(store, "rename", &from, error);
    atomic_store(&object->content->file_changed, named_file_changed(draft->file));
    return 0;
}

void file_draft_discard(struct store *store, const struct file_draft *draft) {
    struct path path;
    path_of_draft(store, draft, &path);
    named_file_remove(path.text);
}

/* Our own write must not make a file that somebody else has changed look intact. */
static int rewrite_head(struct store *store, int file, const struct path *path,
                        const struct cache_object *object) {
    struct content *content = object->content;
    if (content->file != IO_NO_DESCRIPTOR &&
        named_file_changed(file) != atomic_load(&content->file_changed))
        return -ECANCELED;
    int error = write_head(store, file, path, object);
    if (!error)
        error = named_file_truncate(file, content->length + object->head.length + FOOTER_BYTES);
    atomic_store(&content->file_changed, named_file_changed(file));
    return error ? disk_note_error(store, "write", path, error) : 0;
}

static bool is_superseded(struct store *store, const struct cache_object *object) {
    mutex_lock(&store->lock);
    const struct cache_entry *entry = index_find_id(&store->index, &object->id);
    bool is_other = entry && entry->object && entry->object != object;
    mutex_unlock(&store->lock);
    return is_other;
}

int entry_file_rewrite_head(struct store *store, const struct entry_file *file,
                            const struct cache_object *object) {
    struct path path;
    path_of_entry(store, file, &path);
    int opened = named_file_open(path.text);
    if (opened < 0)
        return opened;
    mutex_lock(&store->disk.lock);
    int error = disk_is_lent(store) || is_superseded(store, object)
                    ? 0
                    : rewrite_head(store, opened, &path, object);
    mutex_unlock(&store->disk.lock);
    file_close(opened);
    return error;
}

int entry_file_mark_expired(struct store *store, const struct entry_file *file) {
    struct path path;
    struct file_status status;
    struct slice mark = slice_borrow(TEXT("\1"));
    path_of_entry(store, file, &path);
    int opened = named_file_open(path.text);
    if (opened < 0)
        return opened;
    mutex_lock(&store->disk.lock);
    int error = disk_is_lent(store) ? -ECANCELED : file_inspect(path.text, &status);
    if (!error)
        error = status.size ? temp_file_write(opened, &mark, 1, status.size - 1) : -EBADMSG;
    mutex_unlock(&store->disk.lock);
    file_close(opened);
    return error;
}
