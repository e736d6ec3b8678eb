/*
 * Finding out what a user file holds, though it may be in the middle of being written. htpasswd
 * empties the file and then fills it, and some editors remove it first. So a version that only
 * adds users is taken at once, and any other has to stay the same for a while.
 */
#include "modules/auth_basic/auth_basic.h"

#include "io/blocking.h"
#include "io/system.h"

#define SETTLING_TIME (500 * MILLISECOND)
#define PAUSE_BETWEEN_READS (20 * MILLISECOND)
/* A file that is rewritten repeatedly may be whole only briefly, so it is polled often. */
#define PAUSE_WHILE_EMPTY MILLISECOND
/* Requests wait while the file is empty, since neither the old users nor none would be right. */
#define LONGEST_WAIT_WHILE_EMPTY (5 * SECOND)
/* The coarsest file systems keep times in steps of two seconds. */
#define TIMESTAMP_STEP (2 * SECOND)

struct reader {
    struct user_file *file;
    const struct log *log;
    const struct memory *memory;
    uint64_t clock_offset; /* From the system's clock to the loops'. */
};

/* What one read of the file found. With neither an error nor users, nothing has changed. */
struct version {
    int error;
    struct htpasswd *users;
    uint64_t contents_hash;
    struct file_status status;
    uint64_t read_at;
    bool was_read; /* If not, only the file's status was compared. */
};

static uint64_t now_of(const struct reader *reader) {
    return system_now(NULL) + reader->clock_offset;
}

static bool is_same_status(const struct file_status *a, const struct file_status *b) {
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->changed == b->changed;
}

static int read_once(const struct reader *reader, uint64_t size, struct buffer *contents) {
    *contents = buffer_growing(NULL, 0, reader->memory, LARGEST_USER_FILE);
    if (size > LARGEST_USER_FILE)
        return -EFBIG;
    /* Growing would leave a copy behind that can't be wiped. */
    if (size && !buffer_reserve(contents, (size_t)size))
        return -ENOMEM;
    return blocking_read_file(reader->file->path, contents);
}

/* A write during a read could join one user's name to another's hash, so it is read twice. */
static int read_whole(const struct reader *reader, uint64_t size, struct buffer *contents) {
    int error = read_once(reader, size, contents);
    if (error)
        return error;
    struct buffer again;
    error = read_once(reader, size, &again);
    if (!error && !text_equal(buffer_text(contents), buffer_text(&again)))
        error = -EAGAIN;
    compile_forget_file(&again);
    return error;
}

static int read_users(const struct reader *reader, struct version *version) {
    const struct user_file *file = reader->file;
    struct buffer contents;
    int error = read_whole(reader, version->status.size, &contents);
    version->was_read = !error;
    version->contents_hash = table_hash(buffer_text(&contents), 0);
    if (!error && version->contents_hash != file->contents_hash) {
        bool is_first = file->is_named && !file->contents_hash;
        version->users =
            htpasswd_parse(reader->memory, buffer_text(&contents), is_first ? NULL : file->users);
        error = version->users ? 0 : -ENOMEM;
    }
    compile_forget_file(&contents);
    return error;
}

static struct version look(const struct reader *reader) {
    const struct user_file *file = reader->file;
    struct version version = {.read_at = now_of(reader), .contents_hash = file->contents_hash};
    version.error = file_inspect(file->path, &version.status);
    bool is_untouched = !version.error && is_same_status(&version.status, &file->status);
    if (version.error || (is_untouched && file->status_is_proof))
        return version;
    version.error = read_users(reader, &version);
    /* A file that only root may read was loaded with the configuration, and has not changed. */
    if (version.error == -EACCES && is_untouched)
        return (struct version){.contents_hash = file->contents_hash,
                                .status = version.status,
                                .read_at = version.read_at};
    return version;
}

static bool has_been_still(const struct version *version) {
    return version->status.changed && version->error != -EAGAIN &&
           version->status.changed + SETTLING_TIME <= system_wall_time(NULL);
}

static bool is_settled(const struct user_file *file, const struct version *version) {
    if (version->error)
        return version->error == file->error || has_been_still(version);
    return !version->users || htpasswd_contains(version->users, file->users) ||
           has_been_still(version);
}

/* If a file never stops changing, the version with the most users is the least likely to be cut. */
static size_t fullness(const struct version *version) {
    return version->users ? version->users->usable.count + 1 : 0;
}

static struct version await_settled(const struct reader *reader) {
    uint64_t began_at = now_of(reader);
    struct version fullest = {0};
    for (;;) {
        struct version latest = look(reader);
        bool settled = is_settled(reader->file, &latest);
        bool is_better = settled || fullness(&latest) >= fullness(&fullest);
        htpasswd_free(is_better ? fullest.users : latest.users);
        if (is_better)
            fullest = latest;
        bool is_empty = fullest.users && !fullest.users->usable.count;
        if (settled ||
            now_of(reader) - began_at >= (is_empty ? LONGEST_WAIT_WHILE_EMPTY : SETTLING_TIME))
            return fullest;
        thread_sleep(is_empty && !latest.status.size ? PAUSE_WHILE_EMPTY : PAUSE_BETWEEN_READS);
    }
}

static void log_change(const struct reader *reader, const struct version *version) {
    const struct user_file *file = reader->file;
    const struct htpasswd *users = version->users;
    if (version->error && version->error != file->error)
        log_write(reader->log, EDGE_LOG_ERROR, "can't read \"%s\", so no password will do: %s%s",
                  file->path, io_error(version->error).text,
                  version->error == -EACCES ? "; let the server's user read it and its folders"
                                            : "");
    if (!version->error && (users || file->error))
        log_write(reader->log, EDGE_LOG_INFO, "read \"%s\" again; users: %u", file->path,
                  (unsigned)(users ? users : file->users)->usable.count);
    for (size_t i = 0; users && i < users->note_count; i++)
        if (users->notes[i].is_fault)
            log_write(reader->log, EDGE_LOG_WARNING,
                      "\"%s\", line %zu: %s; that line lets nobody in", file->path,
                      users->notes[i].line, users->notes[i].message);
}

/* Two writes within one step of the file system's clock can leave the same status behind. */
static void remember_status(struct user_file *file, const struct version *version) {
    if (!file->status_since || version->users || !is_same_status(&version->status, &file->status)) {
        file->status_since = version->read_at;
        file->status_is_proof = false;
    }
    file->status_is_proof |=
        version->was_read && version->read_at > file->status_since + TIMESTAMP_STEP;
    file->status = version->status;
    file->contents_hash = version->contents_hash;
}

void user_file_refresh(struct user_file *file, const struct log *log, uint64_t now) {
    struct reader reader = {file, log, file->users->arena.memory, now - system_now(NULL)};
    struct version version = await_settled(&reader);
    log_change(&reader, &version);
    if (!version.error)
        remember_status(file, &version);

    struct htpasswd *replaced = version.users ? file->users : NULL;
    mutex_lock(&file->lock);
    if (version.users)
        file->users = version.users;
    file->error = version.error;
    file->read_at = version.read_at;
    file->was_checked = true;
    mutex_unlock(&file->lock);
    htpasswd_free(replaced);
}
