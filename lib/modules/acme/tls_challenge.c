/* Proving a name by a certificate that holds its key authorization (RFC 8737 and RFC 8738). */
#include "modules/acme/certificate.h"

#include "proto/tls/digest.h"

/* The critical extension acmeIdentifier, up to its SHA-256 digest. */
#define EXTENSION_START \
    TEXT("\x30\x31\x06\x08\x2b\x06\x01\x05\x05\x07\x01\x1f\x01\x01\xff\x04\x22\x04\x20")

enum {
    LONGEST_SERVER_NAME = 255
};

/* A hello can't name an address, so the CA sends the name that a reverse lookup would use. */
static void write_server_name(struct text name, struct buffer *out) {
    struct address address;
    if (!address_parse_ip(name, &address)) {
        buffer_append(out, name);
        return;
    }
    struct text bytes = address_ip_bytes(&address);
    for (size_t i = bytes.length; i-- > 0;) {
        unsigned byte = (unsigned char)bytes.data[i];
        if (address.family == ADDRESS_IPV4)
            buffer_format(out, "%u.", byte);
        else
            buffer_format(out, "%x.%x.", byte & 0xf, byte >> 4);
    }
    buffer_append(out, address.family == ADDRESS_IPV4 ? TEXT("in-addr.arpa") : TEXT("ip6.arpa"));
}

static struct tls_context *make_context(const struct memory *memory, struct text name,
                                        struct text answer, struct problem *problem) {
    char storage[64];
    char digest[SHA256_SIZE];
    struct buffer extension = buffer_over(storage, sizeof storage);
    bool is_hashed = digest_sha256(answer, digest);
    buffer_append(&extension, EXTENSION_START);
    buffer_append(&extension, (struct text){digest, is_hashed ? sizeof digest : 0});
    struct arena arena;
    arena_init(&arena, memory, SIZE_MAX);
    struct tls_pem pem = {
        certificate_make_self_signed(&arena, name, "libedge challenge", buffer_text(&extension)),
        "(for a challenge)"};
    struct tls_server_options options = {
        .certificate = pem, .key = pem, .named_protocols = EDGE_LIST(TLS_VALIDATION_PROTOCOL)};
    struct tls_context *context = NULL;
    if (is_hashed && pem.text.data)
        context = tls_server_context_new(memory, &options, problem);
    else
        problem_out_of_memory(problem);
    arena_release(&arena);
    return context;
}

/* The caller holds the lock. */
static struct validation *find(const struct challenges *challenges, struct text server_name) {
    struct validation *validation = challenges->validations;
    while (validation && !text_equal_caseless(text_of(validation->server_name), server_name))
        validation = validation->next;
    return validation;
}

bool challenges_add_validation(struct challenges *challenges, struct text name, struct text answer,
                               struct problem *problem) {
    const struct memory *memory = challenges->answers.memory;
    struct validation *fresh = memory_zalloc(memory, sizeof *fresh + LONGEST_SERVER_NAME + 1);
    if (!fresh)
        return problem_out_of_memory(problem);
    struct buffer server_name = buffer_over(fresh->server_name, LONGEST_SERVER_NAME);
    write_server_name(name, &server_name);
    if (!(fresh->context = make_context(memory, name, answer, problem))) {
        memory_free(memory, fresh);
        return false;
    }
    mutex_lock(&challenges->lock);
    struct validation *known = find(challenges, buffer_text(&server_name));
    if (known) {
        SWAP(struct tls_context *, known->context, fresh->context);
    } else {
        fresh->next = challenges->validations;
        challenges->validations = fresh;
    }
    challenges->has_answers = true;
    mutex_unlock(&challenges->lock);
    if (known) {
        tls_context_free(fresh->context);
        memory_free(memory, fresh);
    }
    return true;
}

struct tls_context *challenges_find_context(const struct snapshot *snapshot, struct text name) {
    const struct acme_specs *specs = acme_specs_of(snapshot);
    struct tls_context *context = NULL;
    for (size_t i = 0; i < 2 * (size_t)specs->all.count && !context; i++) {
        struct acme_certificate *certificate = specs->all.items[i / 2]->certificate;
        struct challenges *challenges =
            certificate ? certificate_challenges(certificate, i % 2) : NULL;
        if (!challenges || !challenges->has_answers)
            continue;
        mutex_lock(&challenges->lock);
        const struct validation *validation = find(challenges, name);
        context = validation ? tls_context_share(validation->context) : NULL;
        mutex_unlock(&challenges->lock);
    }
    return context;
}
