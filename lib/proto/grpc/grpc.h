/* The little of gRPC that a proxy needs: its status codes, and the standard health service. */
#pragma once

#include "base/buffer.h"
#include "http/message.h"

enum grpc_status {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_UNKNOWN = 2,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

/* False for gRPC-Web, whose status travels in the body. */
bool grpc_is_call(const struct request *request);
/* What a gRPC client should be told in place of an HTTP error. */
enum grpc_status grpc_status_for(int http_status);
/* The value of grpc-status, or -1 if there is no valid one. */
int grpc_status_in(const struct fields *fields);

#define GRPC_HEALTH_PATH "/grpc.health.v1.Health/Check"

/* Appends a framed HealthCheckRequest. An empty `service` asks about the whole server. */
void grpc_write_health_request(struct text service, struct buffer *out);

enum grpc_health {
    GRPC_SERVING,
    GRPC_NOT_SERVING,
    GRPC_MALFORMED,
};

/* `body` must be one framed HealthCheckResponse. */
enum grpc_health grpc_read_health_response(struct text body);
