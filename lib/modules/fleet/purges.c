/*
 * The fleet's log of purges. Each instance reads it from its own position, and remembers its end,
 * so that any of them can put back what the store has lost. Whoever can no longer learn what it
 * has missed purges everything.
 */
#include "modules/fleet/fleet.h"

#define MOST_HISTORY_BYTES (4 * MIB)
#define MOST_SENT_BYTES MIB

enum {
    MOST_REMEMBERED = 16384,
    MOST_SENT = 512, /* In one poll. */
    ID_SIZE = INSTANCE_ID_SIZE + 8,
    LENGTH_SIZE = 4
};

struct known_purge {
    struct link link;
    uint64_t time; /* The store's. Zero for one of ours that the store has never had. */
    bool is_stored;
    char id[ID_SIZE];
    size_t length;
    char bytes[];
};

static struct known_purge *purge_at(struct link *link) {
    return CONTAINER_OF(link, struct known_purge, link);
}

void fleet_share_purge(struct fleet *fleet, struct text head, struct text tail) {
    struct buffer *queue = &fleet->new_purges;
    mutex_lock(&fleet->lock);
    bool was_empty = !queue->length;
    if (buffer_reserve(queue, LENGTH_SIZE + head.length + tail.length)) {
        buffer_append_integer(queue, LENGTH_SIZE, head.length + tail.length);
        buffer_append(queue, head);
        buffer_append(queue, tail);
    }
    fleet->has_dropped_purge = fleet->has_dropped_purge || queue->failed;
    queue->failed = false;
    fleet->changes_queued++;
    mutex_unlock(&fleet->lock);
    if (was_empty)
        fleet_wake(fleet);
}

void purges_init(struct fleet *fleet) {
    list_init(&fleet->state.purges.all);
    table_init(&fleet->state.purges.by_id, fleet->context->memory, fleet->context->seed | 1);
}

static void forget(struct purge_history *history, struct known_purge *purge) {
    history->forgotten = MAX(history->forgotten, purge->time);
    history->has_dropped = history->has_dropped || !purge->time;
    history->missing -= !purge->is_stored;
    history->bytes -= purge->length;
    table_remove(&history->by_id, text_of_bytes(purge->id, ID_SIZE));
    link_remove(&purge->link);
    memory_free(history->by_id.memory, purge);
}

void purges_release(struct fleet *fleet) {
    struct purge_history *history = &fleet->state.purges;
    LIST_FOR_EACH_SAFE (link, &history->all)
        forget(history, purge_at(link));
    table_release(&history->by_id);
}

static bool remember(struct purge_history *history, struct text id, uint64_t time,
                     struct text bytes) {
    LIST_FOR_EACH_SAFE (link, &history->all) {
        if (history->by_id.count < MOST_REMEMBERED && history->bytes < MOST_HISTORY_BYTES)
            break;
        forget(history, purge_at(link));
    }
    struct known_purge *purge = memory_alloc(history->by_id.memory, sizeof *purge + bytes.length);
    if (!purge)
        return false;
    *purge = (struct known_purge){.time = time, .is_stored = time != 0, .length = bytes.length};
    memcpy(purge->id, id.data, ID_SIZE);
    memcpy(purge->bytes, bytes.data, bytes.length);
    if (!table_put(&history->by_id, text_of_bytes(purge->id, ID_SIZE), purge)) {
        memory_free(history->by_id.memory, purge);
        return false;
    }
    list_append(&history->all, &purge->link);
    history->bytes += bytes.length;
    history->missing += !purge->is_stored;
    return true;
}

static bool add_own(struct fleet *fleet, struct text bytes) {
    struct purge_history *history = &fleet->state.purges;
    char storage[ID_SIZE];
    struct buffer id = buffer_over(storage, sizeof storage);
    buffer_append(&id, text_of_bytes(fleet->client.instance, INSTANCE_ID_SIZE));
    buffer_append_integer(&id, ID_SIZE - INSTANCE_ID_SIZE, ++fleet->purge_count);
    return remember(history, buffer_text(&id), 0, bytes);
}

/* A purge that there was no room for is replaced by one of everything. */
void purges_take_new(struct fleet *fleet) {
    struct purge_history *history = &fleet->state.purges;
    mutex_lock(&fleet->lock);
    struct buffer queue = fleet->new_purges;
    fleet->new_purges = buffer_growing(NULL, 0, queue.memory, queue.limit);
    history->has_dropped = history->has_dropped || fleet->has_dropped_purge;
    fleet->has_dropped_purge = false;
    mutex_unlock(&fleet->lock);
    struct cursor cursor = cursor_of(buffer_text(&queue));
    for (struct text bytes; cursor_vector(&cursor, LENGTH_SIZE, &bytes);)
        if (!add_own(fleet, bytes))
            history->has_dropped = true;
    buffer_release(&queue);
    if (history->has_dropped)
        history->has_dropped = !add_own(fleet, TEXT(""));
}

/* A file that is damaged or too large may have held any purge, so it stands for one of everything.
 */
void purges_resume_saved(struct fleet *fleet) {
    const struct purge_follower *follower = fleet->client.plan->follower;
    if (!follower)
        return;
    struct buffer *saved = fleet_new_input(fleet);
    follower->take_unsent(fleet->snapshot, saved);
    struct cursor cursor = cursor_of(buffer_text(saved));
    bool is_whole = !saved->failed;
    for (struct text bytes; is_whole && !cursor_at_end(&cursor);) {
        is_whole = cursor_vector(&cursor, LENGTH_SIZE, &bytes);
        fleet_share_purge(fleet, TEXT(""), is_whole ? bytes : TEXT(""));
    }
    if (saved->failed)
        fleet_share_purge(fleet, TEXT(""), TEXT(""));
}

size_t purges_save_unsent(struct fleet *fleet) {
    struct purge_history *history = &fleet->state.purges;
    const struct purge_follower *follower = fleet->client.plan->follower;
    struct buffer *out = fleet_new_input(fleet);
    size_t count = history->missing + history->has_dropped;
    if (!follower || !count)
        return 0;
    LIST_FOR_EACH (link, &history->all) {
        const struct known_purge *purge = purge_at(link);
        if (!purge->is_stored)
            fleet_append_vector(out, LENGTH_SIZE, text_of_bytes(purge->bytes, purge->length));
    }
    if (history->has_dropped)
        fleet_append_vector(out, LENGTH_SIZE, TEXT(""));
    return !out->failed && follower->save_unsent(fleet->snapshot, buffer_text(out)) ? count : 0;
}

size_t purges_log_unsent(const struct fleet *fleet) {
    const struct purge_follower *follower = fleet->client.plan->follower;
    size_t count = 0;
    LIST_FOR_EACH (link, &fleet->state.purges.all) {
        const struct known_purge *purge = purge_at(link);
        if (purge->time || ++count > MOST_LOGGED_CHANGES || !follower)
            continue;
        struct problem what;
        follower->describe(text_of_bytes(purge->bytes, purge->length), &what);
        log_write(fleet->context->log, EDGE_LOG_ERROR,
                  "the fleet \"%s\" did not get the purge of %s", fleet->state.name, what.message);
    }
    return count + fleet->state.purges.has_dropped;
}

/* Until the whole log has been read, it isn't known what is missing there. */
void purges_write_missing(const struct fleet *fleet, struct buffer *out) {
    const struct purge_history *history = &fleet->state.purges;
    size_t left = history->is_caught_up ? MIN(history->missing, MOST_SENT) : 0;
    LIST_FOR_EACH (link, &history->all) {
        const struct known_purge *purge = purge_at(link);
        if (!left || out->length >= MOST_SENT_BYTES)
            return;
        if (purge->is_stored)
            continue;
        buffer_append(out, text_of_bytes(purge->id, ID_SIZE));
        buffer_append_integer(out, sizeof purge->time, purge->time);
        fleet_append_vector(out, LENGTH_SIZE, text_of_bytes(purge->bytes, purge->length));
        left--;
    }
}

static void carry_out(const struct fleet *fleet, struct text bytes) {
    if (fleet->client.plan->follower)
        fleet->client.plan->follower->purge(fleet->snapshot, bytes);
}

/* What is cached here is no older than our joining, or than what an earlier run left on disk. */
static void begin_log(struct fleet *fleet, uint64_t born) {
    struct fleet_state *state = &fleet->state;
    struct purge_history *history = &state->purges;
    const struct purge_follower *follower = fleet->client.plan->follower;
    uint64_t age = (state->last_poll - state->joined_at) / MICROSECOND;
    uint64_t joined = state->store_time - MIN(age, state->store_time);
    if (!history->born)
        history->floor = history->progress =
            MIN(joined, follower ? follower->read_progress(fleet->snapshot) : NEVER);
    /* The new store's clock may be behind the old one's. */
    history->floor = MIN(history->floor, joined);
    history->born = born;
    history->missing = history->by_id.count;
    LIST_FOR_EACH (link, &history->all)
        purge_at(link)->is_stored = false;
}

static void read_purge(struct fleet *fleet, struct text id, uint64_t time, struct text bytes) {
    struct purge_history *history = &fleet->state.purges;
    struct known_purge *known = table_find(&history->by_id, id);
    history->stamp = time;
    history->progress = MAX(history->progress, time);
    if (known) {
        history->missing -= !known->is_stored;
        known->is_stored = true;
        known->time = time;
        return;
    }
    if (time <= history->forgotten)
        return;
    if (time > history->floor)
        carry_out(fleet, bytes);
    if (!remember(history, id, time, bytes))
        history->forgotten = time;
}

bool purges_read(struct fleet *fleet, struct log_report *report) {
    struct purge_history *history = &fleet->state.purges;
    if (!report->born)
        return store_client_refuse_reply(&fleet->client);
    if (!report->follows)
        begin_log(fleet, report->born);
    if (report->lost > history->progress) {
        if (fleet->client.plan->follower)
            log_write(
                fleet->context->log, EDGE_LOG_WARNING,
                "purges that this server missed are no longer known, so it empties its caches");
        carry_out(fleet, TEXT(""));
        history->progress = report->lost;
    }
    history->forgotten = MAX(history->forgotten, report->lost);
    while (!cursor_at_end(&report->purges)) {
        struct text id, bytes;
        uint64_t time;
        if (!cursor_take(&report->purges, ID_SIZE, &id) ||
            !cursor_integer(&report->purges, sizeof time, &time) || !time ||
            !cursor_vector(&report->purges, LENGTH_SIZE, &bytes))
            return store_client_refuse_reply(&fleet->client);
        read_purge(fleet, id, time, bytes);
    }
    history->position = report->position;
    history->is_caught_up = report->position >= report->last;
    if (history->is_caught_up && fleet->client.plan->follower)
        fleet->client.plan->follower->note_progress(fleet->snapshot, history->progress);
    return true;
}
