/* Sends what comes on a stream back, no faster than the client reads. */
#include "stream_echo.h"

#include <stdlib.h>
#include <string.h>

/* The data of both streams, which for a two-way stream are the same one. */
struct echo {
    edge_stream *from; /* Each is NULL once it has ended. */
    edge_stream *to;
    edge_chunk refused; /* A copy of what `to` had no room for. */
};

static void give_up(edge_stream *from, edge_stream *to, int64_t code) {
    edge_stream_stop(from, code < 0 ? 0 : (uint32_t)code);
    edge_stream_reset(to, code < 0 ? 0 : (uint32_t)code);
}

static void begin_echo(void *user, edge_stream *from) {
    (void)user;
    struct echo *echo = calloc(1, sizeof *echo);
    edge_stream *opened = NULL;
    if (!echo || (edge_stream_kind(from) == EDGE_STREAM_ONE_WAY &&
                  edge_stream_open(edge_stream_session(from), EDGE_STREAM_ONE_WAY, &opened) < 0)) {
        give_up(from, from, 0);
        free(echo);
        return;
    }
    *echo = (struct echo){.from = from, .to = opened ? opened : from};
    edge_stream_set_data(from, echo);
    edge_stream_set_data(opened, echo);
    edge_stream_release(opened);
}

static void echo_chunk(void *user, edge_stream *from, const edge_chunk *chunk) {
    (void)user;
    struct echo *echo = edge_stream_data(from);
    if (!echo || edge_stream_write(echo->to, chunk) != EDGE_ERROR_FULL)
        return;
    void *copy = malloc((size_t)chunk->length);
    if (!copy) {
        give_up(from, echo->to, 0);
        return;
    }
    echo->refused = *chunk;
    echo->refused.bytes = echo->refused.release_user =
        memcpy(copy, chunk->bytes, (size_t)chunk->length);
    echo->refused.release = free;
    edge_stream_pause(from);
}

static void go_on(void *user, edge_stream *to) {
    (void)user;
    struct echo *echo = edge_stream_data(to);
    if (edge_stream_write(to, &echo->refused) < 0) {
        give_up(echo->from, to, 0);
        return;
    }
    echo->refused.release_user = NULL;
    edge_stream_resume(echo->from);
}

static void echo_error(void *user, edge_stream *stream, int64_t code) {
    (void)user;
    struct echo *echo = edge_stream_data(stream);
    if (echo)
        give_up(echo->from, echo->to, code);
}

static void end_echo(void *user, edge_stream *stream) {
    (void)user;
    struct echo *echo = edge_stream_data(stream);
    if (!echo)
        return;
    echo->from = echo->from == stream ? NULL : echo->from;
    echo->to = echo->to == stream ? NULL : echo->to;
    if (echo->from || echo->to)
        return;
    free(echo->refused.release_user);
    free(echo);
}

int serve_with_stream_echo(edge_scope *location, const edge_webtransport_options *others) {
    edge_webtransport_options options = *others;
    options.on_stream = begin_echo;
    options.on_stream_data = echo_chunk;
    options.on_stream_writable = go_on;
    options.on_stream_reset = options.on_stream_stopped = echo_error;
    options.on_stream_end = end_echo;
    return edge_serve_webtransport(location, &options);
}

void send_on_new_stream(edge_webtransport *session, const char *text) {
    edge_stream *stream;
    edge_stream_open(session, EDGE_STREAM_TWO_WAY, &stream);
    edge_stream_write(stream, EDGE_CHUNK(.text = text, .last = EDGE_ON));
    edge_stream_stop(stream, 0);
    edge_stream_release(stream);
}
