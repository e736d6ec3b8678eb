/* Turns options into contexts. */
#include "proto/tls/provider.h"
#include "proto/tls/slot.h"

/* The same as nginx's default. */
#define DEFAULT_SESSION_LIFETIME (SECOND * 300)

/* The best of these that the client sent a key share for is used, which saves a round trip. */
static const char server_groups[] = "X25519MLKEM768:X25519:P-256:P-384:P-521";
/* A client sends a share for its first group alone, and nearly every server takes X25519. */
static const char client_groups[] = "X25519:P-256:P-384:X25519MLKEM768:P-521";

static struct tls_context *context_new(const struct memory *memory, struct problem *problem) {
    struct tls_context *context = memory_zalloc(memory, sizeof *context);
    if (!context) {
        problem_out_of_memory(problem);
        return NULL;
    }
    provider_start();
    context->memory = memory;
    atomic_init(&context->references, 1);
    /* The sizes of the files bound what goes into the arena. */
    arena_init(&context->arena, memory, SIZE_MAX);
    return context;
}

struct tls_context *tls_context_share(const struct tls_context *context) {
    struct tls_context *counted = (struct tls_context *)context;
    if (counted)
        atomic_fetch_add_explicit(&counted->references, 1, memory_order_relaxed);
    return counted;
}

void tls_context_free(struct tls_context *context) {
    if (!context || atomic_fetch_sub_explicit(&context->references, 1, memory_order_acq_rel) > 1)
        return;
    tls_slot_free(context->slot);
    for (size_t i = 0; i < context->profile_count; i++) {
        provider_context_free(context->profiles[i].provided);
        credential_release(context->profiles[i].credential);
    }
    arena_release(&context->arena);
    memory_free(context->memory, context);
}

/* TLS 1.2 is on by default only as long as the ciphers leave it something to use. */
static bool select_algorithms(struct tls_context *context, unsigned versions, const char *ciphers,
                              const char *groups, struct problem *problem) {
    if (!ciphers_select(&context->ciphers, ciphers, problem))
        return false;
    if ((versions & TLS_VERSION_1_2) && context->ciphers.count == 0)
        return problem_set(problem,
                           "no usable TLS 1.2 cipher: those are ECDHE or RSA with AES, and ECDHE "
                           "with ChaCha20, such as ECDHE-RSA-AES128-GCM-SHA256, and \"%s\" selects "
                           "none",
                           ciphers);
    context->versions =
        versions ? versions : TLS_VERSION_1_3 | (context->ciphers.count ? TLS_VERSION_1_2 : 0U);
    return groups_select(&context->groups, context->versions, groups, problem);
}

static bool begin_trust(struct tls_context *context, int depth, struct problem *problem) {
    context->trust = ARENA_NEW(&context->arena, struct trust);
    if (!context->trust)
        return problem_out_of_memory(problem);
    context->trust->purpose = context->is_server ? PURPOSE_CLIENT : PURPOSE_SERVER;
    context->trust->depth = depth ? (size_t)MAX(depth, 0) : MOST_INTERMEDIATES;
    context->trust->strength = context->ciphers.strength;
    return true;
}

static bool signs_slowly(const struct profile *profile) {
    enum key_kind kind = profile->credential ? profile->credential->leaf.key.kind : KEY_UNKNOWN;
    return kind == KEY_RSA || kind == KEY_RSA_PSS;
}

/* `certificate` is NULL for a profile without a credential, which is then the only profile. */
static bool add_profile(struct tls_context *context, const struct tls_pem *certificate,
                        const struct tls_pem *key, struct text passwords, struct problem *problem) {
    struct profile profile = {0};
    struct credential_source source = {certificate, key, passwords, context->ciphers.strength};
    if (certificate && !(profile.credential = credential_new(context->memory, &source, problem)))
        return false;
    profile.provided = provider_context_new(context, profile.credential, problem);
    size_t place = context->profile_count++;
    for (; place && signs_slowly(&context->profiles[place - 1]) && !signs_slowly(&profile); place--)
        context->profiles[place] = context->profiles[place - 1];
    context->profiles[place] = profile;
    return profile.provided != NULL;
}

static bool add_server_profiles(struct tls_context *context,
                                const struct tls_server_options *options, struct problem *problem) {
    if (options->awaits_slot)
        return add_profile(context, NULL, NULL, TEXT_NONE, problem);
    bool added =
        add_profile(context, &options->certificate, &options->key, options->passwords, problem);
    for (size_t i = 0;
         added && i < COUNT_OF(options->other_keys) && options->other_certificates[i].text.data;
         i++)
        added = add_profile(context, &options->other_certificates[i], &options->other_keys[i],
                            options->passwords, problem);
    return added;
}

static bool copy_shared_keys(struct tls_context *context, const struct tls_server_options *options,
                             struct problem *problem) {
    size_t count = options->shared_ticket_key_count;
    if (count == 0)
        return true;
    struct ticket_key *keys = arena_array(&context->arena, count, sizeof *keys);
    if (!keys || !arena_wipe_on_release(&context->arena, keys, count * sizeof *keys))
        return problem_out_of_memory(problem);
    context->shared_keys = keys;
    context->shared_key_count = count;

    for (size_t i = 0; i < count; i++) {
        struct text bytes = options->shared_ticket_keys[i];
        if (!ticket_key_import(&keys[i], bytes))
            return problem_set(problem,
                               "session ticket key %zu (%zu bytes) must be 48 or 80 random bytes, "
                               "as from \"openssl rand 80\"",
                               i + 1, bytes.length);
    }
    return true;
}

static bool configure_resumption(struct tls_context *context,
                                 const struct tls_server_options *options,
                                 struct problem *problem) {
    uint64_t lifetime = options->session_lifetime;
    if (lifetime > TLS_SESSION_LIFETIME_LIMIT)
        return problem_set(problem, "a TLS session's lifetime can be at most 7 days");
    context->session_lifetime = lifetime ? MAX(lifetime, SECOND) : DEFAULT_SESSION_LIFETIME;
    /* Resuming would skip the check of the client's certificate. */
    context->session_tickets = options->session_tickets && !context->trust;
    if (options->cache_bytes && !context->trust) {
        context->cache_name = arena_copy(&context->arena, text_of(options->cache_name));
        context->cache_bytes = options->cache_bytes;
        if (!context->cache_name.data)
            return problem_out_of_memory(problem);
    }
    return copy_shared_keys(context, options, problem);
}

static bool digest_policy(struct tls_context *context, const struct tls_server_options *options) {
    const size_t numbers[] = {context->client_check, context->defers_client_check,
                              context->trust->depth, context->trust->strength};
    struct text parts[] = {options->client_authorities.text,
                           options->unnamed_authorities.text,
                           options->revocations.text,
                           {(const char *)numbers, sizeof numbers}};
    return digest_keyed(TEXT("client certificate policy"), parts, COUNT_OF(parts), context->policy);
}

static bool configure_client_certificates(struct tls_context *context,
                                          const struct tls_server_options *options,
                                          struct problem *problem) {
    if (!options->client_authorities.text.data && !options->unnamed_authorities.text.data &&
        options->client_check != TLS_CLIENT_ANY_CA)
        return true;
    struct arena *arena = &context->arena;
    context->client_check = options->client_check;
    context->defers_client_check = options->defers_client_check;
    if (!begin_trust(context, options->depth, problem) ||
        !trust_add_authorities(context->trust, arena, &options->client_authorities, problem))
        return false;
    context->named_authorities = context->trust->authorities.count;
    return trust_add_authorities(context->trust, arena, &options->unnamed_authorities, problem) &&
           trust_add_lists(context->trust, arena, &options->revocations, problem) &&
           (digest_policy(context, options) || problem_out_of_memory(problem));
}

static bool keep_protocols(struct tls_context *context, const char *const *names,
                           struct problem *problem) {
    size_t count = 0;
    for (; names && names[count]; count++)
        if (count == UINT8_MAX || !names[count][0] || strlen(names[count]) > UINT8_MAX ||
            strchr(names[count], ','))
            return problem_set(problem,
                               "ALPN takes up to 255 names of 1 to 255 bytes, without commas");
    if (!count)
        return true;
    context->named_protocols = arena_array(&context->arena, count, sizeof(struct text));
    for (size_t i = 0; context->named_protocols && i < count; i++) {
        context->named_protocols[i] = arena_copy(&context->arena, text_of(names[i]));
        if (context->named_protocols[i].data)
            context->named_protocol_count++;
    }
    return context->named_protocol_count == count || problem_out_of_memory(problem);
}

static bool configure_server(struct tls_context *context, const struct tls_server_options *options,
                             struct problem *problem) {
    context->is_server = true;
    context->client_cipher_order = options->client_cipher_order;
    return select_algorithms(context, options->versions, options->ciphers,
                             options->groups ? options->groups : server_groups, problem) &&
           ciphers_select_modern(&context->ciphers, options->suites, problem) &&
           configure_client_certificates(context, options, problem) &&
           keep_protocols(context, options->named_protocols, problem) &&
           configure_resumption(context, options, problem) &&
           add_server_profiles(context, options, problem);
}

static bool compose_advice(struct tls_context *context, const struct tls_client_options *options) {
    const char **messages = arena_array(&context->arena, VERDICT_COUNT, sizeof *messages);
    for (enum verdict verdict = 0; messages && verdict < VERDICT_COUNT; verdict++) {
        char storage[512];
        struct buffer message = buffer_over(storage, sizeof storage);
        buffer_format(&message, "%s; %s", verdict_explain(verdict),
                      verdict == VERDICT_WRONG_HOST ? options->name_advice : options->trust_advice);
        messages[verdict] = arena_copy(&context->arena, buffer_text(&message)).data;
        if (!messages[verdict])
            return false;
    }
    context->advised_verdicts = messages;
    return messages != NULL;
}

static bool configure_verifying(struct tls_context *context,
                                const struct tls_client_options *options, struct problem *problem) {
    if (!options->trusted.text.data)
        return problem_set(problem, "verifying a server needs the certificates of CAs to trust");
    if (options->trust_advice && !compose_advice(context, options))
        return problem_out_of_memory(problem);
    return begin_trust(context, options->depth, problem) &&
           trust_add_authorities(context->trust, &context->arena, &options->trusted, problem) &&
           trust_add_lists(context->trust, &context->arena, &options->revocations, problem);
}

static bool configure_client(struct tls_context *context, const struct tls_client_options *options,
                             struct problem *problem) {
    bool is_identified = options->certificate.text.data || options->key.text.data;
    context->protocols = options->protocols;
    context->omits_name = options->omits_name;
    return select_algorithms(context, options->versions, options->ciphers, client_groups,
                             problem) &&
           ciphers_select_modern(&context->ciphers, options->suites, problem) &&
           (!options->verify || configure_verifying(context, options, problem)) &&
           add_profile(context, is_identified ? &options->certificate : NULL, &options->key,
                       options->passwords, problem);
}

struct tls_context *tls_server_context_new(const struct memory *memory,
                                           const struct tls_server_options *options,
                                           struct problem *problem) {
    struct tls_context *context = context_new(memory, problem);
    if (context && !options->reject_handshake && !configure_server(context, options, problem)) {
        tls_context_free(context);
        return NULL;
    }
    return context;
}

struct tls_context *tls_client_context_new(const struct memory *memory,
                                           const struct tls_client_options *options,
                                           struct problem *problem) {
    struct tls_context *context = context_new(memory, problem);
    if (context && !configure_client(context, options, problem)) {
        tls_context_free(context);
        return NULL;
    }
    return context;
}
