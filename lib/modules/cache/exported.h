/* For the compressing filter, which keeps its copies of stored responses. */
#pragma once

#include "exchange/exchange.h"

/* Two numbers that no other body has. False unless the response's body is a stored one, whole. */
MUST_USE bool cache_identify_body(const struct exchange *exchange, uint64_t identity[2]);
