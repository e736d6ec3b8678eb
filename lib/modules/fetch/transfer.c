/* A fetch on the worker: choosing a server, sending the request, and reading the response. */
#include "modules/fetch/fetch.h"

enum {
    READS_PER_TURN = 8,
    /* While a name has other addresses to try, one that is unreachable gets only this long. */
    CONNECT_MS = 5000,
    /* What a step returns if it isn't finished. Its other results are EDGE_* codes. */
    WAITING = 1
};

static const struct head_limits head_limits = {64 * KIB, 64 * KIB, 200};
static const char *const no_headers[] = {NULL};

static struct loop *loop_of(const struct host_fetch *fetch) {
    return &fetch->work.worker->loop;
}

static int fail(struct host_fetch *fetch, int result, const char *why) {
    problem_set(&fetch->problem, "%.*s: %s", TEXT_ARGUMENTS(fetch->url.authority), why);
    return result;
}

static void on_failure(struct transaction *transaction, const char *what, const char *detail) {
    struct host_fetch *fetch = CONTAINER_OF(transaction, struct host_fetch, transaction);
    problem_set(&fetch->problem, "%.*s: %s%s%s", TEXT_ARGUMENTS(fetch->url.authority), what,
                detail ? ": " : "", detail ? detail : "");
}

static int result_of_failure(const struct transaction *transaction) {
    return transaction->failure == FAILURE_TIMEOUT ? EDGE_ERROR_TIMEOUT : EDGE_ERROR_SYSTEM;
}

static enum body_status pull_request_body(struct body *body, struct demand demand,
                                          struct slice *slice) {
    struct host_fetch *fetch = CONTAINER_OF(body, struct host_fetch, transaction.request_body);
    *slice =
        slice_borrow(text_head(text_skip(fetch->request_body, fetch->bytes_sent), demand.limit));
    fetch->bytes_sent += slice->length;
    return fetch->bytes_sent == fetch->request_body.length ? BODY_LAST : BODY_MORE;
}

/* As for a proxy_pass with variables, a host with no port may name a declared upstream. */
static struct group *find_group(struct host_fetch *fetch) {
    struct groups *groups = fetch->lease->groups;
    bool has_port = fetch->url.authority.length != fetch->url.host.length;
    struct group *group = has_port ? NULL : table_find(&groups->by_identity, fetch->url.host);
    if (group && group->upstream->source)
        return group;
    struct upstream placeholder = {.identity = TEXT("(fetch)"),
                                   .index = groups->count,
                                   .settings = fetch->lease->snapshot->root.settings};
    group = dynamic_upstream_acquire(groups, &placeholder, fetch->url.host, fetch->url.port);
    fetch->is_dynamic = group != NULL;
    return group;
}

static int prepare(struct host_fetch *fetch) {
    struct group *group = find_group(fetch);
    if (!group)
        return fail(fetch, EDGE_ERROR_SYSTEM,
                    FEATURE_DNS ? "there is no room for another host"
                                : "this libedge is built without a resolver");
    selection_begin(&fetch->selection, group, 0, &fetch->task);
    fetch->transaction.options.pool = group->upstream->settings.pool;
    fetch->transaction.closes = group->upstream->settings.pool->idle_connections == EDGE_OFF;
    if (fetch->is_secure && !fetch_acquire_trust(fetch))
        return fail(fetch, EDGE_ERROR_MEMORY, "out of memory");
    return EDGE_OK;
}

static void open_attempt(struct host_fetch *fetch) {
    struct transaction *transaction = &fetch->transaction;
    bool has_others = fetch->selection.count < fetch->selection.group->member_count;
    transaction->options.connect_timeout_ms = has_others ? CONNECT_MS : fetch->options.timeout_ms;
    transaction->destination.tls = fetch->trust ? &fetch->trust->tls : NULL;
    transaction->destination.tls_name = transaction->destination.member->server->host;
    fetch->bytes_sent = 0;
    transaction_open(transaction);
}

static int open_first_attempt(struct host_fetch *fetch) {
    int result = fetch->selection.group ? EDGE_OK : prepare(fetch);
    if (result != EDGE_OK)
        return result;
    if (selection_must_wait(&fetch->selection) || (fetch->trust && fetch->trust->is_loading))
        return WAITING;
    if (fetch->trust && !fetch->trust->tls.context)
        return fail(fetch,
                    problem_status(&fetch->trust->problem) == EDGE_ERROR_MEMORY ? EDGE_ERROR_MEMORY
                                                                                : EDGE_ERROR_SYSTEM,
                    fetch->trust->problem.message);
    fetch->transaction.destination.member = selection_next(&fetch->selection);
    if (!fetch->transaction.destination.member)
        return fail(fetch, EDGE_ERROR_SYSTEM,
                    fetch->selection.group->member_count ? "no server is in service"
                                                         : "the name has no address");
    open_attempt(fetch);
    return EDGE_OK;
}

/* A request is sent again only if it has reached no server, or is harmless to repeat. */
static bool retry(struct host_fetch *fetch) {
    struct transaction *transaction = &fetch->transaction;
    transaction_close(transaction, false);
    if (transaction->failure == FAILURE_STALE) {
        if (transaction->head_is_sent && !request_is_idempotent(&transaction->request))
            return false;
    } else {
        struct member *next = transaction->head_is_sent ? NULL : selection_next(&fetch->selection);
        if (!next)
            return false;
        transaction->destination.member = next;
    }
    open_attempt(fetch);
    return true;
}

static bool describe_head(struct host_fetch *fetch) {
    const struct fields *fields = &fetch->transaction.response.fields;
    const char **list = arena_array(&fetch->arena, 2 * (size_t)fields->count + 1, sizeof *list);
    if (!list)
        return false;
    for (size_t i = 0; i < fields->count; i++)
        if (!(list[2 * i] = arena_copy(&fetch->arena, fields->items[i].name).data) ||
            !(list[2 * i + 1] = arena_copy(&fetch->arena, fields->items[i].value).data))
            return false;
    fetch->response = *EDGE_OPTIONS(edge_fetch_response, .headers = list, .body = "",
                                    .status = fetch->transaction.response.status);
    return true;
}

static int receive_head(struct host_fetch *fetch) {
    struct transaction *transaction = &fetch->transaction;
    int result = transaction->destination.member ? EDGE_OK : open_first_attempt(fetch);
    if (result != EDGE_OK)
        return result;
    while (!transaction_advance(transaction)) {
        if (!transaction->failure)
            return WAITING;
        if (!retry(fetch))
            return result_of_failure(transaction);
    }
    return describe_head(fetch) ? EDGE_OK : fail(fetch, EDGE_ERROR_MEMORY, "out of memory");
}

static void restart_deadline(struct host_fetch *fetch) {
    struct loop *loop = loop_of(fetch);
    timer_set(&loop->timers, &fetch->deadline, loop_after_ms(loop, fetch->options.timeout_ms));
}

static int take_piece(struct host_fetch *fetch, struct text piece, bool is_last) {
    const edge_fetch_options *options = &fetch->options;
    if (options->on_body) {
        restart_deadline(fetch);
        options->on_body(options->user, &fetch->response,
                         EDGE_CHUNK(.bytes = piece.length ? piece.data : "",
                                    .length = (int64_t)piece.length,
                                    .last = is_last ? EDGE_ON : 0));
        return EDGE_OK;
    }
    if (piece.length > (size_t)options->body_bytes - fetch->body.length)
        return fail(fetch, EDGE_ERROR_FULL, "the response's body is larger than `body_bytes`");
    buffer_append(&fetch->body, piece);
    return buffer_string(&fetch->body) ? EDGE_OK : fail(fetch, EDGE_ERROR_MEMORY, "out of memory");
}

static int receive_body(struct host_fetch *fetch) {
    struct transaction *transaction = &fetch->transaction;
    if (transaction_is_sending(transaction))
        transaction_send(transaction);
    for (int i = 0; i < READS_PER_TURN && !fetch->work.is_cancelled; i++) {
        struct slice slice = {0};
        enum body_status status = transaction->response_is_whole
                                      ? BODY_LAST
                                      : transaction_read(transaction, PAGE_BYTES, &slice);
        if (status == BODY_WAIT || status == BODY_FAILED)
            return status == BODY_WAIT ? WAITING : result_of_failure(transaction);
        int result = take_piece(fetch, slice_text(&slice), status == BODY_LAST);
        slice_release(&slice);
        if (result != EDGE_OK || status == BODY_LAST)
            return result;
    }
    loop_defer(loop_of(fetch), &fetch->task);
    return WAITING;
}

static void advance(struct task *task) {
    struct host_fetch *fetch = CONTAINER_OF(task, struct host_fetch, task);
    if (fetch->work.is_cancelled)
        return;
    int result = fetch->has_timed_out     ? fail(fetch, EDGE_ERROR_TIMEOUT, "it timed out")
                 : fetch->response.status ? EDGE_OK
                                          : receive_head(fetch);
    if (result == EDGE_OK)
        result = receive_body(fetch);
    if (result != WAITING)
        host_work_finish(&fetch->work, result);
}

static void time_out(struct timer *timer) {
    struct host_fetch *fetch = CONTAINER_OF(timer, struct host_fetch, deadline);
    fetch->has_timed_out = true;
    loop_schedule(loop_of(fetch), &fetch->task);
}

void fetch_start(struct host_work *work) {
    struct host_fetch *fetch = CONTAINER_OF(work, struct host_fetch, work);
    struct transaction *transaction = &fetch->transaction;
    int64_t timeout_ms = fetch->options.timeout_ms;
    fetch->lease = work->worker->lease;
    block_retain(&fetch->lease->block);
    fetch->task.run = advance;
    fetch->deadline.expire = time_out;
    transaction->options = (struct transaction_options){&upstream_http1,
                                                        &work->worker->pools,
                                                        &fetch->task,
                                                        &fetch->arena,
                                                        .head_limits = head_limits,
                                                        .send_timeout_ms = timeout_ms,
                                                        .read_timeout_ms = timeout_ms,
                                                        .on_failure = on_failure};
    transaction->request_body.pull = pull_request_body;
    transaction_init(transaction);
    restart_deadline(fetch);
    loop_schedule(loop_of(fetch), &fetch->task);
}

static void leave_worker(struct host_fetch *fetch, bool is_whole) {
    transaction_close(&fetch->transaction, is_whole);
    transaction_release(&fetch->transaction);
    struct group *group = fetch->selection.group;
    if (group)
        selection_end(&fetch->selection);
    if (fetch->is_dynamic)
        dynamic_upstream_release(group);
    fetch_release_trust(fetch);
    timer_cancel(&loop_of(fetch)->timers, &fetch->deadline);
    task_cancel(&fetch->task);
    block_release(&fetch->lease->block);
}

void fetch_end(struct host_work *work, int result) {
    struct host_fetch *fetch = CONTAINER_OF(work, struct host_fetch, work);
    if (work->worker)
        leave_worker(fetch, result == EDGE_OK);
    if (result == EDGE_ERROR_CLOSED)
        fail(fetch, result, work->is_cancelled ? "it was cancelled" : "the server has stopped");
    if (result == EDGE_OK) {
        fetch->response.body = buffer_text(&fetch->body).data;
        fetch->response.length = (int64_t)fetch->body.length;
    } else {
        fetch->response = *EDGE_OPTIONS(edge_fetch_response, .error = fetch->problem.message,
                                        .headers = no_headers, .body = "", .result = result);
    }
    fetch->options.on_response(fetch->options.user, &fetch->response);
    fetch_free(fetch);
}
