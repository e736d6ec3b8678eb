/*
 * An order, from its placing to its certificate (RFC 8555, section 7.4). Its URL and key are stored
 * before anything else is done with it, so a later attempt can take it up at any stage.
 */
#include "acme/visit.h"

#include "base/base64.h"
#include "http/https_url.h"
#include "proto/tls/pem.h"

#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)

struct order {
    struct visit *visit;
    struct text url;
    struct text key; /* The certificate's, in DER. */
    bool is_answered;
    bool is_finalized;
    bool is_lost; /* No certificate can come of it. */
};

static bool lose(struct order *order) {
    order->is_lost = true;
    return false;
}

static bool post(struct order *order, struct text url, struct text payload, enum reply_kind kind) {
    struct visit *visit = order->visit;
    return client_post(visit, url, payload, kind,
                       kind == REPLY_ORDER ? &visit->order : &visit->other) ||
           (visit->was_refused && lose(order));
}

static bool refresh(struct order *order) {
    return post(order, order->url, TEXT(""), REPLY_ORDER);
}

static bool answer_challenge(struct order *order, struct text authorization) {
    struct visit *visit = order->visit;
    const struct acme_reply *reply = &visit->other.reply;
    if (!post(order, authorization, TEXT(""), REPLY_AUTHORIZATION))
        return false;
    if (reply->status != ACME_PENDING)
        return true;
    struct text challenge = arena_copy(&visit->arena, reply->challenge);
    if (!challenge.data ||
        !challenges_add(visit->services->challenges, reply->token, visit->account.thumbprint))
        return problem_out_of_memory(&visit->problem);
    return reply->challenge_status != ACME_PENDING ||
           post(order, challenge, TEXT("{}"), REPLY_PLAIN);
}

static bool answer_challenges(struct order *order) {
    order->is_answered = true;
    VECTOR_FOR_EACH (const struct text, authorization, &order->visit->order.reply.authorizations)
        if (!answer_challenge(order, *authorization))
            return false;
    return true;
}

static bool finalize(struct order *order) {
    struct visit *visit = order->visit;
    struct text url = arena_copy(&visit->arena, visit->order.reply.finalize);
    struct buffer request = client_buffer(visit);
    struct buffer payload = client_buffer(visit);
    bool made = url.data && signing_make_request(order->key, visit->terms.names, &request);
    buffer_append(&payload, TEXT("{\"csr\":\""));
    base64url_encode(buffer_text(&request), &payload);
    buffer_append(&payload, TEXT("\"}"));
    order->is_finalized = true;
    bool sent = made ? post(order, url, client_payload(&payload), REPLY_ORDER)
                     : problem_set(&visit->problem, "can't make a certificate request");
    buffer_release(&request);
    buffer_release(&payload);
    return sent;
}

/* The reason is usually with the challenge that failed. */
static bool explain_failure(struct order *order) {
    struct visit *visit = order->visit;
    const struct acme_reply *reason = &visit->order.reply;
    VECTOR_FOR_EACH (const struct text, authorization, &visit->order.reply.authorizations) {
        if (!post(order, *authorization, TEXT(""), REPLY_AUTHORIZATION))
            break;
        if (visit->other.reply.error_type.data) {
            reason = &visit->other.reply;
            break;
        }
    }
    problem_set(&visit->problem, "the order failed, %.*s: %.*s",
                TEXT_ARGUMENTS(reason->error_type.data ? reason->error_type : TEXT("invalid")),
                TEXT_ARGUMENTS(reason->error_detail));
    return lose(order);
}

static bool await_issue(struct order *order) {
    struct visit *visit = order->visit;
    const struct acme_reply *reply = &visit->order.reply;
    for (uint64_t pause = FIRST_PAUSE; reply->status != ACME_VALID;
         pause = MIN(2 * pause, LONGEST_PAUSE)) {
        if (reply->status == ACME_INVALID)
            return explain_failure(order);
        if (reply->status == ACME_READY && !order->is_finalized) {
            if (!finalize(order))
                return false;
            continue;
        }
        if (reply->status == ACME_PENDING && !order->is_answered && !answer_challenges(order))
            return false;
        if (!fetcher_pause(&visit->fetcher, MAX(pause, visit->retry_after)) || !refresh(order))
            return false;
    }
    return true;
}

/* Written afresh, so that nothing but certificates gets into the file. */
static struct text with_chain(struct order *order, struct text download) {
    struct visit *visit = order->visit;
    struct buffer *der = secret_buffer(&visit->arena, download.length);
    struct buffer *chain = secret_buffer(&visit->arena, 2 * download.length);
    if (!der || !chain)
        return TEXT_NONE;
    for (; pem_take(&download, PEM_CERTIFICATE, der); buffer_clear(der))
        pem_write(PEM_CERTIFICATE, buffer_text(der), chain);
    return secret_with_key(
        &visit->arena, der->failed || chain->failed ? TEXT_NONE : buffer_text(chain), order->key);
}

static bool check_issued(struct visit *visit, struct text pem, struct leaf *leaf) {
    if (!leaf_read(pem, visit->terms.names, visit->arena.memory, leaf))
        return problem_set(&visit->problem, "the CA sent no certificate that can be read");
    if (!leaf->covers_all)
        return problem_set(&visit->problem, "the CA's certificate lacks some of the names");
    if (leaf->not_after <= wall_seconds())
        return problem_set(&visit->problem,
                           "the CA's certificate has expired; is the clock right?");
    return tls_slot_check(visit->arena.memory, &(struct tls_pem){pem, "(from the CA)"},
                          &visit->problem);
}

static bool collect(struct order *order) {
    struct visit *visit = order->visit;
    if (!post(order, visit->order.reply.certificate, TEXT(""), REPLY_PLAIN))
        return false;
    struct text pem = with_chain(order, visit->other.reply.body);
    struct leaf leaf;
    if (!pem.data)
        return problem_out_of_memory(&visit->problem);
    if (!check_issued(visit, pem, &leaf))
        return !visit->problem.out_of_memory && lose(order);
    /* Even if it can't be stored it is served, and the order is kept to fetch it again. */
    bool stored = storage_write(&visit->storage, visit->terms.name, CERTIFICATE_ENDING, pem);
    return certificate_serve(visit->certificate, pem, &leaf, &visit->problem) && stored;
}

static bool complete(struct order *order, bool is_known) {
    struct visit *visit = order->visit;
    bool obtained = (is_known || refresh(order)) && await_issue(order) && collect(order);
    challenges_clear(visit->services->challenges);
    if (obtained || order->is_lost)
        storage_remove(&visit->storage, visit->terms.name, ORDER_ENDING);
    return obtained;
}

/* A crash may have left the order whose certificate is the stored one. */
static bool load(struct order *order) {
    struct visit *visit = order->visit;
    struct text file;
    struct https_url url;
    char point[2 * P256_SIZE];
    if (!storage_read(&visit->storage, visit->terms.name, ORDER_ENDING, &visit->arena, &file))
        return false;
    order->url = text_split(&file, '\n');
    struct text names = text_split(&file, '\n');
    order->key = secret_find_key(&visit->arena, file);
    return https_url_parse(order->url, &url) && text_equal(names, visit->terms.names) &&
           order->key.data && signing_public_point(order->key, point) &&
           !text_equal(order->key, secret_find_key(&visit->arena, visit->stored_pem));
}

static bool save(struct order *order) {
    struct visit *visit = order->visit;
    struct buffer head = client_buffer(visit);
    buffer_format(&head, "%.*s\n%s\n", TEXT_ARGUMENTS(order->url), visit->terms.names.data);
    struct text file =
        head.failed ? TEXT_NONE : secret_with_key(&visit->arena, buffer_text(&head), order->key);
    buffer_release(&head);
    return storage_write(&visit->storage, visit->terms.name, ORDER_ENDING, file);
}

static bool ask_for_order(struct visit *visit, const char *replaced) {
    struct buffer payload = client_buffer(visit);
    buffer_append_byte(&payload, '{');
    if (replaced[0])
        buffer_format(&payload, "\"replaces\":\"%s\",", replaced);
    buffer_append(&payload, TEXT("\"identifiers\":["));
    for (struct text names = visit->terms.names; names.length;) {
        struct text name = text_split(&names, ' ');
        buffer_format(&payload, "{\"type\":\"dns\",\"value\":\"%.*s\"}%s", TEXT_ARGUMENTS(name),
                      names.length ? "," : "]}");
    }
    bool placed = client_post(visit, visit->directory.reply.new_order, client_payload(&payload),
                              REPLY_ORDER, &visit->order);
    buffer_release(&payload);
    return placed;
}

/* The CA may not know the old certificate as this account's, or may think it replaced already. */
static bool may_object_to_replacing(const struct acme_reply *refusal) {
    return refusal->error_type.data && !refusal->retry_after && refusal->http_status != 429;
}

static bool place(struct order *order) {
    struct visit *visit = order->visit;
    const char *replaced = visit->directory.reply.renewal_info.data ? visit->stored.renewal_id : "";

    if (!ask_for_order(visit, replaced) &&
        !(replaced[0] && may_object_to_replacing(&visit->order.reply) && ask_for_order(visit, "")))
        return false;
    if (!visit->order.reply.location.data)
        return problem_set(&visit->problem, "the CA's reply has no valid Location");
    order->url = arena_copy(&visit->arena, visit->order.reply.location);
    order->key = secret_new_key(&visit->arena);
    return order->url.data ? save(order) : problem_out_of_memory(&visit->problem);
}

bool order_obtain(struct visit *visit) {
    struct order order = {.visit = visit};
    if (load(&order)) {
        log_write(visit->services->log, EDGE_LOG_INFO, "taking up the earlier order for %s",
                  visit->terms.name.data);
        if (complete(&order, false))
            return true;
        if (!order.is_lost)
            return false;
    }
    order = (struct order){.visit = visit};
    return place(&order) && complete(&order, true);
}
