/* Frames requests and responses, and shares each batch of output among the streams. */
#include "proto/h2/private.h"

enum {
    /* Enough to amortise a write, and little enough that other connections soon get a turn. */
    BATCH_BYTES = 256 << 10,
    /*
     * What one stream may put in a batch. With its framing that is four TLS records, and fits one
     * of the kernel's packets, which are just under 64 KiB.
     */
    LARGEST_SHARE = 65000,
    /* A tiny window must not turn into as many tiny reads of a file. */
    SMALLEST_SHARE = 4 << 10,
    /* Below this, copying is cheaper than another vector for the kernel to gather. */
    SMALLEST_SHARED_PAYLOAD = 1 << 10,
    FRAME_HEADER = 9,
    /* Most heads are listed on the stack. */
    USUAL_FIELDS = 32,
};

static void slice_frames(struct h2_output *output) {
    size_t length = output->frames->length - output->frames_sliced;
    if (length)
        output->slices[output->count++] = (struct slice){.length = length};
    output->frames_sliced += length;
}

/* A payload needs two slices, and the frames after it need a third. */
static bool is_full(const struct h2_output *output) {
    return output->count + 3 > H2_OUTPUT_SLICES || output->frames->failed ||
           output->frames->length + output->shared_bytes >= BATCH_BYTES;
}

static nghttp2_nv field_of(struct text name, struct text value) {
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.length, value.length, 0};
}

/* nghttp2 need not copy a name that is static and in lower case. */
static nghttp2_nv field_with_static_name(struct text name, struct text value) {
    nghttp2_nv field = field_of(name, value);
    field.flags = NGHTTP2_NV_FLAG_NO_COPY_NAME;
    return field;
}

/* Most of a response's fields are these. */
static struct text static_name_of(enum field_id id) {
    switch (id) {
    case FIELD_ACCEPT_RANGES:
        return TEXT("accept-ranges");
    case FIELD_CONTENT_TYPE:
        return TEXT("content-type");
    case FIELD_DATE:
        return TEXT("date");
    case FIELD_ETAG:
        return TEXT("etag");
    case FIELD_LAST_MODIFIED:
        return TEXT("last-modified");
    case FIELD_SERVER:
        return TEXT("server");
    default:
        return TEXT_NONE;
    }
}

static nghttp2_nv field_for_head(const struct field *field) {
    struct text name = static_name_of(field->id);
    struct text value = text_trim(field->value);
    return name.data ? field_with_static_name(name, value) : field_of(field->name, value);
}

static bool submit_trailers(struct h2_session *session, const struct h2_stream *stream) {
    const struct fields *trailers = stream->trailers;
    nghttp2_nv *list = memory_array(session->memory, trailers->count, sizeof *list);
    for (size_t i = 0; list && i < trailers->count; i++)
        list[i] = field_of(trailers->items[i].name, trailers->items[i].value);
    bool queued =
        list && nghttp2_submit_trailer(session->nghttp2, stream->id, list, trailers->count) == 0;
    memory_free(session->memory, list);
    return queued;
}

static nghttp2_ssize on_read(nghttp2_session *nghttp2, int32_t id, uint8_t *unused, size_t most,
                             uint32_t *flags, nghttp2_data_source *source, void *user) {
    (void)nghttp2, (void)id, (void)unused;
    struct h2_stream *stream = source->ptr;
    stream->deferred = !stream->unsent.length && !stream->has_last;
    if (stream->deferred)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->has_last && stream->unsent.length <= most)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if ((*flags & NGHTTP2_DATA_FLAG_EOF) && stream->trailers) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (!submit_trailers(user, stream))
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (nghttp2_ssize)MIN(most, stream->unsent.length);
}

/* A stream that has had its share goes behind those that found the batch full. */
static void wait_for_room(struct h2_session *session, struct h2_stream *stream) {
    if (!link_is_listed(&stream->waiting))
        list_append(&session->waiting, &stream->waiting);
}

static int on_send_data(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *header,
                        size_t length, nghttp2_data_source *source, void *user) {
    (void)nghttp2, (void)frame;
    struct h2_session *session = user;
    struct h2_output *output = session->output;
    struct h2_stream *stream = source->ptr;
    struct slice payload = slice_cut(&stream->unsent, length);
    session->sending = stream;
    session->body_sent += length;
    stream->body_sent += length;
    if (!stream->unsent.length && !stream->has_last)
        wait_for_room(session, stream);
    buffer_append(output->frames, (struct text){(const char *)header, FRAME_HEADER});
    if (length < SMALLEST_SHARED_PAYLOAD || !payload.owner) {
        buffer_append(output->frames, slice_text(&payload));
        slice_release(&payload);
    } else {
        slice_frames(output);
        output->slices[output->count++] = payload;
        output->shared_bytes += length;
    }
    return is_full(output) ? NGHTTP2_ERR_PAUSE : 0;
}

static void submit_reset(struct h2_session *session, const struct h2_stream *stream) {
    h2_check(session,
             nghttp2_submit_rst_stream(session->nghttp2, 0, stream->id, stream->reset_code));
}

void h2_reset(struct h2_session *session, struct h2_stream *stream, enum h2_error code) {
    if (stream->resetting || session->broken)
        return;
    stream->resetting = true;
    stream->reset_code = code;
    link_remove(&stream->waiting);
    slice_release(&stream->unsent);
    stream->has_last = false;
    /* On a client, a reset takes back a head that has not been sent. */
    if (!stream->head_is_queued || session->is_client)
        submit_reset(session, stream);
}

void h2_stop_lingering(struct h2_session *session, struct h2_stream *stream) {
    stream->lingers = false;
    if (stream->output_ended && !stream->input_ended)
        h2_reset(session, stream, H2_NO_ERROR); /* RFC 9113, 8.1: the rest isn't wanted. */
}

static void after_sending(struct h2_session *session, struct h2_stream *stream, bool ended) {
    stream->head_is_queued = false;
    stream->output_ended = ended;
    if (session->is_client)
        return;
    if (stream->resetting)
        submit_reset(session, stream);
    else if (!stream->lingers)
        h2_stop_lingering(session, stream);
}

static bool is_interim(const nghttp2_frame *frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.nva[0].name[0] == ':' &&
           frame->headers.nva[0].value[0] == '1';
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *user) {
    (void)nghttp2;
    struct h2_session *session = user;
    bool ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code && !session->error)
        session->error = nghttp2_http2_strerror(frame->goaway.error_code);
    if (frame->hd.type == NGHTTP2_DATA
            ? !ended
            : frame->hd.type != NGHTTP2_HEADERS || (!session->is_client && is_interim(frame)))
        return 0;
    struct h2_stream *stream = frame->hd.type == NGHTTP2_DATA
                                   ? session->sending
                                   : h2_find_stream(session, frame->hd.stream_id);
    if (stream)
        after_sending(session, stream, ended);
    return 0;
}

static int on_frame_dropped(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error,
                            void *user) {
    (void)nghttp2, (void)error;
    struct h2_stream *stream = h2_find_stream(user, frame->hd.stream_id);
    /* nghttp2 itself closes the stream of a request that it drops, as refused. */
    if (stream && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        h2_reset(user, stream, H2_INTERNAL_ERROR);
        after_sending(user, stream, false);
    }
    return 0;
}

void h2_set_output_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_dropped);
}

/* The buffer may move as it grows, so its slices get their addresses last. */
static void place_frames(struct h2_output *output) {
    const char *next = output->frames->data;
    slice_frames(output);
    for (size_t i = 0; i < output->count; i++) {
        if (output->slices[i].owner)
            continue;
        output->slices[i].data = next;
        next += output->slices[i].length;
    }
}

bool h2_produce(struct h2_session *session, struct buffer *frames, struct h2_output *output) {
    buffer_clear(frames);
    output->frames = frames;
    output->count = output->shared_bytes = output->frames_sliced = 0;
    session->output = output;
    while (!session->broken && !is_full(output)) {
        const uint8_t *bytes;
        nghttp2_ssize length = nghttp2_session_mem_send2(session->nghttp2, &bytes);
        if (!h2_check(session, length) || length == 0)
            break;
        buffer_append(frames, (struct text){(const char *)bytes, (size_t)length});
    }
    session->output = NULL;
    if (frames->failed) {
        h2_check(session, NGHTTP2_ERR_NOMEM);
        h2_output_release(output);
        return false;
    }
    bool more = is_full(output);
    place_frames(output);
    return more;
}

void h2_output_release(struct h2_output *output) {
    for (size_t i = 0; i < output->count; i++)
        slice_release(&output->slices[i]);
    output->count = 0;
}

/* A head's fields as nghttp2 takes them. It copies them, and puts their names in lower case. */
struct field_list {
    nghttp2_nv *items;
    size_t count;
    char length[LONGEST_NUMBER];
    nghttp2_nv usual[USUAL_FIELDS];
};

/* `pseudo` holds the first fields. After success the list needs release_list(). */
static bool make_list(const struct h2_session *session, struct field_list *list,
                      const nghttp2_nv *pseudo, size_t pseudo_count, const struct fields *fields,
                      uint64_t stated_length) {
    size_t most = pseudo_count + fields->count + 1;
    list->items = most <= USUAL_FIELDS ? list->usual
                                       : memory_array(session->memory, most, sizeof *list->items);
    if (!list->items)
        return false;
    memcpy(list->items, pseudo, pseudo_count * sizeof *pseudo);
    list->count = pseudo_count;
    VECTOR_FOR_EACH (const struct field, field, fields)
        list->items[list->count++] = field_for_head(field);
    if (stated_length != LENGTH_UNKNOWN)
        list->items[list->count++] = field_with_static_name(
            TEXT("content-length"), number_text(list->length, stated_length));
    return true;
}

static void release_list(const struct h2_session *session, struct field_list *list) {
    if (list->items != list->usual)
        memory_free(session->memory, list->items);
}

bool h2_send_head(struct h2_session *session, struct h2_stream *stream,
                  const struct response *response, bool last) {
    char digits[LONGEST_NUMBER];
    nghttp2_nv status =
        field_with_static_name(TEXT(":status"), number_text(digits, (uint64_t)response->status));
    uint64_t length = status_allows_body(response->status) ? response->body_length : LENGTH_UNKNOWN;
    struct field_list list;
    if (stream->resetting || session->broken ||
        !make_list(session, &list, &status, 1, &response->fields, length))
        return false;
    nghttp2_data_provider2 body = {.source.ptr = stream, .read_callback = on_read};
    int result = response->status < 200
                     ? nghttp2_submit_headers(session->nghttp2, 0, stream->id, NULL, list.items,
                                              list.count, NULL)
                     : nghttp2_submit_response2(session->nghttp2, stream->id, list.items,
                                                list.count, last ? NULL : &body);
    release_list(session, &list);
    stream->head_is_queued = result == 0 && response->status >= 200;
    return h2_check(session, result);
}

bool h2_send_request(struct h2_session *session, struct h2_stream *stream,
                     struct h2_request_head head, bool last) {
    const struct request *request = head.request;
    const nghttp2_nv pseudo[] = {
        field_with_static_name(TEXT(":method"), request->method_name),
        field_with_static_name(TEXT(":scheme"), head.is_secure ? TEXT("https") : TEXT("http")),
        field_with_static_name(TEXT(":authority"), request->authority),
        field_with_static_name(TEXT(":path"), request->target),
    };
    struct field_list list;
    if (session->broken ||
        !make_list(session, &list, pseudo, COUNT_OF(pseudo), &request->fields, head.stated_length))
        return false;
    nghttp2_data_provider2 body = {.source.ptr = stream, .read_callback = on_read};
    int32_t id = nghttp2_submit_request2(session->nghttp2, NULL, list.items, list.count,
                                         last ? NULL : &body, stream);
    release_list(session, &list);
    if (!h2_check(session, id))
        return false;
    h2_hold_stream(session, stream, id);
    stream->head_is_queued = true;
    return true;
}

static int32_t window_of(const struct h2_session *session, const struct h2_stream *stream) {
    /* nghttp2 opens a request's stream only as it sends the head. */
    if (session->is_client && stream->head_is_queued)
        return (int32_t)nghttp2_session_get_remote_settings(session->nghttp2,
                                                            NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
    return nghttp2_session_get_stream_remote_window_size(session->nghttp2, stream->id);
}

bool h2_is_stalled(const struct h2_session *session, const struct h2_stream *stream) {
    return window_of(session, stream) <= 0;
}

size_t h2_room_of(const struct h2_session *session, const struct h2_stream *stream) {
    int64_t shared = nghttp2_session_get_remote_window_size(session->nghttp2);
    shared = MIN(shared, BATCH_BYTES) - (int64_t)session->promised;
    if (stream->unsent.length || shared <= 0)
        return 0;
    int64_t own = window_of(session, stream);
    int64_t most = stream->has_short_turn ? SMALLEST_SHARE : LARGEST_SHARE;
    return own <= 0 ? 0 : (size_t)MIN(MAX(MIN(own, shared), SMALLEST_SHARE), most);
}

size_t h2_room(struct h2_session *session, struct h2_stream *stream) {
    if (stream->resetting || session->broken)
        return 0;
    size_t room = h2_room_of(session, stream);
    if (!room && !stream->unsent.length)
        wait_for_room(session, stream);
    return room;
}

void h2_send_body(struct h2_session *session, struct h2_stream *stream, struct slice slice,
                  bool last) {
    link_remove(&stream->waiting);
    slice_release(&stream->unsent);
    stream->unsent = slice;
    stream->has_last = last;
    stream->has_short_turn = false;
    session->promised += slice.length;
    if (stream->deferred)
        h2_check(session, nghttp2_session_resume_data(session->nghttp2, stream->id));
    stream->deferred = false;
}
