/* From a response's fields and JSON to a checked reply. */
#include "modules/acme/reply.h"

#include "http/base64.h"
#include "http/date.h"
#include "http/https_url.h"
#include "modules/acme/acme.h"
#include "modules/acme/times.h"

#include <jansson.h>

#define ERROR_PREFIX TEXT("urn:ietf:params:acme:error:")

enum {
    LONGEST_TOKEN = 512
};

struct reading {
    const json_t *root;
    struct arena *arena;
    struct acme_reply *reply;
    int64_t now; /* By the CA's clock, if the reply has a Date. */
    bool out_of_memory;
    const struct reply_source *source;
};

static struct text string_of(const json_t *value) {
    return (struct text){json_string_value(value), json_string_length(value)};
}

static struct text member(const json_t *object, const char *name) {
    return string_of(json_object_get(object, name));
}

static struct text keep(struct reading *reading, struct text text) {
    struct text kept = text.data ? arena_copy(reading->arena, text) : TEXT_NONE;
    reading->out_of_memory |= text.data && !kept.data;
    return kept;
}

static struct text if_url(struct text text) {
    struct https_url url;
    return https_url_parse(text, &url) ? text : TEXT_NONE;
}

static struct text if_token(struct text text) {
    return text.length <= LONGEST_TOKEN && base64url_is_valid(text) ? text : TEXT_NONE;
}

static struct text url_member(struct reading *reading, const json_t *object, const char *name) {
    return keep(reading, if_url(member(object, name)));
}

static enum acme_status status_of(const json_t *object) {
    static const char *const names[] = {[ACME_PENDING] = "pending",
                                        [ACME_READY] = "ready",
                                        [ACME_PROCESSING] = "processing",
                                        [ACME_VALID] = "valid"};
    for (enum acme_status status = ACME_PENDING; status <= ACME_VALID; status++)
        if (text_equal(member(object, "status"), text_of(names[status])))
            return status;
    return ACME_INVALID;
}

static struct text identifier_of(struct reading *reading, const json_t *object) {
    return keep(reading, member(json_object_get(object, "identifier"), "value"));
}

static struct text type_of(struct reading *reading, const json_t *error) {
    struct text type = member(error, "type");
    bool is_standard = text_starts_with(type, ERROR_PREFIX);
    return keep(reading, text_skip(type, is_standard ? ERROR_PREFIX.length : 0));
}

static void read_error(struct reading *reading, const json_t *error) {
    struct acme_reply *reply = reading->reply;
    reply->error_type = type_of(reading, error);
    reply->error_detail = keep(reading, member(error, "detail"));
    const json_t *list = json_object_get(error, "subproblems");
    for (size_t i = 0; i < MIN(json_array_size(list), MOST_ACME_NAMES); i++) {
        const json_t *each = json_array_get(list, i);
        struct subproblem subproblem = {identifier_of(reading, each), type_of(reading, each),
                                        keep(reading, member(each, "detail"))};
        reading->out_of_memory |= !VECTOR_PUSH(reading->arena, &reply->subproblems, subproblem);
    }
}

/* Each reader below returns the name of a required member that is missing, or NULL. */

static const char *read_directory(struct reading *reading) {
    struct acme_reply *reply = reading->reply;
    reply->new_nonce = url_member(reading, reading->root, "newNonce");
    reply->new_account = url_member(reading, reading->root, "newAccount");
    reply->new_order = url_member(reading, reading->root, "newOrder");
    reply->renewal_info = url_member(reading, reading->root, "renewalInfo");
    const json_t *meta = json_object_get(reading->root, "meta");
    reply->needs_external_account = json_is_true(json_object_get(meta, "externalAccountRequired"));
    const char *profile = reading->source->profile;
    reply->offers_profile = profile && json_object_get(json_object_get(meta, "profiles"), profile);
    return !reply->new_nonce.data     ? "newNonce"
           : !reply->new_account.data ? "newAccount"
           : !reply->new_order.data   ? "newOrder"
                                      : NULL;
}

static const char *read_account(struct reading *reading) {
    const json_t *first = json_array_get(json_object_get(reading->root, "contact"), 0);
    reading->reply->contact = keep(reading, string_of(first));
    return reading->reply->location.data ? NULL : "Location";
}

static const char *read_order(struct reading *reading) {
    struct acme_reply *reply = reading->reply;
    const json_t *list = json_object_get(reading->root, "authorizations");
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct text url = keep(reading, if_url(string_of(json_array_get(list, i))));
        if (i == MOST_ACME_NAMES || !url.data ||
            !VECTOR_PUSH(reading->arena, &reply->authorizations, url))
            return "authorizations";
    }
    reply->finalize = url_member(reading, reading->root, "finalize");
    reply->certificate = url_member(reading, reading->root, "certificate");
    read_error(reading, json_object_get(reading->root, "error"));
    int64_t expiry;
    reply->has_expired =
        time_from_rfc3339(member(reading->root, "expires"), &expiry) && expiry < reading->now;
    return !member(reading->root, "status").data                     ? "status"
           : reply->status == ACME_READY && !reply->finalize.data    ? "finalize"
           : reply->status == ACME_VALID && !reply->certificate.data ? "certificate"
                                                                     : NULL;
}

static const char *read_authorization(struct reading *reading) {
    struct acme_reply *reply = reading->reply;
    const json_t *list = json_object_get(reading->root, "challenges");
    const char *type = reading->source->challenge ? reading->source->challenge : "http-01";
    const json_t *challenge = NULL;
    for (size_t i = 0; i < json_array_size(list) && !challenge; i++)
        if (text_equal(member(json_array_get(list, i), "type"), text_of(type)))
            challenge = json_array_get(list, i);
    reply->identifier = identifier_of(reading, reading->root);
    reply->challenge = url_member(reading, challenge, "url");
    reply->token = keep(reading, if_token(member(challenge, "token")));
    reply->challenge_status = status_of(challenge);
    read_error(reading, json_object_get(challenge, "error"));
    if (!member(reading->root, "status").data)
        return "status";
    return reply->status == ACME_PENDING && !(reply->challenge.data && reply->token.data) ? type
                                                                                          : NULL;
}

static const char *read_renewal_info(struct reading *reading) {
    struct acme_reply *reply = reading->reply;
    const json_t *window = json_object_get(reading->root, "suggestedWindow");
    reply->explanation = keep(reading, member(reading->root, "explanationURL"));
    bool is_valid = time_from_rfc3339(member(window, "start"), &reply->window_start) &&
                    time_from_rfc3339(member(window, "end"), &reply->window_end) &&
                    reply->window_start < reply->window_end;
    return is_valid ? NULL : "suggestedWindow";
}

static int64_t seconds_to_wait(struct text value, int64_t now) {
    uint64_t seconds;
    int64_t date;
    if (text_to_number(value, &seconds))
        return (int64_t)MIN(seconds, LONGEST_RETRY_AFTER);
    return http_date_parse(value, &date) ? MAX(0, MIN(date - now, LONGEST_RETRY_AFTER)) : 0;
}

static int64_t time_at_ca(const struct reply_source *source) {
    int64_t date;
    VECTOR_FOR_EACH (const struct field, field, &source->response->fields)
        if (text_equal_caseless(field->name, TEXT("Date")) &&
            http_date_parse(text_trim(field->value), &date))
            return date;
    return source->now;
}

static void read_fields(const struct reply_source *source, int64_t now, struct acme_reply *reply) {
    VECTOR_FOR_EACH (const struct field, field, &source->response->fields) {
        struct text value = text_trim(field->value);
        if (text_equal_caseless(field->name, TEXT("Replay-Nonce")))
            reply->nonce = if_token(value);
        else if (text_equal_caseless(field->name, TEXT("Location")))
            reply->location = if_url(value);
        else if (text_equal_caseless(field->name, TEXT("Retry-After")))
            reply->retry_after = seconds_to_wait(value, now);
    }
}

static bool read_refusal(struct reading *reading, struct problem *problem) {
    const struct acme_reply *reply = reading->reply;
    read_error(reading, reading->root);
    if (!reply->error_type.data)
        return problem_set(problem, "the CA answered %d", reply->http_status);
    /* When the operator has to act, as on new terms of service, this is the page to visit. */
    struct text page = member(reading->root, "instance");
    return problem_set(problem, "the CA answered %d, %.*s: %.*s%s%.*s", reply->http_status,
                       TEXT_ARGUMENTS(reply->error_type), TEXT_ARGUMENTS(reply->error_detail),
                       page.length ? "; see " : "", TEXT_ARGUMENTS(page));
}

static bool read_success(struct reading *reading, enum reply_kind kind, struct problem *problem) {
    static const char *(*const readers[])(struct reading *) = {
        [REPLY_DIRECTORY] = read_directory,
        [REPLY_ACCOUNT] = read_account,
        [REPLY_ORDER] = read_order,
        [REPLY_AUTHORIZATION] = read_authorization,
        [REPLY_RENEWAL_INFO] = read_renewal_info,
    };
    if (kind != REPLY_PLAIN && !json_is_object(reading->root))
        return problem_set(problem, "the CA's reply is not a JSON object");
    reading->reply->status = status_of(reading->root);
    const char *missing = kind == REPLY_PLAIN ? NULL : readers[kind](reading);
    return !missing ||
           problem_set(problem, "the CA's reply has no valid %s%s", missing,
                       text_ends_with(text_of(missing), TEXT("-01")) ? " challenge" : "");
}

bool reply_parse(enum reply_kind kind, const struct reply_source *source, struct arena *arena,
                 struct acme_reply *reply, struct problem *problem) {
    *reply = (struct acme_reply){.http_status = source->response->status, .body = source->body};
    int64_t now = time_at_ca(source);
    read_fields(source, now, reply);
    json_t *root = source->body.length ? json_loadb(source->body.data, source->body.length,
                                                    JSON_DECODE_INT_AS_REAL, NULL)
                                       : NULL;
    struct reading reading = {root, arena, reply, now, false, source};
    bool understood = reply->http_status / 100 == 2 ? read_success(&reading, kind, problem)
                                                    : read_refusal(&reading, problem);
    json_decref(root);
    return reading.out_of_memory ? problem_out_of_memory(problem) : understood;
}
