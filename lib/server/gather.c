/* Opening all that a configuration names, for a server in a less privileged process. */
#include "config/provider.h"
#include "io/appender.h"
#include "io/deputy.h"
#include "io/file.h"
#include "io/temp_file.h"
#include "server/server.h"
#include "sites/sites.h"

struct gathering {
    struct file_reader reader;
    struct resource_sink sink;
    struct edge_server *server;
    const edge_gather_options *options;
    struct account account;
    struct report report;
    struct snapshot *snapshot;
};

static void give_descriptors(const struct gathering *self, int kind, const char *name,
                             const int *descriptors, size_t count) {
    self->options->on_resource(self->options->user,
                               EDGE_OPTIONS(edge_resource, .name = name, .kind = kind,
                                            .descriptors = descriptors,
                                            .descriptor_count = (int64_t)count));
}

static void give_file(struct file_reader *reader, const char *name, struct text contents) {
    const edge_gather_options *options = CONTAINER_OF(reader, struct gathering, reader)->options;
    options->on_resource(options->user,
                         EDGE_OPTIONS(edge_resource, .name = name, .kind = EDGE_RESOURCE_FILE,
                                      .bytes = contents.data, .length = (int64_t)contents.length));
}

static int read_and_give(struct file_reader *reader, const char *path, struct buffer *contents) {
    const struct gathering *self = CONTAINER_OF(reader, struct gathering, reader);
    int error = deputy_read_file(&self->account, path, contents);
    if (!error)
        give_file(reader, path, buffer_text(contents));
    return error;
}

static void give_descriptor(struct resource_sink *sink, int kind, const char *name,
                            int descriptor) {
    give_descriptors(CONTAINER_OF(sink, struct gathering, sink), kind, name, &descriptor, 1);
}

static bool gather_from_modules(struct gathering *self) {
    VECTOR_FOR_EACH (const char *const, folder, &self->snapshot->temp_folders)
        temp_folder_prepare(*folder, self->account.user ? &self->account : NULL);
    return modules_hand_over(self->snapshot, &self->account, &self->sink, &self->report);
}

static bool bind_listeners(struct gathering *self, const struct listening *listening,
                           struct shared_listener **held) {
    for (const char *const *name = self->options->bound; name && *name; name++)
        if (!listeners_note_bound(listening->listeners, text_of(*name)))
            return report_failure(&self->report, "start", -ENOMEM);
    if (!listeners_hold_all(listening, held))
        return false;
    for (size_t i = 0; i < self->snapshot->bindings.count; i++) {
        give_descriptors(self, EDGE_RESOURCE_LISTENER, self->snapshot->bindings.items[i]->name.data,
                         held[i]->sockets, held[i]->is_adopted ? 0 : held[i]->socket_count);
        held[i]->is_borrowed = true;
    }
    return true;
}

static bool gather_listeners(struct gathering *self) {
    const struct memory *memory = &self->server->draft->memory;
    const struct io_factory *factory = &self->server->io_factory;
    struct listeners listeners = {0};
    struct listening listening = {&listeners, factory->create(factory->user, memory),
                                  self->snapshot, runtime_workers_for(self->snapshot),
                                  &self->report};
    struct shared_listener **held =
        memory_array(memory, self->snapshot->bindings.count, sizeof(void *));
    bool is_ready = listening.io && held && listeners_init(&listeners, memory);
    bool bound = is_ready ? bind_listeners(self, &listening, held)
                          : report_failure(&self->report, "start", -ENOMEM);
    if (is_ready)
        listeners_close_all(&listeners, listening.io);
    listeners_release(&listeners);
    memory_free(memory, held);
    if (listening.io)
        listening.io->backend->destroy(listening.io);
    return bound;
}

static int gather(struct edge_server *server, const edge_gather_options *options) {
    struct draft *draft = server->draft;
    if (atomic_load(&draft->frozen))
        return server_refuse(server, EDGE_ERROR_STATE,
                             "nothing can be gathered for a running server");
    server_enter(server);
    struct gathering self = {.reader = {read_and_give, give_file},
                             .sink.take = give_descriptor,
                             .server = server,
                             .options = options,
                             .account = {(uint32_t)options->user_id, (uint32_t)options->group_id},
                             .report = {.sink = options->report, .user = options->user}};
    draft->file_reader = &self.reader;
    self.snapshot = snapshot_compile(draft, &self.report);
    draft->file_reader = NULL;
    if (self.snapshot && gather_from_modules(&self))
        gather_listeners(&self);
    snapshot_release(self.snapshot);
    server->error = self.report.first;
    return server_leave(server, self.report.status);
}

int edge_set_provider(edge_server *server, const edge_provider_options *options) {
    int status = EDGE_ERROR_INVALID;
    const edge_provider_options *accepted =
        server ? draft_accept(server->draft, &provider_schema, options, &status) : NULL;
    if (!accepted)
        return status;
    server->draft->provider = accepted;
    return EDGE_OK;
}

static bool copy_options(edge_gather_options *own, const edge_gather_options *given) {
    struct problem problem;
    return options_resize(own, sizeof *own, given, &problem) && !own->reserved &&
           (uint64_t)own->user_id < UINT32_MAX && (uint64_t)own->group_id < UINT32_MAX;
}

int edge_gather(edge_server *server, const edge_gather_options *options) {
    edge_gather_options own;
    if (!server)
        return EDGE_ERROR_INVALID;
    if (options && copy_options(&own, options) && own.on_resource)
        return gather(server, &own);
    problem_set(&server->error, "edge_gather: it takes EDGE_GATHER() with `on_resource`");
    return EDGE_ERROR_INVALID;
}

int edge_log_open(const char *path, const edge_gather_options *options) {
    edge_gather_options own = {0};
    if (!path || (options && !copy_options(&own, options))) {
        errno = EINVAL;
        return EDGE_ERROR_INVALID;
    }
    struct account account = {(uint32_t)own.user_id, (uint32_t)own.group_id};
    int descriptor = appender_open_descriptor(path, &account);
    if (descriptor >= 0)
        return descriptor;
    errno = -descriptor;
    return EDGE_ERROR_SYSTEM;
}
