/*
 * Carrying over what was changed about upstreams, so that an upgrade sends no request to a server
 * that was drained. record.h has the layout.
 */
#include "server/handover/handover.h"

#include "base/cursor.h"
#include "server/server.h"

#define NUMBERS_OF(options)                                                                     \
    {                                                                                           \
        &(options).weight, &(options).max_fails, &(options).fail_timeout_ms, &(options).backup, \
            &(options).down, &(options).max_connections, &(options).slow_start_ms,              \
            &(options).drain                                                                    \
    }

enum {
    LENGTH_BYTES = 2
};

static void write_override(const struct server_override *entry, struct buffer *out) {
    const int64_t *const numbers[] = NUMBERS_OF(entry->options);
    char storage[ENDPOINT_TEXT_SIZE];
    struct buffer address = buffer_over(storage, sizeof storage);
    endpoint_write(&(struct endpoint){entry->address, NULL}, &address);
    buffer_append_integer(out, 1, entry->membership == MEMBERSHIP_DRAINED);
    buffer_append_integer(out, 1, entry->membership == MEMBERSHIP_REMOVED);
    buffer_append_integer(out, 1, entry->serial != 0);
    buffer_append_integer(out, LENGTH_BYTES, address.length);
    buffer_append(out, buffer_text(&address));
    buffer_append_integer(out, LENGTH_BYTES, entry->upstream.length);
    buffer_append(out, entry->upstream);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_append_integer(out, sizeof *numbers[i], (uint64_t)*numbers[i]);
}

/* They are copied first, since workers need the lock and the successor may be slow to read. */
void handover_send_overrides(struct runtime *runtime, struct record_stream *stream) {
    if (!HAS_UPSTREAMS)
        return;
    struct buffer all = buffer_growing(NULL, 0, runtime->shared.memory, SIZE_MAX / 2);
    mutex_lock(&runtime->overrides.lock);
    LIST_FOR_EACH (link, &runtime->overrides.entries) {
        struct buffer one = buffer_over(stream->storage, sizeof stream->storage);
        write_override(CONTAINER_OF(link, struct server_override, link), &one);
        buffer_append_integer(&all, LENGTH_BYTES, one.length);
        buffer_append(&all, buffer_text(&one));
    }
    mutex_unlock(&runtime->overrides.lock);
    if (all.failed && !stream->error)
        stream->error = -ENOMEM;
    struct cursor cursor = cursor_of(buffer_text(&all));
    for (struct text record; cursor_vector(&cursor, LENGTH_BYTES, &record);)
        record_send(stream, RECORD_OVERRIDE, record, IO_NO_DESCRIPTOR);
    buffer_release(&all);
}

static bool read_override(struct text record, struct server_override *entry) {
    struct cursor cursor = cursor_of(record);
    int64_t *const numbers[] = NUMBERS_OF(entry->options);
    uint64_t is_drained, is_removed;
    struct text address;
    if (!cursor_integer(&cursor, 1, &is_drained) || !cursor_integer(&cursor, 1, &is_removed) ||
        !cursor_integer(&cursor, 1, &entry->serial) ||
        !cursor_vector(&cursor, LENGTH_BYTES, &address) ||
        !cursor_vector(&cursor, LENGTH_BYTES, &entry->upstream))
        return false;
    entry->membership = is_removed   ? MEMBERSHIP_REMOVED
                        : is_drained ? MEMBERSHIP_DRAINED
                                     : MEMBERSHIP_ACTIVE;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uint64_t number;
        if (!cursor_integer(&cursor, sizeof number, &number))
            return false;
        *numbers[i] = (int64_t)number;
    }
    return address_parse(address, &entry->address);
}

/* A change to an upstream or a server that the new config lacks is dropped. */
void takeover_apply_override(struct runtime *runtime, const struct snapshot *snapshot,
                             struct record_stream *stream) {
    if (!HAS_UPSTREAMS)
        return;
    struct server_override entry = {.options.size = sizeof entry.options};
    struct problem problem = {0};
    if (!read_override(stream->bytes, &entry)) {
        stream->error = -EPROTO;
        return;
    }
    VECTOR_FOR_EACH (struct upstream *const, upstream, &snapshot->upstreams)
        if ((*upstream)->source && text_equal((*upstream)->identity, entry.upstream) &&
            !server_overrides_change(&runtime->overrides, *upstream, &entry.address,
                                     entry.membership, entry.serial ? &entry.options : NULL,
                                     &problem) &&
            problem_status(&problem) == EDGE_ERROR_MEMORY)
            stream->error = -ENOMEM;
}
