/* Making, locking, writing and handing over a folder of secrets. */
#include "io/posix/posix.h"

#include "io/deputy.h"
#include "io/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    AS_DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    /* Without O_NONBLOCK, opening a pipe would wait for ever. */
    AS_FILE = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    PRIVATE_FILE = 0600,
    PRIVATE_DIRECTORY = 0700,
    PUBLIC_DIRECTORY = 0755
};

static int or_error(int result) {
    return result < 0 ? -errno : result;
}

static int make_directory(int parent, const char *name, mode_t mode, int flags) {
    bool is_new = mkdirat(parent, name, mode) == 0;
    if (!is_new && errno != EEXIST)
        return -errno;
    int child = or_error(openat(parent, name, AS_DIRECTORY | (is_new ? O_NOFOLLOW : flags)));
    /* A strict umask would shut out the user who is given a subfolder. */
    if (is_new && child >= 0)
        (void)fchmod(child, mode);
    (void)fsync(parent);
    return child;
}

/* Opens a directory that may have to be made, and closes `parent`. */
static int descend(int parent, const char *name, mode_t mode, int flags, uint32_t distrusted) {
    int child = open_avoiding_links_of(distrusted, parent, name, AS_DIRECTORY | flags);
    if (child == -ENOENT)
        child = make_directory(parent, name, mode, distrusted ? O_NOFOLLOW : flags);
    close(parent);
    return child;
}

/* Only the last folder is made private, so that another user can still reach it. */
static int make_path(const char *path, uint32_t distrusted) {
    int directory = open_avoiding_links_of(distrusted, AT_FDCWD, path, AS_DIRECTORY);
    if (directory != -ENOENT)
        return directory;
    directory = or_error(open(path[0] == '/' ? "/" : ".", AS_DIRECTORY));
    for (struct text rest = text_of(path); rest.length && directory >= 0;) {
        char storage[NAME_MAX + 1];
        struct buffer name = buffer_over(storage, sizeof storage);
        buffer_append(&name, text_split(&rest, '/'));
        if (!buffer_string(&name)) {
            close(directory);
            return -ENAMETOOLONG;
        }
        if (name.length)
            directory = descend(directory, storage,
                                rest.length ? PUBLIC_DIRECTORY : PRIVATE_DIRECTORY, 0, distrusted);
    }
    return directory;
}

static int open_by_path(const char *parent, const char *name, enum folder_use use) {
    int above = use == FOLDER_WRITING ? make_path(parent, 0) : or_error(open(parent, AS_DIRECTORY));
    if (above < 0)
        return above;
    if (use == FOLDER_WRITING)
        return descend(above, name, PRIVATE_DIRECTORY, O_NOFOLLOW, 0);
    int opened = or_error(openat(above, name, AS_DIRECTORY | O_NOFOLLOW));
    close(above);
    return opened;
}

int folder_open(struct folder *folder, const char *parent, const char *name, enum folder_use use) {
    folder->descriptor = open_by_path(parent, name, use);
    if (folder->descriptor == -EACCES && folder->provided >= 0)
        folder->descriptor = descriptor_duplicate(folder->provided);
    if (folder->descriptor < 0 || use == FOLDER_READING)
        return MIN(folder->descriptor, 0);
    folder->lock =
        openat(folder->descriptor, FOLDER_LOCK_FILE, O_RDWR | O_CREAT | AS_FILE, PRIVATE_FILE);
    if (folder->lock < 0 || flock(folder->lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    return 0;
}

int folder_keep_if_barred(const char *parent, const char *name, int provided) {
    int error = provided >= 0 ? posix_close_probe(open_by_path(parent, name, FOLDER_READING)) : 0;
    return error == -EACCES ? descriptor_duplicate(provided) : -1;
}

void folder_close(struct folder *folder) {
    if (folder->lock >= 0) {
        /* Closing would not release the lock if the host has forked meanwhile. */
        (void)flock(folder->lock, LOCK_UN);
        close(folder->lock);
    }
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    *folder = FOLDER_PROVIDED(folder->provided);
}

static int open_regular(int directory, const char *name, struct stat *status) {
    int file = openat(directory, name, O_RDONLY | AS_FILE);
    if (file < 0)
        return -errno;
    if (fstat(file, status) == 0 && S_ISREG(status->st_mode))
        return file;
    close(file);
    return -EINVAL;
}

int folder_read(const struct folder *folder, const char *name, struct buffer *contents) {
    struct stat status;
    return posix_read_and_close(open_regular(folder->descriptor, name, &status), contents);
}

static int write_durably(int file, struct text contents) {
    while (contents.length) {
        ptrdiff_t count = write(file, contents.data, contents.length);
        if (count < 0)
            return -errno;
        contents = text_skip(contents, (size_t)count);
    }
    return or_error(fsync(file));
}

int folder_write(const struct folder *folder, const char *name, struct text contents) {
    int directory = folder->descriptor;
    folder_remove(folder, FOLDER_UNFINISHED_FILE);
    int file = openat(directory, FOLDER_UNFINISHED_FILE, O_WRONLY | O_CREAT | O_EXCL | AS_FILE,
                      PRIVATE_FILE);
    if (file < 0)
        return -errno;
    int error = write_durably(file, contents);
    if (close(file) < 0 && !error)
        error = -errno;
    if (!error)
        error = or_error(renameat(directory, FOLDER_UNFINISHED_FILE, directory, name));
    if (!error)
        return or_error(fsync(directory));
    folder_remove(folder, FOLDER_UNFINISHED_FILE);
    return error;
}

void folder_remove(const struct folder *folder, const char *name) {
    (void)unlinkat(folder->descriptor, name, 0);
}

int folder_list(const struct folder *folder, void (*visit)(void *user, const char *name),
                void *user) {
    int copy = openat(folder->descriptor, ".", AS_DIRECTORY);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing)
        return copy < 0 ? -errno : posix_close_failed(copy);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing. */
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(user, entry->d_name);
    closedir(listing);
    return 0;
}

struct handover {
    struct folder folder;
    const char *wanted;
    uid_t user;
    gid_t group;
    bool has_strangers;
    int error;
};

static void note(struct handover *handover, int result) {
    if (result < 0 && !handover->error)
        handover->error = result;
}

static void hand_over_file(void *user, const char *name) {
    struct handover *handover = user;
    struct stat status;
    int file = open_regular(handover->folder.descriptor, name, &status);
    if (file < 0)
        return;
    /* The file is checked by name too, since a hard link could be removed after the opening. */
    struct stat named;
    if (fstatat(handover->folder.descriptor, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        named.st_dev == status.st_dev && named.st_ino == status.st_ino && named.st_nlink == 1)
        note(handover, or_error(fchown(file, handover->user, handover->group)));
    close(file);
}

static bool has_been_written_to(int directory) {
    struct stat own;
    struct stat lock;
    return fstat(directory, &own) == 0 && (own.st_mode & ~(mode_t)S_IFMT) == PRIVATE_DIRECTORY &&
           fstatat(directory, FOLDER_LOCK_FILE, &lock, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(lock.st_mode);
}

static void hand_over_child(void *user, const char *name) {
    struct handover *parent = user;
    struct handover child = *parent;
    int directory = or_error(openat(parent->folder.descriptor, name, AS_DIRECTORY | O_NOFOLLOW));
    child.folder.descriptor = directory;
    if (strcmp(name, parent->wanted) == 0 || (directory >= 0 && has_been_written_to(directory))) {
        note(parent,
             directory < 0 ? directory : folder_list(&child.folder, hand_over_file, &child));
        note(parent, child.error);
        note(parent, or_error(fchown(directory, parent->user, parent->group)));
    } else {
        parent->has_strangers = true;
    }
    folder_close(&child.folder);
}

int folder_hand_over(const char *parent, const char *name, uint32_t user, uint32_t group) {
    int directory = make_path(parent, user);
    if (directory < 0)
        return directory;
    struct handover handover = {{directory, -1, -1}, name, user, group, false, 0};
    if (mkdirat(directory, name, PRIVATE_DIRECTORY) < 0 && errno != EEXIST)
        note(&handover, -errno);
    note(&handover, folder_list(&handover.folder, hand_over_child, &handover));
    if (!handover.has_strangers && !handover.error)
        note(&handover, or_error(fchown(directory, user, group)));
    (void)fsync(directory);
    int handed = handover.error ? handover.error
                                : or_error(openat(directory, name, AS_DIRECTORY | O_NOFOLLOW));
    folder_close(&handover.folder);
    return handed;
}

static const char *path_in_environment(const char *name) {
    const char *path = getenv(name); /* NOLINT(concurrency-mt-unsafe): we never set any. */
    return path && path[0] == '/' ? path : NULL;
}

bool folder_for_state(struct buffer *path) {
    const char *state = geteuid() == 0 ? "/var/lib" : path_in_environment("XDG_STATE_HOME");
    const char *home = path_in_environment("HOME");
    if (state)
        buffer_append(path, text_of(state));
    else if (home)
        buffer_format(path, "%s/.local/state", home);
    return state || home;
}
