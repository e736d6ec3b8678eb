/*
 * Appending to files, pipes and consoles. Windows can't say whether a pipe has room, so a write
 * waits for the pipe's reader.
 */
#include "io/windows/files.h"

#include "io/appender.h"
#include "io/deputy.h"
#include "io/path.h"

/* The standard stream that a path stands for, or zero. */
static DWORD standard_stream_at(const char *path) {
    if (!path[0] || strcmp(path, "/dev/stderr") == 0)
        return STD_ERROR_HANDLE;
    return strcmp(path, "/dev/stdout") == 0 ? STD_OUTPUT_HANDLE : 0;
}

/* With the right to append but not to write, every write goes to the end, whoever else writes. */
static int open_path(const char *path, DWORD disposition) {
    return win32_open(text_of(strcmp(path, "/dev/null") == 0 ? "NUL" : path),
                      (struct opening){.access = FILE_APPEND_DATA | FILE_READ_ATTRIBUTES,
                                       .disposition = disposition,
                                       .may_be_device = true});
}

int appender_open_descriptor(const char *path, const struct account *account) {
    (void)account;
    DWORD stream = standard_stream_at(path);
    if (!stream)
        return open_path(path, OPEN_ALWAYS);
    /* A program with windows, or a service, has no standard streams. */
    HANDLE handle = GetStdHandle(stream);
    return handle && handle != INVALID_HANDLE_VALUE ? descriptor_duplicate(descriptor_of(handle))
                                                    : open_path("NUL", OPEN_EXISTING);
}

int appender_adopt(struct appender *appender, int descriptor) {
    if (descriptor < 0)
        return descriptor;
    *appender = (struct appender){
        .descriptor = descriptor,
        .is_regular = GetFileType(handle_of(descriptor)) == FILE_TYPE_DISK,
    };
    return 0;
}

static bool is_the_file(const struct appender *appender, const struct file_status *other) {
    struct file_status own;
    return win32_describe(appender->descriptor, &own) == 0 && own.device == other->device &&
           own.inode == other->inode;
}

bool appender_is_at(const struct appender *appender, const char *path) {
    struct file_status named;
    return file_inspect(path, &named) == 0 && is_the_file(appender, &named);
}

bool appenders_share_a_file(const struct appender *a, const struct appender *b) {
    struct file_status second;
    return win32_describe(b->descriptor, &second) == 0 && is_the_file(a, &second);
}

int appender_check(const char *path) {
    if (standard_stream_at(path))
        return 0;
    int opened = open_path(path, OPEN_EXISTING);
    struct text folder = path_folder(text_of(path));
    if (opened == -ENOENT)
        opened = win32_open(
            folder.length ? folder : TEXT("."),
            (struct opening){.access = FILE_ADD_FILE, .flags = FILE_FLAG_BACKUP_SEMANTICS});
    file_close(opened);
    return MIN(opened, 0);
}

void appender_close(struct appender *appender) {
    file_close(appender->descriptor);
}

ptrdiff_t appender_write(const struct appender *appender, struct text lines) {
    DWORD count = 0;
    return WriteFile(handle_of(appender->descriptor), lines.data, (DWORD)MIN(lines.length, INT_MAX),
                     &count, NULL)
               ? (ptrdiff_t)count
               : win32_error();
}

/* A handle that only appends can't shorten its file. A write to a full disk fails as a whole. */
bool appender_take_back(const struct appender *appender, size_t count) {
    (void)appender, (void)count;
    return false;
}
