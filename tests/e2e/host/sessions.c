/* The locations of test_webtransport_host.py. */
#include "host.h"

#include <inttypes.h>
#include <sched.h>
#include <stdbool.h>

enum {
    FLOOD_CHUNKS = 400,
    FLOOD_BYTES = 5000,
    MANY_STREAMS = 2000
};

static void decide(edge_request *request) {
    long status = number_in(request, "x-refuse");
    edge_request_set_header(request, "X-Seat", "4");
    if (status)
        edge_respond(request, EDGE_RESPONSE(.status = status));
    else
        edge_request_proceed(request);
}

static void decide_later(void *user, edge_request *request) {
    (void)user;
    later(request, decide);
}

/* On a thread of its own, which goes on after the session has gone. */
static void flood(edge_request *request) {
    edge_webtransport *session = edge_request_data(request);
    edge_stream *stream;
    int status = edge_stream_open(session, EDGE_STREAM_ONE_WAY, &stream);
    for (int sent = 0; sent < FLOOD_CHUNKS && (status == EDGE_OK || status == EDGE_ERROR_FULL);) {
        char *bytes = memset(malloc(FLOOD_BYTES), sent % 251, FLOOD_BYTES);
        status = edge_stream_write(stream, EDGE_CHUNK(.bytes = bytes, .length = FLOOD_BYTES,
                                                      .release = free, .release_user = bytes,
                                                      .last = sent == FLOOD_CHUNKS - 1));
        if (status == EDGE_OK) {
            sent++;
            edge_webtransport_send(session, EDGE_MESSAGE(.text = "tick"));
        } else {
            free(bytes);
            sched_yield();
        }
    }
    SAY("flood ended %d", status);
    edge_stream_release(stream);
    edge_webtransport_release(session);
}

static void greet(void *user, edge_webtransport *session, edge_request *request) {
    (void)user;
    SAY("opened %s [%s] [%s]", edge_request_path(request),
        edge_request_variable(request, "arg_name"), edge_request_variable(request, "http_x_seat"));
    if (strcmp(edge_request_path(request), "/session/flood") != 0)
        return;
    edge_request_set_data(request, edge_webtransport_retain(session));
    later(request, flood);
}

static int send_stream(edge_webtransport *session, const char *text) {
    edge_stream *stream;
    int status = edge_stream_open(session, EDGE_STREAM_ONE_WAY, &stream);
    edge_stream_write(stream, EDGE_CHUNK(.text = text, .last = EDGE_ON));
    edge_stream_release(stream);
    return status;
}

static bool says(const void *bytes, int64_t length, const char *word) {
    return (size_t)length == strlen(word) && memcmp(bytes, word, strlen(word)) == 0;
}

static void obey_datagram(void *user, edge_webtransport *session, const edge_message *datagram) {
    (void)user;
    static const char zeros[10000];
    if (says(datagram->bytes, datagram->length, "close")) {
        send_stream(session, "bye");
        char reason[1026] = {0};
        memset(reason, 'a', sizeof reason - 1);
        SAY("misuse %d %d", edge_webtransport_close(session, 0, "\xff"),
            edge_webtransport_close(session, 0, reason));
        edge_webtransport_close(session, UINT32_MAX, "as asked");
        SAY("after close %d %d", edge_webtransport_send(session, datagram),
            send_stream(session, ""));
    } else if (says(datagram->bytes, datagram->length, "many")) {
        int count = 0;
        while (count < MANY_STREAMS && send_stream(session, "one") == EDGE_OK)
            count++;
        SAY("opened %d streams", count);
    } else {
        int64_t largest = (int64_t)edge_webtransport_datagram_bytes(session);
        edge_webtransport_send(session, EDGE_MESSAGE(.bytes = zeros, .length = largest + 1));
        edge_webtransport_send(session, EDGE_MESSAGE(.bytes = zeros, .length = largest));
    }
}

static void obey_stream(void *user, edge_stream *stream, const edge_chunk *chunk) {
    (void)user;
    if (says(chunk->bytes, chunk->length, "abort")) {
        edge_stream_reset(stream, 11);
        edge_stream_stop(stream, 12);
    }
    SAY("wrote %d", edge_stream_write(stream, chunk));
}

static void say_reset(void *user, edge_stream *stream, int64_t code) {
    (void)user, (void)stream;
    SAY("reset %" PRId64, code);
}

static void say_stopped(void *user, edge_stream *stream, int64_t code) {
    (void)user;
    SAY("stopped %" PRId64 " %d", code, edge_stream_write(stream, EDGE_CHUNK(.text = "more")));
}

static void say_end(void *user, edge_stream *stream) {
    (void)user;
    SAY("stream ended %d", edge_stream_kind(stream));
}

static void say_close(void *user, edge_webtransport *session, int64_t code, const char *reason) {
    (void)user, (void)session;
    SAY("session closed %" PRId64 " [%s]", code, reason);
}

static void veto(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.text = "no session after all"));
}

static void name_page(void *user, edge_request *request) {
    (void)user;
    edge_request_set_header(request, "Origin", "https://a.test");
    edge_request_proceed(request);
}

/* The stream that ended last. Only the one worker uses it. */
static edge_stream *kept_stream;

static void keep_stream(void *user, edge_stream *stream) {
    (void)user;
    kept_stream = edge_stream_retain(stream);
    SAY("stream kept %d", kept_stream == stream);
}

static void use_kept_stream(void *user, edge_webtransport *session, int64_t code,
                            const char *reason) {
    (void)user, (void)session, (void)code, (void)reason;
    SAY("kept stream %d", edge_stream_write(kept_stream, EDGE_CHUNK(.text = "late")));
    edge_stream_release(kept_stream);
}

static void add_registered_session(edge_server *server) {
    edge_webtransport_register(server, "keeper",
                               EDGE_WEBTRANSPORT(.on_stream_data = obey_stream,
                                                 .on_stream_end = keep_stream,
                                                 .on_close = use_kept_stream));
    edge_use_registered(location(server, "/registered"),
                        EDGE_REGISTERED(.kind = "webtransport", .name = "keeper"));
}

void add_sessions(edge_server *server) {
    add_registered_session(server);
    edge_scope *scope = location(server, "/session/");
    edge_set_webtransport_access(scope, EDGE_WEBTRANSPORT_ACCESS(.origins = EDGE_LIST("none")));
    edge_serve_websocket(scope, EDGE_WEBSOCKET(.message_bytes = 1));
    edge_serve_webtransport(
        scope, EDGE_WEBTRANSPORT(.on_request = decide_later, .on_open = greet,
                                 .on_datagram = obey_datagram, .on_close = say_close,
                                 .on_stream_data = obey_stream, .on_stream_reset = say_reset,
                                 .on_stream_stopped = say_stopped, .on_stream_end = say_end));
    edge_scope *named = location(server, "/named");
    edge_set_webtransport_access(named, EDGE_WEBTRANSPORT_ACCESS(.origins = EDGE_LIST("none")));
    edge_hook_add(named, EDGE_HOOK(.on_request = name_page, .stage = EDGE_HOOK_ACCESS));
    edge_serve_webtransport(named, EDGE_WEBTRANSPORT(.on_open = greet));
    edge_serve_webtransport(location(server, "/deaf"), EDGE_WEBTRANSPORT(.on_open = greet));
    edge_scope *vetoed = location(server, "/vetoed");
    edge_serve_webtransport(vetoed, EDGE_WEBTRANSPORT(.on_open = greet, .on_close = say_close));
    edge_hook_add(vetoed, EDGE_HOOK(.on_request = veto, .stage = EDGE_HOOK_RESPONSE));
}
