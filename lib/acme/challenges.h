/* The HTTP-01 challenges of the order under way, which workers answer. */
#pragma once

#include "exchange/exchange.h"

struct challenges {
    struct mutex lock;
    struct buffer answers; /* A line for each: its token, a dot and the account's thumbprint. */
};

MUST_USE bool challenges_init(struct challenges *challenges, const struct memory *memory);
void challenges_release(struct challenges *challenges);

MUST_USE bool challenges_add(struct challenges *challenges, struct text token,
                             struct text thumbprint);
void challenges_clear(struct challenges *challenges);

/* A phase. Other tokens are left to the locations, where another ACME client may answer them. */
enum step challenges_answer(struct exchange *exchange);
