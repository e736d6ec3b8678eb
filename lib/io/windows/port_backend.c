/*
 * Readiness through an I/O completion port. Each watch has a poll request pending with AFD, the
 * driver behind Winsock, as select() would make one. A request completes once, so it is made again
 * before the next wait, which makes events level-triggered. Idle sockets cost a wait nothing.
 */
#include "io/windows/win32.h"

#include "base/list.h"
#include "io/backends.h"
#include "io/error.h"
#include "io/system.h"

#include <assert.h>
#include <mswsock.h>
#include <stdatomic.h>
#include <winternl.h>

/* The driver's interface, which no header of the system's declares. */
enum {
    IOCTL_AFD_POLL = 0x12024,
    AFD_RECEIVE = 0x001,
    AFD_SEND = 0x004,
    AFD_DISCONNECT = 0x008,
    AFD_ABORT = 0x010,
    AFD_LOCAL_CLOSE = 0x020,
    AFD_ACCEPT = 0x080,
    AFD_CONNECT_FAIL = 0x100,

    AFD_FAILED = AFD_ABORT | AFD_LOCAL_CLOSE | AFD_CONNECT_FAIL,
    AFD_READABLE = AFD_RECEIVE | AFD_DISCONNECT | AFD_ACCEPT | AFD_FAILED,
    AFD_WRITABLE = AFD_SEND | AFD_FAILED
};

struct afd_poll {
    int64_t timeout;
    ULONG count;
    ULONG is_exclusive;
    HANDLE socket;
    ULONG events;
    NTSTATUS status;
};

enum {
    /* Cancelling searches all the requests on one handle of the driver, so each gets only a few. */
    REQUESTS_PER_GROUP = 32,
    COMPLETIONS_PER_WAIT = 256,
    /* How soon to try again when a request can't be made for lack of memory. */
    RETRY_MS = 10
};

/* The kernel writes to a request until it completes, which may be after its watch has gone. */
struct request {
    OVERLAPPED overlapped; /* Its first two members are the kernel's IO_STATUS_BLOCK. */
    struct afd_poll poll;
    HANDLE driver;
    struct io_watch *watch; /* NULL once it has been cancelled. */
    unsigned events;
    struct request *next_spare;
};

struct request_group {
    struct request_group *next;
    struct request requests[REQUESTS_PER_GROUP];
};

/* A watch that wants events either has a request or is listed as needing one. */
struct watch_state {
    struct link unarmed;
    struct request *request;
    SOCKET base; /* The system's own socket, under any layered provider. Zero until known. */
};

static_assert(sizeof(struct watch_state) <= sizeof(((struct io_watch *)0)->backend),
              "the state must fit a watch");

struct port_io {
    struct io io;
    const struct memory *memory;
    HANDLE port;
    struct link unarmed;
    struct request_group *groups;
    struct request *spares;
    size_t pending;
    atomic_bool is_woken;
};

static struct port_io *port_of(struct io *io) {
    return CONTAINER_OF(io, struct port_io, io);
}

static struct watch_state *state_of(struct io_watch *watch) {
    return (struct watch_state *)(void *)watch->backend;
}

static HANDLE open_driver(HANDLE port) {
    UNICODE_STRING name;
    RtlInitUnicodeString(&name, L"\\Device\\Afd\\libedge");
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes, .ObjectName = &name};
    IO_STATUS_BLOCK outcome;
    HANDLE driver;
    if (NtCreateFile(&driver, SYNCHRONIZE, &attributes, &outcome, NULL, 0,
                     FILE_SHARE_READ | FILE_SHARE_WRITE, FILE_OPEN, 0, NULL, 0) < 0)
        return NULL;
    if (CreateIoCompletionPort(driver, port, 0, 0))
        return driver;
    CloseHandle(driver);
    return NULL;
}

static void keep_spare(struct port_io *self, struct request *request) {
    request->next_spare = self->spares;
    self->spares = request;
}

static bool add_group(struct port_io *self) {
    struct request_group *group = memory_zalloc(self->memory, sizeof *group);
    HANDLE driver = group ? open_driver(self->port) : NULL;
    if (!driver) {
        memory_free(self->memory, group);
        return false;
    }
    for (size_t i = 0; i < REQUESTS_PER_GROUP; i++) {
        group->requests[i].driver = driver;
        keep_spare(self, &group->requests[i]);
    }
    group->next = self->groups;
    self->groups = group;
    return true;
}

static SOCKET base_of(SOCKET socket) {
    /* Some layered providers answer only the second question. */
    static const DWORD questions[] = {SIO_BASE_HANDLE, SIO_BSP_HANDLE_POLL};
    SOCKET base;
    DWORD length;
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if (WSAIoctl(socket, questions[i], NULL, 0, &base, sizeof base, &length, NULL, NULL) == 0)
            return base;
    return socket;
}

/* Returns zero or a negated errno value. */
static int arm(struct port_io *self, struct io_watch *watch) {
    struct watch_state *state = state_of(watch);
    if (!self->spares && !add_group(self))
        return -ENOMEM;
    if (!state->base)
        state->base = base_of((SOCKET)watch->descriptor);
    struct request *request = self->spares;
    request->overlapped = (OVERLAPPED){.Internal = STATUS_PENDING};
    request->poll = (struct afd_poll){.timeout = INT64_MAX,
                                      .count = 1,
                                      .socket = handle_of((int)state->base),
                                      .events = (watch->wanted & IO_READABLE ? AFD_READABLE : 0) |
                                                (watch->wanted & IO_WRITABLE ? AFD_WRITABLE : 0)};
    NTSTATUS status = NtDeviceIoControlFile(
        request->driver, NULL, NULL, request, (void *)&request->overlapped, IOCTL_AFD_POLL,
        &request->poll, sizeof request->poll, &request->poll, sizeof request->poll);
    if (status < 0)
        return win32_error_of(RtlNtStatusToDosError(status));
    self->spares = request->next_spare;
    self->pending++;
    request->watch = watch;
    request->events = watch->wanted;
    state->request = request;
    link_remove(&state->unarmed);
    return 0;
}

/* False if some watch has to be tried again. One that isn't on a socket is told of an error. */
static bool arm_all(struct port_io *self) {
    struct link failed;
    list_init(&failed);
    while (!list_is_empty(&self->unarmed)) {
        struct link *link = self->unarmed.next;
        struct io_watch *watch = CONTAINER_OF(link, struct io_watch, backend);
        int error = arm(self, watch);
        if (!error)
            continue;
        link_remove(link);
        list_append(&failed, link);
        if (!error_is_shortage(error))
            watch->ready(watch, watch->wanted);
    }
    for (struct link *link; (link = list_pop(&failed));)
        list_append(&self->unarmed, link);
    return list_is_empty(&self->unarmed);
}

static void port_watch(struct io *io, struct io_watch *watch, unsigned events) {
    struct watch_state *state = state_of(watch);
    struct request *request = state->request;
    watch->wanted = events;
    /* A request for more than is wanted can stay: what it reports is filtered. */
    if (request && events && !(events & ~request->events))
        return;
    if (request) {
        request->watch = NULL;
        CancelIoEx(request->driver, &request->overlapped);
    }
    state->request = NULL;
    link_remove(&state->unarmed);
    if (events)
        list_append(&port_of(io)->unarmed, &state->unarmed);
}

static unsigned events_of(const struct request *request) {
    NTSTATUS status = (NTSTATUS)request->overlapped.Internal;
    if (status < 0)
        return RtlNtStatusToDosError(status) == ERROR_OPERATION_ABORTED ? 0 : request->events;
    ULONG events = request->poll.count ? request->poll.events : 0;
    return (events & AFD_READABLE ? IO_READABLE : 0U) | (events & AFD_WRITABLE ? IO_WRITABLE : 0U);
}

static void complete(struct port_io *self, struct request *request) {
    struct io_watch *watch = request->watch;
    self->pending--;
    keep_spare(self, request);
    if (!watch)
        return;
    state_of(watch)->request = NULL;
    list_append(&self->unarmed, &state_of(watch)->unarmed);
    unsigned events = events_of(request) & watch->wanted;
    if (events)
        watch->ready(watch, events);
}

static bool collect(struct port_io *self, DWORD timeout_ms) {
    OVERLAPPED_ENTRY entries[COMPLETIONS_PER_WAIT];
    ULONG count = 0;
    if (!GetQueuedCompletionStatusEx(self->port, entries, COUNT_OF(entries), &count, timeout_ms,
                                     FALSE))
        return false;
    for (ULONG i = 0; i < count; i++) {
        if (entries[i].lpOverlapped)
            complete(self, CONTAINER_OF(entries[i].lpOverlapped, struct request, overlapped));
        else
            atomic_store(&self->is_woken, false);
    }
    return true;
}

static DWORD timeout_until(uint64_t deadline) {
    if (deadline == 0 || deadline == NEVER)
        return deadline ? INFINITE : 0;
    uint64_t delay = deadline - MIN(deadline, system_now(NULL));
    return (DWORD)MIN((delay + MILLISECOND - 1) / MILLISECOND, INFINITE - 1);
}

static void port_wait(struct io *io, uint64_t deadline) {
    struct port_io *self = port_of(io);
    DWORD longest = arm_all(self) ? INFINITE : RETRY_MS;
    DWORD timeout_ms = timeout_until(deadline);
    collect(self, MIN(timeout_ms, longest));
}

static void port_wake(struct io *io) {
    struct port_io *self = port_of(io);
    if (!atomic_exchange(&self->is_woken, true) &&
        !PostQueuedCompletionStatus(self->port, 0, 0, NULL))
        atomic_store(&self->is_woken, false);
}

static void port_destroy(struct io *io) {
    struct port_io *self = port_of(io);
    for (struct request_group *group = self->groups; group; group = group->next) {
        for (size_t i = 0; i < REQUESTS_PER_GROUP; i++)
            group->requests[i].watch = NULL;
        CancelIoEx(group->requests->driver, NULL);
    }
    while (self->pending && collect(self, INFINITE))
        continue;
    for (struct request_group *group; (group = self->groups);) {
        self->groups = group->next;
        CloseHandle(group->requests->driver);
        memory_free(self->memory, group);
    }
    if (self->port)
        CloseHandle(self->port);
    memory_free(self->memory, self);
}

static const struct io_backend port_backend = {
    .destroy = port_destroy,
    .watch = port_watch,
    .wait = port_wait,
    .wake = port_wake,
    SYSTEM_BACKEND_CALLS,
};

static struct io *port_create(void *user, const struct memory *memory) {
    (void)user;
    struct port_io *self = winsock_start() == 0 ? memory_zalloc(memory, sizeof *self) : NULL;
    if (!self)
        return NULL;
    self->io.backend = &port_backend;
    self->memory = memory;
    list_init(&self->unarmed);
    /* A host may poll from several threads in turn, and the port must hold none of them back. */
    self->port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, MAXLONG);
    if (self->port && add_group(self))
        return &self->io;
    port_destroy(&self->io);
    return NULL;
}

const struct io_factory system_factory = {.create = port_create};
