/*
 * The purges that some entry may not have met yet. The index holds no URLs or tags, so a purge is
 * noted here, and each entry is compared with the later purges when it is next read.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "modules/cache/store/record.h"

enum purge_kind {
    PURGE_KEY,
    PURGE_URL,
    PURGE_TAG,
    PURGE_KEY_PREFIX,
    PURGE_URL_PREFIX,
    PURGE_KINDS
};

struct purge {
    enum purge_kind kind;
    struct text text;
    bool is_soft;
};

enum purge_effect {
    PURGE_MISSES,
    PURGE_EXPIRES,
    PURGE_REMOVES
};

struct purge_log {
    const struct memory *memory;
    struct table by_text[PURGE_KINDS];
    struct link exact, prefixes; /* Each in the order of their latest stamps. */
    size_t bytes;
    uint64_t latest; /* The stamp of the last purge. */
    uint64_t swept;  /* Every file has met the purges up to this stamp. */
    uint64_t lost;   /* The purges up to this stamp are unknown, and taken to cover everything. */
};

/* The log forgets its oldest purges beyond this. */
#define PURGE_LOG_BYTES (2 * MIB)

void purge_log_init(struct purge_log *log, const struct memory *memory, uint64_t secret);
void purge_log_release(struct purge_log *log);

/* This can't fail: a purge that there is no memory for is lost, and so covers everything. */
void purge_log_add(struct purge_log *log, const struct purge *purge, uint64_t stamp);
/* What the purges after the stamp `checked` do to a response. */
enum purge_effect purge_log_judge(const struct purge_log *log, const struct record *record,
                                  uint64_t checked);
/* Forgets the purges up to a stamp, which every entry has met. */
void purge_log_retire(struct purge_log *log, uint64_t swept);

void purge_log_write(const struct purge_log *log, struct buffer *out);
/* Into an empty log. */
MUST_USE bool purge_log_read(struct purge_log *log, struct text bytes);
