/* Loading a config file: joins the reader to the system, and to the draft that it configures. */
#pragma once

#include "base/buffer.h"
#include "config/draft.h"
#include "io/error.h"
#include "reader/reader.h"

struct load {
    struct draft *draft;
    const edge_config_options *options;
    size_t reported;        /* How many of the draft's failed calls the host has been told of. */
    struct buffer contents; /* Of the latest file. */
    struct error_text reason;
};

int config_file_load(edge_server *server, const edge_config_options *accepted);

/* The `fetch` of struct reader_setup, for a struct load. Call load_forget_file() at the end. */
const char *load_fetch(void *user, int kind, const char *name, struct reader_file *file);
void load_forget_file(struct load *load);
