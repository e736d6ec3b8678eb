/* Listing a directory: reading it on a thread, and writing its page as the client takes it. */
#pragma once

#include "config/compiler.h"
#include "exchange/file_lookup.h"
#include "io/directory.h"

extern const struct schema listing_schema;

/* The module's state for a server. A huge directory mustn't hold up the threads that open files. */
struct directory_readers {
    struct offload *threads;
};

/* The module's state for a worker. */
struct autoindex_worker {
    const struct directory_readers *readers;
};

/* Directories come first, and then the order is that of the names' bytes. */
struct entries {
    const struct directory_entry *items;
    size_t count;
};

/* Call this again after LOOKUP_PENDING. The entries last until the next directory is read. */
MUST_USE lookup_result listing_read(struct exchange *exchange, struct text mapped,
                                    const struct open_file *directory, struct entries *entries);

enum step respond_with_listing(struct exchange *exchange, const edge_listing_options *options,
                               struct entries entries);
