/* Passing a multipart body to the host, part by part. */
#include "modules/host/host.h"

#include "proto/multipart/multipart.h"

static int refuse(const edge_request *request, int status, const char *why) {
    exchange_log(request->exchange, EDGE_LOG_INFO, "the upload is refused: %s", why);
    return status;
}

int parts_begin(edge_request *request) {
    struct exchange *exchange = request->exchange;
    request->multipart = ARENA_NEW(&exchange->arena, struct multipart);
    if (!request->multipart)
        return 503;
    if (fields_count(&exchange->request.fields, FIELD_CONTENT_TYPE) != 1 ||
        !multipart_begin(request->multipart,
                         fields_get(&exchange->request.fields, FIELD_CONTENT_TYPE)))
        return refuse(request, 415, "its type is not multipart/form-data with a boundary");
    return exchange_body_length(exchange) ? 0 : refuse(request, 400, "it has no body");
}

static bool is_unanswered(edge_request *request) {
    handle_lock(&request->handle);
    bool is_pending = request->verdict == VERDICT_PENDING;
    handle_unlock(&request->handle);
    return is_pending;
}

static void call_host(edge_request *request, enum multipart_event event, struct text data) {
    const struct part_head *head = &request->multipart->part;
    edge_part part = {sizeof part,
                      head->name,
                      head->filename,
                      head->type,
                      .bytes = event == MULTIPART_DATA ? data.data : "",
                      .length = event == MULTIPART_DATA ? (int64_t)data.length : 0,
                      .first = event == MULTIPART_PART_BEGINS ? EDGE_ON : 0,
                      .last = event == MULTIPART_PART_ENDS ? EDGE_ON : 0};
    request->is_announced = true;
    handle_enter(&request->handle);
    request->options->on_part(request->options->user, request, &part);
    handle_leave(&request->handle);
}

int parts_deliver(edge_request *request, struct text bytes) {
    struct text data = TEXT_NONE;
    enum multipart_event event;
    while (is_unanswered(request) &&
           (event = multipart_next(request->multipart, &bytes, &data)) != MULTIPART_NEEDS_MORE) {
        if (event == MULTIPART_MALFORMED)
            return refuse(request, 400, request->multipart->fault);
        if (event == MULTIPART_PART_BEGINS && ++request->part_count > request->options->part_count)
            return refuse(request, 413, "it has more parts than the handler's `part_count`");
        call_host(request, event, data);
    }
    if (!request->body_is_over || !is_unanswered(request))
        return 0;
    if (!multipart_is_whole(request->multipart))
        return refuse(request, 400, "it ends before its last boundary");
    request_call(request, request->options->on_request);
    return 0;
}
