/* The account's key, and its account at the CA (RFC 8555, section 7.3). */
#include "modules/acme/renewal.h"

#include "http/base64.h"

enum {
    JWK_ROOM = 160,
    THUMBPRINT_ROOM = 48
};

/* An unusable key is never replaced, since that would lose its account permanently. */
static bool load_key(struct renewal *renewal) {
    struct storage *storage = &renewal->storage;
    struct text pem;
    if (!storage_read(storage, ACCOUNT_FILE, TEXT_NONE, &renewal->arena, &pem))
        return false;
    renewal->account.key =
        pem.data ? secret_find_key(&renewal->arena, pem) : secret_new_key(&renewal->arena);
    return pem.data ||
           storage_write(storage, ACCOUNT_FILE, TEXT_NONE,
                         secret_with_key(&renewal->arena, TEXT_NONE, renewal->account.key));
}

/* Writes the members in the order that RFC 7638 requires for a thumbprint. */
static void write_jwk(const char *point, struct buffer *out) {
    buffer_append(out, TEXT("{\"crv\":\"P-256\",\"kty\":\"EC\",\"x\":\""));
    base64url_encode((struct text){point, P256_SIZE}, out);
    buffer_append(out, TEXT("\",\"y\":\""));
    base64url_encode((struct text){point + P256_SIZE, P256_SIZE}, out);
    buffer_append(out, TEXT("\"}"));
}

static bool describe_key(struct renewal *renewal) {
    struct acme_account *account = &renewal->account;
    char point[2 * P256_SIZE];
    if (!account->key.data || !signing_public_point(account->key, point))
        return problem_set(&renewal->problem,
                           "\"%s/%s/account.key\" is not a P-256 key; restore it, or remove it to "
                           "start a new account",
                           renewal->storage.path, renewal->storage.name);
    char digest[SHA256_SIZE];
    struct buffer *jwk = secret_buffer(&renewal->arena, JWK_ROOM);
    struct buffer *thumbprint = secret_buffer(&renewal->arena, THUMBPRINT_ROOM);
    if (jwk)
        write_jwk(point, jwk);
    if (!jwk || !thumbprint || !digest_sha256(buffer_text(jwk), digest))
        return problem_out_of_memory(&renewal->problem);
    base64url_encode((struct text){digest, sizeof digest}, thumbprint);
    account->jwk = buffer_text(jwk);
    account->thumbprint = buffer_text(thumbprint);
    return true;
}

static void write_binding(struct renewal *renewal, struct buffer *out) {
    struct buffer *key = secret_buffer(&renewal->arena, LONGEST_EXTERNAL_KEY);
    if (!key || !base64url_decode(renewal->spec.external_key, key)) {
        out->failed = true;
        return;
    }
    struct buffer header = client_buffer(renewal);
    buffer_format(&header, "{\"alg\":\"HS256\",\"kid\":\"%s\",\"url\":\"%.*s\"}",
                  renewal->spec.external_id.data,
                  TEXT_ARGUMENTS(renewal->directory.reply.new_account));
    buffer_append(out, TEXT("\"externalAccountBinding\":"));
    jws_write(renewal, client_payload(&header), renewal->account.jwk, buffer_text(key), out);
    buffer_append_byte(out, ',');
    buffer_release(&header);
}

static void write_contact(const struct renewal *renewal, struct buffer *out) {
    buffer_format(out, "\"contact\":[\"mailto:%s\"]", renewal->spec.email.data);
}

static bool create(struct renewal *renewal) {
    const struct acme_reply *directory = &renewal->directory.reply;
    if (directory->needs_external_account && !renewal->spec.external_id.length)
        return problem_set(
            &renewal->problem,
            "the CA needs an external account, with the ID and the key that it gave you");
    struct buffer *payload = client_new_payload(renewal);
    buffer_append_byte(payload, '{');
    if (renewal->spec.external_id.length)
        write_binding(renewal, payload);
    if (renewal->spec.email.length) {
        write_contact(renewal, payload);
        buffer_append_byte(payload, ',');
    }
    buffer_append(payload, TEXT("\"termsOfServiceAgreed\":true}"));
    return client_post(renewal, directory->new_account, client_payload(payload), REPLY_ACCOUNT,
                       &renewal->other);
}

/* The certificate matters more than the CA's emails, so a failure here is only logged. */
static void update_contact(struct renewal *renewal) {
    struct text known = text_skip(renewal->other.reply.contact, sizeof "mailto:" - 1);
    if (!renewal->spec.email.length || text_equal(known, renewal->spec.email))
        return;
    struct buffer *payload = client_new_payload(renewal);
    buffer_append_byte(payload, '{');
    write_contact(renewal, payload);
    buffer_append_byte(payload, '}');
    if (!client_post(renewal, renewal->account.url, client_payload(payload), REPLY_PLAIN,
                     &renewal->other))
        log_write(renewal->log, EDGE_LOG_WARNING,
                  "can't change the ACME account's email address: %s", renewal->problem.message);
}

bool account_open(struct renewal *renewal) {
    if (!load_key(renewal) || !describe_key(renewal) || !client_open(renewal))
        return false;
    /* Look for the account first, since an external account's key may be usable only once. */
    bool exists =
        client_post(renewal, renewal->directory.reply.new_account,
                    TEXT("{\"onlyReturnExisting\":true}"), REPLY_ACCOUNT, &renewal->other);
    if (!exists && (!renewal->was_refused || !create(renewal)))
        return false;
    renewal->account.url = arena_copy(&renewal->arena, renewal->other.reply.location);
    if (!renewal->account.url.data)
        return problem_out_of_memory(&renewal->problem);
    if (exists)
        update_contact(renewal);
    return true;
}
