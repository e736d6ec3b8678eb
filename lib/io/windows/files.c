/* Opening, describing, making and listing files and folders, for the rest of this folder. */
#include "io/windows/files.h"

#include "io/path.h"

#include <sddl.h>
#include <wchar.h>

/* Full rights for the system, administrators and the owner, and none inherited from above. */
#define PRIVATE_RIGHTS L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)"
#define NT_STATUS_DELETE_PENDING ((LONG)0xC0000056)
#define NT_STATUS_FILE_IS_A_DIRECTORY ((LONG)0xC00000BA)

NTSYSAPI LONG NTAPI RtlGetLastNtStatus(void);

/* The caller frees the descriptor in it with LocalFree(). */
static bool make_rights(SECURITY_ATTRIBUTES *rights, bool is_private) {
    *rights = (SECURITY_ATTRIBUTES){.nLength = sizeof *rights};
    return !is_private || ConvertStringSecurityDescriptorToSecurityDescriptorW(
                              PRIVATE_RIGHTS, SDDL_REVISION_1, &rights->lpSecurityDescriptor, NULL);
}

/* Win32 reports a folder, and a removed file that someone still has open, as denied access. */
static int opening_error(void) {
    int error = win32_error();
    LONG status = error == -EACCES ? RtlGetLastNtStatus() : 0;
    return status == NT_STATUS_DELETE_PENDING        ? -ENOENT
           : status == NT_STATUS_FILE_IS_A_DIRECTORY ? -EISDIR
                                                     : error;
}

static bool is_link(HANDLE file) {
    FILE_ATTRIBUTE_TAG_INFO info;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof info) &&
           win32_is_link(info.FileAttributes, info.ReparseTag);
}

int win32_open_wide(const struct wide_path *path, struct opening how) {
    SECURITY_ATTRIBUTES rights;
    if (path->is_device && !how.may_be_device)
        return -ENXIO;
    if (!make_rights(&rights, how.is_private))
        return win32_error();
    /* The server of a named pipe could otherwise act with our rights. */
    DWORD flags = how.flags | (how.refuses_link ? FILE_FLAG_OPEN_REPARSE_POINT : 0) |
                  (path->is_device ? SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS : 0);
    HANDLE file = CreateFileW(path->text, how.access, SHARED_WITH_ALL & ~how.unshared, &rights,
                              how.disposition ? how.disposition : OPEN_EXISTING, flags, NULL);
    int opened = file == INVALID_HANDLE_VALUE ? opening_error() : descriptor_of(file);
    LocalFree(rights.lpSecurityDescriptor);
    if (opened < 0 || !how.refuses_link || !is_link(file))
        return opened;
    CloseHandle(file);
    return -ELOOP;
}

int win32_open(struct text path, struct opening how) {
    struct wide_path wide;
    int error = wide_path_from(&wide, path);
    return error ? error : win32_open_wide(&wide, how);
}

int win32_describe(int file, struct file_status *status) {
    BY_HANDLE_FILE_INFORMATION facts;
    FILE_BASIC_INFO times;
    *status = (struct file_status){.descriptor = IO_NO_DESCRIPTOR};
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK)
        return -ENXIO;
    if (!GetFileInformationByHandle(handle_of(file), &facts) ||
        !GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &times, sizeof times))
        return win32_error();
    status->size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    status->modified = (int64_t)(win32_time_to_unix(times.LastWriteTime.QuadPart) / SECOND);
    /* FAT keeps no time of change. */
    status->changed = win32_time_to_unix(times.ChangeTime.QuadPart ? times.ChangeTime.QuadPart
                                                                   : times.LastWriteTime.QuadPart);
    status->device = facts.dwVolumeSerialNumber;
    status->inode = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow;
    return facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? -EISDIR : 0;
}

int win32_inspect(struct text path, struct file_status *status) {
    int file = win32_open(path, FOR_INSPECTION);
    if (file < 0)
        return file;
    int error = win32_describe(file, status);
    file_close(file);
    return error;
}

int win32_make_folder(struct text path, bool is_private) {
    struct wide_path wide;
    SECURITY_ATTRIBUTES rights;
    int error = wide_path_from(&wide, path);
    if (error || !make_rights(&rights, is_private))
        return error ? error : win32_error();
    error = win32_result(CreateDirectoryW(wide.text, &rights));
    LocalFree(rights.lpSecurityDescriptor);
    return error == -EEXIST ? 0 : error;
}

void win32_make_folders_above(struct text path) {
    for (size_t length = 2; length <= path.length; length++)
        if (path_folder(text_head(path, length)).length == length)
            win32_make_folder(text_head(path, length), false);
}

int win32_read_and_close(int file, struct buffer *contents) {
    if (file < 0)
        return file;
    char bytes[4 * KIB];
    ptrdiff_t count = 0;
    for (uint64_t offset = 0;
         !contents->failed && (count = file_read(file, bytes, sizeof bytes, offset)) > 0;
         offset += (uint64_t)count)
        buffer_append(contents, (struct text){bytes, (size_t)count});
    file_close(file);
    memory_wipe(bytes, sizeof bytes);
    if (contents->failed)
        return contents->limit - contents->length < sizeof bytes ? -EFBIG : -ENOMEM;
    return (int)MIN(count, 0);
}

static int visit_entry(const WIN32_FIND_DATAW *entry, listing_visitor *visit, void *user) {
    char storage[3 * MAX_PATH + 1];
    struct buffer name = buffer_over(storage, sizeof storage);
    if (win32_append_utf8(&name, entry->cFileName, -1) || !buffer_string(&name) ||
        strcmp(storage, ".") == 0 || strcmp(storage, "..") == 0)
        return 0;
    return visit(user, storage, entry);
}

int win32_list(struct text folder, listing_visitor *visit, void *user) {
    struct wide_path pattern;
    int error = wide_path_from(&pattern, folder);
    if (error || pattern.length + COUNT_OF(L"\\*") > WIDE_PATH_ROOM)
        return error ? error : -ENAMETOOLONG;
    pattern.length -= pattern.text[pattern.length - 1] == L'\\';
    wmemcpy(pattern.text + pattern.length, L"\\*", COUNT_OF(L"\\*"));
    WIN32_FIND_DATAW entry;
    HANDLE search =
        FindFirstFileExW(pattern.text, FindExInfoBasic, &entry, FindExSearchNameMatch, NULL, 0);
    /* The top of an empty drive lacks even "." and "..". */
    if (search == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND ? 0 : win32_error();
    while (!(error = visit_entry(&entry, visit, user)) && FindNextFileW(search, &entry))
        continue;
    if (!error && GetLastError() != ERROR_NO_MORE_FILES)
        error = win32_error();
    FindClose(search);
    return error;
}
