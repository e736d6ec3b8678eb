/* One request's way through the cache, and what the module's files do for it. */
#pragma once

#include "loop/offload.h"
#include "modules/cache/reader.h"
#include "modules/cache/relay.h"
#include "modules/cache/settings.h"
#include "modules/cache/store/store.h"

/* As $upstream_cache_status has them. From STATUS_HIT on, they are in the order of the metrics. */
enum cache_status {
    STATUS_NONE,
    STATUS_HIT,
    STATUS_MISS,
    STATUS_EXPIRED,
    STATUS_STALE,
    STATUS_UPDATING,
    STATUS_REVALIDATED,
    STATUS_BYPASS,
};

/* What Cache-Status says (RFC 9211). */
struct cache_report {
    enum cache_status status;
    const char *forwarded; /* Why the request went on; NULL if it didn't. */
    int forwarded_status;
    bool is_stored, is_collapsed, has_ttl;
    int64_t ttl;
};

struct cache_request {
    struct exchange *exchange;
    const struct scope *scope;
    const struct cached_location *location;
    const struct caching *caching;
    struct store *store; /* NULL if the location only slices, or forces ranges. */
    enum step (*resume)(struct cache_request *self);
    struct cache_report report;

    struct text slice_range; /* Set if this is a subrequest for one slice. */
    struct text posted;      /* The body of a POST that is cached. */
    struct text url;
    struct query query;
    struct cache_object *object; /* What it is answered from, or has found stale. */

    struct waiter waiter;
    bool has_waiter; /* The waiter may be in one of the store's lists. */
    struct timer timer;
    uint64_t lock_deadline; /* Zero until it has waited for another request. */
    uint64_t waited_variant;
    bool has_waited_in_vain;
    int lookups;
    struct store_job *job;
    struct fill *fill;
    struct slicer *slicer;

    struct content_reader reader;
    struct producer producer;
    struct upstream_response stored_upstream;
    bool gets_trailers;
    bool invalidates; /* Its method is unsafe, and it has yet to be answered. */
    bool was_passed;  /* The handler answers it directly. */
};

/* The action before the handler, whose data is a struct cached_location, and the filter. */
action_function cache_handle, cache_explain, cache_filter;

/* request.c */

/* Becomes the exchange's state for this module. */
MUST_USE struct cache_request *cache_request_new(struct exchange *exchange);
const struct caching *caching_of(const struct exchange *exchange,
                                 const struct cached_location *location);
/* Returns zero, with NULL for no cache, or the status to fail with. */
MUST_USE int choose_cache(struct exchange *exchange, const struct caching *caching,
                          const struct declared_cache **cache);
/* The first condition that holds, or NULL. One that can't be evaluated counts as `in_doubt` says.
 */
const struct template *condition_holding(struct exchange *exchange, const struct conditions *list,
                                         bool in_doubt);
bool request_is_upgrade(const struct exchange *exchange);
/* Why a GET or a HEAD can't be answered from a cache, or NULL. */
const char *request_find_obstacle(const struct exchange *exchange);
/* Leaves the request to the handler. */
enum step cache_pass(struct cache_request *self, enum cache_status status, const char *why);

/* Work on a file thread for one request, which may end first. */
struct store_job {
    struct job job;
    struct cache_request *request; /* NULL once that has ended. */
    struct store *store;
    struct lease *lease;
    bool is_done;
    bool reads;
    struct entry_file file;
    struct cache_object *object;
    int error;
};

/* Reads `file`, or with none flushes the store. */
MUST_USE bool store_job_begin(struct cache_request *self, const struct entry_file *file);
/* At any point. It does nothing if the request has no job. */
void store_job_end(struct cache_request *self);

/* key.c */

/* Fills in `url` and the query's texts. False if they are too long, or memory is out. */
MUST_USE bool key_build(struct cache_request *self);
/* Copies all that the query points to, except its `request`. */
MUST_USE bool query_copy(struct query *copy, const struct query *query, struct arena *arena);
/* The key that a GET for another target on the same host would have here; absent on failure. */
MUST_USE struct text key_for_target(struct cache_request *self, struct text target);

/* lookup.c */

enum step lookup_begin(struct cache_request *self);
void lookup_stop_waiting(struct cache_request *self);

/* serve.c */

/* Answers from `object`. `is_followed` if the reader follows its content already. */
enum step serve_object(struct cache_request *self, bool is_followed);
/* For an `object` that stands for an error page of ours, which is made afresh. */
enum step serve_own_page(struct cache_request *self);
/* Gives a response whose head is set the body of `object`, which the reader has opened. */
enum step serve_content(struct cache_request *self);

/* purge.c */

enum step purge_begin(struct cache_request *self);
/* For an unsafe request (RFC 9111, 4.4). `response` is its fields, or NULL if they are unknown. */
void invalidate(struct cache_request *self, const struct fields *response);

/* slice.c */

enum step slice_begin(struct cache_request *request);
void slice_end(struct cache_request *request);

static inline int64_t wall_milliseconds(const struct exchange *exchange) {
    return (int64_t)(loop_wall_time(exchange_loop(exchange)) / MILLISECOND);
}

/* A request's body that starts with `text`, and goes on with `rest` unless that is NULL. */
MUST_USE struct body *text_body_new(struct arena *arena, struct text text, struct body *rest);
