/* What this folder's calls on files share. Paths are UTF-8, and errors are negated errno values. */
#pragma once

#include "io/windows/win32.h"

#include "io/file.h"

enum {
    /* Room for the longest path below a long working directory. */
    WIDE_PATH_ROOM = LONGEST_FILE_PATH + 1024,
    /* Others may then replace or remove a file that we have open, as deployments and rotation do.
     */
    SHARED_WITH_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE
};

/* An absolute path in the \\?\ form, which has no limit of 260 characters. */
struct wide_path {
    wchar_t text[WIDE_PATH_ROOM];
    size_t length;
    bool is_device; /* Such as NUL or a named pipe, whose form is \\.\ instead. */
};

MUST_USE int wide_path_from(struct wide_path *wide, struct text path);
/* The name that the file system has for an open file, with links resolved. */
MUST_USE int wide_path_of_file(struct wide_path *wide, int file);
/* Appends the path as people write it, with forward slashes. */
MUST_USE int wide_path_write(const struct wide_path *wide, struct buffer *out);
/* The last two in one. */
MUST_USE int win32_write_own_name(int file, struct buffer *out);
/* Appends random digits, and ends the string. */
MUST_USE int win32_append_unique_name(struct buffer *path);
/* How much of a path is a drive and its separator, as in "C:/", or just a leading separator. */
size_t win32_drive_length(struct text path);

struct opening {
    DWORD access;
    DWORD disposition; /* Zero stands for OPEN_EXISTING. */
    DWORD flags;
    DWORD unshared;  /* The FILE_SHARE_* rights that others are refused, with -EBUSY. */
    bool is_private; /* A new file is closed to other users. */
    bool may_be_device;
    bool refuses_link; /* A link in the path's last part is -ELOOP. */
};

/* These return a descriptor. */
MUST_USE int win32_open(struct text path, struct opening how);
MUST_USE int win32_open_wide(const struct wide_path *path, struct opening how);

/* Opens a file or a folder only to ask about it, which needs no right to read it. */
#define FOR_INSPECTION \
    ((struct opening){.access = FILE_READ_ATTRIBUTES, .flags = FILE_FLAG_BACKUP_SEMANTICS})

/* Opens a folder, which nobody can then rename or remove. */
#define FOR_HOLDING_A_FOLDER                                                \
    ((struct opening){.access = FILE_LIST_DIRECTORY | FILE_READ_ATTRIBUTES, \
                      .flags = FILE_FLAG_BACKUP_SEMANTICS,                  \
                      .unshared = FILE_SHARE_DELETE})

/* Returns zero for a regular file, -EISDIR for a folder, and -ENXIO for anything else. */
MUST_USE int win32_describe(int file, struct file_status *status);
/* The same by name. `status` gets no descriptor. */
MUST_USE int win32_inspect(struct text path, struct file_status *status);

/* Succeeds if the folder is there already. */
int win32_make_folder(struct text path, bool is_private);
/* Makes the folders above a path's last part. What goes wrong shows when the path is used. */
void win32_make_folders_above(struct text path);
/* Fails if the file doesn't fit. A negative `file` is an error from opening, and is returned. */
MUST_USE int win32_read_and_close(int file, struct buffer *contents);

/* Returns zero to go on, or the value that listing is to end with. */
typedef int listing_visitor(void *user, const char *name, const WIN32_FIND_DATAW *entry);
/* Visits a folder's entries but for "." and "..", and those whose names aren't Unicode. */
int win32_list(struct text folder, listing_visitor *visit, void *user);

/* Symbolic links and junctions stand for other names. Other reparse points are a file's storage. */
static inline bool win32_is_link(DWORD attributes, DWORD tag) {
    return attributes & FILE_ATTRIBUTE_REPARSE_POINT && IsReparseTagNameSurrogate(tag);
}
