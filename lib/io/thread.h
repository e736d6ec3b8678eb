/* Threads and locks. The storage is opaque so that no other folder sees a system header. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct mutex {
    uint64_t storage[8];
};

struct condition {
    uint64_t storage[8];
};

struct thread {
    uint64_t storage[2];
    void (*run)(void *user);
    void *user;
};

MUST_USE bool mutex_init(struct mutex *mutex);
void mutex_destroy(struct mutex *mutex);
void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

MUST_USE bool condition_init(struct condition *condition);
void condition_destroy(struct condition *condition);
void condition_wait(struct condition *condition, struct mutex *mutex);
/* Gives up after `duration`, which is in nanoseconds. */
void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t duration);
void condition_wake_one(struct condition *condition);
void condition_wake_all(struct condition *condition);

/* Returns zero or a negated errno. The thread blocks all signals, so no host handler runs on it. */
MUST_USE int thread_start(struct thread *thread, void (*run)(void *user), void *user);
void thread_join(struct thread *thread);
void thread_yield(void);
/* Only for our own threads, where no signal interrupts. The duration is in nanoseconds. */
void thread_sleep(uint64_t duration);
/* A number that no other living thread has. Never zero. */
uintptr_t thread_identity(void);
/* Has the calling thread give way to the workers, where the system can do that for one thread. */
void thread_lower_priority(void);

/* Runs a function on the host's thread, keeping from the host any SIGPIPE that it causes. */
void thread_run_without_sigpipe(void (*run)(void *user), void *user);

/* The cores that this process may use. It reads files, and so isn't for a worker. */
size_t thread_core_count(void);
