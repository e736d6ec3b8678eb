/* Who a visitor is and where they come from, whether their link or their password is good; and
 * mirrors. */
#include "reader/directives/values.h"

SCOPE_SETTER(secure_link)
SCOPE_SETTER(auth_delay)
SCOPE_SETTER(mirror)
SCOPE_SETTER(user_id)
SCOPE_SETTER(browsers)

static bool parse_id_mode(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word,
                         KEYWORDS({"on", EDGE_USER_ID_SET}, {"v1", EDGE_USER_ID_SET_V1},
                                  {"log", EDGE_USER_ID_READ}, {"off", EDGE_OFF}),
                         &value->number);
}

static bool parse_text_or_none(const struct use *use, const struct word *word, union value *value) {
    (void)use;
    value->string = equal(word->text, "none") || equal(word->text, "off") ? "" : word->text;
    return true;
}

static bool parse_id_lifetime(const struct use *use, const struct word *word, union value *value) {
    value->number = equal(word->text, "max") ? EDGE_USER_ID_FOREVER : EDGE_OFF;
    return equal(word->text, "max") || equal(word->text, "off") ||
           parse_time_or_off(use, word, value);
}

static bool parse_id_flags(const struct use *use, const struct word *first, union value *value) {
    const char *const *flags =
        EDGE_LIST("secure", "httponly", "samesite=strict", "samesite=lax", "samesite=none");
    value->string = "";
    for (const struct word *word = first; word < first + use->count; word++) {
        if (equal(word->text, "off"))
            continue;
        if (!find_parameter(word, flags))
            return refuse_value(use, word,
                                "off, secure, httponly, or samesite= with strict, lax or none");
        value->string = pool_format(&use->config->pool, "%s%s%s", value->string,
                                    value->string[0] ? "; " : "", word->text);
    }
    return true;
}

static bool parse_modern(const struct use *use, const struct word *first, union value *value) {
    const char **entry = pool_allocate(&use->config->pool, 2 * sizeof *entry);
    entry[0] = use->count == 1
                   ? first->text
                   : pool_format(&use->config->pool, "%s %s", first[0].text, first[1].text);
    entry[1] = NULL;
    value->list = entry;
    return true;
}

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

    {"userid", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, mode, parse_id_mode)},
    {"userid_name", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, name, parse_string)},
    {"userid_domain", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, domain, parse_text_or_none)},
    {"userid_path", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, path, parse_string)},
    {"userid_expires", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, lifetime_ms, parse_id_lifetime)},
    {"userid_flags", IN_HTTP_SCOPES, TAKES(1, 3), FIELD(user_id, flags, parse_id_flags)},
    {"userid_mark", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, mark, parse_text_or_none)},
    {"userid_p3p", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, p3p, parse_text_or_none)},
    {"userid_service", IN_HTTP_SCOPES, TAKES(1), FIELD(user_id, service, parse_count_or_off)},

    {"modern_browser", IN_HTTP_SCOPES, TAKES(1, 2), .repeats = true,
     FIELD(browsers, modern, parse_modern)},
    {"ancient_browser", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(browsers, ancient, parse_strings)},
    {"modern_browser_value", IN_HTTP_SCOPES, TAKES(1), FIELD(browsers, modern_value, parse_string)},
    {"ancient_browser_value", IN_HTTP_SCOPES, TAKES(1),
     FIELD(browsers, ancient_value, parse_string)},
    {"msie_refresh", IN_HTTP_SCOPES, TAKES(1), FIELD(browsers, refresh_for_msie, parse_switch)},
    {"msie_padding", IN_HTTP_SCOPES, TAKES(1), FIELD(browsers, pad_errors, parse_switch)},
};
const struct topic visitors_topic = {rows, COUNT_OF(rows)};
