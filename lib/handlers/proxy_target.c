/* Finding the upstream for a URL whose scheme, host or port has variables. */
#include "handlers/proxy.h"

#include "config/proxy_url.h"
#include "edge_features.h"
#include "exchange/variables.h"
#include "upstream/guests.h"

static bool is_usable(const struct proxy_pass *pass, const struct proxy_url *url,
                      struct problem *problem) {
    /* A request that can choose the host must not be able to reach this machine's sockets. */
    if (url->place.socket_path.data)
        return problem_set(problem, "a variable can't name a socket; declare an upstream for it");
    if (text_starts_with(url->uri, TEXT("$")))
        return problem_set(problem, "the host has a \"$\" in it");
    return !url->secure || pass->tls || problem_set(problem, "this libedge is built without TLS");
}

static struct group *find_group(struct proxy *proxy, const struct proxy_url *url) {
    struct groups *groups = proxy->exchange->arrival.lease->groups;
    struct text host = arena_copy_lower(&proxy->exchange->arena, url->place.host);
    if (!host.data)
        return NULL;
    struct group *group = url->place.has_port ? NULL : table_find(&groups->by_identity, host);
    if (group && group->upstream->source)
        return group;
    group = guest_enter(groups, proxy->pass->upstream, host, url->place.port);
    proxy->has_guest = group != NULL;
    return group;
}

static const struct upstream_tls *tls_for(const struct proxy_pass *pass,
                                          const struct upstream *upstream) {
    VECTOR_FOR_EACH (const struct tls_choice, choice, &pass->tls_choices)
        if (choice->upstream == upstream)
            return choice->tls;
    return pass->tls;
}

static int fail_for_host(const struct exchange *exchange, struct text host) {
    struct address address;
    bool is_reachable = FEATURE_DNS || address_parse_ip(host, &address);
    exchange_log(exchange, EDGE_LOG_ERROR, "upstream %.*s: %s", TEXT_ARGUMENTS(host),
                 is_reachable ? "no room for another host"
                              : "this libedge is built without a resolver");
    return is_reachable ? 503 : 502;
}

/*
 * In "http://$name.example.com", a "/" in the variable would make the rest of the host a path. Two
 * variables in a row, as in "$host$request_uri", are where the URI may start.
 */
static bool cuts_host_short(struct exchange *exchange, const struct template *start) {
    const struct template_part *parts = start->parts.items;
    for (size_t i = 1; i + 1 < start->parts.count; i++) {
        if (parts[i].kind == PART_LITERAL)
            continue;
        if (parts[i - 1].kind != PART_LITERAL || parts[i + 1].kind != PART_LITERAL)
            return false;
        struct value value;
        if (!variable_value(exchange, &parts[i], &value) || text_contains(value.text, '/') ||
            text_contains(value.text, '?'))
            return true;
    }
    return false;
}

int proxy_resolve_url(struct proxy *proxy, struct group **group) {
    struct exchange *exchange = proxy->exchange;
    struct text start = template_expand(exchange, proxy->pass->start, CONTEXT_URI);
    struct proxy_pass *pass = ARENA_NEW(&exchange->arena, struct proxy_pass);
    struct proxy_url url = {0};
    struct problem problem;
    if (!start.data || !pass)
        return 500;
    if (!proxy_url_parse(start, &url, &problem) || !is_usable(proxy->pass, &url, &problem)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "proxy_pass: %s", problem.message);
        return 500;
    }
    if (url.uri.length && cuts_host_short(exchange, proxy->pass->start))
        return 400;
    *group = find_group(proxy, &url);
    if (!*group)
        return fail_for_host(exchange, url.place.host);
    *pass = *proxy->pass;
    pass->upstream = (*group)->upstream;
    pass->tls = url.secure ? tls_for(proxy->pass, pass->upstream) : NULL;
    pass->host = proxy_url_host(&url);
    proxy->pass = pass;
    proxy->uri_start = url.uri;
    return 0;
}
