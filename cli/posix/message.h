/* Messages between the root parent and the serving process, on a Unix stream socket. */
#pragma once

#include "bundle.h"

#include <edge/edge.h>

/* A message has the form of a resource, and may have any EDGE_RESOURCE_* kind or one of these. */
enum {
    /* The data that a command needs, which is sent before the command. */
    MESSAGE_ERROR = 100, /* A line for the error log, as the name. */
    MESSAGE_ARGUMENT,    /* The command's text or descriptor of that name. */

    /* Commands. */
    MESSAGE_START,
    MESSAGE_RELOAD,
    MESSAGE_RENEW, /* Reads the certificates of the config that serves again. */
    MESSAGE_REOPEN,
    MESSAGE_LOG,       /* Only writes the errors. */
    MESSAGE_HAND_OVER, /* To the successor at the argument "link". */
    /* With "method", "target" and perhaps "text". The answer starts with an HTTP status, and
     * is MESSAGE_DONE if the rest is JSON.
     */
    MESSAGE_STEER,
    MESSAGE_REFUSE, /* Replaces a start or a reload whose config has errors. */

    /* Answers to commands, with text for the operator. The parent reads nothing else. */
    MESSAGE_DONE,
    MESSAGE_FAILED,
};

enum {
    LONGEST_ANSWER = 16 * 1024 * 1024
};

/* Reads up to the stream's end, an error, or LONGEST_ANSWER. A NUL follows. `length` may be NULL.
 */
char *receive_rest(int socket, struct pool *pool, size_t *length);

/* False if the other process has gone. */
bool send_bytes(int socket, const void *bytes, size_t length);
bool message_send(int socket, const edge_resource *message);
/* For a message that has only a name and some text. Either may be NULL. */
bool message_send_text(int socket, int kind, const char *name, const char *text);
bool message_send_answer(int socket, bool succeeded, const char *text);

/*
 * The caller closes the descriptors. A descriptor that was lost to this process's limit is -1. A
 * NUL follows the bytes. Returns NULL if the other process has gone.
 */
edge_resource *message_receive(int socket, struct pool *pool);
/* Trusts nothing that it reads. Returns the answer's kind, or zero if there is no valid answer. */
int message_receive_answer(int socket, struct pool *pool, const char **text);

/* Waits for the next command. NULL if the parent has gone. */
struct bundle *bundle_receive(int socket);
/* Closes the bundle's descriptors and wipes its bytes. */
void bundle_free(struct bundle *bundle);
