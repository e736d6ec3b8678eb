/* For the cache, whose fills have their own copy of a request's body. */
#pragma once

#include "exchange/exchange.h"

/* Gives an exchange that has read no body ahead its $request_body. The text isn't copied. */
MUST_USE bool request_body_set(struct exchange *exchange, struct text body);
