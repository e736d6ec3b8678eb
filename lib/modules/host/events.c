/* The host's calls that send server-sent events. */
#include "modules/host/exported.h"

enum {
    /* Proxies and NATs commonly drop a connection after 30 to 60 s of silence. */
    DEFAULT_KEEPALIVE_MS = 15000,
    USUAL_EVENT_BYTES = 512
};
#define LARGEST_EVENT (1024 * MIB)

int edge_respond_with_events(edge_request *request, const edge_events_options *options) {
    edge_events_options own = {0};
    struct problem problem;
    if (!request)
        return EDGE_ERROR_INVALID;
    if ((options && !options_resize(&own, sizeof own, options, &problem)) || own.keepalive_ms < 0 ||
        own.keepalive_ms > INT32_MAX)
        return request_refuse(request, EDGE_ERROR_INVALID,
                              "the struct's `size` or `keepalive_ms` is wrong");
    return request_answer(
        request,
        EDGE_RESPONSE(.type = "text/event-stream", .headers = own.headers, .streamed = EDGE_ON),
        own.keepalive_ms ? own.keepalive_ms : DEFAULT_KEEPALIVE_MS);
}

static void write_line(struct text name, struct text value, struct buffer *out) {
    buffer_append(out, name);
    buffer_append(out, value);
    buffer_append_byte(out, '\n');
}

/* A browser ends a line at CR, LF or both, so each of those starts another line of data. */
static void write_data(const char *data, struct buffer *out) {
    for (;;) {
        size_t length = strcspn(data, "\r\n");
        write_line(TEXT("data: "), (struct text){data, length}, out);
        if (!data[length])
            return;
        data += length + (data[length] == '\r' && data[length + 1] == '\n' ? 2 : 1);
    }
}

static void write_event(const edge_event *event, struct buffer *out) {
    char digits[LONGEST_NUMBER];
    if (event->name)
        write_line(TEXT("event: "), text_of(event->name), out);
    if (event->id)
        write_line(TEXT("id: "), text_of(event->id), out);
    if (event->retry_ms)
        write_line(TEXT("retry: "), number_text(digits, (uint64_t)event->retry_ms), out);
    if (event->data)
        write_data(event->data, out);
    buffer_append_byte(out, '\n');
}

static bool has_line_break(const char *text) {
    return text && strpbrk(text, "\r\n");
}

int edge_event_send(edge_request *request, const edge_event *event) {
    edge_event own;
    struct problem problem;
    if (!request)
        return EDGE_ERROR_INVALID;
    if (!options_resize(&own, sizeof own, event, &problem))
        return request_refuse(request, EDGE_ERROR_INVALID, BAD_STRUCT);
    if (has_line_break(own.name) || has_line_break(own.id) || own.retry_ms < 0)
        return request_refuse(request, EDGE_ERROR_INVALID,
                              "`name` or `id` has a line break, or `retry_ms` is negative");
    char storage[USUAL_EVENT_BYTES];
    struct buffer text =
        buffer_growing(storage, sizeof storage, &request->handle.memory, LARGEST_EVENT);
    write_event(&own, &text);
    int status = text.failed
                     ? request_refuse(request, EDGE_ERROR_MEMORY, "out of memory")
                     : edge_response_write(
                           request, EDGE_CHUNK(.bytes = text.data, .length = (int64_t)text.length));
    buffer_release(&text);
    return status;
}
