/* The spool's limits, and their defaults, which depend on the machine. */
#include "server/runtime.h"

#include "base/quota.h"
#include "io/error.h"
#include "io/file.h"
#include "io/temp_file.h"
#include "spool/budget.h"

#define USUAL_MEMORY (64 * MIB)
/* For a file system that doesn't tell its size. */
#define USUAL_DISK (UINT64_C(4096) * MIB)
/* Spools get one part in this many of the descriptors, and of a limit on memory. */
enum {
    SPOOL_PARTS = 8
};

bool spool_limits_prepare(struct runtime *runtime, const struct snapshot *snapshot, struct io *io) {
    bool gives_up_root = !runtime->snapshot && runtime->has_account && process_is_root();
    VECTOR_FOR_EACH (const char *const, folder, &snapshot->temp_folders)
        temp_folder_prepare(*folder, gives_up_root ? &runtime->account : NULL);
    if (runtime->snapshot)
        return true;
    uint64_t seed;
    if (!io->backend->random(io, &seed, sizeof seed))
        return false;
    spool_budget_seed(runtime->shared.spool_budget, seed);
    return true;
}

/* Returns the most room that any of the folders has. */
static uint64_t survey_folders(const struct runtime *runtime, const struct snapshot *snapshot,
                               const char *fallback) {
    int error = temp_folder_check(fallback);
    if (error && !snapshot->temp_folders.count)
        log_write(&runtime->shared.log, EDGE_LOG_WARNING,
                  "can't make temporary files in \"%s\", so large uploads will get 503: %s",
                  fallback, io_error(error).text);
    uint64_t room = temp_folder_room(fallback);
    VECTOR_FOR_EACH (const char *const, folder, &snapshot->temp_folders) {
        error = temp_folder_check(*folder);
        if (error)
            log_write(&runtime->shared.log, EDGE_LOG_WARNING,
                      "can't make temporary files in \"%s\", so they go in \"%s\": %s", *folder,
                      fallback, io_error(error).text);
        uint64_t own_room = error ? 0 : temp_folder_room(*folder);
        room = MAX(room, own_room);
    }
    return room;
}

static uint64_t or_default(int64_t chosen, uint64_t otherwise) {
    return chosen ? (uint64_t)chosen : otherwise;
}

/* One upload may take seven eighths of the budget, and the largest allowed upload must fit. */
static uint64_t default_disk(const struct snapshot *snapshot, uint64_t room) {
    uint64_t needed = (snapshot->largest_upload / 7 + 1) * 8;
    return room ? MAX(room / 2, MIN(room, needed)) : MAX(USUAL_DISK, MIN(needed, INT64_MAX));
}

size_t spool_limits_descriptors(const struct snapshot *snapshot) {
    size_t limit = file_descriptor_limit();
    uint64_t files = or_default(snapshot->root.settings.spool->files, limit / SPOOL_PARTS);
    return snapshot->largest_upload ? (size_t)MIN(files, limit / 2) : 0;
}

void spool_limits_commit(struct runtime *runtime, const struct snapshot *snapshot) {
    char storage[LONGEST_FILE_PATH + 1] = "";
    struct buffer fallback = buffer_over(storage, sizeof storage - 1);
    struct spool_budget *budget = runtime->shared.spool_budget;
    uint64_t disk = 0;
    /* A server that proxies nothing leaves the file system alone, but may hold listings. */
    if (snapshot->largest_upload) {
        temp_folder_default(&fallback);
        uint64_t room = survey_folders(runtime, snapshot, storage);
        disk = default_disk(snapshot, room ? room + spool_budget_used(budget).of[SPOOL_DISK] : 0);
    }
    size_t memory = quota_limit(runtime->shared.memory) / SPOOL_PARTS;
    const edge_spool_options *chosen = snapshot->root.settings.spool;
    struct spool_amounts limits = {{
        [SPOOL_MEMORY] = or_default(chosen->memory_bytes, MIN(memory, USUAL_MEMORY)),
        [SPOOL_DISK] = or_default(chosen->disk_bytes, disk),
        [SPOOL_FILES] = spool_limits_descriptors(snapshot),
    }};
    spool_budget_configure(budget, limits, storage);
    for (unsigned i = 0; i < SPOOL_RESOURCES; i++)
        metrics_set(runtime->shared.metrics, COUNTER_SPOOL_MEMORY_LIMIT + i, limits.of[i]);
}
