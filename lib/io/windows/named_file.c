/* Makes, locks, renames, removes and lists files. */
#include "io/windows/files.h"

#include "io/named_file.h"
#include "io/path.h"

#include <wchar.h>

/* FileDispositionInfoEx and FileRenameInfoEx, which some releases of mingw-w64 hide by mistake. */
#define EXTENDED_DISPOSITION ((FILE_INFO_BY_HANDLE_CLASS)21)
#define EXTENDED_RENAME ((FILE_INFO_BY_HANDLE_CLASS)22)

static int open_with(const char *path, DWORD disposition, DWORD unshared) {
    return win32_open(text_of(path), (struct opening){.access = GENERIC_READ | GENERIC_WRITE,
                                                      .disposition = disposition,
                                                      .unshared = unshared,
                                                      .is_private = disposition == OPEN_ALWAYS,
                                                      .refuses_link = true});
}

int named_file_create(const char *path) {
    int file = open_with(path, OPEN_ALWAYS, 0);
    int error = file < 0 ? 0 : named_file_truncate(file, 0);
    if (error)
        file_close(file);
    return error ? error : file;
}

int named_file_open(const char *path) {
    return open_with(path, OPEN_EXISTING, 0);
}

int named_file_lock(const char *path) {
    return open_with(path, OPEN_ALWAYS, FILE_SHARE_WRITE);
}

int named_file_truncate(int file, uint64_t length) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (LONGLONG)length};
    return win32_result(
        SetFileInformationByHandle(handle_of(file), FileEndOfFileInfo, &end, sizeof end));
}

static int open_for_renaming(const char *path) {
    return win32_open(text_of(path),
                      (struct opening){.access = DELETE, .flags = FILE_FLAG_OPEN_REPARSE_POINT});
}

/* With POSIX's rules a file that is open can be replaced, but only NTFS has them. */
static int give_name(int file, struct text path, bool as_posix) {
    struct wide_path wide;
    union {
        FILE_RENAME_INFO info;
        char bytes[sizeof(FILE_RENAME_INFO) + sizeof wide.text];
    } request = {0};
    int error = wide_path_from(&wide, path);
    if (error)
        return error;
    request.info.Flags =
        FILE_RENAME_FLAG_REPLACE_IF_EXISTS | (as_posix ? FILE_RENAME_FLAG_POSIX_SEMANTICS : 0);
    request.info.FileNameLength = (DWORD)(wide.length * sizeof(wchar_t));
    memcpy(request.bytes + offsetof(FILE_RENAME_INFO, FileName), wide.text,
           request.info.FileNameLength);
    return win32_result(
        SetFileInformationByHandle(handle_of(file), as_posix ? EXTENDED_RENAME : FileRenameInfo,
                                   &request, sizeof request.info + request.info.FileNameLength));
}

/* A removed file keeps its name until all who have it open close it, so it gets another first. */
static int remove_once_closed(int file, const char *path) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer aside = buffer_over(storage, sizeof storage);
    buffer_format(&aside, "%.*s.removed-", TEXT_ARGUMENTS(path_folder(text_of(path))));
    if (win32_append_unique_name(&aside) == 0)
        give_name(file, buffer_text(&aside), false);
    return win32_result(SetFileInformationByHandle(handle_of(file), FileDispositionInfo,
                                                   &(FILE_DISPOSITION_INFO){TRUE},
                                                   sizeof(FILE_DISPOSITION_INFO)));
}

int named_file_remove(const char *path) {
    int file = open_for_renaming(path);
    if (file < 0)
        return file;
    DWORD flags = FILE_DISPOSITION_FLAG_DELETE | FILE_DISPOSITION_FLAG_POSIX_SEMANTICS;
    int error =
        SetFileInformationByHandle(handle_of(file), EXTENDED_DISPOSITION, &flags, sizeof flags)
            ? 0
            : remove_once_closed(file, path);
    file_close(file);
    return error;
}

int named_file_rename(const char *from, const char *to) {
    int file = open_for_renaming(from);
    if (file < 0)
        return file;
    int error = give_name(file, text_of(to), true);
    if (error)
        error = give_name(file, text_of(to), false);
    if (error == -EACCES && named_file_remove(to) == 0)
        error = give_name(file, text_of(to), false);
    file_close(file);
    return error;
}

struct visitor {
    void (*visit)(void *user, const char *name);
    void *user;
};

static int visit_name(void *user, const char *name, const WIN32_FIND_DATAW *entry) {
    (void)entry;
    const struct visitor *visitor = user;
    visitor->visit(visitor->user, name);
    return 0;
}

int named_file_list(const char *folder, void (*visit)(void *user, const char *name), void *user) {
    struct opening how = FOR_HOLDING_A_FOLDER;
    how.refuses_link = true;
    int held = win32_open(text_of(folder), how);
    if (held < 0)
        return held;
    int error = win32_list(text_of(folder), visit_name, &(struct visitor){visit, user});
    file_close(held);
    return error;
}

uint64_t named_file_changed(int file) {
    struct file_status status;
    return win32_describe(file, &status) == 0 ? status.changed : 0;
}
