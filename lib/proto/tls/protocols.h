/* The names that ALPN gives to our protocols. */
#pragma once

#include "proto/tls/tls.h"

enum tls_protocol protocol_named(struct text name);
/* The name of the best protocol that is both in the set and in a client's list, or absent. */
struct text protocols_choose(unsigned protocols, struct text offered);
/* Their names, best first, joined by commas. */
void protocols_write(unsigned protocols, struct buffer *out);
