/* One copy of a request: the body that waits for it, its limits, and discarding its answer. */
#include "modules/mirror/mirror.h"

#include "pipeline/pipeline.h"
#include "upstream/pool.h"

#include <inttypes.h>

/* What may wait for one copy's handler, and for those of all of a worker's copies. */
#define MOST_QUEUED_FOR_ONE (8 * MIB)
#define MOST_QUEUED (64 * MIB)
/* The rest of an answer that is longer or slower than this is not waited for. */
#define LONGEST_ANSWER MIB
#define LONGEST_ANSWER_TIME (60 * SECOND)
enum {
    MOST_COPIES = 1024,
    /* Mirrors may use this part of the sockets to upstreams, so that real requests find some. */
    SOCKET_PARTS = 4,
    COST_OF_A_SLICE = 128,
    PULLS_PER_TURN = 8
};

struct copy {
    struct detached_subrequest subrequest;
    struct mirror_worker *worker;
    struct loop *loop;
    size_t client;
    struct copy **holder; /* May be NULL. */

    struct body body;
    struct slice_queue queue;
    size_t counted_bytes;
    bool has_whole_body;
    bool is_cancelled;

    struct timer deadline;
    size_t answer_bytes;
};

static void count_queue(struct copy *copy) {
    copy->worker->queued_bytes -= copy->counted_bytes;
    copy->counted_bytes = copy->queue.bytes + (size_t)copy->queue.count * COST_OF_A_SLICE;
    copy->worker->queued_bytes += copy->counted_bytes;
}

static void end(struct detached_subrequest *subrequest) {
    struct copy *copy = CONTAINER_OF(subrequest, struct copy, subrequest);
    detached_subrequest_end(subrequest);
    if (copy->holder)
        *copy->holder = NULL;
    timer_cancel(&copy->loop->timers, &copy->deadline);
    slice_queue_release(&copy->queue, copy->loop->memory);
    copy->worker->queued_bytes -= copy->counted_bytes;
    copy->worker->copies--;
    copy->worker->copies_of_client[copy->client]--;
    memory_free(copy->loop->memory, copy);
}

static void cancel_soon(struct copy *copy) {
    copy->is_cancelled = true;
    loop_schedule(copy->loop, &copy->subrequest.task);
}

static void on_deadline(struct timer *timer) {
    cancel_soon(CONTAINER_OF(timer, struct copy, deadline));
}

/* Says whether there is more to wait for. */
static bool discard_answer(struct copy *copy) {
    if (!copy->deadline.holder)
        timer_set(&copy->loop->timers, &copy->deadline, copy->loop->now + LONGEST_ANSWER_TIME);
    for (int pulls = 0; pulls < PULLS_PER_TURN; pulls++) {
        struct slice slice;
        enum body_status status = subrequest_pull(copy->subrequest.exchange,
                                                  (struct demand){.limit = PAGE_BYTES}, &slice);
        copy->answer_bytes += slice.length;
        slice_release(&slice);
        if (status != BODY_MORE || copy->answer_bytes > LONGEST_ANSWER)
            return status == BODY_WAIT;
    }
    loop_defer(copy->loop, &copy->subrequest.task);
    return true;
}

static void run(struct detached_subrequest *subrequest) {
    struct copy *copy = CONTAINER_OF(subrequest, struct copy, subrequest);
    enum pipeline_status status =
        copy->is_cancelled ? PIPELINE_ABORTED : pipeline_advance(subrequest->exchange);
    bool is_answered = status == PIPELINE_RESPONDING && !discard_answer(copy);
    if (is_answered)
        subrequest_log(subrequest->exchange);
    if (is_answered || status == PIPELINE_ABORTED)
        end(subrequest);
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct copy *copy = CONTAINER_OF(body, struct copy, body);
    *slice = slice_queue_pop(&copy->queue, demand.limit);
    count_queue(copy);
    if (copy->has_whole_body && !copy->queue.bytes)
        return BODY_LAST;
    return slice->length ? BODY_MORE : BODY_WAIT;
}

/* Logs only at powers of two, so that a mirror that is down can't fill the log. */
static void log_drop(const struct exchange *exchange, struct mirror_worker *worker,
                     const char *reason) {
    uint64_t count = ++worker->drops;
    if ((count & (count - 1)) == 0)
        exchange_log(exchange, EDGE_LOG_WARNING,
                     "a mirror's copy is dropped (%" PRIu64 " so far): %s", count, reason);
}

static bool enqueue(struct copy *copy, const struct slice *slice) {
    /* The fuller the worker's queues, the less one copy may have, so none can use them up. */
    size_t left = MOST_QUEUED - MIN(copy->worker->queued_bytes, MOST_QUEUED);
    struct slice kept;
    if (copy->counted_bytes + slice->length > MIN(MOST_QUEUED_FOR_ONE, left) ||
        !slice_keep(&kept, copy->loop->memory, slice))
        return false;
    bool is_queued =
        slice_unpin(&kept) && slice_queue_push(&copy->queue, copy->loop->memory, &kept);
    slice_release(&kept);
    count_queue(copy);
    return is_queued;
}

void copy_feed(struct copy *copy, const struct slice *slice, enum body_status status) {
    if (status == BODY_WAIT || copy->is_cancelled)
        return;
    if (status != BODY_FAILED && slice->length && !enqueue(copy, slice)) {
        log_drop(copy->subrequest.exchange, copy->worker, "it takes the body too slowly");
        status = BODY_FAILED;
    }
    copy->has_whole_body = status == BODY_LAST;
    copy->is_cancelled = status == BODY_FAILED;
    loop_schedule(copy->loop, &copy->subrequest.task);
}

void copy_leave(struct copy *copy) {
    copy->holder = NULL;
    if (!copy->has_whole_body)
        cancel_soon(copy);
}

static size_t client_of(const struct exchange *exchange) {
    struct address client = exchange_budget_client(exchange);
    struct text identity = address_subscriber(&client);
    return identity.length
               ? (size_t)(keyed_hash(identity, exchange->session.services->seed) % MIRROR_CLIENTS)
               : MIRROR_CLIENTS;
}

/* One client may have as many copies as are left for all the others. */
static bool has_room(const struct exchange *exchange, const struct mirror_worker *worker,
                     size_t client) {
    size_t most =
        MIN(MOST_COPIES, exchange->session.services->pools->budget.limit / SOCKET_PARTS + 1);
    size_t left = most - MIN(most, worker->copies);
    return left > (client == MIRROR_CLIENTS ? 0 : worker->copies_of_client[client]);
}

void copy_begin(struct exchange *exchange, const struct template *path, struct copy **holder) {
    struct mirror_worker *worker = exchange->session.services->modules[MODULE_MIRROR];
    struct loop *loop = exchange_loop(exchange);
    size_t client = client_of(exchange);
    struct copy *copy =
        has_room(exchange, worker, client) ? memory_alloc(loop->memory, sizeof *copy) : NULL;
    if (!copy) {
        log_drop(exchange, worker, "too many are under way");
        return;
    }
    *copy = (struct copy){.subrequest = {.run = run, .cancel = end},
                          .worker = worker,
                          .loop = loop,
                          .client = client,
                          .holder = holder,
                          .body.pull = pull,
                          .deadline.expire = on_deadline};
    struct subrequest_options options = {.path = path,
                                         .query = exchange->query,
                                         .method = exchange_method(exchange),
                                         .body = holder ? &copy->body : NULL,
                                         .body_length = exchange_body_length(exchange)};
    if (!detached_subrequest_begin(&copy->subrequest, exchange, &options)) {
        memory_free(loop->memory, copy);
        log_drop(exchange, worker, "its path is invalid, or memory is out");
        return;
    }
    worker->copies++;
    worker->copies_of_client[client]++;
    if (holder)
        *holder = copy;
    loop_schedule(loop, &copy->subrequest.task);
}
