/* The headers that every response gets, and those that its scope adds. */
#pragma once

#include "exchange/exchange.h"

/* STEP_RESPOND or STEP_ABORT. A value that no header can hold turns the response into a 400. */
enum step filter_headers(struct exchange *exchange);
