/* Loads a certificate and its key, and says what is wrong with those that won't load. */
#include "proto/tls/credential.h"

#include "proto/tls/provider.h"

/* Far above any real file, and within a provider's 32-bit lengths. */
#define PEM_SIZE_LIMIT (16 * MIB)

#define KEY_TYPES "P-256, P-384, P-521, Ed25519, Ed448, or RSA of 2048 to 8192 bits"

void credential_release(struct credential *credential) {
    if (!credential || atomic_fetch_sub(&credential->references, 1) > 1)
        return;
    provider_credential_free(credential->provided);
    memory_wipe(credential->storage, credential->size);
    memory_free(credential->memory, credential);
}

static bool check_present(const struct tls_pem *pem, const char *what, struct problem *problem) {
    if (!pem->text.data)
        return problem_set(problem, "TLS needs both a certificate and its key; the %s is missing",
                           what);
    return pem->text.length <= PEM_SIZE_LIMIT ||
           problem_set(problem, "the %s %s is larger than 16 MiB", what, pem_name(pem));
}

static bool refuse_pem(const struct tls_pem *pem, const char *what, struct text label,
                       const struct buffer *der, struct problem *problem) {
    if (der->failed)
        return problem_set(problem, "can't use the %s %s: a PEM block is cut or damaged", what,
                           pem_name(pem));
    return problem_set(problem, "the %s %s is not PEM: it has no line that ends in \"%.*s-----\"",
                       what, pem_name(pem), TEXT_ARGUMENTS(label));
}

static bool read_chain(struct credential *credential, const struct tls_pem *pem, struct buffer *der,
                       struct problem *problem) {
    struct text rest = pem->text;
    for (size_t start = 0, count = 1; pem_take(&rest, PEM_CERTIFICATE, der); count++) {
        /* A "TRUSTED CERTIFICATE" has settings after it, which are not for the peer. */
        struct cursor block = cursor_of(text_skip(buffer_text(der), start));
        struct der_element certificate;
        struct x509 other;
        if (!der_take(&block, &certificate) ||
            !x509_read(certificate.whole, start ? &other : &credential->leaf))
            return problem_set(problem, "can't use the certificate %s: block %zu is malformed",
                               pem_name(pem), count);
        start = der->length = start + certificate.whole.length;
    }
    credential->chain = buffer_text(der);
    return (der->length && !der->failed) ||
           refuse_pem(pem, "certificate", TEXT("BEGIN CERTIFICATE"), der, problem);
}

static bool check_kind_of_key(const struct credential *credential,
                              const struct credential_source *source, struct problem *problem) {
    const struct public_key *key = &credential->leaf.key;
    if (key->kind == KEY_UNKNOWN)
        return problem_set(problem, "can't use the certificate %s: keys can be " KEY_TYPES,
                           pem_name(source->certificate));
    return key->strength >= source->strength ||
           problem_set(problem,
                       "can't use the certificate %s: its key is too small for the ciphers' "
                       "@SECLEVEL, which by default asks for RSA of 2048 bits",
                       pem_name(source->certificate));
}

static bool explain_check(enum key_check check, const char *reason,
                          const struct credential_source *source, struct problem *problem) {
    if (check == KEY_CHECK_NO_MEMORY)
        return problem_out_of_memory(problem);
    if (check == KEY_CHECK_MISMATCH)
        return problem_set(problem, "the key %s does not belong to the first certificate in %s",
                           pem_name(source->key), pem_name(source->certificate));
    return check == KEY_CHECK_PASSED ||
           problem_set(problem, "can't use the key %s: %s; keys can be " KEY_TYPES,
                       pem_name(source->key), reason);
}

/*
 * The provider reads an encrypted key's PEM itself, and may refuse padded lines and bare CRs. The
 * only empty line is the one that ends the headers of OpenSSL's older form.
 */
static void tidy_lines(struct text rest, struct buffer *out) {
    while (rest.length) {
        struct text piece = text_split(&rest, '\n');
        while (piece.length) {
            struct text line = text_trim(text_split(&piece, '\r'));
            buffer_append(out, line);
            if (line.length)
                buffer_append(out, text_starts_with(line, TEXT("DEK-Info:")) ? TEXT("\n\n")
                                                                             : TEXT("\n"));
        }
    }
}

static bool try_passwords(struct credential *credential, const struct credential_source *source,
                          struct text pem, struct buffer *der, struct problem *problem) {
    struct text rest = source->passwords;
    rest = text_skip(rest, text_starts_with(rest, TEXT("\xef\xbb\xbf")) ? 3 : 0);
    while (rest.length) {
        struct text line = text_split(&rest, '\n');
        line.length -= text_ends_with(line, TEXT("\r"));
        const char *reason = "";
        enum key_check check = provider_decrypt_key(pem, line, der);
        credential->key = buffer_text(der);
        if (check == KEY_CHECK_PASSED)
            check = provider_check_key(credential, &reason);
        if (check != KEY_CHECK_UNUSABLE)
            return explain_check(check, reason, source, problem);
    }
    return problem_set(problem,
                       "no line of the password file opens the key %s, or the key is encrypted "
                       "with something other than AES-CBC or 3DES under PBKDF2",
                       pem_name(source->key));
}

static bool decrypt_key(struct credential *credential, const struct credential_source *source,
                        struct buffer *der, struct problem *problem) {
    if (!source->passwords.data)
        return problem_set(problem,
                           "the key %s has a passphrase; name a password file, or remove the "
                           "passphrase with \"openssl pkey\"",
                           pem_name(source->key));
    struct buffer pem = buffer_growing(NULL, 0, credential->memory, PEM_SIZE_LIMIT + 1);
    tidy_lines(source->key->text, &pem);
    bool is_open = pem.failed ? problem_out_of_memory(problem)
                              : try_passwords(credential, source, buffer_text(&pem), der, problem);
    buffer_release(&pem);
    return is_open;
}

static bool read_key(struct credential *credential, const struct credential_source *source,
                     struct problem *problem) {
    size_t used = credential->chain.length;
    struct buffer der = buffer_over(credential->storage + used, credential->size - used);
    struct text rest = source->key->text;
    if (pem_is_encrypted(rest, PEM_PRIVATE_KEY))
        return decrypt_key(credential, source, &der, problem);
    if (!pem_take(&rest, PEM_PRIVATE_KEY, &der))
        return refuse_pem(source->key, "key", PEM_PRIVATE_KEY, &der, problem);
    credential->key = buffer_text(&der);
    const char *reason = "";
    enum key_check check = provider_check_key(credential, &reason);
    return explain_check(check, reason, source, problem);
}

struct credential *credential_new(const struct memory *memory,
                                  const struct credential_source *source, struct problem *problem) {
    if (!check_present(source->certificate, "certificate", problem) ||
        !check_present(source->key, "key", problem))
        return NULL;
    size_t size = (source->certificate->text.length + source->key->text.length) / 4 * 3 + 1;
    struct credential *credential = memory_zalloc(memory, sizeof *credential + size);
    if (!credential) {
        problem_out_of_memory(problem);
        return NULL;
    }
    credential->memory = memory;
    credential->size = size;
    atomic_init(&credential->references, 1);
    struct buffer der = buffer_over(credential->storage, size);
    if (read_chain(credential, source->certificate, &der, problem) &&
        check_kind_of_key(credential, source, problem) && read_key(credential, source, problem))
        return credential;
    credential_release(credential);
    return NULL;
}
