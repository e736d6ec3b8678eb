/* Reading a directory's entries, with their sizes and times. */
#include "io/posix/posix.h"

#include "io/directory.h"

#include <dirent.h>
#include <sys/stat.h>

static bool is_still(int descriptor, const struct file_status *checked) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && (uint64_t)status.st_dev == checked->device &&
           (uint64_t)status.st_ino == checked->inode;
}

/* False for an entry that has just been removed, or that we may not look at. */
static bool describe(int directory, bool follows_links, struct directory_entry *entry) {
    struct stat status;
    if ((!follows_links || fstatat(directory, entry->name, &status, 0) != 0) &&
        fstatat(directory, entry->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    entry->size = (uint64_t)status.st_size;
    entry->modified = status.st_mtime;
    entry->kind = S_ISDIR(status.st_mode)   ? ENTRY_DIRECTORY
                  : S_ISREG(status.st_mode) ? ENTRY_FILE
                                            : ENTRY_OTHER;
    return true;
}

static int visit_all(DIR *directory, bool follows_links, directory_visitor *visit, void *user) {
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(directory); /* NOLINT: no other thread has this DIR. */
        if (!found)
            return -errno;
        struct directory_entry entry = {.name = found->d_name};
        if (entry.name[0] == '.' || !describe(dirfd(directory), follows_links, &entry))
            continue;
        int error = visit(user, &entry);
        if (error)
            return error;
    }
}

int directory_read(const char *path, const struct file_status *checked, directory_visitor *visit,
                   void *user) {
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return posix_error();
    if (checked && !is_still(descriptor, checked)) {
        close(descriptor);
        return -ELOOP;
    }
    DIR *directory = fdopendir(descriptor);
    if (!directory)
        return posix_close_failed(descriptor);
    int error = visit_all(directory, !checked, visit, user);
    closedir(directory);
    return error;
}
