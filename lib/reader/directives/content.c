/* Directory listings, and the filters that change a response's content. */
#include "reader/directives/values.h"

SCOPE_SETTER(listing)
SCOPE_SETTER(gunzip)
SCOPE_SETTER(substitutions)
SCOPE_SETTER(addition)
SCOPE_SETTER(ssi)

static bool parse_listing_format(const struct use *use, const struct word *word,
                                 union value *value) {
    return parse_keyword(use, word,
                         KEYWORDS({"html", EDGE_LISTING_HTML}, {"json", EDGE_LISTING_JSON},
                                  {"jsonp", EDGE_LISTING_JSONP}, {"xml", EDGE_LISTING_XML}),
                         &value->number);
}

/* In nginx every list of types has text/html without naming it. */
static bool parse_types(const struct use *use, const struct word *first, union value *value) {
    const char **types = pool_allocate(&use->config->pool, (use->count + 2) * sizeof *types);
    for (size_t i = 0; i < use->count; i++)
        types[i] = first[i].text;
    types[use->count] = "text/html";
    types[use->count + 1] = NULL;
    value->list = types;
    return true;
}

static void apply_sub_filter(const struct use *use) {
    const struct word *words = use->arguments;
    edge_substitution_add(use->scope,
                          EDGE_SUBSTITUTION(.origin = ORIGIN(words), .match = words[0].template,
                                            .replacement = words[1].template));
}

static const struct directive rows[] = {
    {"autoindex", IN_HTTP_SCOPES, TAKES(1), FIELD(listing, enabled, parse_switch)},
    {"autoindex_format", IN_HTTP_SCOPES, TAKES(1), FIELD(listing, format, parse_listing_format)},
    {"autoindex_exact_size", IN_HTTP_SCOPES, TAKES(1), FIELD(listing, exact_sizes, parse_switch)},
    {"autoindex_localtime", IN_HTTP_SCOPES, TAKES(1), FIELD(listing, local_times, parse_switch)},
    {"random_index", IN_LOCATION, TAKES(1), FIELD(listing, random_index, parse_switch)},

    {"gunzip", IN_HTTP_SCOPES, TAKES(1), FIELD(gunzip, enabled, parse_switch)},
    {"gunzip_buffers", IN_HTTP_SCOPES, TAKES(2), .effect = EFFECT_NONE},

    {"sub_filter", IN_HTTP_SCOPES, TAKES(2), .repeats = true, .apply = apply_sub_filter},
    {"sub_filter_once", IN_HTTP_SCOPES, TAKES(1), FIELD(substitutions, once, parse_switch)},
    {"sub_filter_types", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(substitutions, types, parse_types)},
    {"sub_filter_last_modified", IN_HTTP_SCOPES, TAKES(1),
     FIELD(substitutions, keep_validators, parse_switch)},

    {"add_before_body", IN_HTTP_SCOPES, TAKES(1), FIELD(addition, before, parse_file_name)},
    {"add_after_body", IN_HTTP_SCOPES, TAKES(1), FIELD(addition, after, parse_file_name)},
    {"addition_types", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(addition, types, parse_types)},

    {"ssi", IN_HTTP_SCOPES, TAKES(1), FIELD(ssi, enabled, parse_switch)},
    {"ssi_types", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, FIELD(ssi, types, parse_types)},
    {"ssi_silent_errors", IN_HTTP_SCOPES, TAKES(1), FIELD(ssi, silent_errors, parse_switch)},
    {"ssi_last_modified", IN_HTTP_SCOPES, TAKES(1), FIELD(ssi, keep_validators, parse_switch)},
    {"ssi_value_length", IN_HTTP_SCOPES, TAKES(1), FIELD(ssi, value_bytes, parse_size)},
    {"ssi_min_file_chunk", IN_HTTP_SCOPES, TAKES(1), .effect = EFFECT_NONE,
     CHECKS(parse_size_or_off)},
    {"ssi_ignore_recycled_buffers", IN_HTTP_SCOPES, TAKES(1), .effect = EFFECT_NONE,
     CHECKS(parse_switch)},
};
const struct topic content_topic = {rows, COUNT_OF(rows)};
