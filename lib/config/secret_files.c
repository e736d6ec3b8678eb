/*
 * The keys and passwords that a configuration loads, which no root may serve. They are known by
 * inode, since links and aliases give one file many paths. They are also known by path, since an
 * editor or a deployment puts a new file there.
 */
#include "config/compiler.h"
#include "config/memory_files.h"
#include "io/file.h"
#include "io/path.h"

struct file_identity {
    uint64_t device, inode;
};

struct secret_file {
    struct file_identity identity;
    int64_t modified;
    struct text name;
};

struct secret_path {
    const char *path;
    const struct secret_path *next; /* Of those that are listed under one name. */
};

static struct text key_of(const struct file_identity *identity) {
    return text_of_bytes(identity, sizeof *identity);
}

static bool includes(struct text text, struct text part) {
    while (text.length && !text_starts_with(text, part))
        text = text_skip(text, 1);
    return text.length > 0;
}

/* Only certificates and revocation lists are public, so a new kind of file starts out secret. */
static bool is_public(struct text contents) {
    return includes(contents, TEXT("-----BEGIN ")) && !includes(contents, TEXT("PRIVATE KEY-----"));
}

static bool inspect(const struct snapshot *snapshot, const char *path, struct file_status *status) {
    if (!path_is_in_memory(text_of(path)))
        return file_inspect(path, status) == 0;
    const struct memory_file *file = snapshot_find_file(snapshot, text_of(path));
    *status = (struct file_status){
        .modified = file->modified, .device = MEMORY_DEVICE, .inode = file->hash};
    return true;
}

static bool list_path(struct compiler *compiler, struct text name, const char *path) {
    struct table *paths = &compiler->snapshot->secret_paths;
    const struct secret_path *first = table_find(paths, name);
    if (first && strcmp(first->path, path) == 0)
        return true;
    struct secret_path *secret = COMPILE_NEW(compiler, struct secret_path);
    name = compile_keep(compiler, name);
    if (!secret || !name.data)
        return false;
    *secret = (struct secret_path){compile_keep(compiler, text_of(path)).data, first};
    return secret->path && compile_table(compiler, paths) &&
           compile_put(compiler, paths, name, secret);
}

/* If the path ends in a link, a request may use the name of either the link or its target. */
static bool note_path(struct compiler *compiler, const char *path) {
    char resolved[LONGEST_FILE_PATH + 1];
    if (path_is_in_memory(text_of(path)) || file_resolve(path, resolved) != 0)
        return true;
    return list_path(compiler, path_name(text_of(path)), path) &&
           list_path(compiler, path_name(text_of(resolved)), path);
}

/* A file that this process can't inspect, it can't serve either. */
bool compile_note_secret(struct compiler *compiler, const char *path, struct text contents) {
    struct file_status status;
    /* An empty file on a disk may yet get users. One in memory shares its hash with every other. */
    if (is_public(contents) || (!contents.length && path_is_in_memory(text_of(path))) ||
        !inspect(compiler->snapshot, path, &status))
        return true;
    struct table *secrets = &compiler->snapshot->secret_files;
    struct secret_file *secret = COMPILE_NEW(compiler, struct secret_file);
    if (!secret || !compile_table(compiler, secrets))
        return false;
    *secret = (struct secret_file){{status.device, status.inode},
                                   status.modified,
                                   compile_keep(compiler, path_name(text_of(path)))};
    return secret->name.data && compile_put(compiler, secrets, key_of(&secret->identity), secret) &&
           note_path(compiler, path);
}

/* Resolving a path may wait for the disk, so that is done only for a file with a secret's name. */
static bool is_at_secret_path(const struct snapshot *snapshot, struct text path) {
    const struct secret_path *secret = table_find(&snapshot->secret_paths, path_name(path));
    if (!secret || path_is_in_memory(path))
        return false;
    char asked[LONGEST_FILE_PATH + 1], other[LONGEST_FILE_PATH + 1];
    struct buffer spelled = buffer_over(other, sizeof other);
    buffer_append(&spelled, path);
    if (!buffer_string(&spelled) || file_resolve(other, asked) != 0)
        return true;
    for (; secret; secret = secret->next)
        if (file_resolve(secret->path, other) == 0 && strcmp(asked, other) == 0)
            return true;
    return false;
}

/* Once a secret is deleted, another file may get its inode, but hardly its name or its date. */
bool snapshot_file_is_secret(const struct snapshot *snapshot, const struct file_status *status,
                             struct text path) {
    struct file_identity identity = {status->device, status->inode};
    const struct secret_file *secret = table_find(&snapshot->secret_files, key_of(&identity));
    if (secret && (secret->modified == status->modified ||
                   text_equal_caseless(secret->name, path_name(path))))
        return true;
    return is_at_secret_path(snapshot, path);
}
