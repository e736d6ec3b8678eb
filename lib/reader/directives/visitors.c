/* Where a visitor comes from, and whether their link or their password is good. */
#include "reader/directives/values.h"

SCOPE_SETTER(secure_link)
SCOPE_SETTER(auth_delay)

static void apply_valid_referers(const struct use *use) {
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        const char *valid[] = {word->text, NULL};
        edge_referers_options options = *EDGE_REFERERS(.origin = ORIGIN(word));
        if (!take_flag(word, "none", &options.none) &&
            !take_flag(word, "blocked", &options.blocked) &&
            !take_flag(word, "server_names", &options.site_names))
            options.valid = valid;
        edge_referers_add(use->scope, &options);
    }
}

static const struct directive rows[] = {
    {"valid_referers", IN_SERVER | IN_LOCATION, TAKES(1, MANY), .repeats = true,
     .apply = apply_valid_referers},
    {"referer_hash_bucket_size", IN_HTTP_SCOPES, TAKES(1), .effect = EFFECT_NONE,
     CHECKS(parse_size_or_off)},
    {"referer_hash_max_size", IN_HTTP_SCOPES, TAKES(1), .effect = EFFECT_NONE,
     CHECKS(parse_size_or_off)},
    {"secure_link", IN_HTTP_SCOPES, TAKES(1), FIELD(secure_link, link, parse_template)},
    {"secure_link_md5", IN_HTTP_SCOPES, TAKES(1), FIELD(secure_link, signed_text, parse_template)},
    {"secure_link_secret", IN_HTTP_SCOPES, TAKES(1), FIELD(secure_link, secret, parse_string)},
    {"auth_delay", IN_HTTP_SCOPES, TAKES(1), FIELD(auth_delay, delay_ms, parse_time_or_off)},
};
const struct topic visitors_topic = {rows, COUNT_OF(rows)};
