/* What gateways and relays share in sending an exchange to an upstream's servers. */
#pragma once

#include "exchange/exchange.h"
#include "upstream/selection.h"

/* Begins choosing among the group's servers, with the key that the upstream's method asks for. */
void exchange_begin_selection(struct exchange *exchange, struct selection *selection,
                              struct group *group);
/* Starts the record of a try at a server. NULL when memory is out. */
MUST_USE struct attempt *exchange_add_attempt(struct exchange *exchange, struct text server);
