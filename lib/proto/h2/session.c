/* A session's beginning and end, and its budget of resets. */
#include "proto/h2/private.h"

#include "base/duration.h"

enum {
    /* The streams' windows bound the memory, so the connection's window only has to be larger. */
    CONNECTION_WINDOW = 16 << 20,
    /* What a response that isn't being read can make us hold. */
    CLIENT_STREAM_WINDOW = 128 << 10,
    /* Whatever a server allows, one broken connection should fail only so many requests. */
    MOST_CLIENT_STREAMS = 1000,
};

bool h2_check(struct h2_session *session, nghttp2_ssize result) {
    if (result < 0 && nghttp2_is_fatal((int)result)) {
        session->broken = true;
        session->lacks_memory = result == NGHTTP2_ERR_NOMEM;
        session->error = session->error ? session->error : nghttp2_strerror((int)result);
    }
    return result >= 0;
}

static void set_options(const struct h2_session *session, nghttp2_option *options) {
    nghttp2_option_set_no_auto_window_update(options, 1);
    /* nghttp2's checks drop some bad fields silently, and leave no way to answer the others. */
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, H2_LARGEST_HEAD);
    if (!session->is_client)
        nghttp2_option_set_builtin_recv_extension_type(options, NGHTTP2_PRIORITY_UPDATE);
    /* We keep these two limits ourselves, to end the connection with the right code. */
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    nghttp2_option_set_max_outbound_ack(options, SIZE_MAX);
    /* Our own limit acts first, but doesn't see the frames of a head that is being skipped. */
    nghttp2_option_set_max_continuations(options, h2_most_continuations(session) + 1);
}

static bool create(struct h2_session *session, struct recycler *recycler) {
    nghttp2_mem allocator = {RECYCLER_HOOKS(recycler)};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool created =
        nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (created) {
        h2_set_input_callbacks(callbacks);
        h2_set_output_callbacks(callbacks);
        set_options(session, options);
        nghttp2_session *made = NULL;
        created = (session->is_client ? nghttp2_session_client_new3 : nghttp2_session_server_new3)(
                      &made, callbacks, session, options, &allocator) == 0;
        session->nghttp2 = created ? made : NULL;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return created;
}

static bool start(struct h2_session *session, struct recycler *recycler,
                  const nghttp2_settings_entry *settings, size_t count) {
    list_init(&session->streams);
    list_init(&session->waiting);
    session->memory = recycler->source;
    return create(session, recycler) &&
           nghttp2_submit_settings(session->nghttp2, 0, settings, count) == 0 &&
           nghttp2_session_set_local_window_size(session->nghttp2, 0, 0, CONNECTION_WINDOW) == 0;
}

bool h2_session_init(struct h2_session *session, struct recycler *recycler,
                     const struct h2_events *events, struct h2_limits limits) {
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits.streams},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
        {NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1},
    };
    *session = (struct h2_session){.events = events, .limits = limits};
    return start(session, recycler, settings, COUNT_OF(settings));
}

bool h2_client_init(struct h2_session *session, struct recycler *recycler,
                    const struct h2_events *events) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, CLIENT_STREAM_WINDOW},
    };
    *session = (struct h2_session){
        .events = events, .limits = {MOST_CLIENT_STREAMS, H2_LARGEST_HEAD}, .is_client = true};
    return start(session, recycler, settings, COUNT_OF(settings));
}

size_t h2_vacancies(const struct h2_session *session) {
    uint32_t allowed = nghttp2_session_get_remote_settings(session->nghttp2,
                                                           NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    uint32_t most = MIN(allowed, session->limits.streams);
    return h2_is_going_away(session) ? 0 : most - MIN(most, session->held_streams);
}

bool h2_is_going_away(const struct h2_session *session) {
    return session->broken || !nghttp2_session_check_request_allowed(session->nghttp2);
}

bool h2_is_congested(const struct h2_session *session) {
    return nghttp2_session_get_remote_window_size(session->nghttp2) <= 0;
}

const char *h2_error_name(enum h2_error code) {
    return nghttp2_http2_strerror(code);
}

void h2_hold_stream(struct h2_session *session, struct h2_stream *stream, int32_t id) {
    stream->id = id;
    stream->urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY;
    session->held_streams++;
    list_append(&session->streams, &stream->link);
}

void h2_charge_reset(struct h2_session *session) {
    if (!session->is_client &&
        !abuse_spend(&session->resets, session->limits.streams + SPARE_RESETS, session->now))
        h2_terminate(session, H2_ENHANCE_YOUR_CALM, "too many streams were reset");
}

void h2_close_stream(struct h2_session *session, struct h2_stream *stream) {
    link_remove(&stream->link);
    link_remove(&stream->waiting);
    slice_release(&stream->unsent);
    session->widened_streams -= stream->widened;
    if (session->decoding == stream)
        session->decoding = NULL;
    if (session->sending == stream)
        session->sending = NULL;
    abuse_refund(&session->resets, stream->output_ended);
    session->events->closed(stream);
}

void h2_stream_release(struct h2_session *session) {
    session->held_streams--;
}

void h2_session_release(struct h2_session *session) {
    for (struct link *link; (link = list_pop(&session->streams));)
        h2_close_stream(session, CONTAINER_OF(link, struct h2_stream, link));
    nghttp2_session_del(session->nghttp2);
    session->nghttp2 = NULL;
}

void h2_announce_drain(struct h2_session *session) {
    if (!session->has_announced_drain && !session->draining && !session->broken)
        h2_check(session, nghttp2_submit_shutdown_notice(session->nghttp2));
    session->has_announced_drain = true;
}

void h2_drain(struct h2_session *session) {
    if (!session->draining && !session->broken)
        h2_check(session, nghttp2_submit_goaway(session->nghttp2, 0, session->last_accepted,
                                                H2_NO_ERROR, NULL, 0));
    session->draining = true;
}

void h2_terminate(struct h2_session *session, enum h2_error code, const char *reason) {
    session->draining = true;
    session->error = session->error ? session->error : reason;
    if (!session->broken)
        h2_check(session, nghttp2_session_terminate_session2(session->nghttp2,
                                                             session->last_accepted, code));
}

bool h2_is_finished(const struct h2_session *session) {
    return session->broken || (!nghttp2_session_want_read(session->nghttp2) &&
                               !nghttp2_session_want_write(session->nghttp2));
}
