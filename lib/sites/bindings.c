/* Listeners and site names: which sites stand behind each address. */
#include "sites/sites.h"

#include "config/place.h"

static bool check_for_relay(const edge_listen_options *options, const struct place *place,
                            struct problem *problem) {
    bool udp = options->udp == EDGE_ON;
    if (!options->site || options->site->kind != SCOPE_RELAY)
        return !udp || problem_set(problem, "only a relay listens with `udp`");
    if (options->quic == EDGE_ON || options->http2 == EDGE_ON)
        return problem_set(problem, "a relay speaks neither HTTP/2 nor HTTP/3");
    if (udp && (options->tls == EDGE_ON || options->proxy_protocol == EDGE_ON))
        return problem_set(problem, "a UDP listener takes neither TLS nor the PROXY protocol");
    if (place->socket_path.data)
        return !udp || problem_set(problem, "UDP needs an IP address and a port");
    return place->has_port || problem_set(problem, "\"%s\" needs a port", options->address);
}

static bool check_listen(const void *given, struct problem *problem) {
    const edge_listen_options *options = given;
    struct place place;
    if (!options->address)
        return problem_set(problem, "`address` is missing; it is like \"127.0.0.1:8080\"");
    if (options->default_site == EDGE_ON && !options->site)
        return problem_set(problem, "`default_site` goes with `site`");
    if (options->quic == EDGE_ON && (options->http2 == EDGE_ON || options->backlog ||
                                     text_starts_with(text_of(options->address), TEXT("unix:"))))
        return problem_set(problem,
                           "a QUIC listener has an IP address, and no `http2` or `backlog`");
    if (options->quic == EDGE_ON && options->proxy_protocol == EDGE_ON)
        return problem_set(problem, "a QUIC listener can't take the PROXY protocol");
    return check_http2(options->http2, problem) && check_http3(options->quic, "quic", problem) &&
           place_parse(text_of(options->address), true, &place, problem) &&
           check_for_relay(options, &place, problem);
}

#define OPTIONS_TYPE edge_listen_options
static const struct option listen_options[] = {
    OPTION(address, STRING),
    OPTION(site, POINTER),
    OPTION(tls, SWITCH),
    OPTION(default_site, SWITCH),
    OPTION_RANGE(backlog, NUMBER, 1, INT32_MAX),
    OPTION(http2, SWITCH),
    OPTION(quic, SWITCH),
    OPTION(proxy_protocol, SWITCH),
    OPTION(udp, SWITCH),
};
const struct schema listen_schema = {
    SCHEMA(edge_listen, SCOPE_SERVER | SCOPE_SITE | SCOPE_RELAY, listen_options),
    .check = check_listen,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_socket_options
static const struct option socket_options[] = {OPTION_RANGE(descriptor, NUMBER, 0, INT32_MAX)};
const struct schema socket_schema = {SCHEMA(edge_socket_adopt, SCOPE_SERVER, socket_options)};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_site_options
static const struct option site_options[] = {
    OPTION(names, LIST),
    OPTION(root, STRING),
    OPTION(certificate, STRING),
    OPTION(key, STRING),
};
const struct schema site_schema = {SCHEMA(edge_site_add, SCOPE_SERVER, site_options)};
#undef OPTIONS_TYPE

static bool check_site_name(const void *given, struct problem *problem) {
    const edge_site_name_options *options = given;
    if (!options->name)
        return problem_set(problem, "`name` is missing");
    if (options->name[0] != '~')
        return host_name_check(options->name, problem);
    return options->name[1] || problem_set(problem, "a regex must follow \"~\"");
}

#define OPTIONS_TYPE edge_site_name_options
static const struct option site_name_options[] = {
    OPTION(name, STRING),
    OPTION(reserved, RESERVED),
    OPTION(any_depth, SWITCH),
};
const struct schema site_name_schema = {
    SCHEMA(edge_site_name_add, SCOPE_SITE | SCOPE_RELAY, site_name_options),
    .check = check_site_name,
};
#undef OPTIONS_TYPE

/* Relays share an address only with each other, and only if names tell them apart. */
static bool may_share(struct compiler *compiler, const struct binding *binding,
                      const struct site *site, const edge_origin *origin) {
    if (!binding->default_site || (!site->relay && !binding->relay))
        return true;
    bool has_own_name = scope_has_call(site->scope.source, &site_name_schema) ||
                        !host_names_find(&binding->names, TEXT(""));
    return (site->relay && binding->relay && has_own_name) ||
           compile_error(compiler, origin, "%s has a site or a relay already", binding->name.data);
}

static void add_name(struct compiler *compiler, struct binding *binding, const struct site *site,
                     const edge_site_name_options *options) {
    const char *name = options->name;
    if (name[0] == '~') {
        struct site_match match = {site,
                                   compile_pattern(compiler, name + 1, true, options->origin)};
        if (match.pattern)
            (void)COMPILE_PUSH(compiler, &binding->regex_names, match);
    } else if (!host_names_add(compiler, &binding->names, name, options->any_depth == EDGE_ON,
                               site) &&
               name[0]) {
        compile_warning(compiler, options->origin, "an earlier site on %s has the name \"%s\"",
                        binding->name.data, name);
    }
}

/* A head is read before its site is known, so it may be as large as any of the sites allows. */
static void widen_head_limits(struct head_limits *head, const edge_limits_options *limits) {
    size_t extra = (size_t)MAX(limits->head_extra_bytes, 0);
    head->bytes = MAX(head->bytes, (size_t)limits->head_bytes + extra);
    head->line_bytes = MAX(head->line_bytes, MAX((size_t)limits->head_line_bytes, extra));
    head->fields = MAX(head->fields, (size_t)limits->head_fields);
}

static void apply_listen(struct compiler *compiler, struct binding *binding,
                         const struct site *site, const edge_listen_options *options) {
    widen_head_limits(&binding->head_limits, site->scope.settings.limits);
    binding->quic = options->quic == EDGE_ON;
    binding->tls = binding->tls || binding->quic || options->tls == EDGE_ON;
    binding->http2 = binding->http2 || options->http2 == EDGE_ON;
    binding->proxy_protocol = binding->proxy_protocol || options->proxy_protocol == EDGE_ON;
    binding->is_shared |= binding->default_site && binding->default_site != site;
    if (options->backlog)
        binding->backlog = (int)options->backlog;
    if (options->default_site == EDGE_ON && binding->default_was_chosen &&
        binding->default_site != site)
        compile_error(compiler, options->origin, "%s has a default site already",
                      binding->name.data);
    if (options->default_site == EDGE_ON || !binding->default_site)
        binding->default_site = site;
    binding->relay = binding->default_site->relay;
    binding->default_was_chosen = binding->default_was_chosen || options->default_site == EDGE_ON;
}

/* nginx's custom is to name a catch-all site "_", but that alone doesn't make it the default. */
static bool lacks_name(const struct site *site) {
    FOR_EACH_CALL (call, site->scope.source, &site_name_schema)
        if (strcmp(((const edge_site_name_options *)call->options)->name, "_") != 0)
            return false;
    return true;
}

/* The site that parentless locations make comes first, which a host's calls don't show. */
static void warn_if_unreachable(struct compiler *compiler, const struct binding *binding,
                                const struct site *site, const edge_origin *origin) {
    const struct site *rival = binding->default_site;
    if (compiler->report->errors || rival == site || site->relay || !lacks_name(site))
        return;
    if (rival->scope.source == compiler->snapshot->draft->default_site)
        compile_warning(compiler, site->scope.origin,
                        "a site with no name gets no request on %s, since locations with no "
                        "`parent` have made a default site",
                        binding->name.data);
    else
        compile_warning(compiler, origin,
                        "another site is the default on %s, so this one needs a name "
                        "(server_name) to get requests there",
                        binding->name.data);
}

static void bind_site(struct compiler *compiler, const struct edge_scope *source, struct site *site,
                      const edge_listen_options *options) {
    struct place place;
    struct problem problem;
    struct named_endpoints found = {0};
    if (place_parse(text_of(options->address), true, &place, &problem))
        compile_place(compiler, &place, options->origin, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct binding *binding =
            compile_binding(compiler, found.endpoints[i], found.names[i],
                            options->quic == EDGE_ON || options->udp == EDGE_ON, options->origin);
        if (!binding || !may_share(compiler, binding, site, options->origin))
            return;
        apply_listen(compiler, binding, site, options);
        warn_if_unreachable(compiler, binding, site, options->origin);
        if (site->verifies_clients)
            (void)COMPILE_PUSH(compiler, &compiler->verifying_listens,
                               (struct verifying_listen){site, binding, options->origin});
        if (binding->quic)
            compile_site_quic(compiler, source, site, binding);
        FOR_EACH_CALL (call, source, &site_name_schema)
            add_name(compiler, binding, site, call->options);
        if (!call_find(source->first_call, &site_name_schema))
            add_name(compiler, binding, site, EDGE_SITE_NAME(.name = ""));
    }
}

static bool has_other_sites(const struct edge_scope *site) {
    FOR_EACH_CHILD (sibling, site->parent)
        if (sibling != site && sibling->kind == SCOPE_SITE)
            return true;
    return false;
}

void compile_bindings(struct compiler *compiler, const struct edge_scope *source,
                      struct site *site) {
    const struct edge_scope *owner =
        call_find(source->first_call, &listen_schema) ? source : source->parent;
    FOR_EACH_CALL (call, owner, &listen_schema)
        bind_site(compiler, source, site, call->options);
    /*
     * After a failed call, a missing listener is probably due to that call, so it isn't reported.
     */
    if (call_find(owner->first_call, &listen_schema) || compiler->report->errors)
        return;
    if (site->name.length)
        compile_error(compiler, site->scope.origin, "the site \"%s\" has no address to listen on",
                      site->name.data);
    else if (source == compiler->snapshot->draft->default_site && has_other_sites(source))
        compile_error(
            compiler, site->scope.origin,
            "the default site has no address to listen on, and locations with no "
            "`parent` belong to it; call edge_listen(), or load a config into it with `site`");
    else
        compile_error(compiler, site->scope.origin, "there is no address to listen on");
}

static void settle_verification(struct compiler *compiler, const struct verifying_listen *listen) {
    struct site *site = listen->site;
    const edge_tls_options *tls = site->scope.settings.tls;
    if (!site->awaits_certificate && !tls->certificate)
        compile_error(compiler, listen->origin,
                      "a site that verifies clients needs a certificate of its own");
    site->requires_certificates = !site->relay && tls->verify_client != EDGE_VERIFY_OPTIONAL &&
                                  tls->verify_client != EDGE_VERIFY_OPTIONAL_NO_CA;
}

void check_bindings(struct compiler *compiler) {
    VECTOR_FOR_EACH (const struct verifying_listen, listen, &compiler->verifying_listens)
        if (listen->binding->tls)
            settle_verification(compiler, listen);
    if (compiler->report->errors)
        return;
    for (size_t i = 0; i < compiler->snapshot->bindings.count; i++) {
        const struct binding *binding = compiler->snapshot->bindings.items[i];
        if (binding->tls && !binding->default_site->tls)
            compile_error(compiler, binding->origin,
                          "%s is a TLS listener, so its default site needs a certificate and a key",
                          binding->name.data);
        if (binding->relay && binding->is_shared && !binding->tls &&
            binding->default_site->scope.settings.relaying->preread != EDGE_ON)
            compile_warning(compiler, binding->origin,
                            "only the default relay on %s gets clients, since neither TLS nor "
                            "ssl_preread tells their names",
                            binding->name.data);
        if (binding->proxy_protocol && !binding->default_site->scope.trusted_proxies.count)
            compile_error(compiler, binding->origin,
                          "%s takes the PROXY protocol, so its default site needs trusted proxies "
                          "(set_real_ip_from)",
                          binding->name.data);
    }
}

SCOPE_CALL(edge_site_name_add, edge_site_name_options, site_name_schema)
SERVER_CALL(edge_socket_adopt, edge_socket_options, socket_schema)
