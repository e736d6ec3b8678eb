/* TLS towards clients and towards upstreams. */
#include "reader/directives/values.h"

SCOPE_SETTER(tls)
SETTER(proxy_tls, use->directive->family->configure_tls, use->scope)

static bool parse_tls_versions(const struct use *use, const struct word *first,
                               union value *value) {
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
    return parse_keyword(use, word,
                         KEYWORDS({"on", EDGE_VERIFY_REQUIRED}, {"optional", EDGE_VERIFY_OPTIONAL},
                                  {"optional_no_ca", EDGE_VERIFY_OPTIONAL_NO_CA},
                                  {"off", EDGE_OFF}),
                         &value->number);
}

/* In nginx each ssl_protocols adds to the block's earlier ones, as from an included file. */
static bool parse_more_versions(const struct use *use, const struct word *first,
                                union value *value) {
    if (!parse_tls_versions(use, first, value))
        return false;
    value->number = use->block->tls_versions |= value->number;
    return true;
}

/* A block's first certificate and key are the main pair. Later ones pair up in their order. */
static void tell_of_file(const struct use *use, const struct word *word) {
    if (!strchr(word->template, '$'))
        config_tell(use->config,
                    SETTING(word, .kind = EDGE_SETTING_CERTIFICATE_FILE, .text = word->text));
}

static bool parse_certificate_file(const struct use *use, const struct word *word,
                                   union value *value) {
    tell_of_file(use, word);
    return parse_file_name(use, word, value);
}

static void apply_certificate(const struct use *use) {
    union value name;
    if (!parse_template(use, use->arguments, &name))
        return;
    tell_of_file(use, use->arguments);
    const char *others[] = {name.string, NULL};
    edge_tls_options options =
        *EDGE_TLS(.origin = ORIGIN(use->arguments), .files_are_templates = EDGE_ON);
    if (equal(use->directive->name, "ssl_certificate")) {
        options.certificate = use->block->has_certificate ? NULL : name.string;
        options.other_certificates = use->block->has_certificate ? others : NULL;
        use->block->has_certificate = true;
    } else {
        options.key = use->block->has_key ? NULL : name.string;
        options.other_keys = use->block->has_key ? others : NULL;
        use->block->has_key = true;
    }
    edge_set_tls(use->scope, &options);
}

/* "builtin" counts sessions, of which nginx's caches hold about 4,000 in a megabyte. */
static bool parse_builtin_cache(const struct use *use, const struct word *word, int64_t *bytes) {
    enum {
        USUAL_COUNT = 20480,
        BYTES_EACH = 256
    };
    struct word count;
    union value value = {.number = USUAL_COUNT};
    if (split_parameter(word, "builtin:", &count) && !parse_count(use, &count, &value))
        return false;
    *bytes = value.number < INT32_MAX / BYTES_EACH ? value.number * BYTES_EACH : INT32_MAX;
    return true;
}

static bool parse_shared_cache(const struct use *use, const struct word *rest,
                               edge_tls_options *options) {
    const char *colon = strchr(rest->text, ':');
    if (!colon || colon == rest->text)
        return refuse_value(use, rest, "shared:NAME:SIZE");
    options->session_cache =
        pool_copy(&use->config->pool, rest->text, (size_t)(colon - rest->text));
    union value size;
    if (!parse_size(use, &(struct word){colon + 1, colon + 1, rest->position}, &size))
        return false;
    options->session_cache_bytes = size.number < INT32_MAX ? size.number : INT32_MAX;
    return true;
}

/* Workers share every cache, so a built-in cache beside a shared one would add nothing. */
static void apply_session_cache(const struct use *use) {
    edge_tls_options options = *EDGE_TLS(.origin = ORIGIN(use->arguments), .session_cache = "");
    int64_t builtin_bytes = EDGE_OFF;
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        struct word rest;
        bool is_valid = equal(word->text, "off") || equal(word->text, "none");
        if (split_parameter(word, "shared:", &rest))
            is_valid = parse_shared_cache(use, &rest, &options);
        else if (equal(word->text, "builtin") || after_prefix(word->text, "builtin:"))
            is_valid = parse_builtin_cache(use, word, &builtin_bytes);
        else if (!is_valid)
            refuse_value(use, word, "off, none, builtin[:COUNT] or shared:NAME:SIZE");
        if (!is_valid)
            return;
    }
    if (!options.session_cache_bytes)
        options.session_cache_bytes = builtin_bytes;
    edge_set_tls(use->scope, &options);
}

static void apply_certificate_cache(const struct use *use) {
    enum {
        NGINX_VALID_MS = 60000
    };
    edge_tls_options options = *EDGE_TLS(.origin = ORIGIN(use->arguments));
    int64_t inactive_ms;
    if (use->count == 1 && equal(use->arguments->text, "off"))
        options.file_cache_entries = EDGE_OFF;
    options.file_cache_ms = NGINX_VALID_MS;
    for (size_t i = 0; i < use->count && options.file_cache_entries != EDGE_OFF; i++) {
        const struct word *word = &use->arguments[i];
        if (!take_number(use, word, "max=", parse_count, &options.file_cache_entries) &&
            !take_number(use, word, "valid=", parse_time, &options.file_cache_ms) &&
            !take_number(use, word, "inactive=", parse_time, &inactive_ms))
            refuse_value(use, word, "off, or max=N, valid=TIME and inactive=TIME");
    }
    edge_set_tls(use->scope, &options);
}

static void apply_openssl_option(const struct use *use, const struct word *option) {
    bool is_off = option->text[0] == '-';
    const char *name = option->text + (is_off || option->text[0] == '+');
    edge_tls_options options = *EDGE_TLS(.origin = ORIGIN(option));
    /* The last two are never allowed here, so turning them off changes nothing. */
    bool is_idle = equal_ignoring_case(name, "KTLS") ||
                   equal_ignoring_case(name, "PrioritizeChaCha") ||
                   (!is_off && equal_ignoring_case(name, "NoRenegotiation")) ||
                   (is_off && (equal_ignoring_case(name, "Compression") ||
                               equal_ignoring_case(name, "UnsafeLegacyRenegotiation")));
    if (equal_ignoring_case(name, "ServerPreference"))
        options.client_cipher_order = is_off ? EDGE_ON : EDGE_OFF;
    else if (equal_ignoring_case(name, "SessionTicket"))
        options.session_tickets = is_off ? EDGE_OFF : EDGE_ON;
    else if (is_idle)
        note_no_effect(use, option->text, option);
    else
        refuse_unsupported(use, option);
    edge_set_tls(use->scope, &options);
}

static void apply_openssl_options(const struct use *use, const struct word *list) {
    for (const char *rest = list->text; *(rest += strspn(rest, ", "));) {
        const char *text = pool_copy(&use->config->pool, rest, strcspn(rest, ", "));
        apply_openssl_option(use, &(struct word){text, text, list->position});
        rest += strlen(text);
    }
}

/* Narrows the versions that the block has so far. A bound that leaves both changes nothing. */
static int64_t bound_versions(const struct use *use, const struct word *word, bool is_lowest) {
    int64_t bound = 0;
    if (!parse_keyword(use, word,
                       KEYWORDS({"TLSv1.3", EDGE_TLS_1_3}, {"TLSv1.2", EDGE_TLS_1_2}, {"None", 0},
                                {"TLSv1.1", -1}, {"TLSv1", -1}),
                       &bound))
        return 0;
    if (bound < 0 && !is_lowest)
        return refuse(use, word, "the oldest version is TLSv1.2");
    if (bound != (is_lowest ? EDGE_TLS_1_3 : EDGE_TLS_1_2))
        return 0;
    if (use->block->tls_versions && !(use->block->tls_versions & bound))
        return refuse(use, word, "this leaves none of the versions in \"ssl_protocols\"");
    return bound;
}

static void apply_conf_command(const struct use *use) {
    const char *name = use->arguments[0].text;
    const struct word *value = &use->arguments[1];
    edge_tls_options options = *EDGE_TLS(.origin = ORIGIN(value));
    if (equal_ignoring_case(name, "Options"))
        apply_openssl_options(use, value);
    else if (equal_ignoring_case(name, "Ciphersuites"))
        options.suites = value->text;
    else if (equal_ignoring_case(name, "CipherString"))
        options.ciphers = value->text;
    else if (equal_ignoring_case(name, "Groups") || equal_ignoring_case(name, "Curves"))
        options.groups = value->text;
    else if (equal_ignoring_case(name, "MinProtocol") || equal_ignoring_case(name, "MaxProtocol"))
        options.versions = bound_versions(use, value, equal_ignoring_case(name, "MinProtocol"));
    else
        refuse_unsupported(use, use->arguments);
    edge_set_tls(use->scope, &options);
}

static void apply_gateway_conf_command(const struct use *use) {
    const struct word *value = &use->arguments[1];
    edge_proxy_tls_options options = *EDGE_PROXY_TLS(.origin = ORIGIN(value));
    if (equal_ignoring_case(use->arguments->text, "Ciphersuites"))
        options.suites = value->text;
    else if (equal_ignoring_case(use->arguments->text, "CipherString"))
        options.ciphers = value->text;
    else
        refuse_unsupported(use, use->arguments);
    use->directive->family->configure_tls(use->scope, &options);
}

static const struct directive rows[] = {
    {"ssl_conf_command", IN_SITES | IN_STREAM_SCOPES, TAKES(2), .repeats = true,
     .apply = apply_conf_command},
    {"ssl_certificate_cache", IN_SITES | IN_STREAM_SCOPES, TAKES(1, 3),
     .apply = apply_certificate_cache},
    {"ssl", IN_SERVER, TAKES(1), CHECKS(parse_switch)}, /* apply_server() looks ahead for it. */
    {"ssl_prefer_server_ciphers", IN_SITES, TAKES(1),
     FIELD(tls, client_cipher_order, parse_opposite)},
    {"ssl_certificate", IN_SITES, TAKES(1), .repeats = true, .apply = apply_certificate},
    {"ssl_certificate_key", IN_SITES, TAKES(1), .repeats = true, .apply = apply_certificate},
    {"ssl_password_file", IN_SITES, TAKES(1), FIELD(tls, password_file, parse_file_name)},
    {"ssl_protocols", IN_SITES, TAKES(1, MANY), .repeats = true,
     FIELD(tls, versions, parse_more_versions)},
    {"ssl_ciphers", IN_SITES, TAKES(1), FIELD(tls, ciphers, parse_string)},
    {"ssl_ecdh_curve", IN_SITES, TAKES(1), FIELD(tls, groups, parse_string)},
    {"ssl_session_tickets", IN_SITES, TAKES(1), FIELD(tls, session_tickets, parse_switch)},
    {"ssl_session_ticket_key", IN_SITES, TAKES(1), .repeats = true,
     FIELD(tls, ticket_key_files, parse_strings)},
    {"ssl_session_cache", IN_SITES, TAKES(1, 2), .apply = apply_session_cache},
    {"ssl_session_timeout", IN_SITES, TAKES(1), FIELD(tls, session_timeout_ms, parse_time)},
    {"ssl_client_certificate", IN_SITES, TAKES(1), FIELD(tls, client_ca, parse_file_name)},
    {"ssl_trusted_certificate", IN_SITES, TAKES(1), FIELD(tls, unnamed_client_ca, parse_file_name)},
    {"ssl_verify_depth", IN_SITES, TAKES(1), FIELD(tls, verify_depth, parse_count_or_off)},
    {"ssl_crl", IN_SITES, TAKES(1), FIELD(tls, client_crl, parse_file_name)},
    {"ssl_verify_client", IN_SITES, TAKES(1), FIELD(tls, verify_client, parse_verify)},
    {"ssl_reject_handshake", IN_SITES, TAKES(1), FIELD(tls, reject_handshake, parse_switch)},

    {"*_ssl_protocols", IN_PROXY_SCOPES, TAKES(1, MANY),
     FIELD(proxy_tls, versions, parse_tls_versions), .families = FOR_TLS_GATEWAYS},
    {"*_ssl_verify", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, verify, parse_switch),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_trusted_certificate", IN_PROXY_SCOPES, TAKES(1),
     FIELD(proxy_tls, trusted, parse_file_name), .families = FOR_TLS_GATEWAYS},
    {"*_ssl_name", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, name, parse_template),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_server_name", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, send_name, parse_switch),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_certificate", IN_PROXY_SCOPES, TAKES(1),
     FIELD(proxy_tls, certificate, parse_certificate_file), .families = FOR_TLS_GATEWAYS},
    {"*_ssl_certificate_key", IN_PROXY_SCOPES, TAKES(1),
     FIELD(proxy_tls, key, parse_certificate_file), .families = FOR_TLS_GATEWAYS},
    {"*_ssl_session_reuse", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, resume, parse_switch),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_ciphers", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, ciphers, parse_string),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_conf_command", IN_PROXY_SCOPES, TAKES(2), .repeats = true,
     .apply = apply_gateway_conf_command, .families = FOR_TLS_GATEWAYS},
    {"*_ssl_crl", IN_PROXY_SCOPES, TAKES(1), FIELD(proxy_tls, crl, parse_file_name),
     .families = FOR_TLS_GATEWAYS},
    {"*_ssl_password_file", IN_PROXY_SCOPES, TAKES(1),
     FIELD(proxy_tls, password_file, parse_file_name), .families = FOR_TLS_GATEWAYS},
    {"*_ssl_verify_depth", IN_PROXY_SCOPES, TAKES(1),
     FIELD(proxy_tls, verify_depth, parse_count_or_off), .families = FOR_TLS_GATEWAYS},
};
const struct topic tls_topic = {rows, COUNT_OF(rows)};
