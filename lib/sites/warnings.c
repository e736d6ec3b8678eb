/* A certificate that no listener uses, and a host's name that is almost an upstream's. */
#include "sites/sites.h"

#include "config/place.h"
#include "upstream/upstream.h"

enum {
    HTTPS_DEFAULT_PORT = 443,
    /* Each host is compared with every upstream, so this limit keeps loading linear. */
    MOST_COMPARED_HOSTS = 100
};

/* Whether one byte was added, left out or replaced, or two neighbours were swapped. */
static bool differ_by_one_typo(struct text a, struct text b) {
    while (a.length && b.length && ascii_lower(a.data[0]) == ascii_lower(b.data[0])) {
        a = text_skip(a, 1);
        b = text_skip(b, 1);
    }
    bool is_swap = a.length >= 2 && b.length >= 2 &&
                   ascii_lower(a.data[0]) == ascii_lower(b.data[1]) &&
                   ascii_lower(a.data[1]) == ascii_lower(b.data[0]);
    return (a.length || b.length) &&
           (text_equal_caseless(text_skip(a, 1), b) || text_equal_caseless(a, text_skip(b, 1)) ||
            text_equal_caseless(text_skip(a, 1), text_skip(b, 1)) ||
            (is_swap && text_equal_caseless(text_skip(a, 2), text_skip(b, 2))));
}

static void compare_with_upstreams(struct compiler *compiler, const struct upstream *host) {
    const struct snapshot *snapshot = compiler->snapshot;
    for (size_t i = 0; i < snapshot->upstreams.count; i++) {
        const struct upstream *declared = snapshot->upstreams.items[i];
        if (!declared->source || !differ_by_one_typo(host->name, declared->name))
            continue;
        compile_warning(compiler, host->servers.items[0].options.origin,
                        "\"%.*s\" is taken for a host's name; did you mean the upstream \"%.*s\"?",
                        TEXT_ARGUMENTS(host->name), TEXT_ARGUMENTS(declared->name));
        return;
    }
}

static void warn_of_typos(struct compiler *compiler) {
    const struct snapshot *snapshot = compiler->snapshot;
    for (size_t i = 0, compared = 0;
         i < snapshot->upstreams.count && compared < MOST_COMPARED_HOSTS; i++) {
        const struct upstream *host = snapshot->upstreams.items[i];
        struct address ip;
        if (host->source || !host->servers.count || text_contains(host->name, ':') ||
            address_parse_ip(host->name, &ip))
            continue;
        compare_with_upstreams(compiler, host);
        compared++;
    }
}

/* Another site on the same port may have asked for TLS for all of them. */
struct secure_ports {
    uint8_t bits[(UINT16_MAX + 1) / 8];
};

static bool is_secure(const struct secure_ports *ports, const edge_listen_options *listen) {
    struct place place;
    struct problem problem;
    if (listen->tls == EDGE_ON || listen->quic == EDGE_ON ||
        !place_parse(text_of(listen->address), true, &place, &problem))
        return true;
    return ports->bits[place.port / 8] >> place.port % 8 & 1;
}

bool site_has_own_certificate(const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &tls_schema)
        if (((const edge_tls_options *)call->options)->certificate)
            return true;
    return false;
}

static void warn_of_plain_listener(struct compiler *compiler, const edge_origin *origin) {
    compile_warning(compiler, origin,
                    "the site has a certificate, but this listener serves plain HTTP; is \"ssl\" "
                    "missing?");
}

/* The last listener of a site or a relay, or NULL if it has none or one of them has TLS. */
static const edge_listen_options *find_only_plain(const struct edge_scope *scope,
                                                  const struct secure_ports *ports) {
    const edge_listen_options *last = NULL;
    FOR_EACH_CALL (call, scope, &listen_schema) {
        last = call->options;
        if (is_secure(ports, last))
            return NULL;
    }
    return last;
}

static void check_site(struct compiler *compiler, const struct edge_scope *site,
                       const struct secure_ports *ports) {
    const edge_listen_options *plain = find_only_plain(site, ports);
    if (plain && site_has_own_certificate(site))
        warn_of_plain_listener(compiler, plain->origin);
}

static bool asks_for_certificates(const struct edge_scope *relay) {
    FOR_EACH_CALL (call, relay, &tls_schema) {
        const edge_tls_options *options = call->options;
        if (options->verify_client ? options->verify_client != EDGE_OFF : !!options->client_ca)
            return true;
    }
    return false;
}

static void check_relay(struct compiler *compiler, const struct edge_scope *relay,
                        const struct secure_ports *ports) {
    const edge_listen_options *plain = find_only_plain(relay, ports);
    if (plain && (site_has_own_certificate(relay) || asks_for_certificates(relay)))
        compile_warning(compiler, plain->origin,
                        "the relay has TLS settings, but this listener neither ends TLS nor checks "
                        "clients' certificates; is \"ssl\" missing?");
}

static void warn_of_unused_certificates(struct compiler *compiler, const struct edge_scope *root) {
    const struct snapshot *snapshot = compiler->snapshot;
    struct secure_ports ports = {0};
    for (size_t i = 0; i < snapshot->bindings.count; i++) {
        const struct binding *binding = snapshot->bindings.items[i];
        unsigned port = binding->endpoint.address.port;
        const struct site *site = binding->relay ? NULL : binding->default_site;
        bool is_forgotten = port == HTTPS_DEFAULT_PORT && !binding->tls && site &&
                            (site->awaits_certificate || site->scope.settings.tls->certificate);
        if (is_forgotten)
            warn_of_plain_listener(compiler, binding->origin);
        if (binding->tls || is_forgotten)
            ports.bits[port / 8] |= (uint8_t)(1U << port % 8);
    }
    FOR_EACH_CHILD (child, root)
        if (child->kind == SCOPE_SITE)
            check_site(compiler, child, &ports);
    FOR_EACH_CHILD (child, &snapshot->draft->relays)
        check_relay(compiler, child, &ports);
}

void warn_of_oversights(struct compiler *compiler, const struct edge_scope *root) {
    if (compiler->report->errors)
        return;
    warn_of_typos(compiler);
    warn_of_unused_certificates(compiler, root);
}
