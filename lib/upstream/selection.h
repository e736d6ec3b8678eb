/* Choosing servers for one request, connection or flow: the best first, and none twice. */
#pragma once

#include "upstream/group.h"
#include "upstream/hashing.h"

/* However many servers there are, a client won't wait for more to fail. */
enum {
    MOST_TRIES = 16
};

struct selection {
    struct group *group;
    uint64_t hash;
    uint64_t route_id; /* If not zero, a member with this route comes first, even if it drains. */
    struct task *task;
    struct link waiting;
    size_t count;
    struct member *chosen[MOST_TRIES]; /* Held until the selection ends. */
};

/* `hash` is from balance_hash(); zero goes round robin. */
void selection_begin(struct selection *selection, struct group *group, uint64_t hash,
                     struct task *task);
void selection_end(struct selection *selection);

/* Whether names are being looked up first. If so, the task is scheduled when that is done. */
MUST_USE bool selection_must_wait(struct selection *selection);
/* NULL when no server is left to try. */
MUST_USE struct member *selection_next(struct selection *selection);
/* In place of the first selection_next(): gives this member, even if it drains or is full. */
MUST_USE struct member *selection_start_with(struct selection *selection, struct member *member);
/* In place of selection_next(): gives this server, which need not be a member, and then NULL. */
MUST_USE struct member *selection_only(struct selection *selection, const struct address *address);
