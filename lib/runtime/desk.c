/* Handing errands over. */
#include "runtime/desk.h"

bool desk_init(struct desk *desk, void *owner, struct io *io) {
    *desk = (struct desk){.owner = owner, .io = io};
    if (!mutex_init(&desk->lock))
        return false;
    if (condition_init(&desk->done))
        return true;
    mutex_destroy(&desk->lock);
    return false;
}

void desk_release(struct desk *desk) {
    condition_destroy(&desk->done);
    mutex_destroy(&desk->lock);
}

bool desk_enter(struct desk *desk) {
    if (atomic_load(&desk->occupant))
        return false;
    mutex_lock(&desk->lock);
    uintptr_t nobody = 0;
    bool entered = atomic_compare_exchange_strong(&desk->occupant, &nobody, thread_identity());
    mutex_unlock(&desk->lock);
    return entered;
}

static void run_errand(struct desk *desk) {
    if (!atomic_load(&desk->has_errand))
        return;
    desk->errand(desk->owner, desk->argument);
    atomic_store(&desk->has_errand, false);
    condition_wake_all(&desk->done);
}

void desk_serve(struct desk *desk) {
    if (!atomic_load(&desk->has_errand))
        return;
    mutex_lock(&desk->lock);
    run_errand(desk);
    mutex_unlock(&desk->lock);
}

void desk_leave(struct desk *desk) {
    mutex_lock(&desk->lock);
    run_errand(desk);
    atomic_store(&desk->occupant, 0);
    mutex_unlock(&desk->lock);
}

void desk_send(struct desk *desk, errand *run, const void *argument) {
    mutex_lock(&desk->lock);
    desk->errand = run;
    desk->argument = argument;
    atomic_store(&desk->has_errand, true);
    if (!atomic_load(&desk->occupant))
        run_errand(desk);
    /* Even after that, since a host's loop has to hear of what the errand scheduled. */
    desk->io->backend->wake(desk->io);
    mutex_unlock(&desk->lock);
}

void desk_await(struct desk *desk) {
    mutex_lock(&desk->lock);
    while (atomic_load(&desk->has_errand))
        condition_wait(&desk->done, &desk->lock);
    mutex_unlock(&desk->lock);
}
