/*
 * The socket beside the pid file, by which `-s reload` hears how a reload went. Connecting is the
 * request, so the server reads nothing from it. Only its owner and root can connect.
 */
#pragma once

#include <stdbool.h>

/* Call it with the pid file's lock held. Returns a descriptor, or a negated errno value. */
int control_listen(const char *pid_path);
void control_remove(const char *pid_path);
/* Returns the connection, or a negative number if there is none after all. */
int control_accept(int listener);
/* Sends the outcome, and closes the connection. */
void control_answer(int connection, bool succeeded, const char *text);

enum control_outcome {
    CONTROL_SUCCEEDED,
    CONTROL_FAILED,
    CONTROL_NO_SOCKET,
};

/* Asks for a reload, waits for it, and prints what the server has to say. */
enum control_outcome control_request_reload(const char *pid_path);
