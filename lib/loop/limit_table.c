/*
 * Each shard is a chained hash table whose entries are also in a ring, ordered by last use. A rate
 * bucket is one number: the time at which it is full again, and its entry can be dropped.
 */
#include "loop/limit_table.h"

#include "base/table.h"
#include "io/thread.h"
#include "metrics/registry.h"

enum {
    MOST_SHARDS = 32,
    /* Keys spread evenly only over large shards, so a small table has few shards. */
    LEAST_SHARD_KEYS = 2048,
    FIRST_ROOM = 16,
    /* The ring's head is an entry too, and its index ends a chain. */
    HEAD = 0,
    /* How many keys the collecting thread looks at for each time that it takes a shard's lock. */
    KEYS_PER_LOCK = 128,
};

/* For this long after its last use, a key that only other servers hold is still asked about. */
#define IDLE_COUNT_LIFETIME (2 * SECOND)
/* It is beyond any real wait, and keeps a wrong answer from overflowing a time. */
#define LARGEST_ANSWER (UINT64_C(1) << 62)

struct entry {
    uint64_t key;
    uint64_t value;
    uint32_t next; /* The next entry in the chain, or in the free list. */
    uint32_t older;
    uint32_t newer;
};

/* What a shared table keeps beside each entry. */
struct share {
    union {
        struct {
            uint64_t unreported; /* The time that turns have taken up since the last report. */
            uint64_t first_turn;
        };
        struct {
            uint32_t reported, others;
            uint64_t reported_at, used_at;
        };
    };
    /* The place in the queue belongs to the index, and stays when the entry is dropped. */
    uint32_t next_queued;
    bool is_queued;
    bool is_present;
    bool was_used; /* Since the last report. */
};

struct shard {
    struct mutex lock;
    struct entry *entries;
    bool is_shared;
    struct share *shares;
    uint32_t first_queued, last_queued, queued;
    uint32_t due; /* How many of the queued keys this round has yet to look at. */
    uint32_t *chains;
    uint32_t chain_mask;
    uint32_t room; /* Entries there is memory for, apart from the head. */
    uint32_t free;
    uint32_t capacity;
    uint64_t now; /* Workers' clocks lag by up to a turn, so the latest one counts. */
    struct limit_table_usage usage;
};

struct limit_table {
    const struct memory *memory;
    uint64_t seed;
    size_t shard_count; /* A power of two. */
    bool is_shared, is_for_rates;
    uint64_t factor, inverse; /* They turn a shared table's IDs into keys, and back. */
    size_t next_shard;        /* Where collecting goes on. */
    struct shard shards[];
};

struct limit_table *limit_table_new(const struct memory *memory, size_t capacity, uint64_t seed) {
    size_t count = 1;
    while (count < MOST_SHARDS && capacity / count / 2 >= LEAST_SHARD_KEYS)
        count *= 2;
    struct limit_table *table = memory_zalloc(memory, sizeof *table + count * sizeof(struct shard));
    if (!table)
        return NULL;
    table->memory = memory;
    table->seed = seed;
    for (; table->shard_count < count; table->shard_count++) {
        struct shard *shard = &table->shards[table->shard_count];
        /* An eighth more, so that a shard that gets over its share still has room. */
        shard->capacity = (uint32_t)(count == 1 ? capacity : (capacity + capacity / 8) / count);
        if (!mutex_init(&shard->lock)) {
            limit_table_free(table);
            return NULL;
        }
    }
    return table;
}

struct limit_table *limit_table_new_shared(const struct memory *memory, size_t capacity,
                                           uint64_t seed, bool is_for_rates) {
    struct limit_table *table = limit_table_new(memory, capacity, seed);
    if (!table)
        return NULL;
    table->is_shared = true;
    table->is_for_rates = is_for_rates;
    table->factor = table->inverse = keyed_hash(TEXT("factor"), seed) | 1;
    /* Newton's method. An odd number is its own inverse in three bits, and each step doubles it. */
    for (int step = 0; step < 5; step++)
        table->inverse *= 2 - table->factor * table->inverse;
    for (size_t i = 0; i < table->shard_count; i++)
        table->shards[i].is_shared = true;
    return table;
}

void limit_table_free(struct limit_table *table) {
    if (!table)
        return;
    for (size_t i = 0; i < table->shard_count; i++) {
        mutex_destroy(&table->shards[i].lock);
        memory_free(table->memory, table->shards[i].entries);
        memory_free(table->memory, table->shards[i].chains);
        memory_free(table->memory, table->shards[i].shares);
    }
    memory_free(table->memory, table);
}

/*
 * An ID's hash has no secret, so peers could choose IDs that share a chain. A secret permutation
 * prevents that, and the same steps with the inverse undo it. Only zero gives zero.
 */
static uint64_t permute(uint64_t number, uint64_t factor) {
    for (int round = 0; round < 2; round++)
        number = (number ^ number >> 32) * factor;
    return number ^ number >> 32;
}

uint64_t limit_table_key(const struct limit_table *table, struct text key) {
    uint64_t hash = keyed_hash(key, table->is_shared ? 0 : table->seed);
    hash = hash ? hash : 1;
    return table->is_shared ? permute(hash, table->factor) : hash;
}

static struct shard *lock_shard(struct limit_table *table, uint64_t key, uint64_t now) {
    struct shard *shard = &table->shards[key >> 32 & (table->shard_count - 1)];
    mutex_lock(&shard->lock);
    shard->now = MAX(shard->now, now);
    return shard;
}

/* Where the key's index is stored, or would be. */
static uint32_t *holder_of(const struct shard *shard, uint64_t key) {
    uint32_t *holder = &shard->chains[key & shard->chain_mask];
    while (*holder != HEAD && shard->entries[*holder].key != key)
        holder = &shard->entries[*holder].next;
    return holder;
}

static void leave_ring(struct shard *shard, const struct entry *entry) {
    shard->entries[entry->older].newer = entry->newer;
    shard->entries[entry->newer].older = entry->older;
}

static void join_ring(struct shard *shard, uint32_t index) {
    struct entry *entries = shard->entries;
    entries[index].older = entries[HEAD].older;
    entries[index].newer = HEAD;
    entries[entries[HEAD].older].newer = index;
    entries[HEAD].older = index;
}

static uint32_t index_of(const struct shard *shard, uint64_t key) {
    return shard->room ? *holder_of(shard, key) : HEAD;
}

/* NULL unless the table is shared and there is an entry. */
static struct share *share_of(const struct shard *shard, const struct entry *entry) {
    return shard->is_shared && entry ? &shard->shares[entry - shard->entries] : NULL;
}

static void enqueue(struct shard *shard, struct share *share) {
    if (share->is_queued)
        return;
    uint32_t index = (uint32_t)(share - shard->shares);
    *(shard->queued++ ? &shard->shares[shard->last_queued].next_queued : &shard->first_queued) =
        index;
    shard->last_queued = index;
    share->is_queued = true;
}

static void note_use(struct shard *shard, struct share *share) {
    share->was_used = true;
    enqueue(shard, share);
}

/* Finds an entry, and makes it the most recently used. */
static struct entry *find(struct shard *shard, uint64_t key) {
    uint32_t index = index_of(shard, key);
    if (index == HEAD)
        return NULL;
    leave_ring(shard, &shard->entries[index]);
    join_ring(shard, index);
    return &shard->entries[index];
}

static void drop(struct shard *shard, struct entry *entry) {
    struct share *share = share_of(shard, entry);
    if (share)
        *share = (struct share){.next_queued = share->next_queued, .is_queued = share->is_queued};
    *holder_of(shard, entry->key) = entry->next;
    leave_ring(shard, entry);
    entry->next = shard->free;
    shard->free = (uint32_t)(entry - shard->entries);
    shard->usage.keys--;
}

static bool grow_shares(const struct memory *memory, struct shard *shard, uint32_t room) {
    struct share *shares =
        memory_resize(memory, shard->shares, (room + (size_t)1) * sizeof *shares);
    if (!shares)
        return false;
    memset(shares + shard->room + 1, 0, (room - shard->room) * sizeof *shares);
    shard->shares = shares;
    return true;
}

/* Call this only when the shard has no free entry. */
static bool grow(const struct memory *memory, struct shard *shard) {
    uint32_t chain_count = shard->room ? 2 * (shard->chain_mask + 1) : FIRST_ROOM;
    uint32_t room = MIN(chain_count, shard->capacity);
    if (room <= shard->room || (shard->is_shared && !grow_shares(memory, shard, room)))
        return false;
    uint32_t *chains = memory_array(memory, chain_count, sizeof *chains);
    struct entry *entries =
        chains ? memory_resize(memory, shard->entries, (room + (size_t)1) * sizeof *entries) : NULL;
    if (!entries) {
        memory_free(memory, chains);
        return false;
    }
    if (!shard->room)
        entries[HEAD] = (struct entry){0};
    for (uint32_t i = 1; i <= room; i++) {
        uint32_t *first =
            i <= shard->room ? &chains[entries[i].key & (chain_count - 1)] : &shard->free;
        entries[i].next = *first;
        *first = i;
    }
    memory_free(memory, shard->chains);
    shard->entries = entries;
    shard->chains = chains;
    shard->chain_mask = chain_count - 1;
    shard->room = room;
    return true;
}

static struct entry *add(const struct memory *memory, struct shard *shard, uint64_t key) {
    if (shard->free == HEAD && !grow(memory, shard)) {
        shard->usage.overflows++;
        return NULL;
    }
    uint32_t index = shard->free;
    uint32_t *chain = &shard->chains[key & shard->chain_mask];
    shard->free = shard->entries[index].next;
    shard->entries[index] = (struct entry){.key = key, .next = *chain};
    *chain = index;
    join_ring(shard, index);
    shard->usage.keys++;
    if (shard->is_shared)
        shard->shares[index].is_present = true;
    return &shard->entries[index];
}

static struct entry *oldest(const struct shard *shard) {
    return &shard->entries[shard->entries[HEAD].newer];
}

static bool has_expired(const struct shard *shard, const struct entry *entry) {
    const struct share *share = share_of(shard, entry);
    return entry->value <= shard->now && !(share && share->was_used);
}

/* For values that are times. Each new key drops two expired entries, so those can't pile up. */
static struct entry *find_or_add_timed(const struct memory *memory, struct shard *shard,
                                       uint64_t key) {
    struct entry *entry = find(shard, key);
    if (entry)
        return entry;
    for (int i = 0; i < 2 && shard->usage.keys && has_expired(shard, oldest(shard)); i++)
        drop(shard, oldest(shard));
    if (shard->usage.keys == shard->capacity) {
        drop(shard, oldest(shard));
        shard->usage.evictions++;
    }
    return add(memory, shard, key);
}

bool limit_table_take_turn(struct limit_table *table, uint64_t key, struct pace pace, uint64_t now,
                           uint64_t *wait) {
    struct shard *shard = lock_shard(table, key, now);
    struct entry *entry = find_or_add_timed(table->memory, shard, key);
    *wait = entry && entry->value > shard->now ? entry->value - shard->now : 0;
    bool taken = entry && *wait <= pace.burst * pace.interval;
    if (taken)
        entry->value = shard->now + *wait + pace.interval;
    struct share *share = share_of(shard, entry);
    if (share && taken) {
        share->first_turn = share->unreported ? share->first_turn : shard->now;
        share->unreported += pace.interval;
    }
    if (share)
        note_use(shard, share);
    mutex_unlock(&shard->lock);
    return taken;
}

void limit_table_return_turn(struct limit_table *table, uint64_t key, struct pace pace) {
    struct shard *shard = lock_shard(table, key, 0);
    struct entry *entry = find(shard, key);
    if (entry)
        entry->value -= MIN(entry->value, pace.interval);
    struct share *share = share_of(shard, entry);
    if (share)
        share->unreported -= MIN(share->unreported, pace.interval);
    mutex_unlock(&shard->lock);
}

void limit_table_mark(struct limit_table *table, uint64_t key, uint64_t now, uint64_t lifetime) {
    struct shard *shard = lock_shard(table, key, now);
    struct entry *entry = find_or_add_timed(table->memory, shard, key);
    if (entry)
        entry->value = shard->now + lifetime;
    mutex_unlock(&shard->lock);
}

bool limit_table_is_marked(struct limit_table *table, uint64_t key, uint64_t now) {
    struct shard *shard = lock_shard(table, key, now);
    const struct entry *entry = find(shard, key);
    bool marked = entry && entry->value > shard->now;
    mutex_unlock(&shard->lock);
    return marked;
}

/* A shared count of zero waits to be reported, and is the first to go if room is needed. */
static void make_oldest(struct shard *shard, struct entry *entry) {
    struct entry *head = &shard->entries[HEAD];
    uint32_t index = (uint32_t)(entry - shard->entries);
    leave_ring(shard, entry);
    entry->older = HEAD;
    entry->newer = head->newer;
    shard->entries[head->newer].older = index;
    head->newer = index;
}

static struct entry *find_or_add_count(const struct memory *memory, struct shard *shard,
                                       uint64_t key) {
    struct entry *entry = find(shard, key);
    if (entry)
        return entry;
    if (shard->usage.keys && shard->usage.keys == shard->capacity && !oldest(shard)->value)
        drop(shard, oldest(shard));
    return add(memory, shard, key);
}

enum limit_table_hold limit_table_hold(struct limit_table *table, uint64_t key, uint64_t most) {
    struct shard *shard = lock_shard(table, key, 0);
    struct entry *entry = find_or_add_count(table->memory, shard, key);
    struct share *share = share_of(shard, entry);
    uint64_t others = share ? share->others : 0;
    enum limit_table_hold outcome = !entry                         ? LIMIT_TABLE_FULL
                                    : entry->value + others < most ? LIMIT_TABLE_HELD
                                                                   : LIMIT_TABLE_AT_LIMIT;
    if (outcome == LIMIT_TABLE_HELD)
        entry->value++;
    if (share)
        note_use(shard, share);
    if (share && !entry->value)
        make_oldest(shard, entry);
    mutex_unlock(&shard->lock);
    return outcome;
}

void limit_table_release(struct limit_table *table, uint64_t key) {
    struct shard *shard = lock_shard(table, key, 0);
    struct entry *entry = find(shard, key);
    if (entry && --entry->value == 0)
        (shard->is_shared ? make_oldest : drop)(shard, entry);
    mutex_unlock(&shard->lock);
}

void limit_table_begin_round(struct limit_table *table) {
    for (size_t i = 0; i < table->shard_count; i++) {
        struct shard *shard = &table->shards[i];
        mutex_lock(&shard->lock);
        shard->due = shard->queued;
        mutex_unlock(&shard->lock);
    }
}

static bool report_turns(struct share *share, uint64_t now, struct limit_report *report) {
    report->amount = share->unreported;
    report->age = now - MIN(now, share->first_turn);
    share->unreported = 0;
    return true;
}

/* A count stays in the queue for as long as it is in the table. */
static bool report_count(struct shard *shard, struct entry *entry, uint64_t now,
                         struct limit_report *report) {
    struct share *share = share_of(shard, entry);
    share->used_at = share->was_used ? now : share->used_at;
    bool is_idle = !share->others || now - share->used_at >= IDLE_COUNT_LIFETIME;
    if (!entry->value && !share->reported && !share->was_used && is_idle) {
        drop(shard, entry);
        return false;
    }
    enqueue(shard, share);
    if (entry->value == share->reported && !share->was_used && !share->others &&
        now - share->reported_at < LIMIT_REPORT_INTERVAL)
        return false;
    report->amount = share->reported = (uint32_t)entry->value;
    share->reported_at = now;
    return true;
}

static size_t collect_shard(const struct limit_table *table, struct shard *shard, uint64_t now,
                            struct limit_report *reports, size_t most) {
    size_t count = 0;
    for (size_t seen = 0; shard->due && count < most && seen < KEYS_PER_LOCK; seen++) {
        struct entry *entry = &shard->entries[shard->first_queued];
        struct share *share = share_of(shard, entry);
        shard->first_queued = share->next_queued;
        shard->queued--, shard->due--;
        share->is_queued = false;
        if (!share->is_present)
            continue;
        reports[count] = (struct limit_report){.id = permute(entry->key, table->inverse)};
        count += table->is_for_rates ? report_turns(share, now, &reports[count])
                                     : report_count(shard, entry, now, &reports[count]);
        share->was_used = false;
    }
    return count;
}

/* Only the collecting thread uses `due`, so it reads that without the lock. */
size_t limit_table_collect(struct limit_table *table, uint64_t now, struct limit_report *reports,
                           size_t most) {
    size_t count = 0;
    for (size_t finished = 0; finished < table->shard_count && count < most;) {
        struct shard *shard = &table->shards[table->next_shard++ & (table->shard_count - 1)];
        finished = shard->due ? 0 : finished + 1;
        if (!shard->due)
            continue;
        mutex_lock(&shard->lock);
        count += collect_shard(table, shard, now, reports + count, most - count);
        mutex_unlock(&shard->lock);
    }
    return count;
}

/* A bucket that has refilled may have been dropped since its report, and is then added again. */
static void learn_wait(const struct memory *memory, struct shard *shard, uint64_t key,
                       uint64_t full_at) {
    struct entry *entry = find_or_add_timed(memory, shard, key);
    const struct share *share = share_of(shard, entry);
    if (share)
        entry->value = MAX(entry->value, full_at + share->unreported);
}

void limit_table_learn(struct limit_table *table, uint64_t now, const struct limit_report *reports,
                       size_t count) {
    for (const struct limit_report *report = reports; report < reports + count; report++) {
        if (table->is_for_rates && !report->answer)
            continue;
        uint64_t key = permute(report->id, table->factor);
        struct shard *shard = lock_shard(table, key, 0);
        uint32_t index = table->is_for_rates ? HEAD : index_of(shard, key);
        if (table->is_for_rates)
            learn_wait(table->memory, shard, key, now + MIN(report->answer, LARGEST_ANSWER));
        else if (index != HEAD)
            shard->shares[index].others = (uint32_t)MIN(report->answer, UINT32_MAX);
        mutex_unlock(&shard->lock);
    }
}

struct limit_table_usage limit_table_usage(struct limit_table *table) {
    struct limit_table_usage total = {0};
    for (size_t i = 0; i < table->shard_count; i++) {
        struct shard *shard = &table->shards[i];
        mutex_lock(&shard->lock);
        total.keys += shard->usage.keys;
        total.capacity += shard->capacity;
        total.evictions += shard->usage.evictions;
        total.overflows += shard->usage.overflows;
        mutex_unlock(&shard->lock);
    }
    return total;
}

void limit_table_sample(void *table, uint64_t *values) {
    struct limit_table_usage usage = limit_table_usage(table);
    values[TABLE_KEYS] = usage.keys;
    values[TABLE_CAPACITY] = usage.capacity;
    values[TABLE_EVICTIONS] = usage.evictions;
    values[TABLE_OVERFLOWS] = usage.overflows;
}
