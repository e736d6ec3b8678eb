/* What the two sides of a handover have in common. */
#include "server/handover/handover.h"

#include "io/error.h"
#include "io/passing.h"
#include "server/server.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000
};

static int adopt_socket(const edge_handover_options *given, edge_handover_options *own,
                        struct problem *problem) {
    if (!given || !options_resize(own, sizeof *own, given, problem) || own->reserved ||
        (uint64_t)own->descriptor > INT32_MAX || (uint64_t)own->timeout_ms > INT32_MAX) {
        problem_set(problem, "a handover takes EDGE_HANDOVER() with a `descriptor`");
        return IO_NO_DESCRIPTOR;
    }
    int socket = passing_adopt((int)own->descriptor);
    if (socket < 0)
        problem_set(problem, "a handover needs a Unix stream socket: %s", io_error(socket).text);
    return socket;
}

struct handover *handover_new(struct edge_server *server, const edge_handover_options *options,
                              int *status) {
    edge_handover_options own = {0};
    *status = EDGE_ERROR_INVALID;
    int socket = adopt_socket(options, &own, &server->error);
    if (socket < 0)
        return NULL;
    struct handover *handover = memory_zalloc(&server->draft->memory, sizeof *handover);
    if (!handover) {
        passing_close(socket);
        problem_out_of_memory(&server->error);
        *status = EDGE_ERROR_MEMORY;
        return NULL;
    }
    handover->timeout =
        (uint64_t)(own.timeout_ms ? own.timeout_ms : DEFAULT_TIMEOUT_MS) * MILLISECOND;
    handover->stream.socket = socket;
    handover->stream.descriptor = IO_NO_DESCRIPTOR;
    *status = EDGE_OK;
    return handover;
}

bool handover_add(struct handover *handover, struct runtime *runtime,
                  struct shared_listener *listener) {
    struct passed_listener *passed = memory_alloc(runtime->shared.memory, sizeof *passed);
    if (!passed) {
        shared_listener_drop(listener, runtime->workers.items[0]->loop.io);
        handover->stream.error = -ENOMEM;
        return false;
    }
    *passed = (struct passed_listener){.next = handover->listeners, .listener = listener};
    handover->listeners = passed;
    return true;
}

void handover_free(struct handover *handover, const struct memory *memory,
                   struct runtime *runtime) {
    if (!handover)
        return;
    for (struct passed_listener *passed; (passed = handover->listeners);) {
        handover->listeners = passed->next;
        shared_listener_drop(passed->listener, runtime->workers.items[0]->loop.io);
        memory_free(memory, passed);
    }
    passing_close(handover->stream.socket);
    record_stream_release(&handover->stream);
    memory_free(memory, handover);
}
