/* Automatic certificates. */
#include "reader/directives/values.h"

SCOPE_SETTER(acme)

static void apply_external_account(const struct use *use) {
    edge_set_acme(use->scope, EDGE_ACME(.origin = ORIGIN(use->arguments),
                                        .external_account_id = use->arguments[0].text,
                                        .external_account_key = use->arguments[1].text));
}

static void apply_dns_update(const struct use *use) {
    edge_set_acme(use->scope,
                  EDGE_ACME(.origin = ORIGIN(use->arguments), .dns_server = use->arguments[0].text,
                            .dns_key_name = use->arguments[1].text,
                            .dns_key = use->arguments[2].text));
}

static bool parse_challenge(const struct use *use, const struct word *word, union value *value) {
    static const struct keyword challenges[] = {{"http-01", EDGE_ACME_HTTP},
                                                {"tls-alpn-01", EDGE_ACME_TLS_ALPN},
                                                {"dns-01", EDGE_ACME_DNS},
                                                {NULL, 0}};
    return parse_keyword(use, word, challenges, &value->number);
}

static const struct directive rows[] = {
    {"acme", IN_SERVER, TAKES(1), FIELD(acme, enabled, parse_switch)},
    {"acme_directory", IN_SITES, TAKES(1), FIELD(acme, directory, parse_string)},
    {"acme_email", IN_SITES, TAKES(1), FIELD(acme, email, parse_string)},
    {"acme_storage", IN_SITES, TAKES(1), FIELD(acme, storage, parse_file_name)},
    {"acme_ca_file", IN_SITES, TAKES(1), FIELD(acme, ca_file, parse_file_name)},
    {"acme_external_account", IN_SITES, TAKES(2), .apply = apply_external_account},
    {"acme_challenge", IN_SITES, TAKES(1), FIELD(acme, challenge, parse_challenge)},
    {"acme_profile", IN_SITES, TAKES(1), FIELD(acme, profile, parse_string)},
    {"acme_dns_update", IN_SITES, TAKES(3), .apply = apply_dns_update},
    {"acme_dns_program", IN_SITES, TAKES(1), FIELD(acme, dns_program, parse_file_name)},
    {"acme_dns_delay", IN_SITES, TAKES(1), FIELD(acme, dns_delay_ms, parse_time_or_off)},
    {"acme_renew_before", IN_SITES, TAKES(1), FIELD(acme, renew_before_ms, parse_time)},
    {"acme_check_interval", IN_SITES, TAKES(1), FIELD(acme, check_interval_ms, parse_time)},
    {"acme_order_timeout", IN_SITES, TAKES(1), FIELD(acme, order_timeout_ms, parse_time)},
    {"acme_retry_interval", IN_SITES, TAKES(1), FIELD(acme, retry_interval_ms, parse_time)},
};
const struct topic acme_topic = {rows, COUNT_OF(rows)};
