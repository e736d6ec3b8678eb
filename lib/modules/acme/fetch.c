/* Resolving a CA's name, and turning the loop while the HTTP client makes one request. */
#include "modules/acme/fetch.h"

#include "edge_features.h"
#include "http/https_url.h"
#include "io/blocking.h"
#include "upstream/transaction.h"

enum {
    /* This applies to each address, so an unreachable address leaves time for the others. */
    CONNECT_MS = 10000,
    RESPONSE_MS = 60000
};
#define LARGEST_BODY (256 * KIB)

static const struct head_limits head_limits = {32 * KIB, 32 * KIB, 100};

struct lookup {
    struct dns_query query;
    struct dns_answer answer;
    bool is_answered;
};

struct transfer {
    struct fetcher *fetcher;
    struct fetch *fetch;
    struct https_url url;
    const char *host;
    struct endpoint endpoint;
    struct task task;
    struct transaction transaction;
};

bool fetcher_turn(struct fetcher *fetcher, uint64_t until) {
    if (!atomic_load(fetcher->interrupted))
        loop_turn(fetcher->loop, MIN(until, fetcher->deadline));
    if (atomic_load(fetcher->interrupted))
        return problem_set(fetcher->problem, "it was interrupted");
    return fetcher->loop->now < fetcher->deadline ||
           problem_set(fetcher->problem, "the attempt timed out");
}

bool fetcher_pause(struct fetcher *fetcher, uint64_t duration) {
    uint64_t end = fetcher->loop->now + duration;
    if (end >= fetcher->deadline)
        return problem_set(fetcher->problem, "the attempt timed out waiting for the CA");
    while (fetcher->loop->now < end)
        if (!fetcher_turn(fetcher, end))
            return false;
    return true;
}

static bool fail(const struct transfer *transfer, const char *what, const char *why) {
    return problem_set(transfer->fetcher->problem, "%s %.*s: %s", what,
                       TEXT_ARGUMENTS(transfer->url.authority), why);
}

static void on_answer(struct dns_query *query, const struct dns_answer *answer) {
    struct lookup *lookup = CONTAINER_OF(query, struct lookup, query);
    lookup->answer = *answer;
    lookup->is_answered = true;
}

/* These two have nothing to do: an event ends the turn, and the waiting code then looks again. */
static void ignore_readiness(void *user) {
    (void)user;
}

static void ignore_task(struct task *task) {
    (void)task;
}

static bool await_answer(struct fetcher *fetcher, struct dns *dns, const struct lookup *lookup) {
    for (;;) {
        uint64_t wait = dns_process(dns);
        if (lookup->is_answered)
            return true;
        if (!fetcher_turn(fetcher, wait == NEVER ? NEVER : fetcher->loop->now + wait))
            return false;
    }
}

static bool look_up(struct fetcher *fetcher, const char *host, struct dns_answer *answer) {
    const edge_resolver_options *settings = fetcher->resolver;
    struct dns_options options = {
        settings->servers, settings->timeout_ms,
        dns_family(settings->ipv4 != EDGE_OFF, settings->ipv6 != EDGE_OFF), ignore_readiness, NULL};
    struct dns *dns = dns_new(fetcher->loop->io, fetcher->loop->memory, &options);
    if (!dns)
        return problem_set(fetcher->problem, "can't resolve %s: the resolver can't start", host);
    struct lookup lookup = {.query.answered = on_answer};
    dns_look_up(dns, host, &lookup.query);
    bool found = await_answer(fetcher, dns, &lookup) &&
                 (lookup.answer.count || problem_set(fetcher->problem, "can't resolve %s: %s", host,
                                                     lookup.answer.failure));
    *answer = lookup.answer;
    dns_free(dns);
    return found;
}

bool fetcher_resolve(struct fetcher *fetcher, const char *host, struct dns_answer *answer) {
    answer->count = address_parse_ip(text_of(host), answer->addresses);
    if (!answer->count && FEATURE_DNS)
        return look_up(fetcher, host, answer);
    if (!answer->count)
        answer->count =
            blocking_resolve(host, answer->addresses, MOST_DNS_ADDRESSES, fetcher->problem);
    return answer->count > 0;
}

static void on_failure(struct transaction *transaction, const char *what, const char *detail) {
    (void)what;
    fail(CONTAINER_OF(transaction, struct transfer, transaction),
         !transaction->is_connected                ? "can't connect to"
         : transaction->failure == FAILURE_INVALID ? "can't read the reply of"
                                                   : "no whole reply from",
         detail ? detail : "it timed out");
}

static enum body_status pull_jose(struct body *body, struct demand demand, struct slice *slice) {
    (void)demand;
    const struct transfer *transfer = CONTAINER_OF(body, struct transfer, transaction.request_body);
    *slice = slice_borrow(transfer->fetch->jose);
    return BODY_LAST;
}

static bool receive_head(struct transfer *transfer) {
    struct transaction *transaction = &transfer->transaction;
    transaction_open(transaction);
    while (!transaction_advance(transaction))
        if (transaction->failure || !fetcher_turn(transfer->fetcher, NEVER))
            return false;
    return true;
}

/* The next address is tried only if the request can't have reached the previous address. */
static bool ask_any_address(struct transfer *transfer) {
    struct transaction *transaction = &transfer->transaction;
    struct dns_answer found;
    if (!fetcher_resolve(transfer->fetcher, transfer->host, &found))
        return false;
    for (size_t i = 0; i < found.count && !transaction->is_connected; i++) {
        transfer->endpoint.address = found.addresses[i];
        transfer->endpoint.address.port = transfer->url.port;
        if (receive_head(transfer))
            return true;
        transaction_close(transaction, false);
    }
    return false;
}

static bool receive_body(struct transfer *transfer, struct buffer *body) {
    while (!transfer->transaction.response_is_whole) {
        struct slice slice = {0};
        enum body_status status = transaction_read(&transfer->transaction, PAGE_BYTES, &slice);
        buffer_append(body, slice_text(&slice));
        slice_release(&slice);
        if (body->failed)
            return fail(transfer, "can't read the reply of", "it is too large");
        if (status == BODY_FAILED ||
            (status == BODY_WAIT && !fetcher_turn(transfer->fetcher, NEVER)))
            return false;
    }
    return true;
}

static bool transact(struct transfer *transfer, struct arena *arena, struct buffer *body) {
    struct fetch *fetch = transfer->fetch;
    struct transaction *transaction = &transfer->transaction;
    struct pools pools = {0};
    struct field fields[] = {
        {TEXT("User-Agent"), TEXT("libedge/" PROJECT_VERSION), FIELD_OTHER},
        {TEXT("Content-Type"), TEXT("application/jose+json"), FIELD_CONTENT_TYPE},
    };
    *transaction = (struct transaction){
        .options = {&upstream_http1, &pools, &transfer->task, arena, .head_limits = head_limits,
                    .connect_timeout_ms = CONNECT_MS, .send_timeout_ms = RESPONSE_MS,
                    .read_timeout_ms = RESPONSE_MS, .on_failure = on_failure},
        .destination = {.endpoint = &transfer->endpoint,
                        .tls = &(struct upstream_tls){.context = transfer->fetcher->tls},
                        .tls_name = transfer->url.host},
        .request = {.target = transfer->url.target,
                    .authority = transfer->url.authority,
                    .fields = {fields, fetch->jose.data ? 2 : 1, 0},
                    .body_length = fetch->jose.length},
        .request_body.pull = pull_jose,
    };
    request_set_method(&transaction->request, fetch->method);
    pools_init(&pools, transfer->fetcher->loop);
    transaction_init(transaction);
    bool received = ask_any_address(transfer) && receive_body(transfer, body);
    fetch->response = transaction->response;
    transaction_release(transaction);
    task_cancel(&transfer->task);
    pools_release(&pools);
    return received;
}

bool fetcher_fetch(struct fetcher *fetcher, struct fetch *fetch, struct arena *arena) {
    struct transfer transfer = {.fetcher = fetcher, .fetch = fetch, .task.run = ignore_task};
    if (!https_url_parse(fetch->url, &transfer.url))
        return problem_set(fetcher->problem, "\"%.*s\" is not an https URL",
                           TEXT_ARGUMENTS(fetch->url));
    transfer.host = arena_copy(arena, transfer.url.host).data;
    if (!transfer.host)
        return problem_out_of_memory(fetcher->problem);
    struct buffer body = buffer_growing(NULL, 0, arena->memory, LARGEST_BODY);
    bool received = fetcher_turn(fetcher, 0) && transact(&transfer, arena, &body);
    fetch->body = arena_copy(arena, buffer_text(&body));
    buffer_release(&body);
    return received && (fetch->body.data || problem_out_of_memory(fetcher->problem));
}
