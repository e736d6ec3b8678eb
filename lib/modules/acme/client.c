/* Requests to the CA: its directory, nonces and signatures (RFC 8555, section 6). */
#include "modules/acme/renewal.h"

#include "http/base64.h"
#include "io/blocking.h"

static const char *const challenge_types[] = {
    [EDGE_ACME_HTTP] = "http-01", [EDGE_ACME_TLS_ALPN] = "tls-alpn-01", [EDGE_ACME_DNS] = "dns-01"};

enum {
    /* A CA may refuse any nonce, and gives a fresh one when it does. */
    MOST_NONCE_TRIES = 20
};

struct buffer client_buffer(const struct renewal *renewal) {
    return buffer_growing(NULL, 0, renewal->arena.memory, LARGEST_REQUEST);
}

struct buffer *client_new_payload(struct renewal *renewal) {
    buffer_clear(&renewal->payload);
    return &renewal->payload;
}

static bool is_bad_nonce(const struct acme_reply *reply) {
    return reply->http_status >= 400 && text_equal(reply->error_type, TEXT("badNonce"));
}

/* A refusal with no problem document may come from a gateway in front of the CA, so isn't final. */
static bool is_final_refusal(const struct acme_reply *reply) {
    return reply->http_status == 404 ||
           (reply->http_status / 100 == 4 && reply->error_type.data && !is_bad_nonce(reply) &&
            reply->http_status != 429 && !text_equal(reply->error_type, TEXT("rateLimited")));
}

void client_log_subproblems(const struct renewal *renewal, const struct acme_reply *reply) {
    VECTOR_FOR_EACH (const struct subproblem, each, &reply->subproblems)
        log_write(renewal->log, EDGE_LOG_ERROR, "the CA objects to %.*s, %.*s: %.*s",
                  TEXT_ARGUMENTS(each->identifier.length ? each->identifier : renewal->spec.name),
                  TEXT_ARGUMENTS(each->type), TEXT_ARGUMENTS(each->detail));
}

static bool call(struct renewal *renewal, struct fetch *fetch, enum reply_kind kind,
                 struct kept_reply *kept) {
    struct acme_reply *reply = &kept->reply;
    arena_release(&kept->arena);
    *reply = (struct acme_reply){0};
    bool succeeded =
        fetcher_fetch(&renewal->fetcher, fetch, &kept->arena) &&
        reply_parse(kind,
                    &(struct reply_source){&fetch->response, fetch->body, wall_seconds(),
                                           challenge_types[renewal->spec.challenge],
                                           renewal->spec.profile.data},
                    &kept->arena, reply, &renewal->problem);
    if (reply->nonce.data) {
        buffer_clear(&renewal->nonce);
        buffer_append(&renewal->nonce, reply->nonce);
    }
    renewal->retry_after = (uint64_t)reply->retry_after * SECOND;
    renewal->was_answered |= reply->http_status != 0;
    renewal->was_refused = is_final_refusal(reply);
    renewal->is_busy = reply->http_status == 503 || reply->http_status == 429;
    renewal->is_transient = !reply->http_status || reply->http_status >= 500 || renewal->is_busy;
    if (!succeeded)
        client_log_subproblems(renewal, reply);
    return succeeded;
}

bool client_get(struct renewal *renewal, struct text url, enum reply_kind kind,
                struct kept_reply *kept) {
    return call(renewal, &(struct fetch){.method = TEXT("GET"), .url = url}, kind, kept);
}

static bool open_tls(struct renewal *renewal) {
    const struct memory *memory = renewal->arena.memory;
    struct tls_client_options options = {
        .protocols = TLS_PROTOCOL_HTTP1,
        .verify = true,
        .trusted.text = renewal->spec.trusted,
        .trust_advice = "a private CA's root goes in \"acme_ca_file\"",
        .name_advice = "check the URL in \"acme_directory\"",
    };
    struct buffer system = {0};
    if (!options.trusted.text.length &&
        blocking_read_authorities(memory, &system, &renewal->problem))
        options.trusted = (struct tls_pem){buffer_text(&system), "the system's CAs"};
    if (options.trusted.text.length)
        renewal->fetcher.tls = tls_client_context_new(memory, &options, &renewal->problem);
    buffer_release(&system);
    return renewal->fetcher.tls != NULL;
}

bool client_open(struct renewal *renewal) {
    return (renewal->fetcher.tls || open_tls(renewal)) &&
           (renewal->directory.reply.new_order.data ||
            client_get(renewal, renewal->spec.directory, REPLY_DIRECTORY, &renewal->directory));
}

static bool ensure_nonce(struct renewal *renewal, struct kept_reply *kept) {
    struct fetch fetch = {.method = TEXT("HEAD"), .url = renewal->directory.reply.new_nonce};
    if (!renewal->nonce.length && !call(renewal, &fetch, REPLY_PLAIN, kept)) {
        renewal->was_refused = false;
        return false;
    }
    return renewal->nonce.length || problem_set(&renewal->problem, "the CA gave no nonce");
}

void jws_write(struct renewal *renewal, struct text header, struct text payload,
               struct text mac_key, struct buffer *out) {
    struct buffer input = client_buffer(renewal);
    base64url_encode(header, &input);
    buffer_append_byte(&input, '.');
    base64url_encode(payload, &input);

    char signature[2 * P256_SIZE] = {0};
    struct text rest = buffer_text(&input);
    bool is_signed = header.data && payload.data && !input.failed &&
                     (mac_key.data ? digest_hmac(mac_key, &rest, 1, signature)
                                   : signing_sign(renewal->account.key, rest, signature));
    struct text encoded_header = text_split(&rest, '.');
    buffer_format(out, "{\"protected\":\"%.*s\",\"payload\":\"%.*s\",\"signature\":\"",
                  TEXT_ARGUMENTS(encoded_header), TEXT_ARGUMENTS(rest));
    base64url_encode((struct text){signature, mac_key.data ? SHA256_SIZE : sizeof signature}, out);
    buffer_append(out, TEXT("\"}"));
    out->failed = out->failed || !is_signed;
    buffer_release(&input);
}

static void write_header(const struct renewal *renewal, struct text url, struct buffer *out) {
    buffer_format(out, "{\"alg\":\"ES256\",\"nonce\":\"%.*s\",\"url\":\"%.*s\",",
                  TEXT_ARGUMENTS(buffer_text(&renewal->nonce)), TEXT_ARGUMENTS(url));
    if (renewal->account.url.data)
        buffer_format(out, "\"kid\":\"%.*s\"}", TEXT_ARGUMENTS(renewal->account.url));
    else
        buffer_format(out, "\"jwk\":%.*s}", TEXT_ARGUMENTS(renewal->account.jwk));
}

static bool post_once(struct renewal *renewal, struct text url, struct text payload,
                      enum reply_kind kind, struct kept_reply *kept) {
    struct buffer header = client_buffer(renewal);
    struct buffer jose = client_buffer(renewal);
    write_header(renewal, url, &header);
    jws_write(renewal, client_payload(&header), payload, TEXT_NONE, &jose);
    buffer_clear(&renewal->nonce);
    struct fetch fetch = {.method = TEXT("POST"), .url = url, .jose = buffer_text(&jose)};
    bool succeeded =
        jose.failed ? problem_out_of_memory(&renewal->problem) : call(renewal, &fetch, kind, kept);
    buffer_release(&header);
    buffer_release(&jose);
    return succeeded;
}

bool client_post(struct renewal *renewal, struct text url, struct text payload,
                 enum reply_kind kind, struct kept_reply *kept) {
    for (int tries = 0; tries < MOST_NONCE_TRIES && ensure_nonce(renewal, kept); tries++) {
        if (post_once(renewal, url, payload, kind, kept))
            return true;
        if (!is_bad_nonce(&kept->reply))
            break;
    }
    return false;
}
