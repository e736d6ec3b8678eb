/* A queue of jobs, and the threads that empty it. */
#include "loop/offload.h"

#include <stdatomic.h>

struct offload {
    const struct memory *memory;
    struct mutex lock;
    struct condition has_work;
    struct link queue;
    size_t waiting;
    size_t idle_threads;
    size_t thread_count;
    size_t most_threads;
    bool closing;
    struct thread threads[MOST_OFFLOAD_THREADS];
};

struct offload *offload_new(const struct memory *memory, size_t most_threads) {
    struct offload *offload = memory_zalloc(memory, sizeof *offload);
    if (!offload)
        return NULL;
    offload->memory = memory;
    offload->most_threads = MIN(most_threads, MOST_OFFLOAD_THREADS);
    list_init(&offload->queue);
    if (mutex_init(&offload->lock)) {
        if (condition_init(&offload->has_work))
            return offload;
        mutex_destroy(&offload->lock);
    }
    memory_free(memory, offload);
    return NULL;
}

void offload_free(struct offload *offload) {
    if (!offload)
        return;
    mutex_lock(&offload->lock);
    offload->closing = true;
    condition_wake_all(&offload->has_work);
    mutex_unlock(&offload->lock);
    for (size_t i = 0; i < offload->thread_count; i++)
        thread_join(&offload->threads[i]);
    condition_destroy(&offload->has_work);
    mutex_destroy(&offload->lock);
    memory_free(offload->memory, offload);
}

void offload_set_most_threads(struct offload *offload, size_t most_threads) {
    mutex_lock(&offload->lock);
    offload->most_threads = MIN(most_threads, MOST_OFFLOAD_THREADS);
    mutex_unlock(&offload->lock);
}

static struct job *wait_for_job(struct offload *offload) {
    mutex_lock(&offload->lock);
    offload->idle_threads++;
    while (list_is_empty(&offload->queue) && !offload->closing)
        condition_wait(&offload->has_work, &offload->lock);
    offload->idle_threads--;
    struct link *link = list_pop(&offload->queue);
    offload->waiting -= link != NULL;
    mutex_unlock(&offload->lock);
    return link ? CONTAINER_OF(link, struct job, task.link) : NULL;
}

static void serve(void *user) {
    for (struct job *job; (job = wait_for_job(user));) {
        if (!atomic_load(&job->abandoned))
            job->work(job);
        loop_post(job->loop, &job->task);
    }
}

static void finish(struct task *task) {
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->loop->jobs--;
    job->finish(job);
}

static bool ensure_thread(struct offload *offload) {
    if (offload->waiting >= offload->idle_threads &&
        offload->thread_count < offload->most_threads &&
        thread_start(&offload->threads[offload->thread_count], serve, offload) == 0)
        offload->thread_count++;
    return offload->thread_count > 0;
}

bool offload_submit(struct offload *offload, struct loop *loop, struct job *job,
                    size_t most_waiting) {
    job->task.run = finish;
    job->loop = loop;
    mutex_lock(&offload->lock);
    bool accepted = offload->waiting < most_waiting && ensure_thread(offload);
    if (accepted) {
        list_append(&offload->queue, &job->task.link);
        offload->waiting++;
        condition_wake_one(&offload->has_work);
    }
    mutex_unlock(&offload->lock);
    loop->jobs += accepted;
    return accepted;
}
