/* Makes, locks, renames, removes and lists files. */
#include "io/posix/posix.h"

#include "base/duration.h"
#include "io/named_file.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

static int open_with(const char *path, int flags) {
    int file = open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY, S_IRUSR | S_IWUSR);
    return file < 0 ? -errno : file;
}

int named_file_create(const char *path) {
    return open_with(path, O_CREAT | O_TRUNC);
}

int named_file_open(const char *path) {
    return open_with(path, 0);
}

int named_file_lock(const char *path) {
    int file = open_with(path, O_CREAT);
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) == 0)
        return file;
    errno = errno == EWOULDBLOCK ? EBUSY : errno;
    return posix_close_failed(file);
}

int named_file_truncate(int file, uint64_t length) {
    return ftruncate(file, (off_t)length) == 0 ? 0 : -errno;
}

int named_file_rename(const char *from, const char *to) {
    return rename(from, to) == 0 ? 0 : -errno;
}

int named_file_remove(const char *path) {
    return unlink(path) == 0 ? 0 : -errno;
}

int named_file_list(const char *folder, void (*visit)(void *user, const char *name), void *user) {
    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (directory < 0)
        return -errno;
    DIR *listing = fdopendir(directory);
    if (!listing)
        return posix_close_failed(directory);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing. */
    for (const struct dirent *entry; (entry = readdir(listing));)
        visit(user, entry->d_name);
    closedir(listing);
    return 0;
}

uint64_t named_file_changed(int file) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return 0;
    return (uint64_t)facts.st_ctim.tv_sec * SECOND + (uint64_t)facts.st_ctim.tv_nsec;
}
