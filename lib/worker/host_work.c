/* The queue of the host's work for the first worker. No callback is made under its lock. */
#include "worker/host_work.h"

#include "worker/worker.h"

enum {
    TAKEN_PER_TURN = 256
};

static struct text id_key(const int64_t *id) {
    return text_of_bytes(id, sizeof *id);
}

bool host_work_queue_init(struct host_work_queue *queue, const struct memory *memory) {
    list_init(&queue->all);
    list_init(&queue->pending);
    table_init(&queue->by_id, memory, 0);
    return mutex_init(&queue->lock);
}

void host_work_queue_release(struct host_work_queue *queue) {
    host_work_end_all(queue);
    table_release(&queue->by_id);
    mutex_destroy(&queue->lock);
}

static void make_pending(struct host_work_queue *queue, struct host_work *work) {
    if (!link_is_listed(&work->pending_link))
        list_append(&queue->pending, &work->pending_link);
    queue->has_pending = true;
}

static int add_locked(struct host_work_queue *queue, struct host_work *work) {
    if (queue->is_closed)
        return EDGE_ERROR_CLOSED;
    if (queue->counts[work->kind->slot] == work->kind->most)
        return EDGE_ERROR_FULL;
    work->queue = queue;
    work->id = ++queue->last_id;
    if (!table_put(&queue->by_id, id_key(&work->id), work))
        return EDGE_ERROR_MEMORY;
    queue->counts[work->kind->slot]++;
    list_append(&queue->all, &work->link);
    make_pending(queue, work);
    return EDGE_OK;
}

int host_work_add(struct host_work_queue *queue, struct host_work *work, int64_t *id) {
    mutex_lock(&queue->lock);
    int status = add_locked(queue, work);
    if (id)
        *id = status == EDGE_OK ? work->id : 0;
    mutex_unlock(&queue->lock);
    return status;
}

int host_work_cancel(struct host_work_queue *queue, int64_t id) {
    mutex_lock(&queue->lock);
    struct host_work *work = table_find(&queue->by_id, id_key(&id));
    if (work) {
        work->is_cancelled = true;
        make_pending(queue, work);
    }
    mutex_unlock(&queue->lock);
    return work ? EDGE_OK : EDGE_ERROR_CLOSED;
}

void host_work_finish(struct host_work *work, int result) {
    struct host_work_queue *queue = work->queue;
    mutex_lock(&queue->lock);
    table_remove(&queue->by_id, id_key(&work->id));
    queue->counts[work->kind->slot]--;
    link_remove(&work->link);
    link_remove(&work->pending_link);
    mutex_unlock(&queue->lock);
    work->kind->end(work, result);
}

static struct host_work *take_pending(struct host_work_queue *queue) {
    mutex_lock(&queue->lock);
    struct link *link = list_pop(&queue->pending);
    queue->has_pending = !list_is_empty(&queue->pending);
    mutex_unlock(&queue->lock);
    return link ? CONTAINER_OF(link, struct host_work, pending_link) : NULL;
}

void host_work_take(struct host_work_queue *queue, struct worker *worker) {
    if (!queue->has_pending)
        return;
    loop_update_time(&worker->loop);
    struct host_work *work;
    for (int i = 0; i < TAKEN_PER_TURN && (work = take_pending(queue)); i++) {
        if (work->is_cancelled) {
            host_work_finish(work, EDGE_ERROR_CLOSED);
        } else {
            work->worker = worker;
            work->kind->start(work);
        }
    }
    if (queue->has_pending)
        worker->loop.io->backend->wake(worker->loop.io);
}

/* The queue is closed for as long as this finds work, so a callback can't keep the stop going. */
static struct host_work *close_on_first(struct host_work_queue *queue) {
    mutex_lock(&queue->lock);
    queue->is_closed = !list_is_empty(&queue->all);
    struct host_work *first =
        queue->is_closed ? CONTAINER_OF(queue->all.next, struct host_work, link) : NULL;
    mutex_unlock(&queue->lock);
    return first;
}

void host_work_end_all(struct host_work_queue *queue) {
    for (struct host_work *work; (work = close_on_first(queue));)
        host_work_finish(work, EDGE_ERROR_CLOSED);
}
