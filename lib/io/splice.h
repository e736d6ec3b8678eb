/* Moving bytes between two sockets without copying them into the process. */
#pragma once

#include "io/io.h"

/* A pipe holds one packet's fragment for each page of its size, however small they are. */
enum {
    SPLICE_PIPE_BYTES = 512 << 10
};

/* One serves a whole worker, since it is left empty after each use. Zeroed, it isn't open yet. */
struct splice_pipe {
    int ends[2];
    bool is_open;
};

/* As a read does; -EOPNOTSUPP where the system has no way to. */
MUST_USE ptrdiff_t splice_in(struct splice_pipe *pipe, int socket, size_t most);
/* As a write does. */
MUST_USE ptrdiff_t splice_out(struct splice_pipe *pipe, int socket, size_t count);
/* Takes out all that the second socket didn't. */
MUST_USE bool splice_take_back(struct splice_pipe *pipe, char *bytes, size_t count);
/* Drops whatever it holds. It opens again when next used. */
/* How much the socket has room to send, or zero if that isn't known. */
size_t splice_room(int socket);
void splice_close(struct splice_pipe *pipe);
