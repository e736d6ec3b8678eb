/* TLS towards clients. */
#include "directives/values.h"

SCOPE_SETTER(tls)

bool parse_tls_versions(const struct use *use, const struct word *first, union value *value) {
    static const struct keyword protocols[] = {
        {"TLSv1.3", EDGE_TLS_1_3},
        {"TLSv1.2", EDGE_TLS_1_2},
        {"TLSv1.1", 0},
        {"TLSv1", 0},
        {"SSLv3", 0},
        {"SSLv2", 0},
        {NULL, 0},
    };
    value->number = 0;
    for (const struct word *word = first; word < first + use->count; word++) {
        int64_t version;
        if (!parse_keyword(use, word, protocols, &version))
            return false;
        if (!version)
            warn(use, word, "%s is not offered: the oldest version is TLSv1.2", word->text);
        value->number |= version;
    }
    return value->number ||
           refuse(use, first, "\"%s\" needs TLSv1.2 or TLSv1.3", use->directive->name);
}

static bool parse_verify(const struct use *use, const struct word *word, union value *value) {
    static const struct keyword modes[] = {{"on", EDGE_VERIFY_REQUIRED},
                                           {"optional", EDGE_VERIFY_OPTIONAL},
                                           {"off", EDGE_OFF},
                                           {NULL, 0}};
    return equal(word->text, "optional_no_ca") ? refuse_unsupported(use, word)
                                               : parse_keyword(use, word, modes, &value->number);
}

/* In nginx each such line adds to the block's, as when an included file has one too. */
static bool parse_more_versions(const struct use *use, const struct word *first,
                                union value *value) {
    if (!parse_tls_versions(use, first, value))
        return false;
    value->number = use->block->tls_versions |= value->number;
    return true;
}

static void check_switch(const struct use *use) {
    union value unused;
    parse_switch(use, use->arguments, &unused);
}

#define ONLY_THE_FIRST .second_is_ignored = true, .warning = "a site has one certificate, its first"

static const struct directive rows[] = {
    {"ssl", IN_SERVER, TAKES(1), .apply = check_switch}, /* apply_server() looks ahead for it. */
    {"ssl_prefer_server_ciphers", IN_SITES, TAKES(1),
     FIELD(tls, client_cipher_order, parse_opposite)},
    {"ssl_certificate", IN_SITES, TAKES(1), ONLY_THE_FIRST,
     FIELD(tls, certificate, parse_file_name)},
    {"ssl_certificate_key", IN_SITES, TAKES(1), ONLY_THE_FIRST, FIELD(tls, key, parse_file_name)},
    {"ssl_protocols", IN_SITES, TAKES(1, MANY), .repeats = true,
     FIELD(tls, versions, parse_more_versions)},
    {"ssl_ciphers", IN_SITES, TAKES(1), FIELD(tls, ciphers, parse_string)},
    {"ssl_ecdh_curve", IN_SITES, TAKES(1), FIELD(tls, groups, parse_string)},
    {"ssl_session_tickets", IN_SITES, TAKES(1), FIELD(tls, session_tickets, parse_switch)},
    {"ssl_session_ticket_key", IN_SITES, TAKES(1), .repeats = true,
     FIELD(tls, ticket_key_files, parse_strings)},
    {"ssl_session_timeout", IN_SITES, TAKES(1), FIELD(tls, session_timeout_ms, parse_time)},
    {"ssl_client_certificate", IN_SITES, TAKES(1), FIELD(tls, client_ca, parse_file_name)},
    {"ssl_crl", IN_SITES, TAKES(1), FIELD(tls, client_crl, parse_file_name)},
    {"ssl_verify_client", IN_SITES, TAKES(1), FIELD(tls, verify_client, parse_verify)},
    {"ssl_reject_handshake", IN_SITES, TAKES(1), FIELD(tls, reject_handshake, parse_switch)},
};
const struct topic tls_topic = {rows, COUNT_OF(rows)};
