/*
 * A request that the server makes to one of its own locations. It has its parent's client, fields
 * and variables, and meets no guard, error page or filter.
 *
 * Run a subrequest with pipeline_advance() each time its task runs. Once that gives
 * PIPELINE_RESPONDING, `response` is final, and subrequest_pull() gives the body.
 */
#pragma once

#include "exchange/exchange.h"

struct subrequest_options {
    /*
     * Where it goes: to `path` and `query`, or to `target`, which is a raw path and query. With
     * neither, it stays in the parent's location, at the action that the parent has reached.
     */
    const struct template *path;
    struct text query;
    struct text target;

    struct text method; /* GET if absent. */
    /*
     * Fields that are added to the parent's, or NULL. The parent's conditions and ranges, and the
     * fields that frame its body, are left out.
     */
    const struct fields *fields;
    struct body *body;    /* May be NULL. It must last as long as the subrequest. */
    uint64_t body_length; /* May be LENGTH_UNKNOWN. */
};

/*
 * Makes a subrequest that runs on its parent's task, and borrows the parent's texts and those of
 * the options. Its `parent` is the outermost exchange, however deeply it is nested. NULL if memory
 * is out or the path is not valid.
 */
MUST_USE struct exchange *subrequest_new(struct exchange *parent,
                                         const struct subrequest_options *options);
/* At any point before the parent ends. It may be NULL. */
void subrequest_free(struct exchange *subrequest);

/* Writes an answered subrequest to its scope's access logs, if that scope asks for it. */
void subrequest_log(struct exchange *subrequest);

/* Pulls the response's body. A response that has none, as to a HEAD, gives an empty one. */
MUST_USE enum body_status subrequest_pull(struct exchange *subrequest, struct demand demand,
                                          struct slice *slice);

/*
 * A subrequest with its own task and its own copy of every text, which can outlive its parent. It
 * is its own `parent`. The variables about TLS are empty once the client's connection has gone.
 * The owner embeds this struct, zeroed but for the functions.
 */
struct detached_subrequest {
    /* Called each time the task runs. It may end the subrequest, and free this struct. */
    void (*run)(struct detached_subrequest *self);
    /* Called when the worker stops. It must call detached_subrequest_end(). */
    void (*cancel)(struct detached_subrequest *self);
    /* Optional: whether a client depends on it, so that a graceful stop has to wait for it. */
    bool (*is_awaited)(struct detached_subrequest *self);

    struct exchange *exchange;
    struct task task;
    struct link link;           /* In the worker's list. */
    struct parent_link *origin; /* NULL once the parent has ended. */
};

/*
 * Makes the subrequest, and runs nothing: call `run` or schedule `task`. It fails as
 * subrequest_new() does, and when the worker has too many of them.
 */
MUST_USE bool detached_subrequest_begin(struct detached_subrequest *self, struct exchange *parent,
                                        const struct subrequest_options *options);
/*
 * For an owner that will end the subrequest by the time that its parent ends. It then no longer
 * counts against the worker's limit, and a stop doesn't cancel it.
 */
void detached_subrequest_reattach(struct detached_subrequest *self);
/* At any point. It does nothing if the subrequest has ended already, or never began. */
void detached_subrequest_end(struct detached_subrequest *self);

/* For a worker that is stopping. */
bool detached_subrequests_are_awaited(struct services *services);
void detached_subrequests_cancel(struct services *services);
