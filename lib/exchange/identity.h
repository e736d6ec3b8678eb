/* The variables that say who the client is, and how that is known. */
#pragma once

#include "exchange/exchange.h"

/* Absent on failure. */
MUST_USE struct text identity_text(struct exchange *exchange, enum variable variable);
