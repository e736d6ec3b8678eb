/*
 * Purges to and from the rest of a fleet. One travels as a byte for its kind, a byte that is 1 if
 * it is soft, the cache's name behind its length in one byte, and its text.
 */
#include "modules/cache/purge.h"

#include "base/cursor.h"
#include "modules/cache/settings.h"
#include "modules/cache/store/disk.h"
#include "modules/fleet/exported.h"

#if HAS_MODULE_FLEET
_Static_assert(PURGE_KEY == 0 && PURGE_URL == 1 && PURGE_TAG == 2 && PURGE_KEY_PREFIX == 3 &&
                   PURGE_URL_PREFIX == 4,
               "other releases read these numbers");

#define FOR_EACH_CACHE(each, snapshot)                   \
    VECTOR_FOR_EACH (struct declared_cache *const, each, \
                     &((const struct declared_caches *)(snapshot)->modules[MODULE_CACHE])->all)

static struct text name_of(const struct declared_cache *cache) {
    return text_head(text_of(cache->options->name), UINT8_MAX);
}

void purge_everywhere(const struct snapshot *snapshot, struct store *store,
                      const struct purge *purge) {
    store_purge(store, purge);
    FOR_EACH_CACHE (each, snapshot) {
        if ((*each)->store != store || !fleet_of(snapshot))
            continue;
        char storage[3 + UINT8_MAX];
        struct buffer head = buffer_over(storage, sizeof storage);
        buffer_append_integer(&head, 1, purge->kind);
        buffer_append_integer(&head, 1, purge->is_soft);
        buffer_append_integer(&head, 1, name_of(*each).length);
        buffer_append(&head, name_of(*each));
        fleet_share_purge(fleet_of(snapshot), buffer_text(&head), purge->text);
    }
}

/* A purge that can't be read, such as a later release's, is taken to cover everything. */
static bool read_purge(struct text bytes, struct purge *purge, struct text *name) {
    struct cursor cursor = cursor_of(bytes);
    uint64_t kind, is_soft;
    bool is_known = cursor_integer(&cursor, 1, &kind) && kind < PURGE_KINDS &&
                    cursor_integer(&cursor, 1, &is_soft) && cursor_vector(&cursor, 1, name);
    *purge = is_known ? (struct purge){(enum purge_kind)kind, cursor.rest, is_soft == 1}
                      : (struct purge){PURGE_KEY_PREFIX, TEXT(""), false};
    return is_known;
}

static void describe(struct text bytes, struct problem *description) {
    static const char *const kinds[PURGE_KINDS] = {"key", "URL", "tag", "key prefix", "URL prefix"};
    struct purge purge;
    struct text name;
    if (read_purge(bytes, &purge, &name))
        problem_set(description, "the %s \"%.*s\" in the cache \"%.*s\"", kinds[purge.kind],
                    TEXT_ARGUMENTS(purge.text), TEXT_ARGUMENTS(name));
    else
        problem_set(description, "everything");
}

static void follow_purge(const struct snapshot *snapshot, struct text bytes) {
    struct purge purge;
    struct text name;
    bool is_known = read_purge(bytes, &purge, &name);
    FOR_EACH_CACHE (each, snapshot) {
        if (is_known && !text_equal(name, name_of(*each)))
            continue;
        store_purge((*each)->store, &purge);
        store_count((*each)->store, CACHE_PURGES);
    }
}

static void note_progress(const struct snapshot *snapshot, uint64_t time) {
    FOR_EACH_CACHE (each, snapshot)
        disk_note_progress((*each)->store, time);
}

static uint64_t read_progress(const struct snapshot *snapshot) {
    uint64_t earliest = NEVER;
    FOR_EACH_CACHE (each, snapshot) {
        uint64_t time = disk_read_progress((*each)->store);
        earliest = time ? MIN(earliest, time) : earliest;
    }
    return earliest;
}

/* One folder holds the purges of all the caches, since some may have none. */
static bool save_unsent(const struct snapshot *snapshot, struct text purges) {
    FOR_EACH_CACHE (each, snapshot)
        if (disk_save_unsent((*each)->store, purges))
            return true;
    return false;
}

static void take_unsent(const struct snapshot *snapshot, struct buffer *out) {
    FOR_EACH_CACHE (each, snapshot)
        disk_take_unsent((*each)->store, out);
}

void purge_follow_fleet(struct snapshot *snapshot) {
    static const struct purge_follower follower = {follow_purge, note_progress, read_progress,
                                                   save_unsent,  take_unsent,   describe};
    if (fleet_of(snapshot))
        fleet_follow_purges(snapshot, &follower);
}
#else
void purge_everywhere(const struct snapshot *snapshot, struct store *store,
                      const struct purge *purge) {
    (void)snapshot;
    store_purge(store, purge);
}

void purge_follow_fleet(struct snapshot *snapshot) {
    (void)snapshot;
}
#endif
