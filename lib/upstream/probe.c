/* Active health checks: each on a connection of its own, so that it tests connecting too. */
#include "upstream/group.h"

#include "edge_features.h"
#include "upstream/grpc_check.h"

#include <stdatomic.h>

static const struct head_limits head_limits = {64 * KIB, 64 * KIB, 256};

struct probe {
    struct task task;
    struct timer timeout;
    struct group *group;
    struct member *member;
    struct block *first_lease; /* Keeps the request's texts alive across reloads. */
    struct arena arena;
    struct transaction transaction;
    struct grpc_check *grpc; /* NULL for other checks. */
    struct problem fault;    /* Why the transaction failed. */
};

static const edge_health_check_options *settings_of(const struct group *group) {
    return group->upstream->settings.health_check;
}

void probe_cancel(struct member *member) {
    struct probe *probe = member->probe;
    if (!probe)
        return;
    transaction_release(&probe->transaction);
    task_cancel(&probe->task);
    timer_cancel(&member->loop->timers, &probe->timeout);
    arena_release(&probe->arena);
    member->probe = NULL;
    if (probe->first_lease)
        block_release(probe->first_lease);
    memory_free(member->loop->memory, probe);
}

/* `fault` is NULL for a pass. */
static void conclude(struct probe *probe, const char *fault) {
    struct member *member = probe->member;
    struct health *health = member->health;
    const edge_health_check_options *settings = settings_of(probe->group);
    bool failed = fault != NULL;
    if (failed == atomic_load(&health->fails_checks)) {
        atomic_store(&health->contrary_checks, 0);
    } else if (atomic_fetch_add(&health->contrary_checks, 1) + 1 >=
               (failed ? settings->fails : settings->passes)) {
        atomic_store(&health->contrary_checks, 0);
        atomic_store(&health->fails_checks, failed);
        if (!failed)
            member_note_recovery(member);
        log_write(&member->loop->log, failed ? EDGE_LOG_WARNING : EDGE_LOG_INFO, "upstream %s %s%s",
                  member->name.data,
                  failed ? "fails its health checks: " : "passes its health checks again",
                  failed ? fault : "");
    }
    probe_cancel(member);
}

static struct request request_of(const struct probe *probe) {
    const edge_health_check_options *settings = settings_of(probe->group);
    const struct upstream_server *server = probe->member->server;
    return (struct request){
        .method_name = TEXT("GET"),
        .target = text_of(settings->uri),
        .authority = settings->host          ? text_of(settings->host)
                     : server->endpoint.path ? server->host
                                             : server->written,
    };
}

static void on_failure(struct transaction *transaction, const char *what, const char *detail) {
    struct probe *probe = CONTAINER_OF(transaction, struct probe, transaction);
    bool timed_out = transaction->failure == FAILURE_TIMEOUT;
    problem_set(&probe->fault, "%s", timed_out ? "it timed out" : detail ? detail : what);
}

static void judge_status(struct probe *probe) {
    const edge_health_check_options *settings = settings_of(probe->group);
    int status = probe->transaction.response.status;
    bool passes = probe->transaction.options.only_connects ||
                  (status >= settings->least_status && status <= settings->most_status);
    problem_set(&probe->fault, "status %d", status);
    conclude(probe, passes ? NULL : probe->fault.message);
}

static void judge_call(struct probe *probe) {
    enum check_verdict verdict = grpc_check_read(probe->grpc, &probe->fault);
    if (verdict != CHECK_WAITS)
        conclude(probe, verdict == CHECK_PASSES ? NULL : probe->fault.message);
}

static void run(struct task *task) {
    struct probe *probe = CONTAINER_OF(task, struct probe, task);
    if (transaction_advance(&probe->transaction))
        (probe->grpc ? judge_call : judge_status)(probe);
    else if (probe->transaction.failure == FAILURE_SHORTAGE)
        probe_cancel(probe->member); /* Our own shortage gives no verdict on the server. */
    else if (probe->transaction.failure)
        conclude(probe, probe->fault.message);
}

static void on_timeout(struct timer *timer) {
    conclude(CONTAINER_OF(timer, struct probe, timeout), "it timed out");
}

static bool is_grpc_check(const struct upstream *upstream) {
    return FEATURE_HTTP2 && upstream->settings.health_check->type == EDGE_CHECK_GRPC;
}

static const struct upstream_protocol *protocol_of(const struct upstream *upstream) {
    if (FEATURE_HTTP2 && is_grpc_check(upstream))
        return &upstream_http2;
    return upstream->check_protocol ? upstream->check_protocol : &upstream_http1;
}

static struct destination destination_of(const struct upstream *upstream, struct member *member) {
    const struct upstream_tls *tls =
        protocol_of(upstream)->is_over_quic ? upstream->http3_check_tls : upstream->check_tls;
    /* There is no request to take variables from. */
    struct text name = tls && tls->name ? template_literal(tls->name) : TEXT_NONE;
    return (struct destination){
        .member = member, .tls = tls, .tls_name = name.length ? name : member->server->host};
}

static void open_transaction(struct probe *probe) {
    const struct upstream *upstream = probe->group->upstream;
    struct transaction *transaction = &probe->transaction;
    int64_t timeout_ms = settings_of(probe->group)->timeout_ms;
    transaction->options = (struct transaction_options){
        .protocol = protocol_of(upstream),
        .pools = probe->group->services->pools,
        .task = &probe->task,
        .arena = &probe->arena,
        .settings = &upstream->settings,
        .head_limits = head_limits,
        .connect_timeout_ms = timeout_ms,
        .send_timeout_ms = timeout_ms,
        .read_timeout_ms = timeout_ms,
        .only_connects = upstream->checks_only_connect && !is_grpc_check(upstream),
        .on_failure = on_failure,
    };
    transaction_init(transaction);
    transaction->destination = destination_of(upstream, probe->member);
    transaction->request = request_of(probe);
    if (is_grpc_check(upstream))
        probe->grpc = grpc_check_begin(transaction, settings_of(probe->group));
    if (is_grpc_check(upstream) && !probe->grpc)
        transaction_fail_to_connect(transaction, -ENOMEM);
    else
        transaction_open(transaction);
}

static void start_probe(struct group *group, struct member *member) {
    struct loop *loop = member->loop;
    struct probe *probe = memory_alloc(loop->memory, sizeof *probe);
    if (!probe)
        return;
    *probe = (struct probe){
        .task.run = run, .timeout.expire = on_timeout, .group = group, .member = member};
    arena_init(&probe->arena, loop->memory, 8 * head_limits.bytes);
    member->probe = probe;
    timer_set(&loop->timers, &probe->timeout, loop_after_ms(loop, settings_of(group)->timeout_ms));
    open_transaction(probe);
    loop_schedule(loop, &probe->task);
}

static bool needs_probe(const struct member *member) {
    return !member->probe && member->membership != MEMBERSHIP_REMOVED && !member->is_down;
}

static void check_all(struct timer *timer) {
    struct group *group = CONTAINER_OF(timer, struct group, check_timer);
    struct loop *loop = group->services->loop;
    group_refresh(group);
    for (size_t i = 0; i < group->member_count; i++)
        if (needs_probe(group->members[i]))
            start_probe(group, group->members[i]);
    group->checked_at = loop->now;
    timer_set(&loop->timers, timer, loop_after_ms(loop, settings_of(group)->interval_ms));
}

static bool asks_the_same(const struct group *a, const struct group *b) {
    return a->upstream->checks_only_connect == b->upstream->checks_only_connect &&
           protocol_of(a->upstream) == protocol_of(b->upstream) &&
           is_grpc_check(a->upstream) == is_grpc_check(b->upstream) &&
           text_equal(text_of(settings_of(a)->grpc_service),
                      text_of(settings_of(b)->grpc_service)) &&
           !a->upstream->check_tls == !b->upstream->check_tls &&
           text_equal(text_of(settings_of(a)->uri), text_of(settings_of(b)->uri)) &&
           text_equal(text_of(settings_of(a)->host), text_of(settings_of(b)->host));
}

static struct member *find_predecessor(const struct group *previous, const struct member *member) {
    for (size_t i = 0; i < previous->member_count; i++)
        if (previous->members[i]->health == member->health && !previous->members[i]->is_down)
            return previous->members[i];
    return NULL;
}

static void take_over_probe(struct group *group, struct member *member, struct member *predecessor,
                            struct block *lease) {
    struct probe *probe = member->probe = predecessor->probe;
    predecessor->probe = NULL;
    if (!probe)
        return;
    probe->group = group;
    probe->member = member;
    if (!probe->first_lease) {
        probe->first_lease = lease;
        block_retain(lease);
    }
}

/* Probes carry on across a reload, or else frequent reloads would hide a hung server. */
static void continue_checks(struct group *group, const struct group *previous,
                            struct block *lease) {
    group_refresh(group);
    for (size_t i = 0; i < group->member_count; i++) {
        struct member *member = group->members[i];
        if (!needs_probe(member))
            continue;
        struct member *predecessor = find_predecessor(previous, member);
        if (predecessor)
            take_over_probe(group, member, predecessor, lease);
        else
            start_probe(group, member);
    }
    group->checked_at = previous->checked_at;
}

void group_start_checks(struct group *group, const struct group *previous, struct block *lease) {
    struct loop *loop = group->services->loop;
    uint64_t due = loop->now;
    if (previous && previous->checked_at && asks_the_same(group, previous)) {
        continue_checks(group, previous, lease);
        due = group->checked_at + (uint64_t)settings_of(group)->interval_ms * MILLISECOND;
    }
    group->check_timer.expire = check_all;
    timer_set(&loop->timers, &group->check_timer, due);
}
