/* Where a visitor comes from, and whether their link or their password is good; and mirrors. */
#include "reader/directives/values.h"

SCOPE_SETTER(secure_link)
SCOPE_SETTER(auth_delay)
SCOPE_SETTER(mirror)

static bool parse_mirror(const struct use *use, const struct word *word, union value *value) {
    static const char *const none[] = {NULL};
    value->list = none;
    return equal(word->text, "off") || parse_templates(use, word, value);
}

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

    {"mirror", IN_HTTP_SCOPES, TAKES(1), .repeats = true, FIELD(mirror, paths, parse_mirror)},
    {"mirror_request_body", IN_HTTP_SCOPES, TAKES(1), FIELD(mirror, body, parse_switch)},
};
const struct topic visitors_topic = {rows, COUNT_OF(rows)};
