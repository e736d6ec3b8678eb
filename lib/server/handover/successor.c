/* edge_take_over(): the newer server's side of a handover, which is part of its start. */
#include "server/handover/handover.h"

#include "base/cursor.h"
#include "frontend/frontend.h"
#include "io/passing.h"
#include "io/system.h"
#include "server/server.h"

int edge_take_over(edge_server *server, const edge_handover_options *options) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (atomic_load(&server->draft->frozen) || server->takeover)
        return server_refuse(server, EDGE_ERROR_STATE,
                             "a server can take over once, before it starts");
    int status;
    server->takeover = handover_new(server, options, &status);
    return status;
}

static size_t receive_sockets(struct record_stream *stream, int *sockets, size_t count) {
    size_t received = 0;
    while (received < count && record_receive(stream) &&
           (sockets[received] = record_take_descriptor(stream)) >= 0)
        received++;
    return received;
}

static void receive_listener(struct runtime *runtime, struct handover *handover) {
    struct record_stream *stream = &handover->stream;
    struct cursor cursor = cursor_of(stream->bytes);
    uint64_t flags, count;
    if (!cursor_integer(&cursor, 1, &flags) || !cursor_integer(&cursor, 2, &count) || !count ||
        count > MOST_WORKERS) {
        stream->error = -EPROTO;
        return;
    }
    struct shared_listener *listener =
        listeners_add_named(&runtime->listeners, cursor.rest, (size_t)count);
    if (!listener) {
        stream->error = -ENOMEM;
        return;
    }
    listener->socket_count = receive_sockets(stream, listener->sockets, (size_t)count);
    listener->is_inherited = true;
    listener->is_adopted = flags & LISTENER_ADOPTED;
    if (listener->socket_count)
        listener->endpoint.address.port = system_local_address(NULL, listener->sockets[0]).port;
    if (handover_add(handover, runtime, listener))
        handover->listeners->is_borrowed = flags & LISTENER_BORROWED;
}

/* A predecessor's link comes before its socket for datagrams. */
static void receive_predecessor(struct succession *succession, struct record_stream *stream,
                                int *link) {
    if (succession->predecessor_count == MOST_PREDECESSORS)
        return;
    succession->predecessors[succession->predecessor_count++] =
        (struct predecessor){*link, .datagrams = record_take_descriptor(stream)};
    *link = IO_NO_DESCRIPTOR;
}

static void receive_record(struct runtime *runtime, struct handover *handover, int *link) {
    struct record_stream *stream = &handover->stream;
    const struct shared *shared = &runtime->shared;
    if (stream->kind == RECORD_LISTENER)
        receive_listener(runtime, handover);
    else if (stream->kind == RECORD_TICKET_KEYS && shared->resumption)
        tls_resumption_import(shared->resumption, system_now(NULL), stream->bytes);
    else if (stream->kind == RECORD_QUIC_KEY && shared->quic_router)
        quic_router_set_key(shared->quic_router, stream->bytes);
    else if (stream->kind == RECORD_LINK)
        SWAP(int, *link, stream->descriptor);
    else if (stream->kind == RECORD_DATAGRAMS)
        receive_predecessor(&runtime->succession, stream, link);
}

static bool check_stream(const struct record_stream *stream, struct report *report) {
    return !stream->error || report_failure(report, "take over from the old server", stream->error);
}

bool takeover_receive(struct runtime *runtime, const struct snapshot *snapshot,
                      struct report *report) {
    struct handover *handover = runtime->server->takeover;
    if (!handover)
        return true;
    struct record_stream *stream = &handover->stream;
    stream->deadline = system_now(NULL) + handover->timeout;
    int link = socket_duplicate(stream->socket);
    stream->error = MIN(link, 0);
    record_send(stream, RECORD_REQUEST, TEXT(""), IO_NO_DESCRIPTOR);
    while (record_receive(stream) && stream->kind != RECORD_END)
        if (stream->kind == RECORD_OVERRIDE)
            takeover_apply_override(runtime, snapshot, stream);
        else
            receive_record(runtime, handover, &link);
    passing_close(link);
    return check_stream(stream, report);
}

bool takeover_await_turn(struct runtime *runtime, struct report *report) {
    if (!runtime->server->takeover)
        return true;
    struct record_stream *stream = &runtime->server->takeover->stream;
    record_send(stream, RECORD_PREPARED, TEXT(""), IO_NO_DESCRIPTOR);
    while (record_receive(stream) && stream->kind != RECORD_GO_AHEAD)
        continue;
    return check_stream(stream, report);
}

static void claim_listeners(struct runtime *runtime, struct handover *handover) {
    for (struct passed_listener *passed = handover->listeners; passed; passed = passed->next) {
        if (!passed->listener->is_in_service)
            continue;
        mutex_lock(&runtime->listeners.lock);
        passed->listener->is_borrowed = passed->is_borrowed;
        mutex_unlock(&runtime->listeners.lock);
        record_send(&handover->stream, RECORD_TAKEN, passed->listener->name, IO_NO_DESCRIPTOR);
    }
}

void takeover_finish(struct edge_server *server, struct runtime *runtime,
                     const struct report *report) {
    struct handover *handover = server->takeover;
    if (!handover)
        return;
    server->takeover = NULL;
    bool has_started = report->status == EDGE_OK;
    if (has_started)
        claim_listeners(runtime, handover);
    record_send(&handover->stream, has_started ? RECORD_STARTED : RECORD_FAILED,
                text_of(report->first.message), IO_NO_DESCRIPTOR);
    handover_free(handover, &server->draft->memory, runtime);
}
