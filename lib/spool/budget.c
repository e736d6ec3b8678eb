/* The totals, and a table of the clients that hold anything, under one lock. */
#include "spool/budget.h"

#include "base/table.h"
#include "io/file.h"

/* A share exists only while its client holds something, so the spools bound the table's size. */
struct share {
    struct spool_amounts held;
    char key[sizeof(struct address)];
};

struct spool_budget {
    const struct memory *memory;
    struct mutex lock;
    struct spool_amounts limits;
    struct spool_amounts used;
    struct table shares;
    char default_folder[LONGEST_FILE_PATH + 1];
};

struct spool_budget *spool_budget_new(const struct memory *memory) {
    struct spool_budget *budget = memory_zalloc(memory, sizeof *budget);
    if (!budget || !mutex_init(&budget->lock)) {
        memory_free(memory, budget);
        return NULL;
    }
    budget->memory = memory;
    table_init(&budget->shares, memory, 0);
    return budget;
}

void spool_budget_seed(struct spool_budget *budget, uint64_t seed) {
    table_init(&budget->shares, budget->memory, seed);
}

void spool_budget_free(struct spool_budget *budget) {
    if (!budget)
        return;
    table_release(&budget->shares);
    mutex_destroy(&budget->lock);
    memory_free(budget->memory, budget);
}

void spool_budget_configure(struct spool_budget *budget, struct spool_amounts limits,
                            const char *default_folder) {
    size_t length = MIN(strlen(default_folder), LONGEST_FILE_PATH);
    mutex_lock(&budget->lock);
    budget->limits = limits;
    memcpy(budget->default_folder, default_folder, length);
    budget->default_folder[length] = '\0';
    mutex_unlock(&budget->lock);
}

void spool_budget_write_default_folder(struct spool_budget *budget, struct buffer *path) {
    mutex_lock(&budget->lock);
    buffer_append(path, text_of(budget->default_folder));
    mutex_unlock(&budget->lock);
}

struct spool_amounts spool_budget_used(struct spool_budget *budget) {
    mutex_lock(&budget->lock);
    struct spool_amounts used = budget->used;
    mutex_unlock(&budget->lock);
    return used;
}

static struct text key_of(const struct spool_usage *usage) {
    return address_subscriber(&usage->client);
}

static struct share *find_share(const struct spool_usage *usage) {
    struct text key = key_of(usage);
    return key.length ? table_find(&usage->budget->shares, key) : NULL;
}

static struct share *add_share(const struct spool_usage *usage) {
    struct spool_budget *budget = usage->budget;
    struct text key = key_of(usage);
    struct share *share = memory_zalloc(budget->memory, sizeof *share);
    if (!share)
        return NULL;
    key.data = memcpy(share->key, key.data, key.length);
    if (table_put(&budget->shares, key, share))
        return share;
    memory_free(budget->memory, share);
    return NULL;
}

static enum spool_verdict judge(const struct spool_usage *usage, const struct share *share,
                                enum spool_resource resource, uint64_t amount) {
    const struct spool_budget *budget = usage->budget;
    uint64_t limit = budget->limits.of[resource] / (usage->is_optional ? 2 : 1);
    uint64_t left = limit - MIN(limit, budget->used.of[resource]);
    if (amount > left)
        return SPOOL_OVER_BUDGET;
    if (!key_of(usage).length)
        return SPOOL_GRANTED;
    uint64_t held = share ? share->held.of[resource] : 0;
    /* A large upload can't be split, so a client's only file may have all but an eighth. */
    if (resource == SPOOL_DISK && held == usage->held.of[resource] && !usage->is_optional &&
        left - amount >= limit / 8)
        return SPOOL_GRANTED;
    bool is_first_file = resource == SPOOL_FILES && !held;
    return held + amount <= left - amount || is_first_file ? SPOOL_GRANTED : SPOOL_OVER_SHARE;
}

enum spool_verdict spool_usage_check(const struct spool_usage *usage, enum spool_resource resource,
                                     uint64_t amount) {
    mutex_lock(&usage->budget->lock);
    enum spool_verdict verdict = judge(usage, find_share(usage), resource, amount);
    mutex_unlock(&usage->budget->lock);
    return verdict;
}

static enum spool_verdict take_locked(struct spool_usage *usage, enum spool_resource resource,
                                      uint64_t amount) {
    struct share *share = find_share(usage);
    enum spool_verdict verdict = judge(usage, share, resource, amount);
    if (verdict != SPOOL_GRANTED)
        return verdict;
    if (!share && key_of(usage).length && !(share = add_share(usage)))
        return SPOOL_OVER_BUDGET;
    if (share)
        share->held.of[resource] += amount;
    usage->budget->used.of[resource] += amount;
    return SPOOL_GRANTED;
}

enum spool_verdict spool_usage_add(struct spool_usage *usage, enum spool_resource resource,
                                   uint64_t amount) {
    if (!amount)
        return SPOOL_GRANTED;
    mutex_lock(&usage->budget->lock);
    enum spool_verdict verdict = take_locked(usage, resource, amount);
    mutex_unlock(&usage->budget->lock);
    if (verdict == SPOOL_GRANTED) {
        usage->held.of[resource] += amount;
        counter_add(&usage->loop->counters, COUNTER_SPOOL_MEMORY + (unsigned)resource,
                    (int64_t)amount);
    }
    return verdict;
}

static bool is_empty(const struct share *share) {
    return !(share->held.of[SPOOL_MEMORY] || share->held.of[SPOOL_DISK] ||
             share->held.of[SPOOL_FILES]);
}

void spool_usage_remove(struct spool_usage *usage, enum spool_resource resource, uint64_t amount) {
    struct spool_budget *budget = usage->budget;
    amount = MIN(amount, usage->held.of[resource]);
    if (!amount)
        return;
    usage->held.of[resource] -= amount;
    counter_add(&usage->loop->counters, COUNTER_SPOOL_MEMORY + (unsigned)resource,
                -(int64_t)amount);
    mutex_lock(&budget->lock);
    budget->used.of[resource] -= amount;
    struct share *share = find_share(usage);
    if (share)
        share->held.of[resource] -= amount;
    if (share && is_empty(share)) {
        table_remove(&budget->shares, key_of(usage));
        memory_free(budget->memory, share);
    }
    mutex_unlock(&budget->lock);
}
