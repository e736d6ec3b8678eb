/* A whole server on the in-memory network, and an upstream that checks what it is sent. */
#pragma once

#include "fuzz.h"

#include "../tests/unit/runtime/fixture.h"

enum {
    MOST_UPSTREAMS = 16
};

struct rig {
    struct fixture fixture;
    struct text
        answers; /* Each part goes to the next upstream connection that has sent something. */
    struct peer upstreams[MOST_UPSTREAMS];

    size_t upstream_count;
};

/* It has files, a guarded location, rewrites, a host's handler and WebSocket, and a proxy. */
void rig_begin(struct rig *rig, struct text answers);
/* Lets the server and the upstream answer each other. */
void rig_settle(struct rig *rig);
/* Sends a client's bytes, lets every timeout pass, and keeps the server's in `client->received`. */
void rig_converse(struct rig *rig, struct peer *client, struct text bytes, size_t step);
/* Insists that the upstream got whole, well-formed requests of ours, and none for what is guarded.
 */
void rig_end(struct rig *rig);
