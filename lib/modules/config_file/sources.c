/* Where a config's files come from: the host, the draft's files in memory, or the disk. */
#include "modules/config_file/config_file.h"

#include "config/memory_files.h"
#include "io/blocking.h"
#include "io/file.h"

#include <errno.h>

void load_forget_file(struct load *load) {
    memory_wipe(load->contents.data, load->contents.length);
    buffer_release(&load->contents);
    load->contents = buffer_growing(NULL, 0, &load->draft->memory, LARGEST_CONFIG);
}

/* A file may hold secrets, and a buffer that grows leaves copies behind that can't be wiped. */
static int read_from_disk(struct load *load, const char *path, struct reader_file *file) {
    struct file_status status;
    if (file_inspect(path, &status) == 0) {
        if (status.size > LARGEST_CONFIG)
            return -EFBIG;
        if (!buffer_reserve(&load->contents, MAX((size_t)status.size, 1)))
            return -ENOMEM;
        file->device = status.device;
        file->inode = status.inode;
    }
    return blocking_read_file(path, &load->contents);
}

static int find_bytes(struct load *load, int kind, const char *name, struct reader_file *file,
                      struct text *bytes) {
    const edge_config_options *options = load->options;
    const edge_resource *given = options->find ? options->find(options->user, kind, name) : NULL;
    if (given && given->size >= sizeof *given) {
        *bytes = (struct text){given->bytes, (size_t)given->length};
        return 0;
    }
    if (path_is_in_memory(text_of(name))) {
        *bytes = draft_find_file(load->draft, text_of(name));
        return kind == EDGE_RESOURCE_LISTING ? -EOPNOTSUPP : bytes->data ? 0 : -ENOENT;
    }
    int error = kind == EDGE_RESOURCE_LISTING ? blocking_glob(name, &load->contents)
                                              : read_from_disk(load, name, file);
    *bytes = buffer_text(&load->contents);
    return error;
}

const char *load_fetch(void *user, int kind, const char *name, struct reader_file *file) {
    struct load *load = user;
    load_forget_file(load);
    struct text bytes = TEXT("");
    int error = find_bytes(load, kind, name, file, &bytes);
    file->bytes = bytes.data;
    file->length = bytes.length;
    if (!error)
        return NULL;
    load->reason = io_error(error);
    return error == -EFBIG ? "a config can be 64 MiB at most" : load->reason.text;
}
