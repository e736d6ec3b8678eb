/* What the store's own files share. */
#pragma once

#include "metrics/registry.h"
#include "modules/cache/store/store.h"

enum {
    FOLDERS = 256,
    CLAIM_LISTS = 256,
    UNSTORABLE_KEYS = 1024,
    BLOCK_BYTES = 4096,
    /* The memory tier weighs its objects in units of this size. */
    MEMORY_UNIT = 64,
    /* A stamp is the number of the run above these bits, and a count of events in them. */
    STAMP_BITS = 40,
};

struct key_note {
    uint32_t fingerprint;
    uint32_t value;
};

/* Who may change the folder. It changes under the disk's lock. */
enum ownership {
    FOLDER_OURS,
    FOLDER_LENT,       /* To a successor. */
    FOLDER_WANTED_BACK /* The successor has failed, and may still have the folder's lock. */
};

struct disk {
    char *root; /* Our own folder, inside the configured one. */
    bool was_tried;
    bool is_open;  /* It doesn't change once a worker can see the store. */
    int lock_file; /* Open only while the folder is ours. */
    _Atomic enum ownership ownership;
    uint32_t volume;     /* In each file's name, to tell it from those of a discarded cache. */
    struct mutex lock;   /* Held to rename, remove or rewrite a file. Taken before the store's. */
    bool has_stray_file; /* A file couldn't be removed, so no state may be saved. */
    _Atomic bool lacks_state; /* The last attempt to save it failed. */
    struct thread manager;

    /* The store's lock guards the rest. */
    struct condition has_work;
    bool is_closing;
    uint64_t fleet_progress;    /* See disk_note_progress(). Zero outside a fleet. */
    bool is_unsaved;            /* The state file lacks a purge. */
    struct cache_entry *doomed; /* Removed entries whose files are still there. */
    bool is_loaded[FOLDERS], is_wanted[FOLDERS];
    struct link waiters; /* For a folder to be listed, or a large file to be read. */
};

struct store {
    const struct memory *memory;
    const struct log *log;
    uint64_t secret;
    _Atomic uint64_t counts[CACHE_COUNTS];

    struct mutex lock;
    struct store_limits limits;
    uint64_t stamp;
    struct cache_index index;
    struct s3fifo entries;
    struct s3fifo objects;
    uint64_t reserved_memory, reserved_disk;
    struct tally *bodies; /* With no disk: the stored ones, and those that only clients keep. */
    struct purge_log purges;
    struct link claims[CLAIM_LISTS];
    unsigned generations[CLAIM_LISTS]; /* Each counts what has been stored for its list's keys. */
    struct key_note unstorable[UNSTORABLE_KEYS];
    struct key_note *misses; /* NULL until some location counts them. */
    struct disk disk;
};

static inline size_t folder_of(uint64_t key) {
    return (size_t)(key >> 56);
}

static inline uint64_t hash_of_id(const struct entry_id *id) {
    return id->key ^ id->variant * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint32_t fold_time(uint64_t changed) {
    return (uint32_t)(changed ^ changed >> 32) | 1;
}

static inline uint32_t blocks_of(uint64_t bytes) {
    return (uint32_t)MIN((bytes + BLOCK_BYTES - 1) / BLOCK_BYTES, UINT32_MAX);
}

static inline uint32_t object_blocks(const struct cache_object *object) {
    return blocks_of(object->content->length + object->head.length + FOOTER_BYTES);
}

static inline struct entry_file file_of_entry(const struct cache_entry *entry) {
    return (struct entry_file){entry->id, entry->item.weight, entry->verified};
}

/* The caller of each of these holds the store's lock. */

/* Replaces any older entry of the variant. NULL if there is a newer one, or memory is out. */
struct cache_entry *entry_add(struct store *store, const struct entry_id *id, uint32_t blocks,
                              uint32_t now);
void entry_remove(struct store *store, struct cache_entry *entry);
/* Puts the entry's object in the memory tier. */
void entry_make_resident(struct store *store, struct cache_entry *entry);
/* Applies the purges that the entry hasn't met. False if one of them has removed it. */
bool entry_meet_purges(struct store *store, struct cache_entry *entry, const struct record *record);
bool entry_is_inactive(const struct store *store, const struct cache_entry *entry, uint32_t now);
/* Evicts one entry. False if there is none. */
bool store_evict(struct store *store);
/* Evicts until the limits are kept. */
void store_trim(struct store *store);
/* The latest stamp whose purges no claim has yet to meet. */
uint64_t store_settled_stamp(const struct store *store);
/* Whether the object is what the query asks for. It sets the query's variant by the object's Vary.
 */
bool object_answers(const struct store *store, const struct cache_object *object,
                    struct query *query);
