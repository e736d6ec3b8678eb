/*
 * An order, from its placing to its certificate (RFC 8555, section 7.4). Its URL and key are stored
 * before anything else is done with it, so a later attempt can take it up at any stage.
 */
#include "modules/acme/order.h"

#include "http/base64.h"
#include "modules/acme/records.h"
#include "proto/tls/x509/writer.h"

#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)

enum {
    MOST_REQUEST_RETRIES = 4,
    /*
     * A failed attempt counts against its order, which is replaced after three failures. It takes
     * six if the CA says that it is busy, or if a certificate may have been issued already.
     */
    MOST_STRIKES = 6,
    USUAL_STRIKES = 2,
    LENIENT_STRIKES = 1
};

bool order_lose(struct order *order) {
    order->is_lost = true;
    return false;
}

/* On an order's last try, the only wait allowed is for issuance after finalizing. */
static bool wait_for_ca(struct order *order, uint64_t duration) {
    struct renewal *renewal = order->renewal;
    if (order->is_last_try && !order->is_finalized)
        return problem_set(&renewal->problem, "the CA has still not finished with it");
    return fetcher_pause(&renewal->fetcher, duration);
}

/* If there is no time for another try, the request's own failure stays as the reason. */
static bool wait_to_retry(struct order *order, unsigned retries) {
    struct renewal *renewal = order->renewal;
    const struct problem reason = renewal->problem;
    uint64_t pause = backoff_doubled(MIN(renewal->spec.retry_interval, SECOND), retries);
    if (!wait_for_ca(order, MAX(pause, renewal->retry_after))) {
        renewal->problem = reason;
        return false;
    }
    log_write(renewal->log, EDGE_LOG_INFO, "asking again about the order for %s: %s",
              renewal->spec.name.data, reason.message);
    return true;
}

bool order_post(struct order *order, struct text url, struct text payload, enum reply_kind kind) {
    struct renewal *renewal = order->renewal;
    struct kept_reply *kept = kind == REPLY_ORDER ? &renewal->order : &renewal->other;
    /* A finalization may have worked though its reply was lost, so it is not sent twice. */
    bool is_repeatable = kind != REPLY_ORDER || payload.length == 0;
    for (unsigned retries = 0; !client_post(renewal, url, payload, kind, kept); retries++) {
        if (renewal->was_refused && !text_equal(kept->reply.error_type, TEXT("orderNotReady")))
            return order_lose(order);
        if (!renewal->is_transient || !is_repeatable || retries == MOST_REQUEST_RETRIES ||
            !wait_to_retry(order, retries))
            return false;
    }
    return true;
}

static bool refresh(struct order *order) {
    return order_post(order, order->url, TEXT(""), REPLY_ORDER);
}

static bool finalize(struct order *order) {
    struct renewal *renewal = order->renewal;
    struct text url = arena_copy(&renewal->arena, renewal->order.reply.finalize);
    struct buffer request = client_buffer(renewal);
    struct buffer *payload = client_new_payload(renewal);
    bool made = url.data && x509_write_request(renewal->spec.names, order->key, &request);
    buffer_append(payload, TEXT("{\"csr\":\""));
    base64url_encode(buffer_text(&request), payload);
    buffer_append(payload, TEXT("\"}"));
    order->is_finalized = true;
    bool sent = made ? order_post(order, url, client_payload(payload), REPLY_ORDER)
                     : problem_set(&renewal->problem, "can't make a certificate request");
    buffer_release(&request);
    return sent;
}

/* A failed order's reason is usually found in one of its challenges. */
static bool explain_failure(struct order *order) {
    struct renewal *renewal = order->renewal;
    const struct acme_reply *reply = &renewal->order.reply;
    client_log_subproblems(renewal, reply);
    if (!authorizations_check(order) && order->failed_validation)
        return false;
    if (reply->error_type.data)
        problem_set(&renewal->problem, "the order failed, %.*s: %.*s",
                    TEXT_ARGUMENTS(reply->error_type), TEXT_ARGUMENTS(reply->error_detail));
    else
        problem_set(&renewal->problem, "the order has expired, or failed with no reason given");
    return order_lose(order);
}

static bool explain_timeout(struct order *order) {
    struct problem *problem = &order->renewal->problem;
    const struct problem reason = *problem;
    if (order->last_error.message[0])
        problem_set(problem, "%s; its last error was %s", reason.message,
                    order->last_error.message);
    return false;
}

/* An order can have a hundred authorizations, so they are read at polls 2, 4, 8 and so on. */
static bool poll_authorizations(struct order *order, unsigned polls) {
    if (!order->is_answered)
        return authorizations_answer(order);
    return polls < 2 || (polls & (polls - 1)) || authorizations_check(order);
}

static bool await_issue(struct order *order) {
    struct renewal *renewal = order->renewal;
    const struct acme_reply *reply = &renewal->order.reply;
    for (unsigned polls = 0; reply->status != ACME_VALID; polls++) {
        order->is_issuing = reply->status == ACME_PROCESSING;
        if (reply->status == ACME_INVALID || reply->has_expired)
            return explain_failure(order);
        if (reply->status == ACME_READY && !order->is_finalized) {
            if (!finalize(order))
                return false;
            continue;
        }
        if (reply->status == ACME_PENDING && !poll_authorizations(order, polls))
            return false;
        uint64_t asked = MAX((uint64_t)reply->retry_after * SECOND, renewal->retry_after);
        uint64_t pause = MIN(backoff_doubled(FIRST_PAUSE, polls), LONGEST_PAUSE);
        if (!wait_for_ca(order, MAX(pause, asked)) || !refresh(order))
            return explain_timeout(order);
    }
    order->is_issuing = true;
    return true;
}

/* The chain is encoded anew, so that nothing but certificates gets into the file. */
static struct text with_chain(struct order *order, struct text download) {
    struct renewal *renewal = order->renewal;
    struct buffer *der = secret_buffer(&renewal->arena, download.length);
    struct buffer *chain = secret_buffer(&renewal->arena, 2 * download.length);
    if (!der || !chain)
        return TEXT_NONE;
    for (; pem_take(&download, PEM_CERTIFICATE, der); buffer_clear(der))
        pem_write(PEM_CERTIFICATE, buffer_text(der), chain);
    return secret_with_key(
        &renewal->arena, der->failed || chain->failed ? TEXT_NONE : buffer_text(chain), order->key);
}

static bool check_issued(struct renewal *renewal, struct text pem, struct leaf *leaf) {
    if (!leaf_read(pem, renewal->spec.names, renewal->arena.memory, leaf))
        return problem_set(&renewal->problem, "the CA sent no certificate that can be read");
    if (!leaf->covers_all)
        return problem_set(&renewal->problem, "the CA's certificate lacks some of the names");
    if (leaf->not_after <= wall_seconds())
        return problem_set(&renewal->problem,
                           "the CA's certificate has expired; is the clock right?");
    return tls_slot_check(renewal->arena.memory, &(struct tls_pem){pem, "(from the CA)"},
                          &renewal->problem);
}

static bool collect(struct order *order) {
    struct renewal *renewal = order->renewal;
    if (!order_post(order, renewal->order.reply.certificate, TEXT(""), REPLY_PLAIN))
        return false;
    struct text pem = with_chain(order, renewal->other.reply.body);
    struct leaf leaf;
    if (!pem.data)
        return problem_out_of_memory(&renewal->problem);
    if (!check_issued(renewal, pem, &leaf))
        return !renewal->problem.out_of_memory && order_lose(order);
    order->is_issued = true;
    /* A certificate that can't be stored is still served, and its order is kept for a retry. */
    bool stored = storage_write(&renewal->storage, renewal->spec.name, CERTIFICATE_ENDING, pem);
    return certificate_serve(renewal->certificate, pem, &leaf, &renewal->problem) && stored;
}

/* The tokens stay published for as long as the order is kept, since the CA may yet fetch them. */
static void discard(struct renewal *renewal) {
    challenges_clear(&renewal->certificate->challenges);
    storage_remove(&renewal->storage, renewal->spec.name, ORDER_ENDING);
    renewal->certificate->backoff.order_strikes = 0;
}

static void count_failure(struct order *order) {
    struct renewal *renewal = order->renewal;
    if (order->is_issued || atomic_load(renewal->fetcher.interrupted))
        return;
    order->is_lost |= order->is_last_try;
    renewal->certificate->backoff.order_strikes +=
        renewal->is_busy || order->is_issuing ? LENIENT_STRIKES : USUAL_STRIKES;
}

static bool complete(struct order *order, bool is_known) {
    bool obtained = (is_known || refresh(order)) && await_issue(order) && collect(order);
    dns_records_withdraw(order);
    if (!obtained)
        count_failure(order);
    if (obtained || order->is_lost)
        discard(order->renewal);
    return obtained;
}

/* A crash may leave a finished order behind. Its key is the stored certificate's; it is ignored. */
static bool load(struct order *order) {
    struct renewal *renewal = order->renewal;
    struct text file;
    struct order_record record;
    char point[2 * P256_SIZE];
    if (!storage_read(&renewal->storage, renewal->spec.name, ORDER_ENDING, &renewal->arena,
                      &file) ||
        !order_record_parse(file, &record))
        return false;
    order->url = record.url;
    order->key = secret_find_key(&renewal->arena, record.rest);
    return text_equal(record.names, renewal->spec.names) && order->key.data &&
           signing_public_point(order->key, point) &&
           !text_equal(order->key, secret_find_key(&renewal->arena, renewal->stored_pem));
}

bool order_save(struct order *order) {
    struct renewal *renewal = order->renewal;
    /* Only this thread changes the answers, so it can read them without their lock. */
    struct text answers = buffer_text(&renewal->certificate->challenges.answers);
    struct text key = secret_with_key(&renewal->arena, TEXT_NONE, order->key);
    size_t size = order->url.length + renewal->spec.names.length + 2 + key.length + answers.length;
    struct buffer *file = key.data ? secret_buffer(&renewal->arena, size) : NULL;
    if (!file)
        return problem_out_of_memory(&renewal->problem);
    const struct text parts[] = {order->url, TEXT("\n"), renewal->spec.names,
                                 TEXT("\n"), key,        answers};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_append(file, parts[i]);
    return storage_write(&renewal->storage, renewal->spec.name, ORDER_ENDING, client_payload(file));
}

static bool ask_for_order(struct renewal *renewal, const char *replaced) {
    struct buffer *payload = client_new_payload(renewal);
    buffer_append_byte(payload, '{');
    if (replaced[0])
        buffer_format(payload, "\"replaces\":\"%s\",", replaced);
    if (renewal->spec.profile.length)
        buffer_format(payload, "\"profile\":\"%s\",", renewal->spec.profile.data);
    buffer_append(payload, TEXT("\"identifiers\":["));
    for (struct text names = renewal->spec.names; names.length;) {
        struct text name = text_split(&names, ' ');
        buffer_format(payload, "{\"type\":\"%s\",\"value\":\"%.*s\"}%s",
                      address_parse_ip(name, &(struct address){0}) ? "ip" : "dns",
                      TEXT_ARGUMENTS(name), names.length ? "," : "]}");
    }
    return client_post(renewal, renewal->directory.reply.new_order, client_payload(payload),
                       REPLY_ORDER, &renewal->order);
}

/*
 * The CA may refuse `replaces` if the old certificate isn't this account's, or is already replaced.
 * But `replaces` exempts an order from rate limits, so a transient failure doesn't drop it.
 */
static bool may_object_to_replacing(const struct renewal *renewal) {
    bool keeps_failing = renewal->order.reply.http_status == 500 &&
                         renewal->certificate->backoff.failures >= 2 && !renewal->retry_after;
    return renewal->was_refused || keeps_failing;
}

static bool place(struct order *order) {
    struct renewal *renewal = order->renewal;
    const char *replaced =
        renewal->directory.reply.renewal_info.data ? renewal->stored.renewal_id : "";
    if (renewal->spec.profile.length && !renewal->directory.reply.offers_profile)
        return problem_set(&renewal->problem, "the CA offers no profile \"%s\"",
                           renewal->spec.profile.data);
    discard(renewal);
    if (!ask_for_order(renewal, replaced) &&
        !(replaced[0] && may_object_to_replacing(renewal) && ask_for_order(renewal, "")))
        return false;
    if (!renewal->order.reply.location.data)
        return problem_set(&renewal->problem, "the CA's reply has no valid Location");
    order->url = arena_copy(&renewal->arena, renewal->order.reply.location);
    order->key = secret_new_key(&renewal->arena);
    return order->url.data ? order_save(order) : problem_out_of_memory(&renewal->problem);
}

/*
 * A validation that failed while the server was down is followed by a wait like any other.
 * Otherwise a server that keeps restarting would fail a validation at every start.
 */
static bool may_replace_at_once(const struct order *order, uint64_t earlier_strikes) {
    const struct renewal *renewal = order->renewal;
    return order->is_lost && (earlier_strikes || !order->failed_validation) &&
           !(renewal->is_busy && renewal->retry_after);
}

bool order_obtain(struct renewal *renewal) {
    uint64_t strikes = renewal->certificate->backoff.order_strikes;
    struct order order = {.renewal = renewal, .is_last_try = strikes >= MOST_STRIKES};
    if (load(&order)) {
        log_write(renewal->log, EDGE_LOG_INFO, "taking up the earlier order for %s",
                  renewal->spec.name.data);
        if (complete(&order, false))
            return true;
        if (!may_replace_at_once(&order, strikes))
            return false;
        log_write(renewal->log, EDGE_LOG_WARNING, "replacing the order for %s: %s",
                  renewal->spec.name.data, renewal->problem.message);
    }
    order = (struct order){.renewal = renewal};
    return place(&order) && complete(&order, true);
}
