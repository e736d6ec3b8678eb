/* Serving files: try_files, index files, precompressed files, conditions and ranges. */
#pragma once

#include "exchange/file_lookup.h"
#include "http/coding.h"
#include "http/conditional.h"
#include "modules/static/exported.h"
#include "pipeline/compile.h"

extern const struct schema try_files_schema;

struct templates {
    const struct template **items;
    uint32_t count, capacity;
};

struct static_settings {
    struct templates index;
    struct codings precompressed;
};

struct try_files {
    struct templates paths;
    int status; /* The fallback is this, or `named`, or `path` and `query`. */
    const struct scope *named;
    const struct template *path;
    const struct template *query;
    const edge_origin *origin;
};

static inline const struct static_settings *static_settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_STATIC);
}

action_function static_serve, static_explain;     /* Their data is NULL or a directory_handler. */
action_function try_files_run, try_files_explain; /* Their data is a struct try_files. */

/* The original, or the precompressed file that stands in for it. */
struct representation {
    struct open_file *file;
    enum coding coding;
};

/* Finds the file to serve. If a precompressed variant exists, this adds Vary to the response. */
MUST_USE lookup_result file_choose(struct exchange *exchange, struct text mapped,
                                   struct representation *chosen);

/* `mapped` is the original's path. Conditions and ranges decide the status. */
enum step respond_with_file(struct exchange *exchange, const struct representation *chosen,
                            struct text mapped);

/* A part of a body: some text, then a range of the file. Either may be empty. */
struct file_part {
    struct text lead;
    struct byte_range range;
};

/* `parts` must be in the exchange's arena, and is used up. NULL when out of memory. */
MUST_USE struct body *file_body_new(struct exchange *exchange, struct open_file *file,
                                    struct file_part *parts, size_t count);
