/* For other modules: what a scope's added headers mean for a response. */
#pragma once

#include "config/header_rules.h"
#include "config/snapshot.h"

struct header_settings {
    struct header_rules rules;
    const struct template *charset; /* NULL for none. */
    const struct template *expires; /* NULL if it is off. */
    bool forbids_compression;       /* A rule adds Content-Encoding, or "no-transform". */
    bool adds_cache_control;
};

static inline bool headers_forbid_compression(const struct scope *scope) {
    const struct header_settings *settings = scope->module_settings[MODULE_HEADERS];
    return settings && settings->forbids_compression;
}

/* Whether the scope tells clients a lifetime of its own, in place of any in those fields. */
static inline bool headers_state_lifetime(const struct scope *scope,
                                          const struct fields *response) {
    const struct header_settings *settings = scope->module_settings[MODULE_HEADERS];
    return settings && (settings->expires || (settings->adds_cache_control &&
                                              !fields_count(response, FIELD_CACHE_CONTROL)));
}
