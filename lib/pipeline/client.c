/* Who the client is: its address behind trusted proxies, and its TLS certificate. */
#include "pipeline/phases.h"

#include "config/place.h"
#include "pipeline/compile.h"
#include "proto/tls/hello.h"
#include "proto/tls/tls.h"

bool check_network(const char *text, struct problem *problem) {
    struct network network;
    bool exact;
    return network_parse(text_of(text), &network, &exact) ||
           problem_set(problem,
                       "\"%s\" is not an address, a network such as 10.0.0.0/8, or unix:", text);
}

/* Someone who writes "all" means every address, as in an IP rule, and needs to be told no. */
static bool is_host_name(const char *text, struct place *place) {
    struct problem ignored;
    return !check_network(text, &ignored) && text[0] != '[' && strcmp(text, "all") != 0 &&
           place_parse(text_of(text), false, place, &ignored) && !place->has_port &&
           !place->socket_path.data;
}

static bool check_real_ip(const void *given, struct problem *problem) {
    const edge_real_ip_options *options = given;
    for (const char *const *proxy = options->trusted; proxy && *proxy; proxy++)
        if (!is_host_name(*proxy, &(struct place){0}) && !check_network(*proxy, problem))
            return false;
    return !options->header || field_name_is_valid(text_of(options->header)) ||
           problem_set(problem, "\"%s\" is not a header name", options->header);
}

#define OPTIONS_TYPE edge_real_ip_options
static const struct option real_ip_options[] = {
    OPTION(trusted, LIST),
    OPTION(header, STRING),
    OPTION(use_header, SWITCH),
    OPTION(recursive, SWITCH),
};
const struct schema real_ip_schema = {
    SCHEMA(edge_set_real_ip, SCOPES_HTTP | SCOPES_RELAY, real_ip_options),
    .check = check_real_ip,
    .defaults = EDGE_REAL_IP(.header = "X-Forwarded-For", .use_header = EDGE_ON),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_real_ip, edge_real_ip_options, real_ip_schema)

void compile_network(struct compiler *compiler, struct network_list *list, const char *text,
                     bool allowed, const edge_origin *origin) {
    struct listed_network item = {.allowed = allowed};
    bool exact;
    if (network_parse(text_of(text), &item.network, &exact) && !exact)
        compile_warning(compiler, origin, "the low bits of %s are ignored", text);
    (void)COMPILE_PUSH(compiler, list, item);
}

/* A name stands for the addresses that it has now, until the next reload. */
static void add_proxy(struct compiler *compiler, struct network_list *list, const char *text,
                      const edge_origin *origin) {
    struct place place;
    struct named_endpoints found;
    if (!is_host_name(text, &place)) {
        compile_network(compiler, list, text, true, origin);
        return;
    }
    compile_place(compiler, &place, origin, &found);
    for (size_t i = 0; i < found.count; i++)
        compile_network(compiler, list, print_ip(&found.endpoints[i].address).text, true, origin);
}

void compile_trusted_proxies(struct compiler *compiler, struct scope *scope) {
    struct network_list own = {0};
    bool replaces = false;
    FOR_EACH_CALL (call, scope->source, &real_ip_schema) {
        const edge_real_ip_options *options = call->options;
        replaces = replaces || options->trusted;
        for (const char *const *proxy = options->trusted; proxy && *proxy; proxy++)
            add_proxy(compiler, &own, *proxy, options->origin);
    }
    network_list_index(&own);
    if (replaces)
        scope->trusted_proxies = own;
}

static bool is_trusted(const struct exchange *exchange, const struct address *address) {
    return network_list_find(&exchange->scope->trusted_proxies, address) == LISTED_ALLOWED;
}

static bool parse_hop(struct text text, struct address *address) {
    struct address hop;
    if (!address_parse(text, &hop))
        return false;
    address_unmap(&hop);
    *address = hop;
    return true;
}

static struct text take_last(struct text *list) {
    size_t comma = text_find_last(*list, ',');
    bool found = comma < list->length;
    struct text last = text_skip(*list, found ? comma + 1 : 0);
    *list = text_head(*list, found ? comma : 0);
    return text_trim(last);
}

bool client_walk_header(const struct fields *fields, struct text name,
                        const struct network_list *skipped, struct address *client) {
    for (size_t i = fields->count; i-- > 0;) {
        if (!text_equal_caseless(fields->items[i].name, name))
            continue;
        for (struct text list = fields->items[i].value; list.length;) {
            struct text hop = take_last(&list);
            if (!hop.length)
                continue;
            if (!parse_hop(hop, client))
                return false;
            if (!skipped || network_list_find(skipped, client) != LISTED_ALLOWED)
                return true;
        }
    }
    return true;
}

static void find_address(struct exchange *exchange) {
    struct address client = *session_sender(&exchange->session);
    exchange->session.client = client;
    exchange->real_ip = exchange_settings(exchange)->real_ip;
    exchange->sender_is_trusted = is_trusted(exchange, &client);
    if (exchange->sender_is_trusted && exchange->real_ip->use_header == EDGE_ON &&
        client_walk_header(
            &exchange->request.fields, text_of(exchange->real_ip->header),
            exchange->real_ip->recursive == EDGE_ON ? &exchange->scope->trusted_proxies : NULL,
            &client))
        exchange->session.client = client;
}

static const struct site *site_of_handshake(const struct session *session) {
    struct tls_details details;
    tls_describe(session->tls, &details);
    char lower[SERVER_NAME_LIMIT];
    struct text name = text_lower_into(details.server_name, lower, sizeof lower);
    return binding_find_site(session->binding, name, session->services->regex);
}

void client_identify(struct exchange *exchange) {
    const struct session *session = &exchange->session;
    const struct site *site = exchange->site;
    if (site->scope.trusted_proxies.count)
        find_address(exchange);
    if (!session->tls || !site->verifies_clients)
        return;
    exchange->misdirected =
        site_of_handshake(session) != site || !tls_met_client_policy(session->tls, site->tls);
    if (!exchange->misdirected)
        exchange->client_certificate = tls_client_certificate(session->tls);
}

enum refusal client_judge(const struct exchange *exchange) {
    const struct session *session = &exchange->session;
    if (session->binding->tls && !exchange_is_secure(exchange))
        return REFUSAL_PLAIN_HTTP;
    if (!exchange->site->judges_clients_late || !session->tls || exchange->misdirected)
        return REFUSAL_NONE;
    if (!tls_client_passes(session->tls))
        return tls_client_certificate(session->tls).length ? REFUSAL_BAD_CERTIFICATE
                                                           : REFUSAL_NO_CERTIFICATE;
    return REFUSAL_NONE;
}

void client_follow_scope(struct exchange *exchange) {
    const struct scope *scope = exchange->scope;
    if (exchange->real_ip ? exchange->real_ip != scope->settings.real_ip
                          : scope->trusted_proxies.count > 0)
        find_address(exchange);
}
