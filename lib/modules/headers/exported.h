/* For other modules: what a scope's added headers mean for a response. */
#pragma once

#include "config/header_rules.h"
#include "config/snapshot.h"

struct header_settings {
    struct header_rules rules;
    const struct template *charset; /* NULL for none. */
    const struct template *expires; /* NULL if it is off. */
    bool forbids_compression;       /* A rule adds Content-Encoding, or "no-transform". */
};

static inline bool headers_forbid_compression(const struct scope *scope) {
    const struct header_settings *settings = scope->module_settings[MODULE_HEADERS];
    return settings && settings->forbids_compression;
}
