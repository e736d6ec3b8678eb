/* What the handlers of WebTransport sessions share. */
#pragma once

#include "exchange/exchange.h"
#include "proto/webtransport/session.h"

/*
 * Answers the CONNECT with 200 and the fields that have been set. The exchange then lasts as long
 * as its session, and calls `pump` whenever that has news.
 */
enum step respond_with_session(struct exchange *exchange, void (*pump)(struct exchange *exchange));

enum step pass_webtransport(struct exchange *exchange);
