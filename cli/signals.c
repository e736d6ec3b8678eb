/* The handlers, and the wait for them. */
#include "signals.h"

#include "reader/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

static const int caught[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1};

/* A signal handler has no other way to them. */
static edge_server *_Atomic signalled_server;
static _Atomic bool pending[REQUEST_KINDS];

static void on_signal(int number) {
    int saved = errno;
    enum request request = number == SIGHUP    ? REQUEST_RELOAD
                           : number == SIGUSR1 ? REQUEST_REOPEN
                                               : REQUEST_STOP;
    atomic_store(&pending[request], true);
    /* NOLINTBEGIN(bugprone-signal-handler, cert-sig30-c): both are made for this. */
    if (request == REQUEST_STOP)
        edge_stop(atomic_load(&signalled_server));
    if (request == REQUEST_REOPEN)
        edge_reopen_logs(atomic_load(&signalled_server));
    /* NOLINTEND(bugprone-signal-handler, cert-sig30-c) */
    errno = saved;
}

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static sigset_t caught_set(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    return set;
}

void signals_catch(edge_server *server) {
    atomic_store(&signalled_server, server);
    /* The log may be a pipe whose reader has gone. */
    set_handler(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        set_handler(caught[i], on_signal);
    sigset_t set = caught_set();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void signals_forget_server(void) {
    atomic_store(&signalled_server, NULL);
}

static enum request take_request(void) {
    enum request request = 0;
    while (request < REQUEST_KINDS && !atomic_exchange(&pending[request], false))
        request++;
    return request;
}

enum request signals_wait(void) {
    sigset_t set = caught_set();
    sigset_t usual;
    /* Blocked, none can come between the look and the wait. The library's threads take none. */
    pthread_sigmask(SIG_BLOCK, &set, &usual);
    enum request request;
    while ((request = take_request()) == REQUEST_KINDS)
        sigsuspend(&usual);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return request;
}
