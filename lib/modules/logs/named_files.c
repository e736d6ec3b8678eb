/* Opening the file that a line names, and closing it when the round of writing ends. */
#include "modules/logs/named_files.h"

#include "io/error.h"
#include "io/file.h"
#include "io/system.h"

#define REPORT_INTERVAL (10 * SECOND)

void named_files_close(struct named_files *files) {
    for (; files->count; files->count--) {
        log_file_flush(&files->items[files->count - 1]);
        log_file_close(&files->items[files->count - 1]);
    }
}

/* As in nginx, this keeps a client from making a file for every host name that it can think of. */
static bool root_exists(const char *root) {
    struct file_status status;
    return !root[0] || file_inspect(root, &status) == -ENXIO;
}

static struct log_file *open_named(struct named_files *files, const char *path,
                                   const struct memory *memory, const struct log *log) {
    if (files->count == MOST_OPEN_NAMED_FILES)
        named_files_close(files);
    struct log_file *file = &files->items[files->count];
    int error = log_file_open(file, path, appender_open_descriptor(path, NULL), memory, log);
    if (!error) {
        files->count++;
        return file;
    }
    if (system_now(NULL) >= files->quiet_until) {
        log_write(log, EDGE_LOG_ERROR, "can't write the access log \"%s\": %s", path,
                  io_error(error).text);
        files->quiet_until = system_now(NULL) + REPORT_INTERVAL;
    }
    return NULL;
}

void named_files_add(struct named_files *files, struct text entry, const struct memory *memory,
                     const struct log *log) {
    const char *path = text_split(&entry, '\0').data;
    const char *root = text_split(&entry, '\0').data;
    struct log_file *file = NULL;
    for (size_t i = 0; i < files->count && !file; i++)
        file = strcmp(files->items[i].path, path) == 0 ? &files->items[i] : NULL;
    if (!file && root_exists(root))
        file = open_named(files, path, memory, log);
    if (file)
        log_file_add(file, entry);
}
