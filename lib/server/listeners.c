/* Finding, opening and closing listening sockets. */
#include "server/listeners.h"

#include "config/provider.h"
#include "io/error.h"
#include "io/system.h"
#include "sites/sites.h"

bool listeners_init(struct listeners *listeners, const struct memory *memory) {
    if (!mutex_init(&listeners->lock))
        return false;
    listeners->memory = memory;
    table_init(&listeners->by_name, memory, 0);
    list_init(&listeners->all);
    return true;
}

void listeners_release(struct listeners *listeners) {
    if (!listeners->memory)
        return;
    table_release(&listeners->by_name);
    mutex_destroy(&listeners->lock);
}

void listeners_close_all(struct listeners *listeners, struct io *io) {
    LIST_FOR_EACH_SAFE (link, &listeners->all)
        shared_listener_remove(CONTAINER_OF(link, struct shared_listener, link), io);
}

static bool refuse(struct report *report, const struct binding *binding, int error) {
    struct problem problem;
    problem_set(&problem, "can't listen on %s: %s", binding->name.data, io_error(error).text);
    report_error(report, error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM, binding->origin,
                 problem.message);
    return false;
}

/* The host's socket for a binding, or IO_NO_DESCRIPTOR. */
static int offered_socket(const struct snapshot *snapshot, const struct binding *binding) {
    FOR_EACH_CALL (call, &snapshot->draft->root, &socket_schema) {
        int descriptor = (int)((const edge_socket_options *)call->options)->descriptor;
        if (socket_is_bound_to(descriptor, &binding->endpoint, binding->udp))
            return descriptor;
    }
    return IO_NO_DESCRIPTOR;
}

/* The host's sockets for a binding, or NULL. */
static const edge_resource *provided_sockets(const struct snapshot *snapshot,
                                             const struct binding *binding) {
    const edge_resource *found =
        provider_find(snapshot->draft, EDGE_RESOURCE_LISTENER, binding->name.data);
    return found && found->descriptor_count > 0 && found->descriptor_count <= MOST_WORKERS ? found
                                                                                           : NULL;
}

static void warn_of_unused_offers(const struct snapshot *snapshot, struct report *report) {
    FOR_EACH_CALL (call, &snapshot->draft->root, &socket_schema) {
        const edge_socket_options *offer = call->options;
        bool is_used = false;
        for (size_t i = 0; i < snapshot->bindings.count && !is_used; i++)
            is_used =
                socket_is_bound_to((int)offer->descriptor, &snapshot->bindings.items[i]->endpoint,
                                   snapshot->bindings.items[i]->udp);
        struct problem problem;
        problem_set(&problem, "descriptor %d is not a socket with the address of any listener",
                    (int)offer->descriptor);
        if (!is_used)
            report_warning(report, offer->origin, problem.message);
    }
}

static bool overlaps(const struct shared_listener *listener, const struct binding *binding) {
    const struct address *ours = &listener->endpoint.address;
    const struct address *wanted = &binding->endpoint.address;
    return listener->udp == binding->udp && ours->family == wanted->family && ours->port &&
           ours->port == wanted->port &&
           (address_is_wildcard(ours) || address_is_wildcard(wanted) ||
            address_equal(ours, wanted));
}

/* Fails if another program has the address. An overlap with our own sockets can't be probed. */
static int probe(const struct listening *listening, const struct binding *binding) {
    LIST_FOR_EACH (link, &listening->listeners->all)
        if (overlaps(CONTAINER_OF(link, struct shared_listener, link), binding))
            return 0;
    struct io *io = listening->io;
    if (offered_socket(listening->snapshot, binding) != IO_NO_DESCRIPTOR ||
        provided_sockets(listening->snapshot, binding))
        return 0;
    return binding->udp ? io->backend->probe_datagrams(io, &binding->endpoint.address)
                        : io->backend->probe(io, &binding->endpoint);
}

static struct shared_listener *shared_listener_new(struct listeners *listeners,
                                                   const struct binding *binding,
                                                   size_t socket_count) {
    struct text path = text_of(binding->endpoint.path);
    size_t room = binding->name.length + path.length + 1;
    struct shared_listener *listener =
        memory_zalloc(listeners->memory, sizeof *listener + socket_count * sizeof(int) + room);
    if (!listener)
        return NULL;
    struct buffer texts = buffer_over((char *)(listener->sockets + socket_count), room);
    buffer_append(&texts, binding->name);
    listener->name = buffer_text(&texts);
    buffer_append(&texts, path);
    listener->endpoint = (struct endpoint){binding->endpoint.address,
                                           path.data ? texts.data + binding->name.length : NULL};
    listener->owner = listeners;
    listener->udp = binding->udp;
    listener->socket_count = socket_count;
    return listener;
}

static int open_sockets(struct shared_listener *listener, const struct binding *binding,
                        struct io *io, int offered) {
    struct endpoint *endpoint = &listener->endpoint;
    enum fragmentation fragmentation = binding->quic ? FRAGMENTS_FORBIDDEN : FRAGMENTS_ALLOWED;
    listener->is_adopted = offered != IO_NO_DESCRIPTOR;
    if (listener->is_adopted) {
        listener->sockets[0] =
            socket_adopt(offered, &endpoint->address, binding->udp, fragmentation);
        return MIN(listener->sockets[0], 0);
    }
    return binding->udp ? io->backend->bind_datagrams(io, &endpoint->address, fragmentation,
                                                      listener->sockets, listener->socket_count)
                        : io->backend->listen(io, endpoint, binding->backlog, listener->sockets,
                                              listener->socket_count);
}

static int borrow_sockets(struct shared_listener *listener, const struct binding *binding,
                          struct io *io, const int *sockets) {
    listener->is_borrowed = true;
    for (size_t i = 0; i < listener->socket_count; i++) {
        int copy = socket_is_bound_to(sockets[i], &binding->endpoint, binding->udp)
                       ? socket_duplicate(sockets[i])
                       : -ENOTSOCK;
        if (copy < 0) {
            listener->socket_count = i;
            shared_listener_close(listener, io);
            return copy;
        }
        listener->sockets[i] = copy;
    }
    listener->endpoint.address.port = io->backend->local_address(io, sockets[0]).port;
    return 0;
}

static bool add_listener(struct listeners *listeners, struct shared_listener *listener) {
    if (!table_put(&listeners->by_name, listener->name, listener))
        return false;
    list_append(&listeners->all, &listener->link);
    listener->holders = 1;
    return true;
}

struct shared_listener *listeners_add_named(struct listeners *listeners, struct text name,
                                            size_t socket_count) {
    struct text address = name;
    struct binding binding = {.name = name, .udp = text_ends_with(name, TEXT(" (UDP)"))};
    char storage[ENDPOINT_TEXT_SIZE];
    if (!address_parse(text_split(&address, ' '), &binding.endpoint.address)) {
        struct buffer path = buffer_over(storage, sizeof storage);
        buffer_append(&path, text_skip(name, TEXT("unix:").length));
        binding.endpoint = (struct endpoint){{.family = ADDRESS_UNIX}, buffer_string(&path)};
    }
    struct shared_listener *listener = table_find(&listeners->by_name, name)
                                           ? NULL
                                           : shared_listener_new(listeners, &binding, socket_count);
    if (!listener || !add_listener(listeners, listener)) {
        memory_free(listeners->memory, listener);
        return NULL;
    }
    listener->is_borrowed = true;
    return listener;
}

bool listeners_note_bound(struct listeners *listeners, struct text name) {
    return table_find(&listeners->by_name, name) || listeners_add_named(listeners, name, 0);
}

struct shared_listener *listeners_hold(struct listeners *listeners, struct text name) {
    mutex_lock(&listeners->lock);
    struct shared_listener *listener = table_find(&listeners->by_name, name);
    if (listener)
        listener->holders++;
    mutex_unlock(&listeners->lock);
    return listener;
}

static int open_listener(const struct listening *listening, const struct binding *binding,
                         struct shared_listener **held) {
    struct listeners *listeners = listening->listeners;
    int offered = offered_socket(listening->snapshot, binding);
    const edge_resource *provided = provided_sockets(listening->snapshot, binding);
    bool is_grouped = offered == IO_NO_DESCRIPTOR &&
                      (!listening->io->backend->has_system_sockets || system_has_socket_groups());
    size_t count = provided     ? (size_t)provided->descriptor_count
                   : is_grouped ? listening->sockets_each
                                : 1;
    struct shared_listener *listener = shared_listener_new(listeners, binding, count);
    if (!listener)
        return -ENOMEM;
    int error = provided ? borrow_sockets(listener, binding, listening->io, provided->descriptors)
                         : open_sockets(listener, binding, listening->io, offered);
    if (!error && !add_listener(listeners, listener)) {
        shared_listener_close(listener, listening->io);
        error = -ENOMEM;
    }
    if (error)
        memory_free(listeners->memory, listener);
    *held = error ? NULL : listener;
    return error;
}

/* After an error, `index` says which binding failed. */
static int hold_all(const struct listening *listening, struct shared_listener **held,
                    size_t *index) {
    struct binding *const *bindings = listening->snapshot->bindings.items;
    size_t count = listening->snapshot->bindings.count;
    int error = 0;
    /* All probes come first, so that a new wildcard listener hides no other program's socket. */
    for (*index = 0; *index < count; ++*index) {
        held[*index] = table_find(&listening->listeners->by_name, bindings[*index]->name);
        if (held[*index])
            held[*index]->holders++;
        else if ((error = probe(listening, bindings[*index])) != 0)
            return error;
    }
    /* Windows lets nothing be bound under an exclusive wildcard, so narrower addresses go first. */
    for (*index = 0; *index < count && !system_has_socket_groups(); ++*index)
        if (!held[*index] && !address_is_wildcard(&bindings[*index]->endpoint.address) &&
            (error = open_listener(listening, bindings[*index], &held[*index])) != 0)
            return error;
    for (*index = 0; *index < count; ++*index) {
        if (!held[*index] &&
            (error = open_listener(listening, bindings[*index], &held[*index])) != 0)
            return error;
        held[*index]->position = *index;
    }
    return 0;
}

bool listeners_hold_all(const struct listening *listening, struct shared_listener **held) {
    size_t failed;
    mutex_lock(&listening->listeners->lock);
    int error = hold_all(listening, held, &failed);
    mutex_unlock(&listening->listeners->lock);
    if (error)
        return refuse(listening->report, listening->snapshot->bindings.items[failed], error);
    warn_of_unused_offers(listening->snapshot, listening->report);
    return true;
}
