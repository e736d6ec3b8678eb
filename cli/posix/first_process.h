/*
 * A container ends with its first process, so that process stays after an upgrade. It passes its
 * signals on to the newest server, and ends as that does. The servers tell it their news through a
 * pipe, which each hands to the next.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The pipe's writing end for the next server, or -1 if no first process needs one. */
int first_process_pipe(void);
/* For a process that an upgrade has started. `descriptor` may be negative. */
void first_process_inherit(int descriptor);

/* Until this is called, the process's outcome isn't the service's, since the old server goes on. */
void first_process_note_takeover(void);
/* For the child that serves under a root parent, which must have no say in where signals go. */
void first_process_leave(void);

/* Call this once `successor` serves. */
void first_process_follow(pid_t successor);
/*
 * Call this last, with what run_server() has returned. In the first process after an upgrade it
 * waits for every later server, and returns the newest's outcome instead.
 */
int first_process_finish(int status);
