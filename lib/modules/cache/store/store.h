/*
 * One cache's entries, which all workers share and which outlive reloads. Any thread may call these
 * functions. Each holds the store's lock for a moment, and none waits for the disk.
 */
#pragma once

#include "modules/cache/store/object.h"
#include "modules/cache/store/purge_log.h"

struct store_limits {
    size_t entries;
    uint64_t memory_bytes;
    uint64_t unwritten_bytes; /* What fills may hold in memory on their way to the disk. */
    uint64_t disk_bytes;
    uint64_t min_free_bytes;
    uint32_t inactive_seconds;
    size_t open_files;
};

/* In a cache with a folder, a longer body is sent from its file, and the page cache holds it. */
#define LARGEST_RESIDENT_BODY (256 * KIB)

/* A fill holds about this much of a body that is on its way to a file, or only to clients. */
#define FILL_WINDOW (512 * KIB)

/* What a request looks for. */
struct query {
    struct text key;
    struct text variant;
    struct entry_id id; /* store_find() completes the variant, once it knows of a Vary. */
    const struct fields *request;
    struct fields
        set_fields; /* What the location adds for the upstream, which Vary may name too. */
    bool has_credentials;
    int64_t now; /* In milliseconds since 1970. */
    unsigned generation;
};

/* A request that is on its way to the upstream, and whose response may be stored. */
struct claim {
    struct link link;
    struct entry_id id;
    uint64_t began_at;
    _Atomic uint64_t advanced_at; /* When some of the response last came. The fill sets it. */
    int64_t now;                  /* For store_publish(), as in a query. */
    struct cache_object *stale;   /* What it is to replace or refresh. May be NULL. */
    struct link waiters;
    struct cache_object *object; /* Once its head has come, and for as long as it can be stored. */
    uint64_t memory_bytes, disk_bytes; /* What it has reserved. */
    bool is_shared;                    /* Other requests may wait for it. */
    bool is_in_demand;                 /* More than one request has asked for its response. */
    bool is_void;                      /* Its key has been invalidated. */
};

/* An entry's file. */
struct entry_file {
    struct entry_id id;
    uint32_t blocks;
    uint32_t verified;
};

/* `folder` is NULL for a cache in memory alone. Otherwise disk_open() must follow. */
MUST_USE struct store *store_new(const struct memory *memory, const struct log *log,
                                 uint64_t secret, const char *folder);
void store_free(struct store *store);
void store_set_limits(struct store *store, const struct store_limits *limits);
bool store_has_disk(const struct store *store);
/* A sampler for SERIES_CACHE. */
void store_sample(void *source, uint64_t *values);
/* `value` is a CACHE_* index of that series. */
void store_count(struct store *store, unsigned value);

/* Writes what the fields that `vary` names select. */
void query_write_selector(const struct query *query, struct text vary, struct buffer *out);
/* Fills in `id` from the query's texts. */
void store_hash(const struct store *store, struct query *query);
/* The variant of a response to the query that has this selector. */
uint64_t store_variant(const struct store *store, const struct query *query, struct text selector);

struct finding {
    enum {
        FOUND_NOTHING,
        FOUND_IN_MEMORY,
        FOUND_ON_DISK, /* Read the file, and call store_finish_reading() whatever comes of it. */
        FOUND_NOT_YET, /* The waiter is woken when it is worth asking again. */
    } kind;
    struct cache_object *object; /* The caller's reference. */
    bool is_expired;             /* By a soft purge, whatever its age. */
    bool has_other_variants;
    struct entry_file file;
};

struct finding store_find(struct store *store, struct query *query, struct waiter *waiter);
/*
 * `object` is what the file held, or NULL: then the entry is removed if the file `is_bad`. With a
 * query, this goes on as store_find() does, so that the object can't be evicted first.
 */
struct finding store_finish_reading(struct store *store, const struct entry_file *file,
                                    struct cache_object *object, bool is_bad, struct query *query,
                                    struct waiter *waiter);
/* False, as for FOUND_NOT_YET, until the files of the query's folder have been listed. */
MUST_USE bool store_is_ready(struct store *store, const struct query *query, struct waiter *waiter);
/* Whether the waiter has yet to be woken. */
bool store_is_waiting(struct store *store, const struct waiter *waiter);
void store_stop_waiting(struct store *store, struct waiter *waiter);
/* Has the entry read from its file again. False if it is being written, and so must stay. */
MUST_USE bool store_unload(struct store *store, const struct entry_id *id);
void store_remove(struct store *store, const struct entry_id *id);

/* What a request that found nothing fresh may do about others that want the same. */
struct sharing {
    struct follower *follower; /* If not NULL, it may follow a response that is arriving... */
    uint64_t follows_since;    /* ...if some of that response has come since this. */
    struct waiter *waiter;     /* If not NULL, it may wait for a response's head... */
    uint64_t waited_variant;   /* ...unless it has waited for this variant in vain. */
    bool has_waited;
    bool checks_generation; /* CLAIM_OUTDATED is a possible answer. */
    bool yields;            /* It has a stale response to send if another is being fetched. */
    uint64_t now, patience; /* A claim that is older than `patience` is not waited for. */
};

struct claiming {
    enum {
        CLAIM_MADE,
        CLAIM_JOINED,  /* The follower follows `object`, which is the caller's reference. */
        CLAIM_WAITING, /* The waiter is woken at the head. Ask again once patience ends. */
        CLAIM_YIELDED,
        CLAIM_OUTDATED, /* Something has been stored since store_find(). */
    } kind;
    struct cache_object *object;
    uint64_t began_at; /* Of the claim that it has joined, or waits for. */
};

struct claiming store_claim(struct store *store, struct query *query, const struct sharing *sharing,
                            struct claim *claim);
/* Makes room for a response with this much body. False if it can't be stored. */
MUST_USE bool store_reserve(struct store *store, struct claim *claim, size_t overhead,
                            uint64_t body_bytes);
/* In a store with no disk, counts a body against its memory for as long as any client reads it. */
void store_charge(struct store *store, struct content *content);
/* Lets other requests follow the object. The claim borrows it. */
void store_announce(struct store *store, struct claim *claim, struct cache_object *object,
                    const struct loop *here);
/*
 * Makes an entry of the claim's object, which is whole, unless it has been purged meanwhile. If
 * this succeeds and there is a disk, write the file and call store_finish_writing().
 */
MUST_USE bool store_publish(struct store *store, struct claim *claim);
/* Gives an entry a new head. If this returns true, rewrite `file` and call the same. */
MUST_USE bool store_refresh(struct store *store, const struct claim *claim,
                            struct cache_object *object, struct entry_file *file);
void store_finish_writing(struct store *store, const struct cache_object *object, bool is_written);
/* Releases the claim's waiters and its room. It may be called again. */
void store_withdraw(struct store *store, struct claim *claim, const struct loop *here);

/* Removes every variant of a key, and voids its claims. */
void store_invalidate(struct store *store, struct text key);
void store_purge(struct store *store, const struct purge *purge);
bool store_has_purged(struct store *store);

/* For a few seconds, the store remembers that a key's response could not be stored. */
void store_note_storability(struct store *store, const struct query *query, bool is_storable);
bool store_was_unstorable(struct store *store, const struct query *query);
/* Counts a miss, and returns how many the key has had of late. */
uint32_t store_count_miss(struct store *store, const struct query *query);
