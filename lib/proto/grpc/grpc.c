/* gRPC's mapping of statuses, its framing, and the protobuf encoding of the health messages. */
#include "proto/grpc/grpc.h"

#include "base/cursor.h"

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
    /* A tag is a field's number, and then three bits for its wire type. */
    SERVICE_TAG = 1 << 3 | WIRE_BYTES,
    STATUS_TAG = 1 << 3 | WIRE_VARINT,
    STATUS_SERVING = 1,
};

bool grpc_is_call(const struct request *request) {
    struct text type = fields_get(&request->fields, FIELD_CONTENT_TYPE);
    struct text rest = text_skip(type, strlen("application/grpc"));
    return request->version >= HTTP_2 && request->method == METHOD_POST &&
           text_starts_with_caseless(type, TEXT("application/grpc")) &&
           (!rest.length || rest.data[0] == '+' || rest.data[0] == ';');
}

/* gRPC's own table for clients, with the statuses added that it leaves as unknown. */
enum grpc_status grpc_status_for(int http_status) {
    switch (http_status) {
    case 400:
    case 500:
        return GRPC_INTERNAL;
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 404:
    case 405:
    case 501:
        return GRPC_UNIMPLEMENTED;
    case 408:
        return GRPC_DEADLINE_EXCEEDED;
    case 413:
    case 414:
    case 431:
        return GRPC_RESOURCE_EXHAUSTED;
    case 421:
    case 429:
    case 502:
    case 503:
    case 504:
        return GRPC_UNAVAILABLE;
    default:
        return GRPC_UNKNOWN;
    }
}

int grpc_status_in(const struct fields *fields) {
    uint64_t status;
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (text_equal_caseless(field->name, TEXT("grpc-status")))
            return text_to_number(field->value, &status) && status <= INT16_MAX ? (int)status : -1;
    return -1;
}

void grpc_write_health_request(struct text service, struct buffer *out) {
    char storage[16];
    struct buffer start = buffer_over(storage, sizeof storage);
    if (service.length)
        buffer_append_byte(&start, SERVICE_TAG);
    for (size_t rest = service.length; rest; rest >>= 7)
        buffer_append_byte(&start, (char)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0)));
    size_t length = start.length + service.length;
    buffer_append_byte(out, 0); /* The message is not compressed. */
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_append_byte(out, (char)(length >> shift));
    buffer_append(out, buffer_text(&start));
    buffer_append(out, service);
}

static bool take_varint(struct cursor *cursor, uint64_t *value) {
    *value = 0;
    uint64_t byte;
    for (int shift = 0; shift < 64 && cursor_integer(cursor, 1, &byte); shift += 7) {
        *value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Sets `value` only for a number. Other fields are skipped. */
static bool take_value(struct cursor *cursor, uint64_t tag, uint64_t *value) {
    uint64_t length = 0;
    struct text skipped;
    switch (tag & 7) {
    case WIRE_VARINT:
        return take_varint(cursor, value);
    case WIRE_64_BITS:
        return cursor_take(cursor, 8, &skipped);
    case WIRE_32_BITS:
        return cursor_take(cursor, 4, &skipped);
    case WIRE_BYTES:
        return take_varint(cursor, &length) && length <= cursor->rest.length &&
               cursor_take(cursor, (size_t)length, &skipped);
    default:
        return false;
    }
}

enum grpc_health grpc_read_health_response(struct text body) {
    struct cursor cursor = cursor_of(body);
    uint64_t length;
    if (!cursor_accept(&cursor, 0) || !cursor_integer(&cursor, 4, &length) ||
        length != cursor.rest.length)
        return GRPC_MALFORMED;
    uint64_t status = 0;
    while (!cursor_at_end(&cursor)) {
        uint64_t tag;
        uint64_t value = 0;
        if (!take_varint(&cursor, &tag) || !take_value(&cursor, tag, &value))
            return GRPC_MALFORMED;
        status = tag == STATUS_TAG ? value : status;
    }
    return status == STATUS_SERVING ? GRPC_SERVING : GRPC_NOT_SERVING;
}
