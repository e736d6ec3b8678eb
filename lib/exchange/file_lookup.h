/*
 * Finding files for an exchange. Answers are remembered, so a phase that had to wait
 * for one simply runs again from its start, and sees the same file system.
 */
#pragma once

#include "exchange/exchange.h"
#include "files/open_file.h"

/* Zero, LOOKUP_PENDING, or the status to fail with. */
typedef int lookup_result;

enum {
    LOOKUP_PENDING = -1
};

/* Turns a result other than zero into a wait or an error response. */
enum step lookup_step(struct exchange *exchange, lookup_result result);

/* The directory of the scope's root or alias, which must exist; absent on failure. */
MUST_USE struct text exchange_document_root(struct exchange *exchange);
/*
 * The path of a file that a template names, with the base directory before it if it is relative.
 * Absent if a variable would lead it out of the directory that the template spells out.
 */
MUST_USE struct text exchange_expand_file_name(struct exchange *exchange,
                                               const struct template *template);
/* Where a path is under the scope's root, which it can't leave. 404 if the scope has no root. */
MUST_USE lookup_result file_map(struct exchange *exchange, struct text path, struct text *mapped);

/* The file, whose lookup may have failed, is valid until the exchange ends. */
MUST_USE lookup_result file_look_up(struct exchange *exchange, struct text mapped,
                                    struct open_file **file);

/* Whether the file has a `shared_read` that was made after the exchange's request had come. */
bool file_has_current_read(const struct exchange *exchange, const struct open_file *file);

/* How much of a mapped path's start the configuration wrote, as a root or a base directory. */
size_t file_configured_length(const struct exchange *exchange, struct text mapped);
