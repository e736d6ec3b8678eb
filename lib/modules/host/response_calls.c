/* The host's calls that answer a request. Each checks its input, and stores it for the worker. */
#include "modules/host/host.h"

enum {
    /* These limits are above what clients accept. */
    MOST_HEADER_BYTES = 64 * 1024,
    MOST_HEADERS = 1000,
    MOST_COOKIES = 50,
    LONGEST_COOKIE = 4096
};

bool host_field_is_allowed(struct text name, struct text value) {
    enum field_id id = field_identify(name);
    return field_name_is_valid(name) && field_value_is_valid(value) && !field_is_hop_by_hop(id) &&
           id != FIELD_SERVER && id != FIELD_DATE;
}

static int check_open(edge_request *request) {
    return handle_is_open(&request->handle)
               ? EDGE_OK
               : request_refuse(request, EDGE_ERROR_CLOSED, "the request is over");
}

int request_check_pending(edge_request *request) {
    int status = check_open(request);
    if (status == EDGE_OK && request->verdict != VERDICT_PENDING)
        return request_refuse(request, EDGE_ERROR_STATE, "it has been answered already");
    return status;
}

/* Returns NULL, or what is wrong with the headers. */
static const char *measure_headers(const edge_response *response, struct answer *answer) {
    if (response->type && !field_value_is_valid(text_of(response->type)))
        return "`type` has a control character";
    answer->header_bytes = response->type ? sizeof "Content-Type" + strlen(response->type) + 1 : 0;
    for (size_t i = 0; response->headers && response->headers[i]; i += 2) {
        struct text name = text_of(response->headers[i]);
        struct text value = text_of(response->headers[i + 1]);
        bool offers_upgrade = response->status == 426 && field_identify(name) == FIELD_UPGRADE &&
                              field_value_is_valid(value);
        if (!value.data || !(offers_upgrade || host_field_is_allowed(name, value)))
            return "a header is malformed, has no value, or is the library's to set";
        answer->header_bytes += name.length + value.length + 2;
        if (i / 2 == MOST_HEADERS || answer->header_bytes > MOST_HEADER_BYTES)
            return "the headers are too many or too long";
    }
    return NULL;
}

static void write_headers(const edge_response *response, struct buffer *out) {
    if (response->type) {
        append_string(out, TEXT("Content-Type"));
        append_string(out, text_of(response->type));
    }
    for (const char *const *text = response->headers; text && *text; text++)
        append_string(out, text_of(*text));
}

/* Appends the headers' names and values. Returns NULL, or what is wrong. */
static const char *write_cookies(const edge_request *request, const edge_cookie *next,
                                 struct buffer *out) {
    for (int count = 0; next; count++) {
        edge_cookie cookie;
        struct problem problem;
        if (count == MOST_COOKIES || !options_resize(&cookie, sizeof cookie, next, &problem))
            return "there are too many cookies, or the `size` of one is wrong";
        char storage[LONGEST_COOKIE];
        struct buffer value = buffer_over(storage, sizeof storage);
        const char *fault = cookie_write(&cookie, request->is_secure, &value);
        if (fault)
            return fault;
        append_string(out, TEXT("Set-Cookie"));
        append_string(out, buffer_text(&value));
        next = cookie.next;
    }
    return NULL;
}

static const char *read_response(const edge_response *response, struct payload *payload,
                                 struct answer *answer) {
    *payload =
        (struct payload){.release = response->release, .release_user = response->release_user};
    const char *fault = payload_read(payload, response->text, response->bytes, response->length);
    if (fault)
        return fault;
    if (response->status && (response->status < 200 || response->status > 999))
        return "`status` must be from 200 to 999";
    bool is_streamed = response->streamed == EDGE_ON;
    if (response->total_length &&
        (!is_streamed || response->total_length < (int64_t)payload->bytes.length))
        return "`total_length` goes with `streamed`, and counts all of the body";
    bool is_text = response->text || response->is_text == EDGE_ON;
    bool has_body = payload->bytes.data || is_text || is_streamed;
    *answer = (struct answer){
        .default_type = is_text    ? TEXT("text/plain; charset=utf-8")
                        : has_body ? TEXT("application/octet-stream")
                                   : TEXT_NONE,
        .status = response->status ? (int)response->status : 200,
        .is_streamed = is_streamed,
        .wants_page = !has_body && !response->type && response->status >= 400,
        .length = !is_streamed             ? payload->bytes.length
                  : response->total_length ? (uint64_t)response->total_length
                                           : LENGTH_UNKNOWN,
    };
    return measure_headers(response, answer);
}

static int store_answer(edge_request *request, const struct answer *answer, size_t written) {
    handle_lock(&request->handle);
    int status = request_check_pending(request);
    if (status == EDGE_OK) {
        request->verdict = VERDICT_RESPOND;
        request->answer = *answer;
        request->written = written;
        request->is_written = written == answer->length;
        handle_wake(&request->handle);
    }
    handle_unlock(&request->handle);
    return status;
}

/* Sets the answer's buffer, which has the headers, the cookies and the payload. */
static int make_buffer(edge_request *request, const edge_response *response,
                       const struct payload *payload, struct answer *answer) {
    const struct memory *memory = &request->handle.memory;
    struct buffer cookies =
        buffer_growing(NULL, 0, memory, (size_t)2 * MOST_COOKIES * LONGEST_COOKIE);
    const char *fault = write_cookies(request, response->cookie, &cookies);
    answer->header_bytes += cookies.length;
    if (!fault && !cookies.failed)
        answer->buffer = host_buffer_new(memory, answer->header_bytes, payload);
    if (answer->buffer) {
        struct buffer out = buffer_over(answer->buffer->own, answer->header_bytes);
        write_headers(response, &out);
        buffer_append(&out, buffer_text(&cookies));
    }
    buffer_release(&cookies);
    if (fault)
        return request_refuse(request, EDGE_ERROR_INVALID, fault);
    return answer->buffer ? EDGE_OK : request_refuse(request, EDGE_ERROR_MEMORY, "out of memory");
}

int request_answer(edge_request *request, const edge_response *response, int64_t keepalive_ms) {
    edge_response own;
    struct problem problem;
    if (!options_resize(&own, sizeof own, response, &problem) || own.reserved || own.reserved2)
        return request_refuse(request, EDGE_ERROR_INVALID, BAD_STRUCT);
    struct payload payload;
    struct answer answer;
    const char *fault = read_response(&own, &payload, &answer);
    if (!fault && answer.is_streamed && request->stage)
        fault = "a hook can't stream its answer";
    if (fault)
        return request_refuse(request, EDGE_ERROR_INVALID, fault);
    answer.keepalive_ms = keepalive_ms;
    int status = make_buffer(request, &own, &payload, &answer);
    if (status == EDGE_OK)
        status = store_answer(request, &answer, payload.bytes.length);
    if (status != EDGE_OK)
        host_buffer_discard(answer.buffer);
    return status;
}

int edge_respond(edge_request *request, const edge_response *response) {
    return request ? request_answer(request, response, 0) : EDGE_ERROR_INVALID;
}

static int check_write(edge_request *request, size_t length, bool last) {
    const struct answer *answer = &request->answer;
    if (check_open(request) != EDGE_OK)
        return EDGE_ERROR_CLOSED;
    if (request->verdict != VERDICT_RESPOND || !answer->is_streamed || request->is_written)
        return request_refuse(request, EDGE_ERROR_STATE, "no streamed body is under way");
    uint64_t left = answer->length - request->written;
    if (answer->length != LENGTH_UNKNOWN && (length > left || (last && length < left)))
        return request_refuse(request, EDGE_ERROR_INVALID,
                              "the body would differ from its `total_length`");
    return EDGE_OK;
}

static int queue_chunk(edge_request *request, const struct payload *payload, bool last) {
    int status = check_write(request, payload->bytes.length, last);
    if (status != EDGE_OK)
        return status;
    status = host_buffer_queue_send(&request->queue, &request->handle, payload, last);
    if (status != EDGE_OK)
        return request_refuse(request, status,
                              status == EDGE_ERROR_FULL ? "the client is behind" : "out of memory");
    request->written += payload->bytes.length;
    request->is_written = last || request->written == request->answer.length;
    if (last)
        send_queue_seal(&request->sending);
    return EDGE_OK;
}

int request_write(edge_request *request, const struct payload *payload, bool last) {
    handle_lock(&request->handle);
    int status = queue_chunk(request, payload, last);
    handle_unlock(&request->handle);
    return status;
}

int edge_request_backlog(edge_request *request, edge_backlog *backlog) {
    if (!request)
        return EDGE_ERROR_INVALID;
    int status = send_queue_describe(&request->sending, backlog);
    const char *why = status == EDGE_ERROR_CLOSED ? "the request is over" : BAD_STRUCT;
    return status == EDGE_OK ? status : request_refuse(request, status, why);
}

int edge_response_write(edge_request *request, const edge_chunk *chunk) {
    if (!request)
        return EDGE_ERROR_INVALID;
    struct payload payload;
    bool last;
    const char *fault = payload_from_chunk(&payload, chunk, &last);
    return fault ? request_refuse(request, EDGE_ERROR_INVALID, fault)
                 : request_write(request, &payload, last);
}

int edge_request_abort(edge_request *request) {
    if (!request)
        return EDGE_ERROR_INVALID;
    handle_lock(&request->handle);
    bool is_streaming = request->verdict == VERDICT_RESPOND && !request->is_written;
    int status = is_streaming ? check_open(request) : request_check_pending(request);
    if (status == EDGE_OK) {
        request->verdict = VERDICT_ABORT;
        send_queue_seal(&request->sending);
        handle_wake(&request->handle);
    }
    handle_unlock(&request->handle);
    return status;
}

static int set_paused(edge_request *request, bool is_paused) {
    if (!request)
        return EDGE_ERROR_INVALID;
    handle_lock(&request->handle);
    int status = check_open(request);
    request->is_paused = is_paused;
    handle_wake(&request->handle);
    handle_unlock(&request->handle);
    return status;
}

int edge_request_pause(edge_request *request) {
    return set_paused(request, true);
}

int edge_request_resume(edge_request *request) {
    return set_paused(request, false);
}
