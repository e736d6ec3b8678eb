/* The variables that a relay's templates can name. */
#include "l4/session.h"

#include "exchange/variables.h"

/* A certificate's file name is worked out on an exchange of its own, which has no relayed bytes. */
static const struct relay_session *session_of(const struct exchange *exchange) {
    static const struct relay_session empty;
    return exchange->is_relay_session ? CONTAINER_OF(exchange, struct relay_session, exchange)
                                      : &empty;
}

static void protocol(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, exchange->session.binding->udp ? TEXT("UDP") : TEXT("TCP"));
}

static void session_time(const struct exchange *exchange, struct buffer *out) {
    write_seconds(exchange_loop(exchange)->now - exchange->outcome.began_at, out);
}

static void bytes_received(const struct exchange *exchange, struct buffer *out) {
    buffer_append_number(out, session_of(exchange)->bytes_received);
}

static void bytes_sent(const struct exchange *exchange, struct buffer *out) {
    buffer_append_number(out, session_of(exchange)->bytes_sent);
}

/* Only the last try can have moved any bytes. */
static void write_for_last_try(const struct exchange *exchange, uint64_t bytes,
                               struct buffer *out) {
    for (size_t i = 1; i < exchange->outcome.attempts.count; i++)
        buffer_append(out, TEXT("0, "));
    if (exchange->outcome.attempts.count)
        buffer_append_number(out, bytes);
}

static void upstream_bytes_received(const struct exchange *exchange, struct buffer *out) {
    write_for_last_try(exchange, session_of(exchange)->upstream_bytes_received, out);
}

static void upstream_bytes_sent(const struct exchange *exchange, struct buffer *out) {
    write_for_last_try(exchange, session_of(exchange)->upstream_bytes_sent, out);
}

static void alpn_protocol(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.tls)
        buffer_append(out, tls_named_protocol(exchange->session.tls));
}

static void preread_protocols(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, session_of(exchange)->hello.protocols);
}

static void preread_version(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, session_of(exchange)->hello.version);
}

static void preread_name(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, session_of(exchange)->hello.server_name);
}

/* A row with no function stands for HTTP's variable of that name, or of the name in `alias`. */
const struct variable relay_variables[] = {
    {"bytes_received", .write = bytes_received},
    {"bytes_sent", .write = bytes_sent},
    {"protocol", .write = protocol},
    {"session_time", .write = session_time},
    {"ssl_alpn_protocol", .write = alpn_protocol},
    {"ssl_preread_alpn_protocols", .write = preread_protocols},
    {"ssl_preread_protocol", .write = preread_version},
    {"ssl_preread_server_name", .write = preread_name},
    {"upstream_bytes_received", .write = upstream_bytes_received, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_bytes_sent", .write = upstream_bytes_sent, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_first_byte_time", .alias = "upstream_header_time"},
    {"upstream_session_time", .alias = "upstream_response_time"},
    {.name = "binary_remote_addr"},
    {.name = "connection"},
    {.name = "hostname"},
    {.name = "limit_conn_status"},
    {.name = "msec"},
    {.name = "nginx_version"},
    {.name = "pid"},
    {"proxy_protocol_", .flags = VARIABLE_IS_FAMILY},
    {"realip_remote_", .flags = VARIABLE_IS_FAMILY},
    {.name = "remote_addr"},
    {.name = "remote_port"},
    {.name = "server_addr"},
    {.name = "server_name"},
    {.name = "server_port"},
    {"ssl_", .flags = VARIABLE_IS_FAMILY},
    {.name = "status"},
    {"time_", .flags = VARIABLE_IS_FAMILY},
    {.name = "upstream_addr"},
    {.name = "upstream_connect_time"},
    {0},
};
