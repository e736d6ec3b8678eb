/* Making, locking and writing a folder of secrets. While it is open, nobody can rename it. */
#include "io/windows/files.h"

#include "io/blocking.h"
#include "io/folder.h"
#include "io/named_file.h"
#include "io/temp_file.h"

struct path {
    char text[LONGEST_FILE_PATH + 1];
};

static int path_in(const struct folder *folder, const char *name, struct path *path) {
    struct buffer out = buffer_over(path->text, sizeof path->text);
    int error = win32_write_own_name(folder->descriptor, &out);
    buffer_format(&out, "/%s", name);
    return error || buffer_string(&out) ? error : -ENAMETOOLONG;
}

int folder_open(struct folder *folder, const char *parent, const char *name, enum folder_use use) {
    struct path path;
    struct buffer whole = buffer_over(path.text, sizeof path.text);
    buffer_format(&whole, "%s/%s", parent, name);
    if (whole.failed)
        return -ENAMETOOLONG;
    int error = 0;
    if (use == FOLDER_WRITING) {
        win32_make_folders_above(text_of(parent));
        win32_make_folder(text_of(parent), true);
        error = win32_make_folder(buffer_text(&whole), true);
    }
    struct opening how = FOR_HOLDING_A_FOLDER;
    how.refuses_link = true;
    folder->descriptor = error ? error : win32_open(buffer_text(&whole), how);
    if (folder->descriptor < 0 || use == FOLDER_READING)
        return MIN(folder->descriptor, 0);
    error = path_in(folder, FOLDER_LOCK_FILE, &path);
    folder->lock = error ? error : named_file_lock(path.text);
    return MIN(folder->lock, 0);
}

/* These two are for a server that has changed its user, which none does here. */

int folder_keep_if_barred(const char *parent, const char *name, int provided) {
    (void)parent, (void)name, (void)provided;
    return IO_NO_DESCRIPTOR;
}

int folder_hand_over(const char *parent, const char *name, uint32_t user, uint32_t group) {
    (void)parent, (void)name, (void)user, (void)group;
    return -EOPNOTSUPP;
}

void folder_close(struct folder *folder) {
    file_close(folder->lock);
    file_close(folder->descriptor);
    *folder = FOLDER_PROVIDED(folder->provided);
}

int folder_read(const struct folder *folder, const char *name, struct buffer *contents) {
    struct path path;
    struct opening how = {.access = GENERIC_READ, .refuses_link = true};
    int error = path_in(folder, name, &path);
    return error ? error : win32_read_and_close(win32_open(text_of(path.text), how), contents);
}

int folder_write(const struct folder *folder, const char *name, struct text contents) {
    struct path draft;
    struct path final;
    int error = path_in(folder, FOLDER_UNFINISHED_FILE, &draft);
    if (error || (error = path_in(folder, name, &final)) != 0)
        return error;
    named_file_remove(draft.text);
    int file = named_file_create(draft.text);
    if (file < 0)
        return file;
    struct slice slice = slice_borrow(contents);
    error = temp_file_write(file, &slice, 1, 0);
    if (!error)
        error = win32_result(FlushFileBuffers(handle_of(file)));
    if (!error)
        error = named_file_rename(draft.text, final.text);
    /* A file's name is a part of its record, so flushing it again saves the new name. */
    if (!error)
        error = win32_result(FlushFileBuffers(handle_of(file)));
    file_close(file);
    if (error)
        named_file_remove(draft.text);
    return error;
}

void folder_remove(const struct folder *folder, const char *name) {
    struct path path;
    if (path_in(folder, name, &path) == 0)
        named_file_remove(path.text);
}

int folder_list(const struct folder *folder, void (*visit)(void *user, const char *name),
                void *user) {
    struct path path;
    int error = path_in(folder, "", &path);
    return error ? error : named_file_list(path.text, visit, user);
}

bool folder_for_state(struct buffer *path) {
    return environment_append("LOCALAPPDATA", path);
}
