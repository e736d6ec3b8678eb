/* Purging, for the exported call. */
#pragma once

#include "config/snapshot.h"

/* Returns an EDGE_* code. With `may_wait`, the purge is on disk by then. */
int purge_caches(const struct snapshot *snapshot, const edge_purge_options *options, bool may_wait);
