/* One request of the host's to another server. */
#pragma once

#include "http/https_url.h"
#include "loop/offload.h"
#include "upstream/selection.h"
#include "upstream/transaction.h"
#include "worker/worker.h"

/* A TLS context, which fetches with the same certificates share. */
struct fetch_trust {
    struct job job; /* Reading the system's CAs waits for the disk, and parsing them takes long. */
    struct link link;
    struct link waiters; /* Of struct host_fetch. */
    size_t users;
    uint64_t expires;
    bool is_loading;
    struct upstream_tls tls; /* After the load, it has a context or else there is a `problem`. */
    struct problem problem;
    size_t length;
    char pems[]; /* The trusted CAs, the certificate and the key, each with a NUL. */
};

struct host_fetch {
    struct host_work work;
    struct arena arena; /* Has the request, and the response's head. */
    edge_fetch_options options;
    struct https_url url;
    bool is_secure;
    struct text pems; /* As in struct fetch_trust. */
    struct text request_body;

    struct task task;
    struct timer deadline;
    bool has_timed_out;
    struct lease *lease;
    struct fetch_trust *trust;
    struct link waiting;
    struct selection selection;
    bool is_dynamic;
    struct transaction transaction;
    size_t bytes_sent;

    edge_fetch_response response;
    struct buffer body;
    struct problem problem;
};

/* The functions of its struct host_work_kind. */
void fetch_start(struct host_work *work);
void fetch_end(struct host_work *work, int result);
void fetch_free(struct host_fetch *fetch);

/* Sets `trust`. If that is still loading, the fetch's task is scheduled once it has finished. */
MUST_USE bool fetch_acquire_trust(struct host_fetch *fetch);
void fetch_release_trust(struct host_fetch *fetch);
