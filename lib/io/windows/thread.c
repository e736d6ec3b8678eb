/* Threads and locks on Win32. */
#include "io/windows/win32.h"

#include "io/thread.h"

#include <assert.h>
#include <process.h>

/* The host's default may be too small for a handshake; the pages cost nothing until used. */
#define STACK_SIZE (1 * MIB)

static_assert(sizeof(SRWLOCK) <= sizeof(struct mutex), "a mutex must fit");
static_assert(sizeof(CONDITION_VARIABLE) <= sizeof(struct condition), "a condition must fit");

static DWORD milliseconds_of(uint64_t duration) {
    return (DWORD)MIN(duration / MILLISECOND + (duration % MILLISECOND != 0), INFINITE - 1);
}

bool mutex_init(struct mutex *mutex) {
    InitializeSRWLock((void *)mutex);
    return true;
}

void mutex_destroy(struct mutex *mutex) {
    (void)mutex;
}

void mutex_lock(struct mutex *mutex) {
    AcquireSRWLockExclusive((void *)mutex);
}

void mutex_unlock(struct mutex *mutex) {
    ReleaseSRWLockExclusive((void *)mutex);
}

bool condition_init(struct condition *condition) {
    InitializeConditionVariable((void *)condition);
    return true;
}

void condition_destroy(struct condition *condition) {
    (void)condition;
}

void condition_wait(struct condition *condition, struct mutex *mutex) {
    SleepConditionVariableSRW((void *)condition, (void *)mutex, INFINITE, 0);
}

void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t duration) {
    SleepConditionVariableSRW((void *)condition, (void *)mutex, milliseconds_of(duration), 0);
}

void condition_wake_one(struct condition *condition) {
    WakeConditionVariable((void *)condition);
}

void condition_wake_all(struct condition *condition) {
    WakeAllConditionVariable((void *)condition);
}

static unsigned WINAPI thread_main(void *argument) {
    struct thread *thread = argument;
    thread->run(thread->user);
    return 0;
}

int thread_start(struct thread *thread, void (*run)(void *user), void *user) {
    thread->run = run;
    thread->user = user;
    thread->storage[0] = _beginthreadex(NULL, STACK_SIZE, thread_main, thread,
                                        STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->storage[0] ? 0 : -errno;
}

void thread_join(struct thread *thread) {
    HANDLE handle = handle_of((int)thread->storage[0]);
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
}

void thread_lower_priority(void) {
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

void thread_sleep(uint64_t duration) {
    Sleep(milliseconds_of(duration));
}

void thread_yield(void) {
    SwitchToThread();
}

uintptr_t thread_identity(void) {
    return GetCurrentThreadId();
}

/* Windows has no such signal. */
void thread_run_without_sigpipe(void (*run)(void *user), void *user) {
    run(user);
}

size_t thread_core_count(void) {
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    size_t count = 0;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all))
        for (; allowed; allowed >>= 1)
            count += allowed & 1;
    /* The mask is empty for a process that spans several groups of processors. */
    return count ? count : MAX(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}
