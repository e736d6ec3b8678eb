/* Makes and fills temporary files, punches holes in them, and finds a folder for them. */
#include "io/windows/files.h"

#include "io/named_file.h"
#include "io/path.h"
#include "io/system.h"
#include "io/temp_file.h"

#include <winioctl.h>

int win32_append_unique_name(struct buffer *path) {
    char random[8];
    if (!system_random(NULL, random, sizeof random))
        return -EIO;
    buffer_append_hex(path, (struct text){random, sizeof random});
    return buffer_string(path) ? 0 : -ENAMETOOLONG;
}

static int create(struct buffer *path, DWORD flags, bool is_private) {
    int error = win32_append_unique_name(path);
    return error ? error
                 : win32_open(buffer_text(path),
                              (struct opening){.access = GENERIC_READ | GENERIC_WRITE,
                                               .disposition = CREATE_NEW,
                                               .flags = flags,
                                               .is_private = is_private});
}

int temp_file_open_named(struct buffer *path) {
    buffer_append(path, TEXT("/edge-"));
    return create(path, 0, true);
}

/* It has a name while it is open, and the system removes it even after a crash. */
int temp_file_open(const char *folder) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_format(&path, "%s/edge-", folder);
    return create(&path, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, true);
}

void temp_file_remove(const char *path) {
    named_file_remove(path);
}

/* A mode that lets only the owner in makes a private file. With any other, the folder decides. */
int temp_file_open_beside(const char *path, unsigned mode, struct buffer *name) {
    win32_make_folders_above(text_of(path));
    buffer_format(name, "%.*s.edge-", TEXT_ARGUMENTS(path_folder(text_of(path))));
    return create(name, 0, !(mode & 0077));
}

int temp_file_publish(int file, const char *name, const char *path, unsigned mode,
                      int64_t modified) {
    (void)mode;
    FILE_BASIC_INFO times = {.LastWriteTime.QuadPart = win32_time_from_seconds(modified)};
    if (modified &&
        !SetFileInformationByHandle(handle_of(file), FileBasicInfo, &times, sizeof times))
        return win32_error();
    return named_file_rename(name, path);
}

int temp_file_write(int file, const struct slice *slices, size_t count, uint64_t offset) {
    for (size_t i = 0; i < count; i++) {
        OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
        DWORD written = 0;
        if (slices[i].length > MAXDWORD)
            return -EFBIG;
        if (!WriteFile(handle_of(file), slices[i].data, (DWORD)slices[i].length, &written, &place))
            return win32_error();
        if (written < slices[i].length)
            return -ENOSPC;
        offset += written;
    }
    return 0;
}

bool temp_file_discard(int file, uint64_t offset, uint64_t length) {
    FILE_ZERO_DATA_INFORMATION range = {.FileOffset.QuadPart = (LONGLONG)offset,
                                        .BeyondFinalZero.QuadPart = (LONGLONG)(offset + length)};
    DWORD unused;
    return DeviceIoControl(handle_of(file), FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &unused, NULL) &&
           DeviceIoControl(handle_of(file), FSCTL_SET_ZERO_DATA, &range, sizeof range, NULL, 0,
                           &unused, NULL);
}

int temp_folder_check(const char *folder) {
    int file = temp_file_open(folder);
    file_close(file);
    return MIN(file, 0);
}

void temp_folder_default(struct buffer *path) {
    struct wide_path folder = {.length = 0};
    folder.length = GetTempPathW(WIDE_PATH_ROOM, folder.text);
    if (folder.length > 0 && folder.length < WIDE_PATH_ROOM)
        folder.text[--folder.length] = L'\0';
    if (folder.length == 0 || wide_path_write(&folder, path) != 0)
        buffer_append_byte(path, '.');
}

void temp_folder_prepare(const char *folder, const struct account *user) {
    (void)user;
    win32_make_folder(text_of(folder), true);
}

uint64_t temp_folder_room(const char *folder) {
    struct wide_path wide;
    ULARGE_INTEGER room;
    return wide_path_from(&wide, text_of(folder)) == 0 &&
                   GetDiskFreeSpaceExW(wide.text, &room, NULL, NULL)
               ? room.QuadPart
               : 0;
}
