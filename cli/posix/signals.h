/* Turning signals into requests for the main thread. */
#pragma once

#include <edge/edge.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

enum request {
    REQUEST_STOP,
    REQUEST_REOPEN,
    REQUEST_RELOAD,
    REQUEST_UPGRADE,
    REQUEST_REAP,  /* A child process has ended. */
    REQUEST_INPUT, /* Not a signal: the watched descriptor is readable. */
    REQUEST_NONE   /* The time is up. */
};

/* Blocks the signals until signals_catch(), across a fork too. */
void signals_hold(void);
/*
 * The handler passes a stop on at once, whatever the main thread is busy with: to `server`, or if
 * that is NULL as a byte to `stop_pipe`. Returns zero or an errno value.
 */
int signals_catch(edge_server *server, int stop_pipe);
/* As pthread_create(), for a thread on which no handler runs. */
int signals_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
/* Call this before the server is freed. */
void signals_forget_server(void);

/*
 * Acts as if at least this many signals to stop had come. Counts aren't added up, since Ctrl-C and
 * systemd signal the parent and its child together. Safe from any thread.
 */
void signals_raise_stops_to(unsigned count);

bool signals_have_stopped(void);
/* From now on this process gets every signal but SIGCHLD too. Zero ends that. Safe from any thread.
 */
void signals_forward_to(pid_t process);

/* Several signals of one kind may make one request. Either argument may be negative, for none. */
enum request signals_wait(int descriptor, int timeout_ms);

/* Ends this process by the signal that ended its child. Returns an exit status if that fails. */
int signals_die_of(int number);
