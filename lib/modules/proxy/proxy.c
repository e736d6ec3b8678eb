/* The proxy as a handler, and finding its upstream when the URL's host has variables. */
#include "modules/proxy/proxy.h"

#include "exchange/respond.h"
#include "exchange/variables.h"

static bool is_usable(const struct proxy_pass *pass, const struct proxy_url *url,
                      struct problem *problem) {
    /* A request that can choose the host must not be able to reach this machine's sockets. */
    if (url->place.socket_path.data)
        return problem_set(problem, "a variable can't name a socket; declare an upstream for it");
    if (text_starts_with(url->uri, TEXT("$")))
        return problem_set(problem, "the host has a \"$\" in it");
    if (pass->target.protocol->is_over_quic && !url->secure)
        return problem_set(problem, "HTTP/3 always uses TLS, so the URL needs https://");
    return !url->secure || pass->target.tls ||
           problem_set(problem, "this libedge is built without TLS");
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

static int resolve_url(struct proxy *proxy) {
    struct exchange *exchange = proxy->gateway.exchange;
    struct text start = template_expand(exchange, proxy->pass->start, CONTEXT_URI);
    struct proxy_url url = {0};
    struct problem problem;
    if (!start.data)
        return 500;
    if (!proxy_url_parse(proxy->pass->family, start, &url, &problem) ||
        !is_usable(proxy->pass, &url, &problem)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "%s: %s", proxy->pass->family->directive,
                     problem.message);
        return 500;
    }
    if (url.uri.length && cuts_host_short(exchange, proxy->pass->start))
        return 400;
    proxy->host = proxy_url_host(&url);
    proxy->uri_start = url.uri;
    return gateway_choose_host(&proxy->gateway, &url.place, url.secure);
}

int proxy_begin(struct exchange *exchange, const struct proxy_pass *pass, size_t size) {
    struct proxy *proxy = exchange->action_state =
        exchange_new_state(exchange, MODULE_PROXY, size, NULL);
    const struct proxy_settings *settings =
        exchange_module_settings(exchange, pass->family->module);
    if (!proxy || !gateway_init(&proxy->gateway, exchange, &pass->target, settings->options))
        return 503;
    proxy->pass = pass;
    proxy->host = pass->host;
    int status = pass->start ? resolve_url(proxy) : 0;
    if (status)
        return status;
    gateway_begin(&proxy->gateway);
    return proxy_build_request(proxy);
}

enum step proxy_advance(struct exchange *exchange, const struct proxy_pass *pass) {
    int status = exchange->action_state ? 0 : proxy_begin(exchange, pass, sizeof(struct proxy));
    struct proxy *proxy = exchange->action_state;
    return status ? respond_error(exchange, status) : gateway_advance(&proxy->gateway);
}

enum step proxy_handle(struct exchange *exchange, const void *data) {
    enum step step = proxy_advance(exchange, data);
    if (step != STEP_NEXT)
        return step;
    struct proxy *proxy = exchange->action_state;
    return proxy_adopt_head(proxy) ? gateway_respond(&proxy->gateway)
                                   : gateway_refuse(&proxy->gateway, 503);
}
