/*
 * Each upstream server's state, and the reason for it. A worker learns of the host's changes only
 * when it next uses an upstream, so those are read from their own record.
 */
#include "modules/status/status.h"

#include "metrics/reader.h"

struct change {
    struct change *next;
    struct text upstream, server;
    enum membership membership;
    bool has_joined;
    bool is_listed;
};

struct server_list {
    struct status_writer *writer;
    struct arena arena;
    struct change *changes;
    struct table by_name;
};

static struct text key_of(struct server_list *self, struct text upstream, struct text server) {
    struct text key =
        arena_join(&self->arena, arena_join(&self->arena, server, TEXT(" ")), upstream);
    self->writer->out.failed = self->writer->out.failed || !key.data;
    return key;
}

static bool copy_change(struct server_list *self, const struct server_override *entry) {
    char storage[ENDPOINT_TEXT_SIZE];
    struct buffer server = buffer_over(storage, sizeof storage);
    endpoint_write(&(struct endpoint){.address = entry->address}, &server);
    struct change *change = ARENA_NEW(&self->arena, struct change);
    struct text key = key_of(self, entry->upstream, buffer_text(&server));
    if (!change || key.length != server.length + 1 + entry->upstream.length)
        return false;
    *change = (struct change){self->changes, text_skip(key, server.length + 1),
                              text_head(key, server.length), entry->membership,
                              .has_joined = entry->serial != 0};
    self->changes = change;
    return table_put(&self->by_name, key, change);
}

static void copy_changes(struct server_list *self, struct server_overrides *overrides) {
    mutex_lock(&overrides->lock);
    LIST_FOR_EACH (link, &overrides->entries)
        if (!copy_change(self, CONTAINER_OF(link, struct server_override, link)))
            self->writer->out.failed = true;
    mutex_unlock(&overrides->lock);
}

struct state {
    const char *name, *reason;
};

static struct state state_of(const struct change *change, const uint64_t *values) {
    if (change && change->membership == MEMBERSHIP_REMOVED)
        return (struct state){"removed", "it was removed while running"};
    if (change && change->membership == MEMBERSHIP_DRAINED)
        return (struct state){values[SERVER_ACTIVE] ? "draining" : "drained",
                              "it was drained while running"};
    if (values[SERVER_IS_DOWN])
        return (struct state){"down", "the configuration says so"};
    if (values[SERVER_FAILS_CHECKS])
        return (struct state){"down", "it fails its health checks"};
    if (values[SERVER_RESTING])
        return (struct state){"down", "requests to it have failed, so it rests for a while"};
    return (struct state){"up", change && change->has_joined ? "it was added while running" : ""};
}

static void write_row(struct status_writer *writer, struct text upstream, struct text server,
                      const struct change *change, const uint64_t *values) {
    struct state state = state_of(change, values);
    status_add_text(writer, upstream);
    status_add_text(writer, server);
    status_add_text(writer, text_of(state.name));
    status_add_number(writer, (int64_t)values[SERVER_ACTIVE]);
    status_add_number(writer, (int64_t)values[SERVER_REQUESTS]);
    status_add_number(writer, (int64_t)values[SERVER_FAILURES]);
    status_add_text(writer, text_of(state.reason));
}

static void visit(void *user, const char *const labels[2], const uint64_t *values) {
    struct server_list *self = user;
    struct text upstream = text_of(labels[0]), server = text_of(labels[1]);
    struct change *change =
        self->changes ? table_find(&self->by_name, key_of(self, upstream, server)) : NULL;
    if (change)
        change->is_listed = true;
    /* One that joined and has no record any more has been removed. */
    if (change || !values[SERVER_HAS_JOINED])
        write_row(self->writer, upstream, server, change, values);
}

void status_write_servers(const struct status_source *source, struct status_writer *writer) {
    static const uint64_t unused[MOST_SERIES_VALUES];
    struct server_list self = {.writer = writer};
    arena_init(&self.arena, writer->out.memory, SIZE_MAX);
    table_init(&self.by_name, writer->out.memory, 0);
    copy_changes(&self, source->overrides);
    status_begin_list(
        writer, "servers",
        EDGE_LIST("upstream", "server", "state", "active", "requests", "failures", "reason"));
    metrics_visit_series(source->metrics, SERIES_SERVER, visit, &self);
    for (const struct change *change = self.changes; change; change = change->next)
        if (change->has_joined && !change->is_listed)
            write_row(writer, change->upstream, change->server, change, unused);
    status_end_list(writer);
    table_release(&self.by_name);
    arena_release(&self.arena);
}
