/* An order's authorizations: answering their challenges, and saying why they fail. */
#include "modules/acme/order.h"

#include "modules/acme/sharing.h"

struct unanswered {
    VECTOR(struct text) urls; /* The challenges' URLs. */
};

static void describe_error(const struct acme_reply *reply, struct problem *description) {
    if (reply->error_type.data)
        problem_set(description, "%.*s%s%.*s: %.*s", TEXT_ARGUMENTS(reply->identifier),
                    reply->identifier.length ? ": " : "", TEXT_ARGUMENTS(reply->error_type),
                    TEXT_ARGUMENTS(reply->error_detail));
    else
        problem_set(description, "the authorization%s%.*s has expired or been withdrawn",
                    reply->identifier.length ? " of " : "", TEXT_ARGUMENTS(reply->identifier));
}

/* A challenge that the CA is still trying has the error of its last try (RFC 8555, section 8.2). */
static void note_pending_error(struct order *order, size_t index) {
    struct renewal *renewal = order->renewal;
    describe_error(&renewal->other.reply, &order->last_error);
    uint64_t hash = table_hash(text_of(order->last_error.message), 0);
    if (order->logged_errors[index] == hash)
        return;
    order->logged_errors[index] = hash;
    log_write(renewal->log, EDGE_LOG_WARNING, "the CA is still trying to validate %s, %s",
              renewal->spec.name.data, order->last_error.message);
    client_log_subproblems(renewal, &renewal->other.reply);
}

/* The first failure becomes the attempt's reason, and the others get log lines of their own. */
static void note_failure(struct order *order, struct problem *first) {
    struct renewal *renewal = order->renewal;
    const struct acme_reply *reply = &renewal->other.reply;
    struct problem description;
    describe_error(reply, &description);
    bool is_first_error = reply->error_type.data && !order->failed_validation;
    if (is_first_error || !first->message[0])
        *first = description;
    else if (reply->error_type.data)
        log_write(renewal->log, EDGE_LOG_ERROR, "the CA can't validate %s", description.message);
    client_log_subproblems(renewal, reply);
    order->failed_validation |= reply->error_type.data != NULL;
}

/* The site's own spelling of the name, so that nothing of the CA's reaches a program or a zone. */
static struct text find_own_name(const struct renewal *renewal, struct text identifier) {
    struct address address;
    struct printed_ip printed;
    if (address_parse_ip(identifier, &address)) {
        printed = print_ip(&address);
        identifier = text_of(printed.text);
    }
    for (struct text names = renewal->spec.names; names.length;) {
        struct text name = text_split(&names, ' ');
        name = text_skip(name, text_starts_with(name, TEXT("*.")) ? 2 : 0);
        if (text_equal_caseless(name, identifier))
            return name;
    }
    return TEXT_NONE;
}

static bool publish_answer(struct order *order, struct text answer) {
    struct renewal *renewal = order->renewal;
    struct challenges *challenges = &renewal->certificate->challenges;
    if (renewal->spec.challenge == EDGE_ACME_HTTP) {
        sharing_add_answer(renewal, TEXT(""), answer);
        return challenges_add(challenges, answer) || problem_out_of_memory(&renewal->problem);
    }
    struct text name = find_own_name(renewal, renewal->other.reply.identifier);
    if (!name.data)
        return problem_set(&renewal->problem, "the CA asks about a name that wasn't ordered");
    if (renewal->spec.challenge == EDGE_ACME_DNS)
        return dns_records_publish(order, name, answer);
    sharing_add_answer(renewal, name, answer);
    return challenges_add_validation(challenges, name, answer, &renewal->problem);
}

static bool publish(struct order *order, struct unanswered *unanswered) {
    struct renewal *renewal = order->renewal;
    const struct acme_reply *reply = &renewal->other.reply;
    struct buffer *answer = client_new_payload(renewal);
    buffer_format(answer, "%.*s.%.*s", TEXT_ARGUMENTS(reply->token),
                  TEXT_ARGUMENTS(renewal->account.thumbprint));
    if (!answer->failed && !publish_answer(order, buffer_text(answer)))
        return false;
    bool published = !answer->failed;
    if (published && reply->challenge_status == ACME_PENDING) {
        struct text url = arena_copy(&renewal->arena, reply->challenge);
        published = url.data && VECTOR_PUSH(&renewal->arena, &unanswered->urls, url);
    }
    return published || problem_out_of_memory(&renewal->problem);
}

/* Fetches every authorization. If `unanswered` is not NULL, it also publishes their tokens. */
static bool read_all(struct order *order, struct unanswered *unanswered) {
    struct renewal *renewal = order->renewal;
    const struct acme_reply *reply = &renewal->other.reply;
    struct problem failure = {0};
    bool read = true;
    for (size_t i = 0; read && i < renewal->order.reply.authorizations.count; i++) {
        read = order_post(order, renewal->order.reply.authorizations.items[i], TEXT(""),
                          REPLY_AUTHORIZATION);
        if (read && reply->status == ACME_INVALID)
            note_failure(order, &failure);
        if (read && reply->status == ACME_PENDING && reply->error_type.data)
            note_pending_error(order, i);
        if (read && reply->status == ACME_PENDING && unanswered)
            read = publish(order, unanswered);
    }
    if (!failure.message[0])
        return read;
    problem_set(&renewal->problem, "the order failed, %s", failure.message);
    return order_lose(order);
}

bool authorizations_check(struct order *order) {
    return read_all(order, NULL);
}

bool authorizations_answer(struct order *order) {
    struct unanswered unanswered = {0};
    order->is_answered = true;
    buffer_clear(&order->renewal->answers);
    /* The tokens are stored before the CA hears of them, so that a restart goes on serving them. */
    if (!read_all(order, &unanswered) || !order_save(order))
        return false;
    sharing_post_answers(order->renewal);
    if (order->records.count &&
        !fetcher_pause(&order->renewal->fetcher, order->renewal->spec.dns_delay))
        return false;
    VECTOR_FOR_EACH (const struct text, url, &unanswered.urls)
        if (!order_post(order, *url, TEXT("{}"), REPLY_PLAIN))
            return false;
    return true;
}
