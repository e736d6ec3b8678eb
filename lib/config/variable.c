/* The variables' names. */
#include "config/variable.h"

struct named_variable {
    const char *name;
    enum variable variable;
};

static const struct named_variable singles[] = {
    {"args", VARIABLE_ARGS},
    {"binary_remote_addr", VARIABLE_BINARY_REMOTE_ADDR},
    {"content_length", VARIABLE_CONTENT_LENGTH},
    {"content_type", VARIABLE_CONTENT_TYPE},
    {"document_root", VARIABLE_DOCUMENT_ROOT},
    {"document_uri", VARIABLE_URI},
    {"host", VARIABLE_HOST},
    {"https", VARIABLE_HTTPS},
    {"is_args", VARIABLE_IS_ARGS},
    {"is_request_port", VARIABLE_IS_REQUEST_PORT},
    {"protocol", VARIABLE_SERVER_PROTOCOL},
    {"proxy_add_x_forwarded_for", VARIABLE_PROXY_ADD_X_FORWARDED_FOR},
    {"proxy_host", VARIABLE_PROXY_HOST},
    {"proxy_port", VARIABLE_PROXY_PORT},
    {"query_string", VARIABLE_ARGS},
    {"remote_addr", VARIABLE_REMOTE_ADDR},
    {"remote_port", VARIABLE_REMOTE_PORT},
    {"request_filename", VARIABLE_REQUEST_FILENAME},
    {"request_id", VARIABLE_REQUEST_ID},
    {"request_method", VARIABLE_REQUEST_METHOD},
    {"request_port", VARIABLE_REQUEST_PORT},
    {"request_uri", VARIABLE_REQUEST_URI},
    {"scheme", VARIABLE_SCHEME},
    {"server_name", VARIABLE_SERVER_NAME},
    {"server_port", VARIABLE_SERVER_PORT},
    {"server_protocol", VARIABLE_SERVER_PROTOCOL},
    {"slice_range", VARIABLE_UPSTREAM_CACHE_STATUS}, /* Empty too, with no cache. */
    {"status", VARIABLE_STATUS},
    {"upstream_cache_status", VARIABLE_UPSTREAM_CACHE_STATUS},
    {"uri", VARIABLE_URI},

    {"bytes_sent", VARIABLE_BYTES_SENT},
    {"connection", VARIABLE_CONNECTION},
    {"connection_requests", VARIABLE_CONNECTION_REQUESTS},
    {"hostname", VARIABLE_HOSTNAME},
    {"http2", VARIABLE_HTTP2},
    {"http3", VARIABLE_HTTP3},
    {"pid", VARIABLE_PID},
    {"pipe", VARIABLE_PIPE},
    {"request_length", VARIABLE_REQUEST_LENGTH},
    {"server_addr", VARIABLE_SERVER_ADDR},
    {"ssl_alpn_protocol", VARIABLE_SSL_ALPN_PROTOCOL},
    {"ssl_cipher", VARIABLE_SSL_CIPHER},
    {"ssl_curve", VARIABLE_SSL_CURVE},
    {"ssl_early_data", VARIABLE_SSL_EARLY_DATA},
    {"ssl_protocol", VARIABLE_SSL_PROTOCOL},
    {"ssl_server_name", VARIABLE_SSL_SERVER_NAME},
    {"ssl_session_reused", VARIABLE_SSL_SESSION_REUSED},

    {"proxy_protocol_addr", VARIABLE_PROXY_PROTOCOL_ADDR},
    {"proxy_protocol_port", VARIABLE_PROXY_PROTOCOL_PORT},
    {"proxy_protocol_server_addr", VARIABLE_PROXY_PROTOCOL_SERVER_ADDR},
    {"proxy_protocol_server_port", VARIABLE_PROXY_PROTOCOL_SERVER_PORT},
    {"realip_remote_addr", VARIABLE_REALIP_REMOTE_ADDR},
    {"realip_remote_port", VARIABLE_REALIP_REMOTE_PORT},
    {"remote_user", VARIABLE_REMOTE_USER},
    {"ssl_client_escaped_cert", VARIABLE_SSL_CLIENT_ESCAPED_CERT},
    {"ssl_client_fingerprint", VARIABLE_SSL_CLIENT_FINGERPRINT},
    {"ssl_client_i_dn", VARIABLE_SSL_CLIENT_I_DN},
    {"ssl_client_s_dn", VARIABLE_SSL_CLIENT_S_DN},
    {"ssl_client_serial", VARIABLE_SSL_CLIENT_SERIAL},
    {"ssl_client_verify", VARIABLE_SSL_CLIENT_VERIFY},

    {"body_bytes_sent", VARIABLE_BODY_BYTES_SENT},
    {"msec", VARIABLE_MSEC},
    {"request", VARIABLE_REQUEST},
    {"request_completion", VARIABLE_REQUEST_COMPLETION},
    {"request_time", VARIABLE_REQUEST_TIME},
    {"time_iso8601", VARIABLE_TIME_ISO8601},
    {"time_local", VARIABLE_TIME_LOCAL},
    {"upstream_addr", VARIABLE_UPSTREAM_ADDR},
    {"upstream_connect_time", VARIABLE_UPSTREAM_CONNECT_TIME},
    {"upstream_header_time", VARIABLE_UPSTREAM_HEADER_TIME},
    {"upstream_response_length", VARIABLE_UPSTREAM_RESPONSE_LENGTH},
    {"upstream_response_time", VARIABLE_UPSTREAM_RESPONSE_TIME},
    {"upstream_status", VARIABLE_UPSTREAM_STATUS},
};

static const struct named_variable families[] = {
    {"arg_", VARIABLE_ARG},
    {"cookie_", VARIABLE_COOKIE},
    {"http_", VARIABLE_HTTP},
    {"sent_http_", VARIABLE_SENT_HTTP},
    {"upstream_cookie_", VARIABLE_UPSTREAM_COOKIE},
    {"upstream_http_", VARIABLE_UPSTREAM_HTTP},
};

bool variable_find(struct text name, enum variable *variable, struct text *member) {
    *member = TEXT_NONE;
    for (size_t i = 0; i < COUNT_OF(singles); i++) {
        if (text_equal(name, text_of(singles[i].name))) {
            *variable = singles[i].variable;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct text prefix = text_of(families[i].name);
        if (name.length > prefix.length && text_starts_with(name, prefix)) {
            *variable = families[i].variable;
            *member = text_skip(name, prefix.length);
            return true;
        }
    }
    return false;
}

bool variable_is_reserved(struct text name) {
    enum variable variable;
    struct text member;
    /* nginx has no $protocol, so its configs are free to define one. */
    return variable_find(name, &variable, &member) && !member.data &&
           !text_equal(name, TEXT("protocol"));
}

bool variable_check_name(const char *name, struct problem *problem) {
    bool is_valid = name && name[0] && !ascii_is_digit(name[0]);
    for (; is_valid && *name; name++)
        is_valid = ascii_is_alphanumeric(*name) || *name == '_';
    return is_valid ||
           problem_set(problem,
                       "a variable's name is letters, digits and \"_\", with no digit first");
}
