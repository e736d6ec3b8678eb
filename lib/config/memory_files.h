/* The files that the host has given as bytes, and the directories that their paths imply. */
#pragma once

#include "config/draft.h"

#define MEMORY_PREFIX TEXT("memory:")

struct memory_file {
    struct text content; /* Absent for a directory. */
    uint64_t hash;
    int64_t modified; /* Seconds since 1970. */
};

static inline bool path_is_in_memory(struct text path) {
    return text_starts_with(path, MEMORY_PREFIX);
}

struct snapshot;

int draft_add_file(struct draft *draft, const edge_file_options *given);
/* For before there is a snapshot. Absent if there is no such file. */
struct text draft_find_file(const struct draft *draft, struct text path);
/* NULL if there is none. */
const struct memory_file *snapshot_find_file(const struct snapshot *snapshot, struct text path);
