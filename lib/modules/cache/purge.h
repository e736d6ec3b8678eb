/* Purging, for the exported call and for a fleet. */
#pragma once

#include "config/snapshot.h"

/* Returns an EDGE_* code. With `may_wait`, the purge is on disk by then. */
int purge_caches(const struct snapshot *snapshot, const edge_purge_options *options, bool may_wait);

struct purge;
struct store;

/* Purges one of the snapshot's stores, here and on the rest of any fleet. */
void purge_everywhere(const struct snapshot *snapshot, struct store *store,
                      const struct purge *purge);
/* Has a snapshot that is being prepared carry out the purges of its fleet, if it has one. */
void purge_follow_fleet(struct snapshot *snapshot);
