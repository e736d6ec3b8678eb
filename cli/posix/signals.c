/* The handlers, and the wait for them. */
#include "posix/signals.h"

#include "pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* A second stop cuts the requests short, and a third adds nothing. */
    MOST_STOPS = 2,
    /* What shells add to a signal's number. */
    SIGNALLED_STATUS = 128,
    RETRY_MS = 100
};

static const int caught[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD};

/* These are globals because a signal handler has no other way to reach them. */
static edge_server *_Atomic signalled_server;
static _Atomic int signalled_stop_pipe = -1;
static _Atomic int wake_pipe[2];
static _Atomic bool pending[REQUEST_INPUT];
static _Atomic pid_t forwarded_to;
static _Atomic unsigned stop_signals;
static _Atomic unsigned stops_passed_on;

/* A failure does no harm, since a full pipe has a byte to read already. */
static void write_byte(int descriptor) {
    ssize_t ignored = write(descriptor, "", 1);
    (void)ignored;
}

static void note(enum request request) {
    atomic_store(&pending[request], true);
    write_byte(wake_pipe[1]);
}

void signals_raise_stops_to(unsigned count) {
    unsigned passed = atomic_load(&stops_passed_on);
    while (passed < count && passed < MOST_STOPS) {
        if (!atomic_compare_exchange_strong(&stops_passed_on, &passed, passed + 1))
            continue;
        passed++;
        if (signalled_stop_pipe >= 0)
            write_byte(signalled_stop_pipe);
        else /* NOLINTNEXTLINE(bugprone-signal-handler, cert-sig30-c): it is made for this. */
            edge_stop(atomic_load(&signalled_server));
    }
    note(REQUEST_STOP);
}

bool signals_have_stopped(void) {
    return atomic_load(&stops_passed_on) > 0;
}

void signals_forward_to(pid_t process) {
    atomic_store(&forwarded_to, process);
}

static void on_signal(int number) {
    int saved = errno;
    pid_t other = atomic_load(&forwarded_to);
    if (other && number != SIGCHLD)
        kill(other, number);
    if (number == SIGHUP)
        note(REQUEST_RELOAD);
    else if (number == SIGUSR1)
        note(REQUEST_REOPEN);
    else if (number == SIGUSR2)
        note(REQUEST_UPGRADE);
    else if (number == SIGCHLD)
        note(REQUEST_REAP);
    else
        signals_raise_stops_to(atomic_fetch_add(&stop_signals, 1) + 1);
    errno = saved;
}

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void change_mask(int how) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    pthread_sigmask(how, &set, NULL);
}

void signals_hold(void) {
    change_mask(SIG_BLOCK);
    /* The log may be a pipe whose reader has gone. */
    set_handler(SIGPIPE, SIG_IGN);
    /* If SIGCHLD was inherited as ignored, a child's exit status would be lost. */
    set_handler(SIGCHLD, SIG_DFL);
}

int signals_catch(edge_server *server, int stop_pipe) {
    int ends[2];
    if (pipe(ends) != 0)
        return errno;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        wake_pipe[i] = ends[i];
    }
    atomic_store(&signalled_server, server);
    signalled_stop_pipe = stop_pipe;
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        set_handler(caught[i], on_signal);
    change_mask(SIG_UNBLOCK);
    return 0;
}

int signals_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return error;
}

void signals_forget_server(void) {
    atomic_store(&signalled_server, NULL);
}

enum request signals_wait(int descriptor, int timeout_ms) {
    for (bool has_input = false;;) {
        for (enum request request = 0; request < REQUEST_INPUT; request++)
            if (atomic_exchange(&pending[request], false))
                return request;
        if (has_input)
            return REQUEST_INPUT;
        struct pollfd watched[] = {{.fd = wake_pipe[0], .events = POLLIN},
                                   {.fd = descriptor, .events = POLLIN}};
        int ready = poll(watched, COUNT_OF(watched), timeout_ms);
        if (ready == 0)
            return REQUEST_NONE;
        if (ready < 0 && errno != EINTR)
            poll(NULL, 0, RETRY_MS);
        for (char byte; watched[0].revents && read(wake_pipe[0], &byte, 1) == 1;)
            continue;
        has_input = watched[1].revents != 0;
    }
}

int signals_die_of(int number) {
    /* A core dump of this process would be useless, and could replace the child's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    set_handler(number, SIG_DFL);
    raise(number);
    /* A container's first process can't be ended by its own signal. */
    return SIGNALLED_STATUS + number;
}
