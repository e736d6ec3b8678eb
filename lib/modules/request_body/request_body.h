/*
 * $request_body and $request_body_file. A gateway builds its request before it collects the body,
 * so for these the body is read ahead of the gateway, which then gets it again from the start.
 */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"

extern const struct schema body_file_schema;

struct body_file;

/* `folder` may be NULL. The file ends with the exchange. NULL if there is no room for another. */
MUST_USE struct body_file *body_file_new(struct exchange *exchange, const char *folder,
                                         bool is_kept);
/* Reads the request's body into the file. After STEP_NEXT, the request's body is the file. */
enum step body_file_fill(struct body_file *file, struct exchange *exchange);
/* Empty until the file is whole. */
struct text body_file_path(const struct body_file *file);
