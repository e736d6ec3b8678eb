/*
 * The keys and passwords that a configuration loads, which no root may serve. They are known by
 * inode, since links and aliases give one file many paths.
 */
#include "config/compiler.h"
#include "config/memory_files.h"
#include "io/file.h"

struct file_identity {
    uint64_t device, inode;
};

struct secret_file {
    struct file_identity identity;
    int64_t modified;
    struct text name;
};

static struct text key_of(const struct file_identity *identity) {
    return text_of_bytes(identity, sizeof *identity);
}

static struct text last_segment(struct text path) {
    size_t slash = text_find_last(path, '/');
    return slash < path.length ? text_skip(path, slash + 1) : path;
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

/* A file that this process can't inspect, it can't serve either. */
bool compile_note_secret(struct compiler *compiler, const char *path, struct text contents) {
    struct file_status status;
    if (!contents.length || is_public(contents) || !inspect(compiler->snapshot, path, &status))
        return true;
    struct table *secrets = &compiler->snapshot->secret_files;
    struct secret_file *secret = COMPILE_NEW(compiler, struct secret_file);
    if (!secret || !compile_table(compiler, secrets))
        return false;
    *secret = (struct secret_file){{status.device, status.inode},
                                   status.modified,
                                   compile_keep(compiler, last_segment(text_of(path)))};
    return secret->name.data && compile_put(compiler, secrets, key_of(&secret->identity), secret);
}

/* Once a secret is deleted, another file may get its inode, but hardly its name or its date. */
bool snapshot_file_is_secret(const struct snapshot *snapshot, const struct file_status *status,
                             struct text path) {
    struct file_identity identity = {status->device, status->inode};
    const struct secret_file *secret = table_find(&snapshot->secret_files, key_of(&identity));
    return secret && (secret->modified == status->modified ||
                      text_equal_caseless(secret->name, last_segment(path)));
}
