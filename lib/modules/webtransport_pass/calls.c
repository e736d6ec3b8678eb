/* The call that relays a location's WebTransport sessions. */
#include "modules/webtransport_pass/relay.h"

#include "config/draft.h"

static bool check_pass(const void *given, struct problem *problem) {
    const char *url = ((const edge_webtransport_pass_options *)given)->url;
    if (!check_http3(EDGE_ON, "webtransport_pass", problem) ||
        !check_module(MODULE_WEBTRANSPORT_PASS, true, problem))
        return false;
    if (!text_starts_with(text_of(url), TEXT("https://")))
        return problem_set(problem, "\"%s\" is not a URL such as https://127.0.0.1:4433",
                           url ? url : "");
    if (HAS_MODULE_PROXY && proxy_url_varying_start(text_of(url)).data)
        return problem_set(problem, "the host and port in \"%s\" can't use variables", url);
    return HAS_MODULE_PROXY && proxy_check_url(&proxy_family, url, problem);
}

#define OPTIONS_TYPE edge_webtransport_pass_options
static const struct option pass_options[] = {OPTION(url, STRING), OPTION(reserved, RESERVED)};
const struct schema webtransport_pass_schema = {
    SCHEMA(edge_webtransport_pass, SCOPE_LOCATION, pass_options),
    .check = check_pass,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_webtransport_pass, edge_webtransport_pass_options, webtransport_pass_schema)
