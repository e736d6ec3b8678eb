/*
 * The keys and passwords that a configuration loads, which no root may serve. They are known by
 * inode, since links and aliases give one file many paths. They are also known by their place,
 * since an editor or a renewal puts a new file there.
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

static struct text key_of(const struct file_identity *identity) {
    return text_of_bytes(identity, sizeof *identity);
}

/* Without its final slash. Empty for a name in the working directory, and for one in "/". */
static struct text parent_of(struct text path) {
    struct text folder = path_folder(path);
    return text_head(folder, folder.length ? folder.length - 1 : 0);
}

/* Resolves the links in as many of the path's folders as exist. Absent if that can't be done. */
static struct text find_place(struct text path, char place[LONGEST_FILE_PATH + 1]) {
    char spelled[LONGEST_FILE_PATH + 1];
    struct text folder = path_folder(path);
    for (;; folder = path_folder(parent_of(folder))) {
        struct buffer name = buffer_over(spelled, sizeof spelled);
        buffer_append(&name, folder.length ? folder : TEXT("."));
        if (buffer_string(&name) && file_resolve(spelled, place) == 0)
            break;
        if (!folder.length)
            return TEXT_NONE;
    }
    struct buffer out = buffer_over(place, LONGEST_FILE_PATH + 1);
    out.length = strlen(place);
    for (struct text rest = text_skip(path, folder.length); rest.length;) {
        struct text name = text_split(&rest, '/');
        if (!name.length || text_equal(name, TEXT(".")))
            continue;
        if (path_name(buffer_text(&out)).length)
            buffer_append_byte(&out, '/');
        buffer_append(&out, name);
    }
    return out.failed ? TEXT_NONE : buffer_text(&out);
}

bool compile_note_secret_place(struct compiler *compiler, struct text path) {
    struct snapshot *snapshot = compiler->snapshot;
    char storage[LONGEST_FILE_PATH + 1];
    struct text place = path_is_in_memory(path) ? TEXT_NONE : find_place(path, storage);
    if (!place.data || table_find(&snapshot->secret_places, place))
        return true;
    place = compile_keep(compiler, place);
    return place.data && compile_table(compiler, &snapshot->secret_places) &&
           compile_put(compiler, &snapshot->secret_places, place, place.data) &&
           compile_put(compiler, &snapshot->secret_places, path_name(place), place.data);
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
                                   compile_keep(compiler, path_name(text_of(path)))};
    return secret->name.data && compile_put(compiler, secrets, key_of(&secret->identity), secret) &&
           compile_note_secret_place(compiler, text_of(path));
}

/* Resolving a path may wait for the disk, so it is done only when a name is a secret's. */
static bool is_in_secret_place(const struct table *places, struct text path) {
    if (!places->count || path_is_in_memory(path) ||
        (!table_find(places, path_name(path)) && !table_find(places, path_name(parent_of(path)))))
        return false;
    char storage[LONGEST_FILE_PATH + 1];
    struct text place = find_place(path, storage);
    return !place.data || table_find(places, place) || table_find(places, parent_of(place));
}

/* Once a secret is deleted, another file may get its inode, but hardly its name or its date. */
bool snapshot_file_is_secret(const struct snapshot *snapshot, const struct file_status *status,
                             struct text path) {
    struct file_identity identity = {status->device, status->inode};
    const struct secret_file *secret = table_find(&snapshot->secret_files, key_of(&identity));
    if (secret && (secret->modified == status->modified ||
                   text_equal_caseless(secret->name, path_name(path))))
        return true;
    return is_in_secret_place(&snapshot->secret_places, path);
}
