/* For other modules: answering for a directory that has no index file. */
#pragma once

#include "config/compiler.h"
#include "exchange/file_lookup.h"

struct directory_handler {
    /* `mapped` is the directory's path in the file system. It may wait, and is then run again. */
    enum step (*run)(struct exchange *exchange, struct text mapped,
                     const struct open_file *directory);
};

/* Has the scope's files, if it serves any, pass such a directory to `handler` in place of a 403. */
void static_pass_directories(struct compiler *compiler, struct scope *scope,
                             const struct directory_handler *handler);
/* Where the request's path is in the file system. */
MUST_USE lookup_result static_map_request(struct exchange *exchange, struct text *mapped);
