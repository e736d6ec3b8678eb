/*
 * A certificate in a fleet: one instance orders it under a lease, all answer its challenges, and
 * all store and serve it. Outside a fleet these calls do nothing, and every attempt may begin.
 */
#pragma once

#include "modules/acme/renewal.h"

/* Offers the stored certificate to the fleet, and says whether the fleet had a better one. */
bool sharing_swap_certificate(struct renewal *renewal);

/* If no attempt may begin, this sets the next check. Otherwise sharing_end_turn() must follow. */
MUST_USE bool sharing_take_turn(struct renewal *renewal);
/* After a failure at the CA, the other instances wait as this one does. */
void sharing_end_turn(struct renewal *renewal, bool has_failed);

/* Notes an answer for sharing_post_answers(). `name` is empty for HTTP-01. */
void sharing_add_answer(struct renewal *renewal, struct text name, struct text answer);
/* Waits until every instance can give those answers. */
void sharing_post_answers(struct renewal *renewal);
/* On the fleet's thread: gives the answers of other instances' orders from now on. */
void sharing_take_answers(const struct snapshot *snapshot, const struct log *log,
                          struct text notices);
