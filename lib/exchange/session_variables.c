/* The variables about a connection: its addresses, its TLS handshake and the machine. */
#include "exchange/variables.h"

#include "io/account.h"
#include "proto/tls/certificate.h"
#include "proto/tls/tls.h"

static void write_port(const struct address *address, struct buffer *out) {
    if (address->port)
        buffer_append_number(out, address->port);
}

static void remote_addr(const struct session *session, struct buffer *out) {
    address_write_ip(&session->client, out);
}

static void binary_remote_addr(const struct session *session, struct buffer *out) {
    buffer_append(out, address_ip_bytes(&session->client));
}

static void remote_port(const struct session *session, struct buffer *out) {
    write_port(&session->client, out);
}

static void peer_addr(const struct session *session, struct buffer *out) {
    address_write_ip(&session->peer, out);
}

static void peer_port(const struct session *session, struct buffer *out) {
    write_port(&session->peer, out);
}

static void server_port(const struct session *session, struct buffer *out) {
    write_port(&session->local, out);
}

static void server_addr(const struct exchange *exchange, struct buffer *out) {
    const struct session *session = &exchange->session;
    struct io *io = session->services->loop->io;
    struct address local = session->local;
    if (address_is_wildcard(&local) && session->socket != IO_NO_DESCRIPTOR)
        local = io->backend->local_address(io, session->socket);
    address_write_ip(&local, out);
}

static void relayed_addr(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.relayed)
        address_write_ip(&exchange->session.relayed->source, out);
}

static void relayed_port(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.relayed)
        write_port(&exchange->session.relayed->source, out);
}

static void relayed_server_addr(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.relayed)
        address_write_ip(&exchange->session.relayed->destination, out);
}

static void relayed_server_port(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.relayed)
        write_port(&exchange->session.relayed->destination, out);
}

static void connection(const struct exchange *exchange, struct buffer *out) {
    buffer_append_number(out, exchange->session.connection_number);
}

static void connection_requests(const struct exchange *exchange, struct buffer *out) {
    buffer_append_number(out, exchange->session.request_number);
}

static void hostname(const struct session *session, struct buffer *out) {
    (void)session;
    machine_write_name(out);
}

static void pid(const struct session *session, struct buffer *out) {
    (void)session;
    buffer_append_number(out, process_id());
}

static void http2(const struct exchange *exchange, struct buffer *out) {
    if (exchange->request.version == HTTP_2)
        buffer_append(out, exchange->session.tls ? TEXT("h2") : TEXT("h2c"));
}

static void http3(const struct exchange *exchange, struct buffer *out) {
    if (exchange->request.version == HTTP_3)
        buffer_append(out, TEXT("h3"));
}

static void ssl_alpn_protocol(const struct exchange *exchange, struct buffer *out) {
    const struct tls_session *tls = exchange->session.tls;
    if (tls && exchange->request.version >= HTTP_2)
        buffer_append(out, exchange->request.version == HTTP_3 ? TEXT("h3") : TEXT("h2"));
    else if (tls && tls_chosen_protocol(tls) == TLS_PROTOCOL_HTTP1)
        buffer_append(out, TEXT("http/1.1"));
}

/* All of them are empty on a plain connection. */
static struct tls_details details_of(const struct exchange *exchange) {
    struct tls_details details = {0};
    if (exchange->session.tls)
        tls_describe(exchange->session.tls, &details);
    return details;
}

static void ssl_cipher(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).cipher);
}

static void ssl_curve(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).group);
}

static void ssl_sigalg(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).signature);
}

static void ssl_client_sigalg(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).peer_signature);
}

static void ssl_protocol(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).version);
}

static void ssl_server_name(const struct exchange *exchange, struct buffer *out) {
    buffer_append(out, details_of(exchange).server_name);
}

static void ssl_session_reused(const struct exchange *exchange, struct buffer *out) {
    if (exchange->session.tls)
        buffer_append_byte(out, details_of(exchange).resumed ? 'r' : '.');
}

static void write_certificate(const struct exchange *exchange, enum certificate_part part,
                              struct buffer *out) {
    if (exchange->client_certificate.length)
        certificate_write(exchange->client_certificate, part, out);
}

static void client_subject(const struct exchange *exchange, struct buffer *out) {
    write_certificate(exchange, CERTIFICATE_SUBJECT, out);
}

static void client_issuer(const struct exchange *exchange, struct buffer *out) {
    write_certificate(exchange, CERTIFICATE_ISSUER, out);
}

static void client_serial(const struct exchange *exchange, struct buffer *out) {
    write_certificate(exchange, CERTIFICATE_SERIAL, out);
}

static void client_fingerprint(const struct exchange *exchange, struct buffer *out) {
    write_certificate(exchange, CERTIFICATE_FINGERPRINT, out);
}

static void client_escaped_pem(const struct exchange *exchange, struct buffer *out) {
    write_certificate(exchange, CERTIFICATE_ESCAPED_PEM, out);
}

static void client_verify(const struct exchange *exchange, struct buffer *out) {
    if (!exchange->client_certificate.length) {
        buffer_append(out, TEXT("NONE"));
        return;
    }
    const char *distrust = tls_client_distrust(exchange->session.tls);
    buffer_format(out, "%s%s", distrust ? "FAILED:" : "SUCCESS", distrust ? distrust : "");
}

const struct variable session_variables[] = {
    {"binary_remote_addr", .write_session = binary_remote_addr},
    {"connection", .write = connection},
    {"connection_requests", .write = connection_requests},
    {"hostname", .write_session = hostname},
    {"http2", .write = http2},
    {"http3", .write = http3},
    {"pid", .write_session = pid},
    {"proxy_protocol_addr", .write = relayed_addr},
    {"proxy_protocol_port", .write = relayed_port},
    {"proxy_protocol_server_addr", .write = relayed_server_addr},
    {"proxy_protocol_server_port", .write = relayed_server_port},
    {"realip_remote_addr", .write_session = peer_addr},
    {"realip_remote_port", .write_session = peer_port},
    {"remote_addr", .write_session = remote_addr},
    {"remote_port", .write_session = remote_port},
    {"server_addr", .write = server_addr},
    {"server_port", .write_session = server_port},
    {"ssl_alpn_protocol", .write = ssl_alpn_protocol},
    {"ssl_cipher", .write = ssl_cipher},
    {"ssl_client_escaped_cert", .write = client_escaped_pem, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_fingerprint", .write = client_fingerprint, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_i_dn", .write = client_issuer, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_s_dn", .write = client_subject, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_serial", .write = client_serial, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_verify", .write = client_verify, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_curve", .write = ssl_curve},
    {"ssl_sigalg", .write = ssl_sigalg},
    {"ssl_client_sigalg", .write = ssl_client_sigalg},
    {"ssl_early_data", .get = variable_is_empty}, /* Early data is never accepted. */
    {"ssl_protocol", .write = ssl_protocol},
    {"ssl_server_name", .write = ssl_server_name},
    {"ssl_session_reused", .write = ssl_session_reused},
    {0},
};
