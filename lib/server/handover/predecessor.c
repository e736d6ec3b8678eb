/* edge_hand_over(): the older server's side of a handover. */
#include "server/handover/handover.h"

#include "base/cursor.h"
#include "frontend/frontend.h"
#include "io/error.h"
#include "io/passing.h"
#include "io/system.h"
#include "server/server.h"
#include "sites/sites.h"

struct giving {
    struct runtime *runtime;
    struct handover *handover;
    struct record_stream *stream;
    struct problem failure; /* What the successor has said of its own. */
};

static void note_taken(const struct giving *self, struct text name) {
    for (struct passed_listener *passed = self->handover->listeners; passed; passed = passed->next)
        passed->is_taken = passed->is_taken || text_equal(passed->listener->name, name);
}

static bool await(struct giving *self, enum record_kind kind) {
    struct record_stream *stream = self->stream;
    while (record_receive(stream) && stream->kind != kind) {
        if (stream->kind == RECORD_TAKEN)
            note_taken(self, stream->bytes);
        if (stream->kind == RECORD_FAILED)
            return problem_set(&self->failure, "%.*s", TEXT_ARGUMENTS(stream->bytes));
    }
    return !stream->error;
}

/* A stop may have closed the listener already. */
static void send_listener(const struct giving *self, struct text name) {
    struct shared_listener *listener = listeners_hold(&self->runtime->listeners, name);
    if (!listener || !handover_add(self->handover, self->runtime, listener))
        return;
    struct buffer out = buffer_over(self->stream->storage, sizeof self->stream->storage);
    buffer_append_byte(&out, (char)((listener->is_adopted ? LISTENER_ADOPTED : 0) |
                                    (listener->is_borrowed ? LISTENER_BORROWED : 0)));
    buffer_append_integer(&out, 2, listener->socket_count);
    buffer_append(&out, name);
    record_send(self->stream, RECORD_LISTENER, buffer_text(&out), IO_NO_DESCRIPTOR);
    for (size_t i = 0; i < listener->socket_count; i++)
        record_send(self->stream, RECORD_SOCKET, TEXT(""), listener->sockets[i]);
}

static void send_keys(const struct giving *self) {
    const struct shared *shared = &self->runtime->shared;
    struct buffer keys = buffer_over(self->stream->storage, sizeof self->stream->storage);
    if (shared->resumption && tls_resumption_export(shared->resumption, system_now(NULL), &keys))
        record_send(self->stream, RECORD_TICKET_KEYS, buffer_text(&keys), IO_NO_DESCRIPTOR);
    if (shared->quic_router)
        record_send(self->stream, RECORD_QUIC_KEY, quic_router_key(shared->quic_router),
                    IO_NO_DESCRIPTOR);
}

static void send_predecessors(const struct giving *self) {
    const struct succession *succession = &self->runtime->succession;
    for (size_t i = 0; i < succession->predecessor_count; i++) {
        const struct predecessor *predecessor = &succession->predecessors[i];
        if (system_peer_state(NULL, predecessor->link) != PEER_IS_OPEN)
            continue;
        record_send(self->stream, RECORD_LINK, TEXT(""), predecessor->link);
        record_send(self->stream, RECORD_DATAGRAMS, TEXT(""), predecessor->datagrams);
    }
}

static void send_all(const struct giving *self, int datagrams) {
    VECTOR_FOR_EACH (struct binding *const, binding, &self->runtime->snapshot->bindings)
        send_listener(self, (*binding)->name);
    send_keys(self);
    handover_send_overrides(self->runtime, self->stream);
    record_send(self->stream, RECORD_DATAGRAMS, TEXT(""), datagrams);
    send_predecessors(self);
    record_send(self->stream, RECORD_END, TEXT(""), IO_NO_DESCRIPTOR);
}

static void give_way(struct runtime *runtime, bool gives_way) {
    runtime->succession.has_successor = gives_way;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->give_way)
            module->give_way(runtime->modules.of[id], gives_way);
}

static bool converse(struct giving *self, int datagrams) {
    if (!await(self, RECORD_REQUEST))
        return false;
    send_all(self, datagrams);
    if (!await(self, RECORD_PREPARED))
        return false;
    if (atomic_load(&self->runtime->server->stop_requests))
        return problem_set(&self->failure, "the server is stopping");
    give_way(self->runtime, true);
    record_send(self->stream, RECORD_GO_AHEAD, TEXT(""), IO_NO_DESCRIPTOR);
    if (await(self, RECORD_STARTED))
        return true;
    give_way(self->runtime, false);
    return false;
}

static void begin_draining(const struct giving *self, int datagrams) {
    struct runtime *runtime = self->runtime;
    struct succession *succession = &runtime->succession;
    mutex_lock(&runtime->listeners.lock);
    for (struct passed_listener *passed = self->handover->listeners; passed; passed = passed->next)
        if (passed->is_taken)
            passed->listener->is_taken = passed->listener->is_borrowed = true;
    mutex_unlock(&runtime->listeners.lock);
    for (size_t i = 0; i < succession->predecessor_count; i++) {
        passing_close(succession->predecessors[i].link);
        succession->predecessors[i].link = IO_NO_DESCRIPTOR;
    }
    SWAP(int, succession->link.descriptor, self->stream->socket);
    succession->datagrams.descriptor = datagrams;
    succession->is_handed_over = true;
    workers_wake(&runtime->workers);
    log_write(&runtime->shared.log, EDGE_LOG_INFO,
              "a new server has taken over, and this one ends with its last connection");
}

static const char *describe_failure(const struct giving *self, struct error_text *storage) {
    int error = self->stream->error;
    *storage = io_error(error);
    return self->failure.message[0] ? self->failure.message
           : error == -EPIPE        ? "the new server ended before it had started"
           : error == -ETIMEDOUT    ? "the new server didn't start in time"
                                    : storage->text;
}

static int hand_over(struct runtime *runtime, struct handover *handover) {
    struct giving self = {runtime, handover, .stream = &handover->stream};
    int ends[2] = {IO_NO_DESCRIPTOR, IO_NO_DESCRIPTOR};
    self.stream->deadline = system_now(NULL) + handover->timeout;
    self.stream->error = passing_open_datagrams(ends);
    bool has_started = converse(&self, ends[1]);
    passing_close(ends[1]);
    if (has_started) {
        begin_draining(&self, ends[0]);
        return EDGE_OK;
    }
    passing_close(ends[0]);
    struct error_text storage;
    problem_set(&runtime->server->error, "can't hand over: %s", describe_failure(&self, &storage));
    return self.stream->error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM;
}

static int hand_over_alone(struct edge_server *server, const edge_handover_options *options) {
    struct runtime *runtime = server->runtime;
    server->error.message[0] = '\0';
    if (!runtime || !runtime->snapshot)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    if (server_is_stopping(server))
        return server_refuse(server, EDGE_ERROR_STATE, "can't hand over: the server is stopping");
    int status;
    struct handover *handover = handover_new(server, options, &status);
    if (handover)
        status = hand_over(runtime, handover);
    handover_free(handover, &server->draft->memory, runtime);
    return status;
}

int edge_hand_over(edge_server *server, const edge_handover_options *options) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (server_check_process(server) != EDGE_OK)
        return EDGE_ERROR_STATE;
    if (server_is_called_by_a_worker(server))
        return server_refuse(server, EDGE_ERROR_STATE, "a callback can't wait for a handover");
    server_enter(server);
    mutex_lock(&server->changing);
    int status = hand_over_alone(server, options);
    mutex_unlock(&server->changing);
    return server_leave(server, status);
}
