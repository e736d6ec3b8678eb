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
void event_write_data(struct text data, struct buffer *out) {
    for (;;) {
        size_t length = 0;
        while (length < data.length && data.data[length] != '\r' && data.data[length] != '\n')
            length++;
        write_line(TEXT("data: "), text_head(data, length), out);
        data = text_skip(data, length);
        if (!data.length)
            return;
        data = text_skip(data, text_starts_with(data, TEXT("\r\n")) ? 2 : 1);
    }
}

void event_write_fields(const edge_event *event, struct buffer *out) {
    char digits[LONGEST_NUMBER];
    if (event->name)
        write_line(TEXT("event: "), text_of(event->name), out);
    if (event->id)
        write_line(TEXT("id: "), text_of(event->id), out);
    if (event->retry_ms)
        write_line(TEXT("retry: "), number_text(digits, (uint64_t)event->retry_ms), out);
}

static bool has_line_break(const char *text) {
    return text && strpbrk(text, "\r\n");
}

const char *event_read(edge_event *event, const edge_event *given) {
    struct problem problem;
    if (!options_resize(event, sizeof *event, given, &problem))
        return BAD_STRUCT;
    return has_line_break(event->name) || has_line_break(event->id) || event->retry_ms < 0
               ? "`name` or `id` has a line break, or `retry_ms` is negative"
               : NULL;
}

int edge_event_send(edge_request *request, const edge_event *event) {
    if (!request)
        return EDGE_ERROR_INVALID;
    edge_event own;
    const char *fault = event_read(&own, event);
    if (fault)
        return request_refuse(request, EDGE_ERROR_INVALID, fault);
    char storage[USUAL_EVENT_BYTES];
    struct buffer text =
        buffer_growing(storage, sizeof storage, &request->handle.memory, LARGEST_EVENT);
    event_write_fields(&own, &text);
    if (own.data)
        event_write_data(text_of(own.data), &text);
    buffer_append_byte(&text, '\n');
    struct payload payload = {.bytes = buffer_text(&text), .is_latest = own.latest == EDGE_ON};
    int status = text.failed ? request_refuse(request, EDGE_ERROR_MEMORY, "out of memory")
                             : request_write(request, &payload, false);
    buffer_release(&text);
    return status;
}
