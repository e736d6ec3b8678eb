/* Turning signals into requests for the main thread. */
#pragma once

#include <edge/edge.h>

enum request {
    REQUEST_STOP,
    REQUEST_REOPEN,
    REQUEST_RELOAD,
    REQUEST_REAP, /* A child process has ended. */
    REQUEST_INPUT /* Not a signal: the watched descriptor is readable. */
};

/* Blocks the signals until signals_catch(), across a fork too. */
void signals_hold(void);
/*
 * The handler passes a stop on at once, whatever the main thread is busy with: to `server`, or if
 * that is NULL as a byte to `stop_pipe`. Returns zero or an errno value.
 */
int signals_catch(edge_server *server, int stop_pipe);
/* Call this before the server is freed. */
void signals_forget_server(void);

/*
 * Acts as if at least this many signals to stop had come. Counts aren't added up, since Ctrl-C and
 * systemd signal the parent and its child together. Safe from any thread.
 */
void signals_raise_stops_to(unsigned count);

/* Several signals of one kind may make one request. `descriptor` may be negative. */
enum request signals_wait(int descriptor);

/* Ends this process by the signal that ended its child. Returns an exit status if that fails. */
int signals_die_of(int number);
