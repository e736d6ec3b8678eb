/* For the cache, whose subrequests choose a server and meet no filter. */
#pragma once

#include "exchange/exchange.h"

/* Binds the client to the server that has answered, by a cookie in the response or by learning. */
enum step sticky_note_server(struct exchange *exchange);
