/* Blocking HTTPS requests for the ACME thread, on a loop that nothing else uses. */
#pragma once

#include "http/message.h"
#include "io/dns.h"
#include "loop/loop.h"
#include "proto/tls/tls.h"

#include <edge/upstream.h>

struct fetcher {
    struct loop *loop;
    struct tls_context *tls;
    const edge_resolver_options *resolver;
    uint64_t deadline;               /* Covers all requests and pauses. */
    const _Atomic bool *interrupted; /* Whoever sets it wakes the loop. */
    struct problem *problem;         /* Receives the reason when a call fails. */
};

struct fetch {
    struct text method;
    struct text url;
    struct text jose; /* The body, or absent. */

    struct response response;
    struct text body;
};

/* The response's texts come from the arena. */
MUST_USE bool fetcher_fetch(struct fetcher *fetcher, struct fetch *fetch, struct arena *arena);
/* Sleeps, but fails at once if the deadline would pass meanwhile. */
MUST_USE bool fetcher_pause(struct fetcher *fetcher, uint64_t duration);
/* Waits for one event, or until that time. It fails at the deadline, and when interrupted. */
MUST_USE bool fetcher_turn(struct fetcher *fetcher, uint64_t until);
/* `host` is a name or an IP address. */
MUST_USE bool fetcher_resolve(struct fetcher *fetcher, const char *host, struct dns_answer *answer);
