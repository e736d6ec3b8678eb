/* An error log's file on Windows, where a descriptor is a handle, and a write to a pipe may wait.
 */
#include "windows/win32.h"

#include "log_file.h"
#include "path.h"
#include "system.h"

#include <errno.h>

/* Windows can't swap the file behind a handle, so writers hold this while they use one. */
static SRWLOCK handles = SRWLOCK_INIT;

static HANDLE handle_of(int descriptor) {
    return LongToHandle(descriptor); /* NOLINT(performance-no-int-to-ptr) */
}

/* Only a root parent hands descriptors over, and there is none here. */
int log_file_duplicate(int descriptor) {
    (void)descriptor;
    errno = ENOSYS;
    return -1;
}

void log_file_close(int descriptor) {
    if (descriptor >= 0)
        CloseHandle(handle_of(descriptor));
}

bool log_file_write(struct log *log, const char *bytes, size_t length) {
    DWORD written = 0;
    AcquireSRWLockShared(&handles);
    WriteFile(handle_of(log->descriptor), bytes, (DWORD)length, &written, NULL);
    ReleaseSRWLockShared(&handles);
    return written == length;
}

bool log_file_is_at(const struct log *log, const char *path) {
    HANDLE file = win32_open(path, FILE_READ_ATTRIBUTES, SHARED_WITH_ALL, OPEN_EXISTING, 0);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    BY_HANDLE_FILE_INFORMATION opened;
    BY_HANDLE_FILE_INFORMATION named;
    bool are_known = GetFileInformationByHandle(handle_of(log->descriptor), &opened) &&
                     GetFileInformationByHandle(file, &named);
    CloseHandle(file);
    return are_known && opened.dwVolumeSerialNumber == named.dwVolumeSerialNumber &&
           opened.nFileIndexHigh == named.nFileIndexHigh &&
           opened.nFileIndexLow == named.nFileIndexLow;
}

bool log_file_replace(struct log *log, struct log *other) {
    AcquireSRWLockExclusive(&handles);
    int old = log->descriptor;
    log->descriptor = other->descriptor;
    ReleaseSRWLockExclusive(&handles);
    other->descriptor = old;
    return true;
}

struct tm log_file_time(void) {
    time_t now = time(NULL);
    struct tm parts = {0};
    gmtime_s(&parts, &now);
    return parts;
}

static int check_access(const char *path, DWORD access, DWORD flags) {
    HANDLE file = win32_open(path, access, SHARED_WITH_ALL, OPEN_EXISTING, flags);
    if (file == INVALID_HANDLE_VALUE)
        return win32_errno();
    CloseHandle(file);
    return 0;
}

int log_check(const char *path) {
    if (!path || equal(path, "/dev/stdout") || equal(path, "/dev/stderr") ||
        equal(path, "/dev/null"))
        return 0;
    if (check_path(path, true) == 0)
        return EISDIR;
    int error = check_access(path, FILE_APPEND_DATA, 0);
    if (error != ENOENT)
        return error;
    struct pool pool = {0};
    error = check_access(pool_format(&pool, "%.*s.", (int)path_folder_length(path), path),
                         FILE_ADD_FILE, FILE_FLAG_BACKUP_SEMANTICS);
    pool_release(&pool);
    return error;
}
