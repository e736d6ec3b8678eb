/*
 * The control socket, beside the pid file. It speaks HTTP/1.1, one request to a connection, with
 * every argument in the query. Only its owner and root can connect.
 */
#pragma once

#include "pool.h"

/* Call it with the pid file's lock held. Returns a descriptor, or a negated errno value. */
int control_listen(const char *pid_path);
void control_remove(const char *pid_path);
/* Returns a descriptor, or a negated errno value. */
int control_connect(const char *pid_path);

struct control_request {
    int connection; /* Negative if there is nobody to answer. */
    const char *method;
    const char *target;
    bool wants_text; /* In place of JSON. */
};

struct control_answer {
    int status;
    const char *text;
    bool is_json; /* Otherwise `text` is a message for people. */
};

/* Takes the next request. If it is false, there was none, or it has been refused. */
bool control_receive(int listener, struct pool *pool, struct control_request *request);
/* Also closes the connection. */
void control_send_answer(const struct control_request *request, struct control_answer answer);

enum control_outcome {
    CONTROL_SUCCEEDED,
    CONTROL_FAILED,
    CONTROL_NO_SOCKET,
};

/* Asks for "reload" or "upgrade", waits for it, and prints what the server has to say. */
enum control_outcome control_request_change(const char *pid_path, const char *change);
