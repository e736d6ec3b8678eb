/* Threads, locks and signal masks on pthreads. */
#include "io/posix/posix.h"

#include "base/duration.h"
#include "io/thread.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* musl's default of 128 KiB is too small for a handshake; the pages cost nothing until used. */
#define STACK_SIZE (1 * MIB)

static_assert(sizeof(pthread_mutex_t) <= sizeof(struct mutex), "a mutex must fit");
static_assert(sizeof(pthread_cond_t) <= sizeof(struct condition), "a condition must fit");
static_assert(sizeof(pthread_t) <= sizeof(((struct thread *)0)->storage), "a thread must fit");

bool mutex_init(struct mutex *mutex) {
    return pthread_mutex_init((void *)mutex, NULL) == 0;
}

void mutex_destroy(struct mutex *mutex) {
    pthread_mutex_destroy((void *)mutex);
}

void mutex_lock(struct mutex *mutex) {
    pthread_mutex_lock((void *)mutex);
}

void mutex_unlock(struct mutex *mutex) {
    pthread_mutex_unlock((void *)mutex);
}

#ifdef __APPLE__

/* macOS can't give a condition a clock, but has a wait that no change of the date affects. */
bool condition_init(struct condition *condition) {
    return pthread_cond_init((void *)condition, NULL) == 0;
}

void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t duration) {
    struct timespec time = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    pthread_cond_timedwait_relative_np((void *)condition, (void *)mutex, &time);
}

#else

bool condition_init(struct condition *condition) {
    pthread_condattr_t attributes;
    if (pthread_condattr_init(&attributes) != 0)
        return false;
    bool made = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0 &&
                pthread_cond_init((void *)condition, &attributes) == 0;
    pthread_condattr_destroy(&attributes);
    return made;
}

void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t duration) {
    struct timespec end = {0};
    clock_gettime(CLOCK_MONOTONIC, &end);
    duration += (uint64_t)end.tv_nsec;
    end.tv_sec += (time_t)(duration / SECOND);
    end.tv_nsec = (long)(duration % SECOND);
    pthread_cond_timedwait((void *)condition, (void *)mutex, &end);
}

#endif

void condition_destroy(struct condition *condition) {
    pthread_cond_destroy((void *)condition);
}

void condition_wait(struct condition *condition, struct mutex *mutex) {
    pthread_cond_wait((void *)condition, (void *)mutex);
}

void condition_wake_one(struct condition *condition) {
    pthread_cond_signal((void *)condition);
}

void condition_wake_all(struct condition *condition) {
    pthread_cond_broadcast((void *)condition);
}

static void *thread_main(void *argument) {
    struct thread *thread = argument;
    thread->run(thread->user);
    return NULL;
}

int thread_start(struct thread *thread, void (*run)(void *user), void *user) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return -error;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    thread->run = run;
    thread->user = user;

    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    error = pthread_create((void *)thread->storage, &attributes, thread_main, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

void thread_join(struct thread *thread) {
    pthread_t handle;
    memcpy(&handle, thread->storage, sizeof handle);
    pthread_join(handle, NULL);
}

void thread_lower_priority(void) {
#if defined(__linux__)
    /* At this priority a thread still gets about a tenth of a core that a worker keeps busy. */
    enum {
        NICENESS = 10
    };
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS);
#endif
}

void thread_sleep(uint64_t duration) {
    struct timespec time = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    nanosleep(&time, NULL);
}

void thread_yield(void) {
    sched_yield();
}

uintptr_t thread_identity(void) {
    /* Each thread has an errno of its own. */
    return (uintptr_t)&errno;
}

static bool sigpipe_is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
}

void thread_run_without_sigpipe(void (*run)(void *user), void *user) {
    sigset_t only_sigpipe;
    sigset_t previous;
    sigemptyset(&only_sigpipe);
    sigaddset(&only_sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only_sigpipe, &previous);
    bool was_the_hosts = sigismember(&previous, SIGPIPE) == 1 && sigpipe_is_pending();

    run(user);

    int consumed;
    if (!was_the_hosts && sigpipe_is_pending())
        sigwait(&only_sigpipe, &consumed);
    if (sigismember(&previous, SIGPIPE) != 1)
        pthread_sigmask(SIG_UNBLOCK, &only_sigpipe, NULL);
}
