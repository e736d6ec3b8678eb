/* The variables that tell of a request's connection, its size, and the machine that serves it. */
#pragma once

#include "exchange/exchange.h"

/* Absent when memory is out. */
MUST_USE struct text transport_text(struct exchange *exchange, enum variable variable);
