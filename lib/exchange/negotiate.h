/* Which content codings a response may have, whether it is compressed now or was beforehand. */
#pragma once

#include "exchange/exchange.h"

/* Those of the offered codings that the client takes and the scope allows it, best first. */
struct codings exchange_negotiate(struct exchange *exchange, const struct codings *offered);
/* Says that the coding depends on the client, unless the scope keeps that to itself. */
MUST_USE bool exchange_add_vary(struct exchange *exchange);
