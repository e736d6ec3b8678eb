/*
 * How -s reaches a server on Windows, which has no signals. The pid file names the process, and the
 * process has a named pipe that only its own user and administrators can open. A request is the
 * action's name. An answer is "+" or "-", and then a text to print.
 */
#pragma once

#include "windows/win32.h"

/* Returns whether the action succeeded. It may set `*text`, for the asker to print. */
typedef bool control_action(void *user, const char *action, struct pool *pool, const char **text);

struct control {
    control_action *act; /* Called on the control's own thread. */
    void *user;
    HANDLE pid_file;
    HANDLE pipe;
    HANDLE closing; /* An event that ends the thread. */
    HANDLE call_has_ended;
    HANDLE thread;
};

/* These two return zero or an errno value, which is EBUSY if another server has the file. */

/* Makes the pid file, empty. It can't be written by others, and it goes when the process does. */
int control_claim(struct control *control, const char *pid_path);
/* Starts to take requests, and then writes the process's ID in the file. */
int control_open(struct control *control);
/* Waits for any request under way. It is safe on a zeroed control. */
void control_close(struct control *control);
