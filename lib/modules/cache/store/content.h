/*
 * A stored response's body, which all workers share. One fill appends to it while any number of
 * readers follow. Its start may be in a file, and the rest is in chunks of memory.
 */
#pragma once

#include "modules/cache/store/record.h"
#include "modules/cache/store/waiter.h"

struct chunk {
    _Atomic uint32_t references;
    uint32_t capacity;
    const struct memory *memory;
    char bytes[];
};

enum content_state {
    CONTENT_GROWING,
    CONTENT_WHOLE,
    CONTENT_CUT
};

/* A reader of a body that may still change. */
struct follower {
    struct waiter waiter;
    uint64_t position; /* It needs nothing before this. */
};

/* The bytes of a store's bodies, some of which outlast the store. */
struct tally {
    _Atomic uint64_t bytes; /* With one more for the store itself. At zero the tally is freed. */
    const struct memory *memory;
};

struct content {
    _Atomic uint32_t references;
    const struct memory *memory;
    uint64_t expected; /* Its stated length, or LENGTH_UNKNOWN. */
    /* It is whole, and nothing below will change, so the lock is no longer needed. */
    _Atomic bool is_settled;
    _Atomic uint64_t file_changed; /* The file's time stamp, when we last wrote or checked it. */
    _Atomic uint64_t warm_until;   /* The file's start is taken to be in the page cache. */

    struct mutex lock;
    enum content_state state;
    uint64_t length;
    uint64_t checksum; /* Of the whole chunks so far, and at the end of it all. */
    int file;          /* Or IO_NO_DESCRIPTOR. */
    uint64_t file_length;
    struct chunk **chunks; /* Each but the last has CHUNK_BYTES. */
    uint64_t chunks_start; /* Where in the body the first of them starts. */
    size_t chunk_count, chunk_capacity;
    struct link followers;
    struct waiter *filler; /* Woken when a follower moves or leaves. May be NULL. */
    bool filler_waits;
    bool is_passing;     /* It is dropped behind its followers, and its file grows no more. */
    struct tally *tally; /* May be NULL. */
    uint64_t tallied;
};

MUST_USE struct tally *tally_new(const struct memory *memory);
/* NULL is allowed. */
void tally_subtract(struct tally *tally, uint64_t bytes);

MUST_USE struct content *content_new(const struct memory *memory, uint64_t expected);
struct content *content_retain(struct content *content);
/* NULL is allowed. */
void content_release(struct content *content);
void chunk_release(struct chunk *chunk);

/* For the one thread that fills it. `here` is that thread's loop, or NULL. */

/* Fails when memory is out, and on more bytes than were expected. */
MUST_USE bool content_append(struct content *content, struct text bytes, const struct loop *here);
/* Makes it whole or cut. It is also cut if it is shorter than was expected. */
void content_end(struct content *content, bool is_whole, const struct loop *here);
void content_set_filler(struct content *content, struct waiter *filler);
/* The content takes the descriptor, and frees the chunks that the file's `length` bytes cover. */
void content_move_to_file(struct content *content, int file, uint64_t length);
/* Frees the chunks that every follower has passed. The filler is woken when one next moves. */
void content_drop_passed(struct content *content, bool file_is_final, const struct loop *here);
/* Adds the bytes in memory to the tally until the content is freed. Only the first call counts. */
void content_charge(struct content *content, struct tally *tally);
bool content_has_followers(struct content *content);

static inline uint64_t content_bytes_in_memory(const struct content *content) {
    return content->length - content->chunks_start;
}

/* For readers. */

uint64_t content_length_so_far(struct content *content);
/*
 * Whether other followers will soon have to wait for one at this position. If so, the position is
 * moved past what the file has.
 */
bool content_is_held_up(struct content *content, uint64_t *position, uint64_t lag);
void content_follow(struct content *content, struct follower *follower);
void content_unfollow(struct content *content, struct follower *follower);

/* What a body has at some position. */
struct extent {
    uint64_t length;     /* Zero if there is nothing yet, or nothing more. */
    struct chunk *chunk; /* NULL if the bytes are in the file. */
    const char *bytes;
    bool is_last;
    bool is_cut;
};

/* The chunk is borrowed if `follower` is NULL, which needs a settled body, and else is retained. */
struct extent content_find(struct content *content, struct follower *follower, uint64_t position);
