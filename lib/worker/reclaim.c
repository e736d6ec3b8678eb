/* Notices that a worker's load has fallen, and frees what was kept for the higher load. */
#include "worker/worker.h"

#include "io/heap.h"

/* The load must stay low for this long, so that a server with steady traffic keeps its spares. */
#define CALM SECOND

enum {
    /* A smaller fall leaves too little memory to be worth a wake-up. */
    SMALLEST_FALL = 16,
    /* Trimming the heap gets at most one part in this many of the worker's time. */
    TRIM_REST = 100
};

static size_t load_of(const struct worker *worker) {
    const _Atomic uint64_t *values = worker->loop.counters.values;
    uint64_t requests = atomic_load_explicit(&values[COUNTER_READING], memory_order_relaxed) +
                        atomic_load_explicit(&values[COUNTER_SERVING], memory_order_relaxed);
    return worker->connection_count + (size_t)requests;
}

static bool has_fallen(size_t peak, size_t load) {
    return peak - load >= MAX(SMALLEST_FALL, peak / 4);
}

void reclaim_now(struct worker *worker) {
    struct loop *loop = &worker->loop;
    timer_cancel(&loop->timers, &worker->reclaim.timer);
    worker->reclaim.peak = worker->reclaim.recent_peak;
    spares_release(&worker->h1_requests, loop->memory);
    spares_release(&worker->h2_requests, loop->memory);
    recycler_empty(&loop->recycler);
    pages_release(&loop->pages);
    buffer_release(&loop->scratch);
    buffer_release(&loop->records);
}

static void after_calm(struct timer *timer) {
    struct worker *worker = CONTAINER_OF(timer, struct worker, reclaim.timer);
    if (!has_fallen(worker->reclaim.peak, worker->reclaim.recent_peak))
        return;
    reclaim_now(worker);
    LIST_FOR_EACH (link, &worker->listeners)
        if (listener_at(link)->ops->reclaim)
            listener_at(link)->ops->reclaim(listener_at(link));
    if (!worker->lease || worker->lease->snapshot->root.settings.server->trim_heap != EDGE_ON)
        return;
    uint64_t start = worker->loop.now;
    heap_trim();
    loop_update_time(&worker->loop);
    worker->reclaim.rests_until = start + (worker->loop.now - start) * TRIM_REST;
}

void reclaim_note_load(struct worker *worker) {
    struct reclaim *reclaim = &worker->reclaim;
    size_t load = load_of(worker);
    reclaim->peak = MAX(reclaim->peak, load);
    reclaim->recent_peak = MAX(reclaim->recent_peak, load);
    if (reclaim->timer.holder || !has_fallen(reclaim->peak, load))
        return;
    reclaim->recent_peak = load;
    reclaim->timer.expire = after_calm;
    timer_set(&worker->loop.timers, &reclaim->timer,
              MAX(worker->loop.now + CALM, reclaim->rests_until));
}
