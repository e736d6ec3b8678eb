/* The variables about a connection's age, its TCP state, and the TLVs of its PROXY header. */
#include "exchange/variables.h"

#include "base/cursor.h"
#include "io/socket_tuning.h"

/* From section 2.2 of the PROXY protocol's specification. */
enum {
    TLV_SSL = 0x20,
    SSL_CLIENT_BYTES = 1,
    SSL_VERIFY_BYTES = 4
};

struct tlv_name {
    const char *name;
    unsigned type;
};

static const struct tlv_name tlv_names[] = {
    {"alpn", 0x01},   {"authority", 0x02}, {"unique_id", 0x05},
    {"ssl", TLV_SSL}, {"netns", 0x30},     {0},
};
static const struct tlv_name ssl_tlv_names[] = {
    {"version", 0x21}, {"cn", 0x22}, {"cipher", 0x23}, {"sig_alg", 0x24}, {"key_alg", 0x25}, {0},
};

/* `name` is one of `names`, or a type such as "0xe0". */
static struct text find_tlv(struct text tlvs, struct text name, const struct tlv_name *names) {
    for (; names->name; names++)
        if (text_equal(name, text_of(names->name)))
            return proxy_protocol_find(tlvs, names->type);
    struct cursor digits = cursor_of(name);
    if (!cursor_accept_text(&digits, TEXT("0x")) || cursor_at_end(&digits) ||
        digits.rest.length > 2)
        return TEXT_NONE;
    unsigned type = 0;
    while (!cursor_at_end(&digits)) {
        int digit = ascii_hex_value(cursor_next(&digits));
        if (digit < 0)
            return TEXT_NONE;
        type = type * 16 + (unsigned)digit;
    }
    return proxy_protocol_find(tlvs, type);
}

/* The value is copied, since the request may outlast its connection. */
static struct text tlv(struct exchange *exchange, struct text name) {
    const struct relayed *relayed = exchange->session.relayed;
    struct text tlvs = relayed ? relayed->extensions : TEXT_NONE;
    struct cursor member = cursor_of(name);
    if (!cursor_accept_text(&member, TEXT("ssl_")))
        return arena_copy(&exchange->arena, find_tlv(tlvs, name, tlv_names));
    struct cursor ssl = cursor_of(text_skip(proxy_protocol_find(tlvs, TLV_SSL), SSL_CLIENT_BYTES));
    uint64_t verify;
    char digits[LONGEST_NUMBER];
    if (!cursor_integer(&ssl, SSL_VERIFY_BYTES, &verify))
        return TEXT("");
    return arena_copy(&exchange->arena, text_equal(member.rest, TEXT("verify"))
                                            ? number_text(digits, verify)
                                            : find_tlv(ssl.rest, member.rest, ssl_tlv_names));
}

static void connection_time(const struct exchange *exchange, struct buffer *out) {
    uint32_t opened_at = exchange->session.opened_at_ms;
    uint32_t age_ms = session_clock(exchange_loop(exchange)) - opened_at;
    if (opened_at)
        write_seconds(age_ms * MILLISECOND, out);
}

static void write_tcp_fact(const struct session *session, enum tcp_fact fact, struct buffer *out) {
    uint32_t value;
    if (session->socket != IO_NO_DESCRIPTOR &&
        session->services->loop->io->backend->has_system_sockets &&
        socket_tcp_fact(session->socket, fact, &value))
        buffer_append_number(out, value);
}

static void round_trip(const struct session *session, struct buffer *out) {
    write_tcp_fact(session, TCP_FACT_ROUND_TRIP, out);
}

static void round_trip_variance(const struct session *session, struct buffer *out) {
    write_tcp_fact(session, TCP_FACT_ROUND_TRIP_VARIANCE, out);
}

static void congestion_window(const struct session *session, struct buffer *out) {
    write_tcp_fact(session, TCP_FACT_CONGESTION_WINDOW, out);
}

static void receive_space(const struct session *session, struct buffer *out) {
    write_tcp_fact(session, TCP_FACT_RECEIVE_SPACE, out);
}

static struct text sent_trailer(struct exchange *exchange, struct text name) {
    return field_text(exchange, exchange->trailers, name);
}

const struct variable connection_variables[] = {
    {"connection_time", .write = connection_time,
     .flags = VARIABLE_OF_OPENING | VARIABLE_IS_NOT_RESERVED},
    {"proxy_protocol_tlv_", tlv, .flags = VARIABLE_IS_FAMILY},
    {"sent_trailer_", sent_trailer, .flags = VARIABLE_IS_FAMILY},
    {"tcpinfo_rcv_space", .write_session = receive_space},
    {"tcpinfo_rtt", .write_session = round_trip},
    {"tcpinfo_rttvar", .write_session = round_trip_variance},
    {"tcpinfo_snd_cwnd", .write_session = congestion_window},
    {0},
};
