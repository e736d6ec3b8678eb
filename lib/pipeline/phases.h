/* The phases that decide where a request goes. */
#pragma once

#include "exchange/exchange.h"

/* Checks the request, and finds its host, site and path. */
enum step phase_identify(struct exchange *exchange);
enum step phase_site_rules(struct exchange *exchange);
enum step phase_locate(struct exchange *exchange);
enum step phase_location_rules(struct exchange *exchange);
