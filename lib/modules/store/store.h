/* Saving upstreams' responses as files, which can then be served as any others are. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"

extern const struct schema store_schema;

/* Wraps the response's body, which becomes the file at `path` if all of it is read. */
MUST_USE bool store_body(struct exchange *exchange, struct text path, unsigned mode);
