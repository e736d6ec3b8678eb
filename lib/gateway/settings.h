/* The schema of edge_proxy_options, of which each upstream protocol has its own copy to inherit. */
#pragma once

#include "base/address.h"
#include "config/schema.h"

enum {
    GATEWAY_OPTION_COUNT = 35
};
extern const struct option gateway_options[];

#define GATEWAY_SCHEMA(function_name)                                                      \
    .function = #function_name, .size = sizeof(edge_proxy_options), .scopes = SCOPES_HTTP, \
    .options = gateway_options, .option_count = GATEWAY_OPTION_COUNT

#define GATEWAY_DEFAULTS(buffers)                                                         \
    .connect_timeout_ms = 5000, .send_timeout_ms = 60000, .read_timeout_ms = 60000,       \
    .retry_on = EDGE_RETRY_ERROR | EDGE_RETRY_TIMEOUT, .retry_tries = EDGE_OFF,           \
    .retry_timeout_ms = EDGE_OFF, .collect_body = (buffers), .collected_bytes = EDGE_OFF, \
    .request_memory_bytes = 64 << 10, .buffer_response = (buffers),                       \
    .response_memory_bytes = 32 << 10, .response_file_bytes = EDGE_OFF

MUST_USE bool gateway_check_settings(const edge_proxy_options *options, struct problem *problem);
/* Reads `bind`. Nothing at all gives ADDRESS_NONE. */
MUST_USE bool gateway_parse_source(struct text written, struct address *source);

/* The same for edge_proxy_header_options. */
extern const struct option gateway_header_options[2];
MUST_USE bool gateway_check_header(const void *given, struct problem *problem);

#define GATEWAY_HEADER_SCHEMA(function_name)                                                      \
    .function = #function_name, .size = sizeof(edge_proxy_header_options), .scopes = SCOPES_HTTP, \
    .options = gateway_header_options, .option_count = COUNT_OF(gateway_header_options),          \
    .check = gateway_check_header
