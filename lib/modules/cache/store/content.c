/* Appending to a shared body, and finding its bytes. */
#include "modules/cache/store/content.h"

#include "http/message.h"
#include "io/file.h"

#include <stdatomic.h>

struct tally *tally_new(const struct memory *memory) {
    struct tally *tally = memory_alloc(memory, sizeof *tally);
    if (tally)
        *tally = (struct tally){1, memory};
    return tally;
}

void tally_subtract(struct tally *tally, uint64_t bytes) {
    if (tally && atomic_fetch_sub(&tally->bytes, bytes) == bytes)
        memory_free(tally->memory, tally);
}

void content_charge(struct content *content, struct tally *tally) {
    if (content->tally || !content_bytes_in_memory(content))
        return;
    content->tally = tally;
    content->tallied = content_bytes_in_memory(content);
    atomic_fetch_add(&tally->bytes, content->tallied);
}

struct content *content_new(const struct memory *memory, uint64_t expected) {
    struct content *content = memory_alloc(memory, sizeof *content);
    if (!content)
        return NULL;
    *content = (struct content){
        .references = 1, .memory = memory, .expected = expected, .file = IO_NO_DESCRIPTOR};
    list_init(&content->followers);
    if (mutex_init(&content->lock))
        return content;
    memory_free(memory, content);
    return NULL;
}

struct content *content_retain(struct content *content) {
    atomic_fetch_add_explicit(&content->references, 1, memory_order_relaxed);
    return content;
}

void chunk_release(struct chunk *chunk) {
    if (atomic_fetch_sub(&chunk->references, 1) == 1)
        memory_free(chunk->memory, chunk);
}

void content_release(struct content *content) {
    if (!content || atomic_fetch_sub(&content->references, 1) != 1)
        return;
    for (size_t i = 0; i < content->chunk_count; i++)
        chunk_release(content->chunks[i]);
    if (content->file != IO_NO_DESCRIPTOR)
        file_close(content->file);
    tally_subtract(content->tally, content->tallied);
    mutex_destroy(&content->lock);
    memory_free(content->memory, content->chunks);
    memory_free(content->memory, content);
}

static struct chunk *chunk_new(const struct memory *memory, size_t capacity) {
    struct chunk *chunk = memory_alloc(memory, sizeof *chunk + capacity);
    if (chunk)
        *chunk = (struct chunk){1, (uint32_t)capacity, memory};
    return chunk;
}

static bool add_chunk(struct content *content) {
    if (content->chunk_count == content->chunk_capacity) {
        size_t capacity = MAX(2 * content->chunk_capacity, 1);
        struct chunk **chunks =
            memory_resize(content->memory, content->chunks, capacity * sizeof(struct chunk *));
        if (!chunks)
            return false;
        content->chunks = chunks;
        content->chunk_capacity = capacity;
    }
    struct chunk *chunk =
        chunk_new(content->memory, (size_t)MIN(content->expected - content->length, CHUNK_BYTES));
    if (chunk)
        content->chunks[content->chunk_count++] = chunk;
    return chunk != NULL;
}

static void wake_followers(struct content *content, const struct loop *here) {
    LIST_FOR_EACH (link, &content->followers)
        waiter_wake(CONTAINER_OF(link, struct waiter, link), here);
}

static bool append_locked(struct content *content, struct text bytes) {
    while (bytes.length) {
        size_t used = (size_t)(content->length % CHUNK_BYTES);
        if (!used && !add_chunk(content))
            return false;
        struct chunk *last = content->chunks[content->chunk_count - 1];
        struct text part = text_head(bytes, CHUNK_BYTES - used);
        memcpy(last->bytes + used, part.data, part.length);
        content->length += part.length;
        if (used + part.length == CHUNK_BYTES)
            content->checksum =
                checksum((struct text){last->bytes, CHUNK_BYTES}, content->checksum);
        bytes = text_skip(bytes, part.length);
    }
    return true;
}

bool content_append(struct content *content, struct text bytes, const struct loop *here) {
    mutex_lock(&content->lock);
    bool fits =
        bytes.length <= content->expected - content->length && append_locked(content, bytes);
    wake_followers(content, here);
    mutex_unlock(&content->lock);
    return fits;
}

/* A body of unknown length ends in a chunk that is mostly empty. */
static void finish_last_chunk(struct content *content) {
    size_t used = (size_t)(content->length % CHUNK_BYTES);
    if (!used)
        return;
    struct chunk **last = &content->chunks[content->chunk_count - 1];
    content->checksum = checksum((struct text){(*last)->bytes, used}, content->checksum);
    struct chunk *fitted = (*last)->capacity > used ? chunk_new(content->memory, used) : NULL;
    if (!fitted)
        return;
    memcpy(fitted->bytes, (*last)->bytes, used);
    chunk_release(*last);
    *last = fitted;
}

void content_end(struct content *content, bool is_whole, const struct loop *here) {
    mutex_lock(&content->lock);
    bool is_short = content->expected != LENGTH_UNKNOWN && content->length < content->expected;
    content->state = is_whole && !is_short ? CONTENT_WHOLE : CONTENT_CUT;
    content->filler = NULL;
    if (content->state == CONTENT_WHOLE)
        finish_last_chunk(content);
    wake_followers(content, here);
    mutex_unlock(&content->lock);
}

void content_set_filler(struct content *content, struct waiter *filler) {
    mutex_lock(&content->lock);
    content->filler = filler;
    mutex_unlock(&content->lock);
}

static void drop_before(struct content *content, uint64_t position) {
    bool is_all = content->state == CONTENT_WHOLE && position >= content->length;
    uint64_t bytes = MIN(position, content->length) - MIN(position, content->chunks_start);
    size_t count = is_all ? content->chunk_count : (size_t)(bytes / CHUNK_BYTES);
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        chunk_release(content->chunks[i]);
    content->chunk_count -= count;
    memmove(content->chunks, content->chunks + count,
            content->chunk_count * sizeof(struct chunk *));
    content->chunks_start =
        is_all ? content->length : content->chunks_start + (uint64_t)count * CHUNK_BYTES;
}

void content_move_to_file(struct content *content, int file, uint64_t length) {
    mutex_lock(&content->lock);
    if (content->file == IO_NO_DESCRIPTOR)
        content->file = file;
    content->file_length = length;
    drop_before(content, length);
    mutex_unlock(&content->lock);
}

void content_drop_passed(struct content *content, bool file_is_final, const struct loop *here) {
    mutex_lock(&content->lock);
    uint64_t slowest = content->length;
    LIST_FOR_EACH (link, &content->followers)
        slowest = MIN(slowest, CONTAINER_OF(link, struct follower, waiter.link)->position);
    drop_before(content, slowest);
    content->filler_waits = true;
    if (file_is_final && !content->is_passing) {
        content->is_passing = true;
        wake_followers(content, here);
    }
    mutex_unlock(&content->lock);
}

bool content_has_followers(struct content *content) {
    mutex_lock(&content->lock);
    bool has_any = !list_is_empty(&content->followers);
    mutex_unlock(&content->lock);
    return has_any;
}

uint64_t content_length_so_far(struct content *content) {
    mutex_lock(&content->lock);
    uint64_t length = content->length;
    mutex_unlock(&content->lock);
    return length;
}

bool content_is_held_up(struct content *content, uint64_t *position, uint64_t lag) {
    mutex_lock(&content->lock);
    uint64_t start = MAX(*position, content->file_length);
    bool has_several = content->followers.next != content->followers.previous;
    bool is_held_up =
        content->is_passing && content->filler && has_several && start + lag <= content->length;
    mutex_unlock(&content->lock);
    if (is_held_up)
        *position = start;
    return is_held_up;
}

void content_follow(struct content *content, struct follower *follower) {
    mutex_lock(&content->lock);
    follower->position = 0;
    list_append(&content->followers, &follower->waiter.link);
    mutex_unlock(&content->lock);
}

void content_unfollow(struct content *content, struct follower *follower) {
    mutex_lock(&content->lock);
    link_remove(&follower->waiter.link);
    if (content->filler)
        waiter_wake(content->filler, follower->waiter.loop);
    mutex_unlock(&content->lock);
    waiter_release(&follower->waiter);
}

static struct extent extent_at(const struct content *content, uint64_t position) {
    struct extent extent = {0};
    if (position < content->file_length) {
        extent.length = content->file_length - position;
    } else if (position < content->length && position >= content->chunks_start) {
        size_t offset = (size_t)(position % CHUNK_BYTES);
        extent.chunk = content->chunks[(position - content->chunks_start) / CHUNK_BYTES];
        extent.bytes = extent.chunk->bytes + offset;
        extent.length = MIN(content->length - position, CHUNK_BYTES - offset);
    } else {
        extent.is_cut = content->state == CONTENT_CUT || position < content->length;
    }
    extent.is_last = content->state == CONTENT_WHOLE && position + extent.length >= content->length;
    return extent;
}

struct extent content_find(struct content *content, struct follower *follower, uint64_t position) {
    if (!follower)
        return extent_at(content, position);
    mutex_lock(&content->lock);
    struct extent extent = extent_at(content, position);
    if (extent.chunk)
        atomic_fetch_add(&extent.chunk->references, 1);
    if (content->filler && content->filler_waits && position > follower->position) {
        content->filler_waits = false;
        waiter_wake(content->filler, follower->waiter.loop);
    }
    follower->position = MAX(follower->position, position);
    mutex_unlock(&content->lock);
    return extent;
}
