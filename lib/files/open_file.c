/* Creating an open file, its validators, and the HTTP status for its error. */
#include "files/open_file.h"

void file_key_write(struct text path, const struct file_name *rules, struct buffer *key) {
    const uint16_t numbers[] = {(uint16_t)rules->links, (uint16_t)rules->trusted,
                                (uint16_t)rules->requested};
    buffer_append(key, path);
    buffer_append_byte(key, '\0');
    buffer_append(key, text_of_bytes(numbers, sizeof numbers));
}

static void destroy(struct block *block) {
    struct open_file *file = CONTAINER_OF(block, struct open_file, block);
    if (open_file_has_descriptor(file))
        file_close(file->status.descriptor);
    if (file->content_owner)
        block_release(file->content_owner);
    else
        memory_free(file->memory, (char *)file->content);
    memory_free(file->memory, file);
}

struct open_file *open_file_new(const struct memory *memory, struct text key,
                                const struct file_name *rules) {
    struct open_file *file = memory_alloc(memory, sizeof *file + key.length);
    if (!file)
        return NULL;
    *file = (struct open_file){
        .block = {destroy, 1, BLOCK_IN_MEMORY},
        .memory = memory,
        .error = IO_AGAIN,
        .name = {file->key_storage, rules->links, rules->trusted, rules->requested},
        .key = {file->key_storage, key.length},
    };
    memcpy(file->key_storage, key.data, key.length);
    return file;
}

void open_file_settle(struct open_file *file, int error, uint64_t now) {
    file->error = error;
    file->opened_at = file->used_at = now;
    if (!open_file_is_regular(file))
        return;
    file->block.file = file->status.descriptor;

    /* The ETag is the time (or content hash) and the size, so copies of one tree agree. */
    struct buffer etag = buffer_over(file->etag_storage, sizeof file->etag_storage);
    buffer_append_byte(&etag, '"');
    buffer_append_hex_number(&etag, file->content_owner ? file->status.inode
                                                        : (uint64_t)file->status.modified);
    buffer_append_byte(&etag, '-');
    buffer_append_hex_number(&etag, file->status.size);
    buffer_append_byte(&etag, '"');
    file->etag = buffer_text(&etag);

    struct buffer date = buffer_over(file->date_storage, sizeof file->date_storage);
    http_date_write(file->status.modified, &date);
    file->last_modified = buffer_text(&date);
}

void open_file_borrow(struct open_file *file, struct block *content_owner, struct text content,
                      int64_t modified, uint64_t hash) {
    file->content_owner = block_retain(content_owner);
    file->content = content.data;
    file->status = (struct file_status){.descriptor = IO_NO_DESCRIPTOR,
                                        .size = content.length,
                                        .modified = modified,
                                        .device = MEMORY_DEVICE,
                                        .inode = hash};
}

void open_file_load(struct open_file *file) {
    size_t size = (size_t)file->status.size;
    char *content = memory_alloc(file->memory, size);
    if (!content ||
        file_read_at_once(file->status.descriptor, content, size, 0) != (ptrdiff_t)size) {
        memory_free(file->memory, content);
        return;
    }
    file_close(file->status.descriptor);
    file->status.descriptor = IO_NO_DESCRIPTOR;
    file->block.file = BLOCK_IN_MEMORY;
    file->content = content;
}

int open_file_failure_status(const struct open_file *file) {
    switch (-file->error) {
    case 0:
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ENXIO:
        return 404;
    case EACCES:
    case EPERM:
    case ELOOP:
        return 403;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:
        return 503;
    default:
        return 500;
    }
}

bool open_file_error_is_lasting(const struct open_file *file) {
    return open_file_failure_status(file) < 500;
}
