/* Reading a directory's entries, with their sizes and times. */
#include "io/windows/files.h"

#include "io/directory.h"

struct reading {
    const char *path;
    bool follows_links;
    directory_visitor *visit;
    void *user;
};

static void describe_target(const struct reading *reading, struct directory_entry *entry) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_format(&path, "%s/%s", reading->path, entry->name);
    struct file_status status;
    int error = path.failed ? -ENAMETOOLONG : win32_inspect(buffer_text(&path), &status);
    if (!error || error == -EISDIR)
        *entry = (struct directory_entry){entry->name, status.size, status.modified,
                                          error ? ENTRY_DIRECTORY : ENTRY_FILE};
}

static int visit_found(void *user, const char *name, const WIN32_FIND_DATAW *found) {
    const struct reading *reading = user;
    if (name[0] == '.')
        return 0;
    const FILETIME *time = &found->ftLastWriteTime;
    int64_t ticks = (int64_t)time->dwHighDateTime << 32 | time->dwLowDateTime;
    struct directory_entry entry = {
        .name = name,
        .size = (uint64_t)found->nFileSizeHigh << 32 | found->nFileSizeLow,
        .modified = (int64_t)(win32_time_to_unix(ticks) / SECOND),
        .kind = win32_is_link(found->dwFileAttributes, found->dwReserved0) ? ENTRY_OTHER
                : found->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY       ? ENTRY_DIRECTORY
                                                                           : ENTRY_FILE,
    };
    if (entry.kind == ENTRY_OTHER && reading->follows_links)
        describe_target(reading, &entry);
    return reading->visit(reading->user, &entry);
}

/* The folder is listed by its own name, and held open meanwhile so that none can take its place. */
int directory_read(const char *path, const struct file_status *checked, directory_visitor *visit,
                   void *user) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer own_name = buffer_over(storage, sizeof storage);
    int folder = win32_open(text_of(path), FOR_HOLDING_A_FOLDER);
    if (folder < 0)
        return folder;
    struct file_status status;
    int error = win32_describe(folder, &status) == -EISDIR ? 0 : -ENOTDIR;
    if (!error && checked && (status.device != checked->device || status.inode != checked->inode))
        error = -ELOOP;
    if (!error)
        error = win32_write_own_name(folder, &own_name);
    if (!error)
        error = win32_list(buffer_text(&own_name), visit_found,
                           &(struct reading){path, !checked, visit, user});
    file_close(folder);
    return error;
}
