/* The call that sets up automatic certificates. */
#include "modules/acme/acme.h"

#include "base/cursor.h"
#include "http/base64.h"
#include "http/https_url.h"

enum {
    LONGEST_WORD = 320
};

static bool needs_no_escape(int byte) {
    return byte > ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static bool is_word(struct text text) {
    struct cursor cursor = cursor_of(text);
    return cursor_take_while(&cursor, needs_no_escape).length == text.length &&
           text.length <= LONGEST_WORD;
}

static bool check_external_account(const edge_acme_options *options, struct problem *problem) {
    if (!options->external_account_id && !options->external_account_key)
        return true;
    struct text id = text_of(options->external_account_id);
    char storage[LONGEST_EXTERNAL_KEY];
    struct buffer key = buffer_over(storage, sizeof storage);
    bool is_valid = id.length && is_word(id) &&
                    base64url_decode(text_of(options->external_account_key), &key) && key.length;
    memory_wipe(storage, sizeof storage);
    return is_valid ||
           problem_set(problem, "an external account needs its ID, and its key in base64url");
}

static bool check_dns(const edge_acme_options *options, struct problem *problem) {
    if (!!options->dns_server + !!options->dns_program + !!options->on_dns > 1)
        return problem_set(problem, "DNS records are published in one way, not in several");
    if (!options->dns_server && !options->dns_key_name && !options->dns_key)
        return true;
    char storage[LONGEST_EXTERNAL_KEY];
    struct buffer key = buffer_over(storage, sizeof storage);
    struct text host, port;
    uint16_t number;
    bool has_key = base64_decode(text_of(options->dns_key), &key) && key.length;
    memory_wipe(storage, sizeof storage);
    if (!address_split(text_of(options->dns_server), &host, &port) || !host.length ||
        (port.data && !address_parse_port(port, &number)))
        return problem_set(problem,
                           "DNS updates need a server like ns1.example.com or 192.0.2.1:53");
    return (has_key && text_of(options->dns_key_name).length &&
            is_word(text_of(options->dns_key_name))) ||
           problem_set(problem, "DNS updates need a key's name, and its secret in base64");
}

static bool check_acme(const void *given, struct problem *problem) {
    const edge_acme_options *options = given;
    struct text email = text_of(options->email);
    struct https_url url;
    if (FEATURE_ACME && !check_module(MODULE_ACME, options->enabled == EDGE_ON, problem))
        return false;
    if (options->enabled == EDGE_ON && !FEATURE_ACME)
        return problem_set(
            problem, "automatic certificates need a libedge that is built with -Dacme=enabled");
    if (options->directory && !https_url_parse(text_of(options->directory), &url))
        return problem_set(problem, "the ACME directory \"%s\" is not an https URL",
                           options->directory);
    if (email.data && !(is_word(email) && text_contains(email, '@')))
        return problem_set(problem, "\"%s\" is not an email address", options->email);
    if (options->storage && !options->storage[0])
        return problem_set(problem, "the ACME storage needs a path");
    if (options->profile && !is_word(text_of(options->profile)))
        return problem_set(problem, "\"%s\" is not the name of a profile", options->profile);
    return check_external_account(options, problem) && check_dns(options, problem);
}

#define OPTIONS_TYPE edge_acme_options
static const struct option acme_options[] = {
    OPTION(directory, STRING),
    OPTION(email, STRING),
    OPTION(storage, STRING),
    OPTION(ca_file, STRING),
    OPTION(external_account_id, STRING),
    OPTION(external_account_key, SECRET),
    OPTION(enabled, SWITCH),
    OPTION_MILLISECONDS(renew_before_ms, NUMBER),
    OPTION_MILLISECONDS(check_interval_ms, NUMBER),
    OPTION_MILLISECONDS(order_timeout_ms, NUMBER),
    OPTION_RANGE(retry_interval_ms, NUMBER, 1, 86400000),
    OPTION(profile, STRING),
    OPTION(dns_server, STRING),
    OPTION(dns_key_name, STRING),
    OPTION(dns_key, SECRET),
    OPTION(dns_program, STRING),
    OPTION(on_dns, POINTER),
    OPTION(dns_user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(dns_delay_ms, NUMBER_OR_OFF),
    OPTION_RANGE(challenge, NUMBER, EDGE_ACME_HTTP, EDGE_ACME_DNS),
};
const struct schema acme_schema = {
    SCHEMA(edge_set_acme, SCOPE_SERVER | SCOPE_SITE | SCOPES_RELAY, acme_options),
    .check = check_acme,
    .defaults =
        EDGE_ACME(.directory = "https://acme-v02.api.letsencrypt.org/directory",
                  .enabled = EDGE_OFF, .check_interval_ms = 43200000, .order_timeout_ms = 300000,
                  .retry_interval_ms = 60000, .dns_delay_ms = 30000),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_acme, edge_acme_options, acme_schema)
