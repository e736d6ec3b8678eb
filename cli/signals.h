/* Turning signals into requests for the main thread. */
#pragma once

#include <edge/edge.h>

enum request {
    REQUEST_STOP,
    REQUEST_REOPEN,
    REQUEST_RELOAD,
    REQUEST_KINDS
};

/* A signal to stop goes straight to the server, whatever the main thread is busy with. */
void signals_catch(edge_server *server);
/* Before the server is freed. */
void signals_forget_server(void);
/* Signals of one kind that come before it returns make one request. */
enum request signals_wait(void);
