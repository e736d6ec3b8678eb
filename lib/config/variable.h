/* The variables that templates can name. The exchange gives them their values. */
#pragma once

#include "base/problem.h"
#include "base/text.h"

enum variable {
    VARIABLE_ARGS,
    VARIABLE_BINARY_REMOTE_ADDR,
    VARIABLE_CONTENT_LENGTH,
    VARIABLE_CONTENT_TYPE,
    VARIABLE_DOCUMENT_ROOT,
    VARIABLE_HOST,
    VARIABLE_HTTPS,
    VARIABLE_IS_ARGS,
    VARIABLE_IS_REQUEST_PORT,
    VARIABLE_PROXY_ADD_X_FORWARDED_FOR,
    VARIABLE_PROXY_HOST,
    VARIABLE_PROXY_PORT,
    VARIABLE_REMOTE_ADDR,
    VARIABLE_REMOTE_PORT,
    VARIABLE_REQUEST_FILENAME,
    VARIABLE_REQUEST_ID,
    VARIABLE_REQUEST_METHOD,
    VARIABLE_REQUEST_PORT,
    VARIABLE_REQUEST_URI,
    VARIABLE_SCHEME,
    VARIABLE_SERVER_NAME,
    VARIABLE_SERVER_PORT,
    VARIABLE_SERVER_PROTOCOL,
    VARIABLE_STATUS,
    VARIABLE_UPSTREAM_CACHE_STATUS,
    VARIABLE_URI,

    /* The connection and the machine. */
    VARIABLE_BYTES_SENT,
    VARIABLE_CONNECTION,
    VARIABLE_CONNECTION_REQUESTS,
    VARIABLE_HOSTNAME,
    VARIABLE_HTTP2,
    VARIABLE_HTTP3,
    VARIABLE_PID,
    VARIABLE_REQUEST_LENGTH,
    VARIABLE_SERVER_ADDR,
    VARIABLE_SSL_ALPN_PROTOCOL,
    VARIABLE_SSL_CIPHER,
    VARIABLE_SSL_CURVE,
    VARIABLE_SSL_EARLY_DATA,
    VARIABLE_SSL_PROTOCOL,
    VARIABLE_SSL_SERVER_NAME,
    VARIABLE_SSL_SESSION_REUSED,

    /* Who the client is. */
    VARIABLE_PROXY_PROTOCOL_ADDR,
    VARIABLE_PROXY_PROTOCOL_PORT,
    VARIABLE_PROXY_PROTOCOL_SERVER_ADDR,
    VARIABLE_PROXY_PROTOCOL_SERVER_PORT,
    VARIABLE_REALIP_REMOTE_ADDR,
    VARIABLE_REALIP_REMOTE_PORT,
    VARIABLE_REMOTE_USER,
    VARIABLE_SSL_CLIENT_ESCAPED_CERT,
    VARIABLE_SSL_CLIENT_FINGERPRINT,
    VARIABLE_SSL_CLIENT_I_DN,
    VARIABLE_SSL_CLIENT_S_DN,
    VARIABLE_SSL_CLIENT_SERIAL,
    VARIABLE_SSL_CLIENT_VERIFY,

    /* How and when the request went. */
    VARIABLE_BODY_BYTES_SENT,
    VARIABLE_MSEC,
    VARIABLE_REQUEST,
    VARIABLE_REQUEST_COMPLETION,
    VARIABLE_REQUEST_TIME,
    VARIABLE_TIME_ISO8601,
    VARIABLE_TIME_LOCAL,

    /* Its attempts at upstream servers. */
    VARIABLE_UPSTREAM_ADDR,
    VARIABLE_UPSTREAM_CONNECT_TIME,
    VARIABLE_UPSTREAM_HEADER_TIME,
    VARIABLE_UPSTREAM_RESPONSE_TIME,
    VARIABLE_UPSTREAM_STATUS,

    /* Families, such as $http_NAME. */
    VARIABLE_ARG,
    VARIABLE_COOKIE,
    VARIABLE_HTTP,
    VARIABLE_SENT_HTTP,
    VARIABLE_UPSTREAM_COOKIE,
    VARIABLE_UPSTREAM_HTTP,
};

static inline bool variable_tells_of_attempts(enum variable variable) {
    return variable >= VARIABLE_UPSTREAM_ADDR && variable <= VARIABLE_UPSTREAM_STATUS;
}

/* `name` is in lower case. For a family, `member` is what follows its prefix. */
MUST_USE bool variable_find(struct text name, enum variable *variable, struct text *member);
/* Whether the name is a variable in its own right, so that nothing else can be called that. */
bool variable_is_reserved(struct text name);
/* For a name that the configuration defines; it may be NULL. */
MUST_USE bool variable_check_name(const char *name, struct problem *problem);
