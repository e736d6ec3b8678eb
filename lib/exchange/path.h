/* Giving an exchange its path. Each returns zero, or the status that the request then deserves. */
#pragma once

#include "exchange/exchange.h"

/* Decodes the request's target once, and normalises it. */
MUST_USE int exchange_read_target(struct exchange *exchange);
/*
 * The path, with a NUL for each slash that the client sent as "%2F", so that the other slashes mark
 * its segments. This one returns an absent text on failure.
 */
MUST_USE struct text exchange_segmented_path(struct exchange *exchange);
/* What an upstream would make of the path, once it had decoded the raw text in it. */
MUST_USE int exchange_path_for_upstream(struct exchange *exchange, struct text *path);

/*
 * Replaces the path with a template's expansion, normalised. What its variables hold can't lead
 * out of the directory that the template spells out.
 */
MUST_USE int exchange_rewrite_path(struct exchange *exchange, const struct template *template);
/* Appends a name to a path that ends in a slash. The name can't lead out of that directory. */
MUST_USE int exchange_append_to_path(struct exchange *exchange, struct text name);
/* Replaces the path and the query with those of a raw target, which can have no "..". */
MUST_USE int exchange_replace_target(struct exchange *exchange, struct text target);
/* Replaces both, as exchange_rewrite_path() does. The old query is dropped. */
MUST_USE int exchange_rewrite_uri(struct exchange *exchange, const struct template *path,
                                  const struct template *query);
