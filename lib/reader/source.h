/* The texts that make up a config, each read once. */
#pragma once

#include "reader/pool.h"

#include <stdint.h>

enum {
    /* With this many, hash chains stay short even with a file for each of 10,000 sites. */
    SOURCE_BUCKETS = 4096,
};

struct source {
    const char *name;
    const char *text; /* With no BOM, no NUL before its end, and LF for line ends. */
    size_t length;
    uint64_t device, inode; /* As in struct reader_file. */
    struct source *next;
    struct source *next_in_bucket;
};

/* Lines and columns count from 1, and columns count characters. No source means no position. */
struct position {
    const struct source *source;
    uint32_t line;
    uint32_t column;
};

struct sources {
    struct pool *pool;
    struct source *first;
    struct source *last;
    struct source *buckets[SOURCE_BUCKETS];
};

/* On failure, returns NULL and sets `reason`. */
const struct source *source_read(struct sources *sources, const char *path, const char **reason);
struct source *source_add(struct sources *sources, const char *name, const char *text,
                          size_t length);
/* Gives the paths that match a pattern, each with its NUL. Returns why it can't, or NULL. */
const char *source_list(struct sources *sources, const char *pattern, struct builder *paths);

static inline bool path_is_whole(const struct pool *pool, const char *path) {
    return pool->setup->is_absolute(path) || after_prefix(path, "memory:");
}

/* Resolves a relative `path` against `directory`, which may be NULL. */
const char *path_join(struct pool *pool, const char *directory, const char *path);

static inline bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}
