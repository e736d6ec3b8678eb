/* Preparing a worker's new lease and listeners, and swapping them in. */
#include "server/change.h"

#include "frontend/frontend.h"
#include "l4/relay.h"

struct staged_listener {
    struct worker_listener *fresh; /* NULL if the worker gets none for this binding. */
    struct worker_listener *kept;  /* The present listener, if it can stay. */
};

struct staged {
    struct lease *lease;
    size_t count;
    struct staged_listener listeners[]; /* By binding. */
};

static bool is_in_change(const struct worker_change *change, const struct shared_listener *shared) {
    return shared && shared->position < change->snapshot->bindings.count &&
           change->listeners[shared->position] == shared;
}

static bool is_involved(const struct worker *worker, const struct worker_change *change) {
    if (worker->is_awake || worker->index < change->workers)
        return true;
    for (size_t i = 0; i < change->snapshot->bindings.count; i++)
        if (listener_share(change->listeners[i], change->snapshot->bindings.items[i], worker->index,
                           change->workers))
            return true;
    return false;
}

static void find_kept_listeners(struct worker *worker, const struct worker_change *change) {
    LIST_FOR_EACH (link, &worker->listeners) {
        struct worker_listener *listener = listener_at(link);
        if (listener->draining || !is_in_change(change, listener->shared))
            continue;
        size_t position = listener->shared->position;
        if (listener_suits(listener, change->snapshot->bindings.items[position]))
            worker->staged->listeners[position].kept = listener;
    }
}

static const struct listener_ops *ops_for(const struct binding *binding) {
    if (HAS_MODULE_RELAYS && binding->relay)
        return binding->udp ? &udp_relay_ops : &tcp_relay_ops;
    return binding->quic ? &quic_listener_ops : &http_listener_ops;
}

static bool stage_listeners(struct worker *worker, const struct worker_change *change) {
    find_kept_listeners(worker, change);
    for (size_t i = 0; i < worker->staged->count; i++) {
        struct staged_listener *staged = &worker->staged->listeners[i];
        const struct binding *binding = change->snapshot->bindings.items[i];
        struct listener_options options = {ops_for(binding), worker->staged->lease,
                                           binding,          change->listeners[i],
                                           change->workers,  staged->kept != NULL};
        /* Even a worker with no socket gets a listener, since others hand datagrams off to it. */
        if (!staged->kept && worker->index >= change->workers &&
            !listener_share(options.shared, binding, worker->index, change->workers))
            continue;
        staged->fresh = listener_new(worker, &options);
        if (!staged->fresh)
            return false;
    }
    return true;
}

static enum readiness stage(struct worker *worker, const struct worker_change *change) {
    if (worker->draining)
        return UNREADY_FOR_STOPPING;
    if (!is_involved(worker, change))
        return READY;
    size_t count = change->snapshot->bindings.count;
    struct staged *staged = worker->staged =
        memory_zalloc(worker->loop.memory, sizeof *staged + count * sizeof *staged->listeners);
    if (!staged)
        return UNREADY_FOR_MEMORY;
    staged->count = count;
    loop_update_time(&worker->loop);
    /* The lookups that the lease starts may fail before the change is committed. */
    worker->loop.log = worker->shared->log;
    struct group_services upstreams = {&worker->loop, &worker->pools, worker->shared->health,
                                       worker->shared->overrides, worker->index == 0};
    staged->lease = lease_new(&upstreams, change->snapshot, worker->lease);
    if (!staged->lease || !stage_listeners(worker, change))
        return UNREADY_FOR_MEMORY;
    return worker->is_awake ? READY : READY_ONCE_AWAKE;
}

void change_prepare(void *owner, const void *argument) {
    struct worker *worker = owner;
    const struct preparation *preparation = argument;
    preparation->outcomes[worker->index] = stage(worker, preparation->change);
}

void change_abandon(void *owner, const void *argument) {
    (void)argument;
    struct worker *worker = owner;
    struct staged *staged = worker->staged;
    if (!staged)
        return;
    for (size_t i = 0; i < staged->count; i++)
        listener_free(staged->listeners[i].fresh);
    if (staged->lease)
        block_release(&staged->lease->block);
    memory_free(worker->loop.memory, staged);
    worker->staged = NULL;
}

static void swap_listeners(struct worker *worker, const struct worker_change *change) {
    struct staged *staged = worker->staged;
    LIST_FOR_EACH (link, &worker->listeners) {
        struct worker_listener *listener = listener_at(link);
        bool stays = is_in_change(change, listener->shared);
        if (!stays || staged->listeners[listener->shared->position].kept != listener)
            listener_drain(listener, stays);
    }
    for (struct staged_listener *item = staged->listeners; item < staged->listeners + staged->count;
         item++) {
        if (item->kept) {
            listener_update(item->kept, item->fresh);
        } else if (item->fresh) {
            listener_start(item->fresh);
            item->fresh = NULL;
        }
    }
    worker->may_have_unused_listeners = true;
}

static void take_settings(struct worker *worker, const struct worker_change *change) {
    const struct shared *shared = worker->shared;
    const struct snapshot *snapshot = change->snapshot;
    worker->is_configured = worker->index < change->workers;
    worker->configured_count = change->workers;
    worker->capacity = change->capacity;
    worker->pools.budget.limit = change->capacity.upstream_sockets;
    worker->tls_acceptor.resumption = shared->resumption;
    /* Whoever reloads may just have replaced the files too. */
    file_cache_reset(&worker->file_cache,
                     (struct file_cache_limits){snapshot->file_cache_entries,
                                                change->capacity.cached_descriptors,
                                                snapshot->file_cache_inactive_ms});
}

void change_commit(void *owner, const void *argument) {
    struct worker *worker = owner;
    if (!worker->staged)
        return;
    handoff_close(worker);
    take_settings(worker, argument);
    swap_listeners(worker, argument);
    handoff_open(worker);
    struct lease *old = worker->lease;
    SWAP(struct lease *, worker->lease, worker->staged->lease);
    if (HAS_UPSTREAMS)
        groups_start_checks(worker->lease->groups, old ? old->groups : NULL,
                            old ? &old->block : NULL);
    /* The staged lease and listeners now hold the old configuration, so free them. */
    change_abandon(worker, argument);
}
