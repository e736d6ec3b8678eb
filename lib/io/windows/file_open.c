/*
 * Opening and reading a file to serve. Windows finds a file under many spellings, such as another
 * case or a short name, while a guard knows only one. So what a request names must be spelled as
 * the file system has it, or else the file isn't there.
 */
#include "io/windows/files.h"

#include "io/path.h"

#include <wchar.h>

static size_t length_without_slash(const struct wide_path *path) {
    return path->length - (path->text[path->length - 1] == L'\\');
}

/* Whether the open file's own name is `expected`, which shows that no link led to it either. */
static bool is_named(int file, const struct wide_path *expected) {
    struct wide_path actual;
    size_t length = length_without_slash(expected);
    return wide_path_of_file(&actual, file) == 0 && length_without_slash(&actual) == length &&
           wmemcmp(actual.text, expected->text, length) == 0;
}

/* Asks a folder how it spells the path's last name. */
static int check_last_name(struct text path) {
    struct wide_path wide;
    int error = wide_path_from(&wide, path);
    if (error)
        return error;
    WIN32_FIND_DATAW entry;
    HANDLE search =
        FindFirstFileExW(wide.text, FindExInfoBasic, &entry, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE)
        return win32_error();
    const wchar_t *name = wcsrchr(wide.text, L'\\') + 1;
    bool is_exact;
    /* A folder that is case-sensitive may have several matches. */
    while (!(is_exact = wcscmp(entry.cFileName, name) == 0) && FindNextFileW(search, &entry))
        continue;
    FindClose(search);
    return is_exact ? 0 : -ENOENT;
}

/* For a path that goes through a link, or whose configured part isn't spelled exactly. */
static int check_each_name(struct text path, size_t start) {
    int error = 0;
    for (struct text rest = text_skip(path, start); !error && rest.length;) {
        struct text name = text_split(&rest, '/');
        if (name.length && !text_equal(name, TEXT(".")))
            error = check_last_name(text_head(path, (size_t)(name.data - path.data) + name.length));
    }
    return error;
}

/* The file's own name must be that of the trusted folder, followed by the rest of the path. */
static int check_for_links(int file, struct text path, size_t trusted) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer direct = buffer_over(storage, sizeof storage);
    struct wide_path wide;
    int folder = win32_open(trusted ? text_head(path, trusted) : TEXT("."), FOR_INSPECTION);
    if (folder < 0)
        return folder;
    int error = win32_write_own_name(folder, &direct);
    file_close(folder);
    buffer_format(&direct, "/%.*s", TEXT_ARGUMENTS(text_skip(path, trusted)));
    if (!error)
        error = direct.failed ? -ENAMETOOLONG : wide_path_from(&wide, buffer_text(&direct));
    struct wide_path actual;
    if (!error)
        error = wide_path_of_file(&actual, file);
    /* Case is left out here, since the configuration may spell its part in any. */
    if (!error && CompareStringOrdinal(actual.text, (int)length_without_slash(&actual), wide.text,
                                       (int)length_without_slash(&wide), TRUE) != CSTR_EQUAL)
        return -ELOOP;
    return error;
}

/* An owner is no guide to a link here, so LINKS_OF_SAME_OWNER refuses every link. */
static int check_spelling(int file, const struct file_name *name, const struct wide_path *wide) {
    struct text path = text_of(name->path);
    if ((!name->requested && name->links == LINKS_FOLLOWED) || is_named(file, wide))
        return 0;
    size_t drive = win32_drive_length(path);
    int error = check_each_name(path, MAX(path.length - name->requested, drive));
    return error || name->links == LINKS_FOLLOWED
               ? error
               : check_for_links(file, path, MAX(name->trusted, drive));
}

int file_open(const struct file_name *name, struct file_status *status) {
    struct text path = text_of(name->path);
    struct wide_path wide;
    int error =
        path_strays(path, path.length - name->requested) ? -ENOENT : wide_path_from(&wide, path);
    if (error)
        return error;
    /* Without FILE_FLAG_BACKUP_SEMANTICS, no privilege of the process's can open a closed file. */
    int file = win32_open_wide(&wide, (struct opening){.access = GENERIC_READ});
    bool is_readable = file >= 0;
    if (file == -EISDIR || file == -EACCES || (file == -ENOENT && !path_name(path).length))
        file = win32_open_wide(&wide, FOR_INSPECTION);
    if (file < 0)
        return file;
    error = check_spelling(file, name, &wide);
    if (!error)
        error = win32_describe(file, status);
    if (!error && !path_name(path).length)
        error = -ENOTDIR;
    if (!error && is_readable) {
        status->descriptor = file;
        return 0;
    }
    file_close(file);
    status->is_unreadable = !error;
    return error == -EISDIR ? 0 : error ? error : -EACCES;
}

int file_inspect(const char *path, struct file_status *status) {
    int error = win32_inspect(text_of(path), status);
    return error == -EISDIR ? -ENXIO : error;
}

int file_resolve(const char *path, char resolved[LONGEST_FILE_PATH + 1]) {
    struct buffer out = buffer_over(resolved, LONGEST_FILE_PATH + 1);
    int file = win32_open(text_of(path), FOR_INSPECTION);
    if (file < 0)
        return file;
    int error = win32_write_own_name(file, &out);
    file_close(file);
    return error || buffer_string(&out) ? error : -ENAMETOOLONG;
}

ptrdiff_t file_read(int descriptor, char *bytes, size_t size, uint64_t offset) {
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0;
    if (ReadFile(handle_of(descriptor), bytes, (DWORD)MIN(size, INT_MAX), &count, &place))
        return (ptrdiff_t)count;
    return GetLastError() == ERROR_HANDLE_EOF ? 0 : win32_error();
}

/* Windows can't say whether a call would wait for the disk, so a worker makes none of these. */

int file_open_at_once(const struct file_name *name, struct file_status *status) {
    (void)name, (void)status;
    return IO_AGAIN;
}

int file_stat_at_once(const struct file_name *name, struct file_status *status) {
    return file_open_at_once(name, status);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other systems write there. */
ptrdiff_t file_read_at_once(int descriptor, char *bytes, size_t size, uint64_t offset) {
    (void)descriptor, (void)bytes, (void)size, (void)offset;
    return IO_AGAIN;
}

bool file_is_in_memory(int descriptor, uint64_t offset, size_t length) {
    (void)descriptor, (void)offset, (void)length;
    return false;
}

void file_close(int descriptor) {
    if (descriptor >= 0)
        CloseHandle(handle_of(descriptor));
}

/* The size of a process's table of handles, which no setting changes. */
size_t file_descriptor_limit(void) {
    return (size_t)1 << 24;
}
