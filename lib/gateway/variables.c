/* The $upstream_* variables: each attempt's server, status and times, and the response's fields. */
#include "gateway/gateway.h"

#include "exchange/variables.h"

static void write_span(uint64_t start, uint64_t end, struct buffer *out) {
    if (end == NEVER)
        buffer_append_byte(out, '-');
    else
        write_seconds(end - start, out);
}

static struct buffer *separated(struct buffer *out) {
    if (out->length)
        buffer_append(out, TEXT(", "));
    return out;
}

static void upstream_addr(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        buffer_append(separated(out), attempt->address);
}

static void upstream_connect_time(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        write_span(attempt->began_at, attempt->connected_at, separated(out));
}

static void upstream_header_time(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        write_span(attempt->began_at, attempt->answered_at, separated(out));
}

static void upstream_response_time(const struct exchange *exchange, struct buffer *out) {
    uint64_t now = exchange_loop(exchange)->now;
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        write_span(attempt->began_at, MIN(attempt->ended_at, now), separated(out));
}

static void upstream_response_length(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        buffer_append_number(separated(out), attempt->body_bytes);
}

static void upstream_bytes_sent(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        buffer_append_number(separated(out), attempt->bytes_sent);
}

static void upstream_bytes_received(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts)
        buffer_append_number(separated(out), MAX(attempt->bytes_received, attempt->body_bytes));
}

static void upstream_status(const struct exchange *exchange, struct buffer *out) {
    VECTOR_FOR_EACH (const struct attempt, attempt, &exchange->outcome.attempts) {
        if (attempt->status)
            buffer_append_number(separated(out), (uint64_t)attempt->status);
        else
            buffer_append_byte(separated(out), '-');
    }
}

static struct text upstream_field(struct exchange *exchange, struct text name) {
    return exchange->upstream ? field_text(exchange, exchange->upstream->fields, name) : TEXT("");
}

static struct text upstream_trailer(struct exchange *exchange, struct text name) {
    const struct fields *trailers = exchange->upstream ? exchange->upstream->trailers : NULL;
    return trailers ? field_text(exchange, trailers, name) : TEXT("");
}

static struct text upstream_cookie(struct exchange *exchange, struct text name) {
    for (size_t i = 0; exchange->upstream && i < exchange->upstream->fields->count; i++) {
        struct field field = exchange->upstream->fields->items[i];
        struct text value = text_equal_caseless(field.name, TEXT("Set-Cookie"))
                                ? uri_find_pair(text_split(&field.value, ';'), ';', name)
                                : TEXT_NONE;
        if (value.data)
            return value;
    }
    return TEXT("");
}

const struct variable gateway_variables[] = {
    {"upstream_addr", .write = upstream_addr, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_bytes_received", .write = upstream_bytes_received,
     .flags = VARIABLE_OF_ATTEMPTS | VARIABLE_IS_LATE},
    {"upstream_bytes_sent", .write = upstream_bytes_sent,
     .flags = VARIABLE_OF_ATTEMPTS | VARIABLE_IS_LATE},
    {"upstream_connect_time", .write = upstream_connect_time, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_header_time", .write = upstream_header_time, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_response_length", .write = upstream_response_length,
     .flags = VARIABLE_OF_ATTEMPTS | VARIABLE_IS_LATE},
    {"upstream_response_time", .write = upstream_response_time,
     .flags = VARIABLE_OF_ATTEMPTS | VARIABLE_IS_LATE},
    {"upstream_status", .write = upstream_status, .flags = VARIABLE_OF_ATTEMPTS},
    {"upstream_cookie_", upstream_cookie, .flags = VARIABLE_IS_FAMILY},
    {"upstream_http_", upstream_field, .flags = VARIABLE_IS_FAMILY},
    {"upstream_trailer_", upstream_trailer, .flags = VARIABLE_IS_FAMILY | VARIABLE_IS_LATE},
    {0},
};
