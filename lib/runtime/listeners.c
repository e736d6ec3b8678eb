/* Opening and closing listening sockets. */
#include "runtime/listeners.h"

#include "io/error.h"

static bool refuse(struct report *report, const struct binding *binding, int error) {
    struct problem problem;
    problem_set(&problem, "can't listen on %s: %s", binding->name.data, io_error(error).text);
    report_error(report, error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM, binding->origin,
                 problem.message);
    return false;
}

static int open_listener(struct listeners *listeners, const struct binding *binding) {
    struct listener listener = {
        .endpoint = binding->endpoint,
        .sockets = memory_array(listeners->memory, listeners->sockets_each, sizeof(int)),
    };
    if (!listener.sockets)
        return -ENOMEM;
    struct io *io = listeners->io;
    int error =
        binding->udp
            ? io->backend->bind_datagrams(io, &listener.endpoint.address,
                                          binding->quic ? FRAGMENTS_FORBIDDEN : FRAGMENTS_ALLOWED,
                                          listener.sockets, listeners->sockets_each)
            : io->backend->listen(io, &listener.endpoint, binding->backlog, listener.sockets,
                                  listeners->sockets_each);
    if (error)
        memory_free(listeners->memory, listener.sockets);
    else
        listeners->items[listeners->count++] = listener;
    return error;
}

static int probe(struct io *io, const struct binding *binding) {
    return binding->udp ? io->backend->probe_datagrams(io, &binding->endpoint.address)
                        : io->backend->probe(io, &binding->endpoint);
}

bool listeners_open(struct listeners *listeners, const struct snapshot *snapshot,
                    struct report *report) {
    struct binding *const *bindings = snapshot->bindings.items;
    size_t count = snapshot->bindings.count;
    listeners->items = memory_array(listeners->memory, count, sizeof *listeners->items);
    if (!listeners->items)
        return refuse(report, bindings[0], -ENOMEM);
    /* All probes come first: our own wildcard socket would fail one for an address under it. */
    for (size_t i = 0; i < count; i++) {
        int error = probe(listeners->io, bindings[i]);
        if (error)
            return refuse(report, bindings[i], error);
    }
    for (size_t i = 0; i < count; i++) {
        int error = open_listener(listeners, bindings[i]);
        if (error)
            return refuse(report, bindings[i], error);
    }
    return true;
}

static const char *scheme_of(const struct binding *binding) {
    if (binding->relay)
        return binding->udp ? "udp" : "tcp";
    return binding->tls ? "https" : "http";
}

void listeners_announce(const struct listeners *listeners, const struct snapshot *snapshot,
                        const struct log *log) {
    for (size_t i = 0; i < listeners->count; i++) {
        char storage[ENDPOINT_TEXT_SIZE];
        struct buffer name = buffer_over(storage, sizeof storage);
        endpoint_write(&listeners->items[i].endpoint, &name);
        log_write(log, EDGE_LOG_INFO, "listening on %s://%.*s%s",
                  scheme_of(snapshot->bindings.items[i]), TEXT_ARGUMENTS(buffer_text(&name)),
                  snapshot->bindings.items[i]->quic ? " (QUIC)" : "");
    }
}

void listeners_close(struct listeners *listeners) {
    struct io *io = listeners->io;
    for (size_t i = 0; i < listeners->count; i++) {
        struct listener *listener = &listeners->items[i];
        for (size_t j = 0; j < listeners->sockets_each; j++)
            if (listener->sockets[j] != IO_NO_DESCRIPTOR)
                io->backend->close(io, listener->sockets[j], false);
        io->backend->unlisten(io, &listener->endpoint);
        memory_free(listeners->memory, listener->sockets);
    }
    memory_free(listeners->memory, listeners->items);
}
