/*
 * How other modules share their state across a fleet. They call the fleet, and it knows none of
 * them. Test HAS_MODULE_FLEET in the condition that leads to any function that isn't inline.
 */
#pragma once

#include "config/draft.h"
#include "config/snapshot.h"
#include "loop/limit_table.h"

struct fleet;

extern const struct schema fleet_schema;

/* For compiling. */
static inline bool fleet_is_wanted(const struct snapshot *snapshot) {
    return HAS_MODULE_FLEET && scope_has_call(&snapshot->draft->root, &fleet_schema);
}

/* NULL unless the snapshot is prepared, and has a fleet. */
struct fleet *fleet_of(const struct snapshot *snapshot);

/* Limits. A module adds its zones while it prepares a snapshot that has a fleet. */

struct fleet_zone {
    struct text name;
    struct limit_table *table; /* From limit_table_new_shared(). It lasts as the snapshot does. */
    size_t capacity;
    bool is_for_rates;
};

MUST_USE bool fleet_add_zone(struct snapshot *snapshot, struct fleet_zone zone);

/* Purges, which the fleet carries as bytes. Times are the store's, in microseconds since 1970. */

struct purge_follower {
    /* Carries out another instance's purge. An empty one purges everything. */
    void (*purge)(const struct snapshot *snapshot, struct text purge);
    /* Every purge up to that time has been carried out. */
    void (*note_progress)(const struct snapshot *snapshot, uint64_t time);
    /* The earliest such time that an earlier run left with responses on disk, or NEVER. */
    uint64_t (*read_progress)(const struct snapshot *snapshot);
    /* Adds to the purges that wait on disk for a later run. False if no folder can take them. */
    bool (*save_unsent)(const struct snapshot *snapshot, struct text purges);
    /* Moves the waiting purges from the disk to `out`, which fails if they don't fit. */
    void (*take_unsent)(const struct snapshot *snapshot, struct buffer *out);
    /* Says what a purge covers, for the log. */
    void (*describe)(struct text purge, struct problem *description);
};

/* While preparing a snapshot that has a fleet. The follower is called on the fleet's thread. */
void fleet_follow_purges(struct snapshot *snapshot, const struct purge_follower *follower);
/* From any thread, without waiting. The purge is the two parts joined. */
void fleet_share_purge(struct fleet *fleet, struct text head, struct text tail);
/*
 * Whether the store has all purges and drains so far, which may take 3 s to learn. Without
 * `may_wait`, it is only whether the store is thought to be in reach. True if there is no fleet.
 */
MUST_USE bool fleet_confirm_sharing(const struct snapshot *snapshot, bool may_wait);

/*
 * Leases and secrets, for one background thread, which waits for the store. An instance holds one
 * lease at most. A lease may carry a notice, which the other instances are told of.
 */

struct fleet_caller {
    struct fleet *fleet;
    const _Atomic bool *interrupted; /* Ends a wait, as if the store were unreachable. */
    struct text name;                /* Of the lease or the secret: a short, printable text. */
};

enum fleet_answer {
    FLEET_GRANTED,
    FLEET_REFUSED,
    FLEET_UNREACHABLE
};

/* The fleet renews the lease until fleet_end_lease(). */
MUST_USE enum fleet_answer fleet_take_lease(const struct fleet_caller *caller);
/* Replaces the lease's notice, and waits a few seconds at most until every instance has it. */
void fleet_post_notice(const struct fleet_caller *caller, struct text notice);
/* For the time `rest`, which may be zero, no other instance gets the lease. */
void fleet_end_lease(const struct fleet_caller *caller, uint64_t rest);

#define LARGEST_FLEET_SECRET (256 * KIB)

/*
 * Stores `own` until `expiry`, in Unix time, unless it is empty or the stored secret lasts as long.
 * Then gives the stored secret, in memory that is wiped with the arena. The text is absent if there
 * is none, or the fleet shares no secrets.
 */
MUST_USE struct text fleet_swap_secret(const struct fleet_caller *caller, struct text own,
                                       uint64_t expiry, struct arena *arena);

/* Its functions are called on the fleet's thread, and must not call the fleet. */
struct fleet_listener {
    /* Gets all the notices of other instances' leases, for fleet_find_notice(). */
    void (*take_notices)(struct fleet_listener *listener, struct text notices);
    /* The store has been reached again or has lost its data, so it may lack our secrets. */
    void (*review_secrets)(struct fleet_listener *listener);
};

/* Has the listener told of the present notices too. After NULL, the old one is no longer called. */
void fleet_listen(struct fleet *fleet, struct fleet_listener *listener);
/* Empty if there is none. */
struct text fleet_find_notice(struct text notices, struct text name);
