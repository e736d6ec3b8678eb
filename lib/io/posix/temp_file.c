/* Makes and fills unnamed files, punches holes in them, and finds a folder for them. */
#include "io/posix/posix.h"

#include "io/deputy.h"
#include "io/temp_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

int temp_file_open_named(struct buffer *path) {
    buffer_append(path, TEXT("/edge-XXXXXX"));
    if (!buffer_string(path))
        return -ENAMETOOLONG;
    int file = mkostemp(path->data, O_CLOEXEC);
    return file < 0 ? -errno : file;
}

void temp_file_remove(const char *path) {
    (void)unlink(path);
}

/* Whatever goes wrong here shows when a file is made in the folder. */
static void make_folders(char *path, unsigned file_mode) {
    mode_t mode = (mode_t)(file_mode | (file_mode & 0444) >> 2);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, mode);
        *slash = '/';
    }
}

int temp_file_open_beside(const char *path, unsigned mode, struct buffer *name) {
    const char *slash = strrchr(path, '/');
    buffer_format(name, "%.*s.edge-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
    if (!buffer_string(name))
        return -ENAMETOOLONG;
    make_folders(name->data, mode);
    int file = mkostemp(name->data, O_CLOEXEC);
    return file < 0 ? -errno : file;
}

int temp_file_publish(int file, const char *name, const char *path, unsigned mode,
                      int64_t modified) {
    const struct timespec times[] = {{.tv_sec = (time_t)modified}, {.tv_sec = (time_t)modified}};
    bool is_done = fchmod(file, (mode_t)mode) == 0 && (!modified || futimens(file, times) == 0) &&
                   rename(name, path) == 0;
    return is_done ? 0 : -errno;
}

static int open_and_unlink(const char *folder) {
    char storage[PATH_MAX];
    struct buffer name = buffer_over(storage, sizeof storage);
    buffer_append(&name, text_of(folder));
    int file = temp_file_open_named(&name);
    if (file < 0)
        return file;
    return unlink(storage) == 0 ? file : posix_close_failed(file);
}

int temp_file_open(const char *folder) {
#if LINUX_FAST_PATHS
    int file = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    /* These two errors mean that the file system, or the kernel, has no such files. */
    if (file >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return file < 0 ? -errno : file;
#endif
    return open_and_unlink(folder);
}

int temp_file_write(int file, const struct slice *slices, size_t count, uint64_t offset) {
    for (size_t i = 0; i < count; i++) {
        for (struct text rest = slice_text(&slices[i]); rest.length;) {
            ptrdiff_t written = pwrite(file, rest.data, rest.length, (off_t)offset);
            if (written <= 0)
                return written < 0 ? -errno : -ENOSPC;
            rest = text_skip(rest, (size_t)written);
            offset += (uint64_t)written;
        }
    }
    return 0;
}

bool temp_file_discard(int file, uint64_t offset, uint64_t length) {
#if LINUX_FAST_PATHS
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return fallocate(file, mode, (off_t)offset, (off_t)length) == 0;
#else
    (void)file, (void)offset, (void)length;
    return false;
#endif
}

int temp_folder_check(const char *folder) {
    return posix_close_probe(temp_file_open(folder));
}

/* /var/tmp comes before /tmp because many systems keep /tmp in memory. */
void temp_folder_default(struct buffer *path) {
    const char *folder = getenv("TMPDIR"); /* NOLINT(concurrency-mt-unsafe): we never set any. */
    if (!folder || folder[0] != '/' || temp_folder_check(folder))
        folder = temp_folder_check("/var/tmp") ? "/tmp" : "/var/tmp";
    buffer_append(path, text_of(folder));
}

static bool is_empty(DIR *listing) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing. */
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return false;
    return true;
}

/* Root follows no link of the user's, which could make it give away a folder elsewhere. */
static int make_for(const struct account *user, const char *folder) {
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    char above[PATH_MAX];
    char name[PATH_MAX];
    snprintf(above, sizeof above, "%s", folder);
    snprintf(name, sizeof name, "%s", folder);
    int parent = open_avoiding_links_of(user->user, AT_FDCWD, dirname(above), flags);
    if (parent < 0)
        return parent;
    const char *last = basename(name);
    (void)mkdirat(parent, last, S_IRWXU);
    int directory = openat(parent, last, flags | O_NOFOLLOW);
    close(parent);
    return directory;
}

void temp_folder_prepare(const char *folder, const struct account *user) {
    if (!user)
        (void)mkdir(folder, S_IRWXU);
    int directory = user ? make_for(user, folder) : -1;
    if (directory < 0)
        return;
    DIR *listing = fdopendir(directory);
    if (!listing) {
        close(directory);
        return;
    }
    struct stat status;
    bool is_unused = fstat(directory, &status) == 0 && status.st_uid == 0 &&
                     !(status.st_mode & S_IWOTH) && is_empty(listing);
    if (is_unused && fchown(directory, user->user, (gid_t)-1) == 0)
        (void)fchmod(directory, S_IRWXU);
    closedir(listing);
}

uint64_t temp_folder_room(const char *folder) {
    struct statvfs status;
    return statvfs(folder, &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize : 0;
}
