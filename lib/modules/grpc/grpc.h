/* What the gRPC module's files share. */
#pragma once

#include "modules/proxy/exported.h"

extern const struct schema grpc_pass_schema, grpc_proxy_schema, grpc_header_schema;
extern const struct proxy_family grpc_family;

/* A filter that turns one of the server's own errors into a grpc-status, for a gRPC client. */
action_function grpc_report_error;
/* Has the response end with a grpc-status if its body fails, in place of being reset. */
MUST_USE bool grpc_guard_body(struct gateway *gateway);
