/* The calls that set up gRPC. */
#include "modules/grpc/grpc.h"

#include "config/draft.h"
#include "gateway/settings.h"

const struct proxy_family grpc_family = {
    .module = MODULE_GRPC,
    .options = &grpc_proxy_schema,
    .header = &grpc_header_schema,
    .tls = &grpc_tls_schema,
    .directive = "grpc_pass",
    .inherit_directive = "grpc_set_header_inherit",
    .scheme = TEXT_INIT("grpc://"),
    .secure_scheme = TEXT_INIT("grpcs://"),
    .takes_addresses = true,
};

static bool check_pass(const void *given, struct problem *problem) {
    const char *address = ((const edge_grpc_pass_options *)given)->address;
    if (!address)
        return problem_set(problem, "`address` is missing");
    return HAS_MODULE_PROXY && proxy_check_url(&grpc_family, address, problem);
}

#define OPTIONS_TYPE edge_grpc_pass_options
static const struct option pass_options[] = {OPTION(address, STRING), OPTION(reserved, RESERVED)};
const struct schema grpc_pass_schema = {
    SCHEMA(edge_grpc_pass, SCOPES_LOCATION, pass_options),
    .module = MODULE_GRPC,
    .check = check_pass,
};
#undef OPTIONS_TYPE

static bool check_settings(const void *given, struct problem *problem) {
    const edge_proxy_options *options = given;
    if (options->method || options->body || options->http_version || options->pass_trailers ||
        options->unmap_redirects || options->chunk_requests)
        return problem_set(problem, "only edge_set_proxy() takes `method`, `body`, `http_version`, "
                                    "`pass_trailers`, `unmap_redirects` and `chunk_requests`");
    if (options->collect_body == EDGE_ON || options->buffer_response == EDGE_ON)
        return problem_set(problem, "a gRPC call can't be buffered");
    return gateway_check_settings(options, problem);
}

const struct schema grpc_proxy_schema = {
    GATEWAY_SCHEMA(edge_set_grpc_proxy),
    .check = check_settings,
    .defaults = EDGE_PROXY(GATEWAY_DEFAULTS(EDGE_OFF), .http_version = 2, .pass_trailers = EDGE_ON),
};

const struct schema grpc_header_schema = {GATEWAY_HEADER_SCHEMA(edge_grpc_header_add),
                                          .module = MODULE_GRPC};

SCOPE_CALL(edge_grpc_pass, edge_grpc_pass_options, grpc_pass_schema)
SCOPE_CALL(edge_set_grpc_proxy, edge_proxy_options, grpc_proxy_schema)
SCOPE_CALL(edge_grpc_header_add, edge_proxy_header_options, grpc_header_schema)
