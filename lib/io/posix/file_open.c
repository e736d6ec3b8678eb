/* Opening a file to serve, without ever blocking on what isn't a regular file. */
#include "io/posix/posix.h"

#include "io/file.h"
#include "io/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/attr.h>
#endif
#if LINUX_FAST_PATHS && __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#include <sys/syscall.h>
#endif

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

static struct file_status status_of(int descriptor, const struct stat *facts) {
    return (struct file_status){
        .descriptor = descriptor,
        .is_executable = facts->st_mode & S_IXUSR,
        .size = (uint64_t)facts->st_size,
        .modified = facts->st_mtime,
        .changed = (uint64_t)facts->st_ctim.tv_sec * SECOND + (uint64_t)facts->st_ctim.tv_nsec,
        .device = facts->st_dev,
        .inode = facts->st_ino,
    };
}

static int describe(int descriptor, struct file_status *status) {
    struct stat facts;
    if (fstat(descriptor, &facts) < 0)
        return posix_close_failed(descriptor);
    *status = status_of(descriptor, &facts);
    if (S_ISREG(facts.st_mode))
        return 0;
    close(descriptor);
    status->descriptor = IO_NO_DESCRIPTOR;
    return S_ISDIR(facts.st_mode) ? 0 : -ENXIO;
}

/* A directory that may be searched but not listed still has its index served. */
static int open_at(int directory, const char *name, int flags) {
    int opened = openat(directory, name, flags);
    if (opened < 0 && errno == EACCES) {
        opened = openat(directory, name, SEARCH_FLAGS | (flags & O_NOFOLLOW));
        errno = EACCES;
    }
    return opened < 0 ? posix_error() : opened;
}

static int open_step(int directory, const char *name, int flags, enum link_policy links) {
    int opened = open_at(directory, name, flags | O_NOFOLLOW);
    struct stat link;
    struct stat target;
    if (opened >= 0 || fstatat(directory, name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISLNK(link.st_mode))
        return opened;
    if (links == LINKS_REFUSED)
        return -ELOOP;
    opened = open_at(directory, name, flags);
    if (opened < 0 || (fstat(opened, &target) == 0 && target.st_uid == link.st_uid))
        return opened;
    close(opened);
    return -ELOOP;
}

static const char *terminated(struct text text, struct buffer *storage) {
    buffer_clear(storage);
    buffer_append(storage, text);
    return buffer_string(storage) ? storage->data : "";
}

/* Opens each component through its parent's descriptor, so that no component can be swapped. */
static int open_stepwise(const struct file_name *name) {
    char bytes[LONGEST_FILE_PATH + 1];
    struct buffer storage = buffer_over(bytes, sizeof bytes);
    struct text path = text_of(name->path);
    struct text start = text_head(path, MAX(name->trusted, text_starts_with(path, TEXT("/"))));
    struct text rest = text_skip(path, start.length);
    int current = open_at(AT_FDCWD, start.length ? terminated(start, &storage) : ".",
                          rest.length ? SEARCH_FLAGS : READ_FLAGS);
    while (current >= 0 && rest.length) {
        struct text component = text_split(&rest, '/');
        if (component.length == 0)
            continue;
        int next =
            open_step(current, terminated(component, &storage),
                      rest.length || text_ends_with(path, TEXT("/")) ? SEARCH_FLAGS : READ_FLAGS,
                      name->links);
        close(current);
        current = next;
    }
    return current;
}

#ifdef __APPLE__

/* The file systems of macOS find a name in any case, while a guard knows only one spelling. */
static bool is_spelled_exactly(const struct file_name *name) {
    char bytes[LONGEST_FILE_PATH + 1];
    struct buffer storage = buffer_over(bytes, sizeof bytes);
    struct text path = text_of(name->path);
    for (struct text rest = text_skip(path, path.length - name->requested); rest.length;) {
        struct text part = text_split(&rest, '/');
        struct text so_far = text_head(path, (size_t)(part.data - path.data) + part.length);
        struct attrlist wanted = {.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_NAME};
        struct {
            uint32_t length;
            attrreference_t name;
            char room[3 * NAME_MAX + 2];
        } found = {0};
        if (part.length && !text_equal(part, TEXT(".")) &&
            (getattrlist(terminated(so_far, &storage), &wanted, &found, sizeof found - 4,
                         FSOPT_NOFOLLOW) != 0 ||
             !text_equal(text_of((char *)&found.name + found.name.attr_dataoffset),
                         path_name(so_far))))
            return false;
    }
    return true;
}

#else

static bool is_spelled_exactly(const struct file_name *name) {
    (void)name;
    return true;
}

#endif

int file_open(const struct file_name *name, struct file_status *status) {
    int opened = name->links == LINKS_FOLLOWED ? open_at(AT_FDCWD, name->path, READ_FLAGS)
                                               : open_stepwise(name);
    if ((opened >= 0 || opened == -EACCES) && !is_spelled_exactly(name)) {
        posix_close_probe(opened);
        return -ENOENT;
    }
    if (opened == -EACCES && file_inspect(name->path, status) == 0)
        status->is_unreadable = true;
    return opened < 0 ? opened : describe(opened, status);
}

int file_inspect(const char *path, struct file_status *status) {
    struct stat facts;
    if (stat(path, &facts) < 0)
        return posix_error();
    *status = status_of(IO_NO_DESCRIPTOR, &facts);
    return S_ISREG(facts.st_mode) ? 0 : -ENXIO;
}

int file_resolve(const char *path, char resolved[LONGEST_FILE_PATH + 1]) {
    _Static_assert(PATH_MAX <= LONGEST_FILE_PATH + 1, "realpath() may write PATH_MAX bytes");
    return realpath(path, resolved) ? 0 : posix_error();
}

#if defined(RESOLVE_CACHED) && defined(SYS_openat2)

static int open_cached(const struct file_name *name, unsigned flags) {
    struct open_how how = {
        .flags = flags,
        .resolve = RESOLVE_CACHED | (name->links == LINKS_FOLLOWED ? 0 : RESOLVE_NO_SYMLINKS),
    };
    int opened = (int)syscall(SYS_openat2, AT_FDCWD, name->path, &how, sizeof how);
    if (opened >= 0)
        return opened;
    /* After any other error, as from an old kernel or a sandbox, the blocking call decides. */
    return errno == ENOENT || errno == ENOTDIR ? posix_error() : IO_AGAIN;
}

int file_open_at_once(const struct file_name *name, struct file_status *status) {
    int opened = open_cached(name, READ_FLAGS);
    return opened < 0 ? opened : describe(opened, status);
}

/* stat() would be one call in place of three, but it can't be told not to wait for the disk. */
int file_stat_at_once(const struct file_name *name, struct file_status *status) {
    int opened = open_cached(name, O_PATH | O_CLOEXEC);
    struct stat facts;
    if (opened < 0)
        return opened;
    if (fstat(opened, &facts) < 0)
        return posix_close_failed(opened);
    close(opened);
    *status = status_of(IO_NO_DESCRIPTOR, &facts);
    return 0;
}

#else

int file_open_at_once(const struct file_name *name, struct file_status *status) {
    (void)name, (void)status;
    return IO_AGAIN;
}

int file_stat_at_once(const struct file_name *name, struct file_status *status) {
    return file_open_at_once(name, status);
}

#endif

void file_close(int descriptor) {
    close(descriptor);
}

size_t file_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur > INT32_MAX)
        return INT32_MAX;
    return (size_t)limit.rlim_cur;
}
