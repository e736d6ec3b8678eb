/* The control socket's requests that the serving process answers: status, upstreams and purges. */
#pragma once

#include "posix/control.h"

#include <edge/edge.h>

/* The request's connection isn't used. */
struct control_answer steer(edge_server *server, const struct control_request *request,
                            struct pool *pool);
