/* Responses that may never end, such as tunnels and event streams, which a stop has to cut. */
#pragma once

#include "exchange/exchange.h"

/* Adds the exchange to its listener's list if its response is endless. False without memory. */
MUST_USE bool endless_note(struct exchange *exchange);
/* Makes the exchange abort when its task next runs, even if its client takes nothing. */
void endless_cut(struct exchange *exchange);
/* Makes each listed exchange abort when its task next runs. */
void endless_cut_all(struct drain_notice *notice);
