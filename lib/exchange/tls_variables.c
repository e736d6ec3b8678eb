/* The variables about what a TLS client offered, and about its certificate's form and dates. */
#include "exchange/variables.h"

#include "proto/tls/certificate.h"
#include "proto/tls/tls.h"

enum {
    SECONDS_PER_DAY = 24 * 60 * 60,
    SESSION_ID_BYTES = 32
};

static void write_part(const struct exchange *exchange, enum certificate_part part,
                       struct buffer *out) {
    if (exchange->client_certificate.length)
        certificate_write(exchange->client_certificate, part, out);
}

static void raw_pem(const struct exchange *exchange, struct buffer *out) {
    write_part(exchange, CERTIFICATE_PEM, out);
}

static void one_line_pem(const struct exchange *exchange, struct buffer *out) {
    write_part(exchange, CERTIFICATE_ONE_LINE_PEM, out);
}

static void legacy_subject(const struct exchange *exchange, struct buffer *out) {
    write_part(exchange, CERTIFICATE_LEGACY_SUBJECT, out);
}

static void legacy_issuer(const struct exchange *exchange, struct buffer *out) {
    write_part(exchange, CERTIFICATE_LEGACY_ISSUER, out);
}

static bool read_validity(const struct exchange *exchange, int64_t *start, int64_t *end) {
    return exchange->client_certificate.length &&
           certificate_validity(exchange->client_certificate, start, end);
}

static void write_date(int64_t seconds, struct buffer *out) {
    struct civil_time time = civil_time_of(seconds);
    buffer_format(out, "%.*s %2d %02d:%02d:%02d %d GMT", TEXT_ARGUMENTS(month_name(time.month)),
                  time.day, time.hour, time.minute, time.second, time.year);
}

static void valid_from(const struct exchange *exchange, struct buffer *out) {
    int64_t start;
    int64_t end;
    if (read_validity(exchange, &start, &end))
        write_date(start, out);
}

static void valid_until(const struct exchange *exchange, struct buffer *out) {
    int64_t start;
    int64_t end;
    if (read_validity(exchange, &start, &end))
        write_date(end, out);
}

static void days_left(const struct exchange *exchange, struct buffer *out) {
    int64_t now = (int64_t)(loop_wall_time(exchange_loop(exchange)) / SECOND);
    int64_t start;
    int64_t end;
    if (read_validity(exchange, &start, &end))
        buffer_append_number(out, (uint64_t)MAX(end - now, 0) / SECONDS_PER_DAY);
}

static void offered_ciphers(const struct session *session, struct buffer *out) {
    if (session->tls)
        tls_write_offer(session->tls, TLS_OFFERED_CIPHERS, out);
}

static void offered_groups(const struct session *session, struct buffer *out) {
    if (session->tls)
        tls_write_offer(session->tls, TLS_OFFERED_GROUPS, out);
}

/* TLS 1.3 has no session IDs, so there each connection is given one that nobody can predict. */
static void session_id(const struct session *session, struct buffer *out) {
    if (!session->tls || tls_write_session_id(session->tls, out))
        return;
    uint64_t seed = session->services->seed;
    for (uint64_t i = 0; i < SESSION_ID_BYTES / sizeof(uint64_t); i++) {
        const uint64_t input[] = {session->connection_number, i};
        uint64_t part = siphash(text_of_bytes(input, sizeof input), seed, seed);
        buffer_append_hex(out, text_of_bytes(&part, sizeof part));
    }
}

const struct variable tls_variables[] = {
    {"ssl_ciphers", .write_session = offered_ciphers, .flags = VARIABLE_OF_HELLO},
    {"ssl_client_cert", .write = one_line_pem, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_i_dn_legacy", .write = legacy_issuer,
     .flags = VARIABLE_IS_NOT_RESERVED | VARIABLE_NAMES_CLIENT},
    {"ssl_client_raw_cert", .write = raw_pem, .flags = VARIABLE_NAMES_CLIENT},
    {"ssl_client_s_dn_legacy", .write = legacy_subject,
     .flags = VARIABLE_IS_NOT_RESERVED | VARIABLE_NAMES_CLIENT},
    {"ssl_client_v_end", .write = valid_until},
    {"ssl_client_v_remain", .write = days_left},
    {"ssl_client_v_start", .write = valid_from},
    {"ssl_curves", .write_session = offered_groups, .flags = VARIABLE_OF_HELLO},
    /* nginx leaves these two empty too, where its TLS library has no Encrypted Client Hello. */
    {"ssl_ech_outer_server_name", .get = variable_is_empty},
    {"ssl_ech_status", .get = variable_is_empty},
    {"ssl_session_id", .write_session = session_id},
    {0},
};
