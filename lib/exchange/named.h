/* Sending a request to a named location. */
#pragma once

#include "exchange/exchange.h"

enum step exchange_enter(struct exchange *exchange, const struct scope *named);
/* `name` has its "@". One that the site lacks gets 500. */
enum step exchange_enter_by_name(struct exchange *exchange, struct text name);
