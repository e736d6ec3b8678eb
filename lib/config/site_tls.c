/* Loading a site's certificate, key and ticket keys. */
#include "config/compiler.h"

#include "base/duration.h"
#include "proto/tls/tls.h"

/* Far above any real chain; it only stops a wrong path from being read for ever. */
#define LARGEST_PEM_FILE (1 * MIB)
#define LARGEST_REVOCATION_FILE (16 * MIB)
enum {
    MOST_TICKET_KEYS = 8,
    LARGEST_TICKET_KEY_FILE = 4096
};

struct tls_files {
    struct buffer certificate;
    struct buffer key;
    struct buffer authorities;
    struct buffer revocations;
    struct buffer ticket_keys[MOST_TICKET_KEYS];
    struct text ticket_key_texts[MOST_TICKET_KEYS];
    size_t ticket_key_count;
};

#define ORIGIN_OF(source, field) \
    draft_origin_of(source, &tls_schema, offsetof(edge_tls_options, field))

static bool read_identity(struct compiler *compiler, const struct edge_scope *source,
                          const edge_tls_options *settings, struct tls_files *files) {
    if (!settings->certificate && !settings->key)
        return true;
    if (!settings->key)
        return compile_error(compiler, ORIGIN_OF(source, certificate),
                             "the certificate \"%s\" needs its key", settings->certificate);
    if (!settings->certificate)
        return compile_error(compiler, ORIGIN_OF(source, key),
                             "the key \"%s\" needs its certificate", settings->key);
    return compile_read_file(compiler, settings->certificate, LARGEST_PEM_FILE,
                             ORIGIN_OF(source, certificate), &files->certificate) &&
           compile_read_file(compiler, settings->key, LARGEST_PEM_FILE, ORIGIN_OF(source, key),
                             &files->key);
}

static bool verifies_clients(const edge_tls_options *settings) {
    return settings->verify_client ? settings->verify_client != EDGE_OFF
                                   : settings->client_ca || settings->client_crl;
}

static bool read_client_policy(struct compiler *compiler, const struct edge_scope *source,
                               const edge_tls_options *settings, struct tls_files *files) {
    if (!verifies_clients(settings))
        return true;
    if (!settings->client_ca)
        return compile_error(compiler, ORIGIN_OF(source, verify_client),
                             "verifying clients needs a file of the CAs to trust");
    return compile_read_file(compiler, settings->client_ca, LARGEST_PEM_FILE,
                             ORIGIN_OF(source, client_ca), &files->authorities) &&
           (!settings->client_crl ||
            compile_read_file(compiler, settings->client_crl, LARGEST_REVOCATION_FILE,
                              ORIGIN_OF(source, client_crl), &files->revocations));
}

static bool read_ticket_keys(struct compiler *compiler, const struct edge_scope *source,
                             const edge_tls_options *settings, struct tls_files *files) {
    const edge_origin *origin = ORIGIN_OF(source, ticket_key_files);
    size_t count = string_list_length(settings->ticket_key_files);
    if (count > MOST_TICKET_KEYS)
        return compile_error(compiler, origin, "there can be %d ticket keys at most",
                             MOST_TICKET_KEYS);
    for (size_t i = 0; i < count; i++) {
        if (!compile_read_file(compiler, settings->ticket_key_files[i], LARGEST_TICKET_KEY_FILE,
                               origin, &files->ticket_keys[i]))
            return false;
        files->ticket_key_texts[i] = buffer_text(&files->ticket_keys[i]);
    }
    files->ticket_key_count = count;
    return true;
}

unsigned compile_tls_versions(int64_t versions) {
    return (versions & EDGE_TLS_1_2 ? TLS_VERSION_1_2 : 0U) |
           (versions & EDGE_TLS_1_3 ? TLS_VERSION_1_3 : 0U);
}

static struct tls_pem pem_of(const struct buffer *contents, const char *path) {
    return (struct tls_pem){path ? buffer_text(contents) : TEXT_NONE, path};
}

static void free_context(void *context) {
    tls_context_free(context);
}

static struct tls_server_options options_of(const edge_tls_options *settings,
                                            const struct tls_files *files) {
    struct tls_server_options options = {
        .certificate = pem_of(&files->certificate, settings->certificate),
        .key = pem_of(&files->key, settings->key),
        .versions = compile_tls_versions(settings->versions),
        .ciphers = settings->ciphers,
        .client_cipher_order = settings->client_cipher_order == EDGE_ON,
        .groups = text_equal(text_of(settings->groups), TEXT("auto")) ? NULL : settings->groups,
        .session_tickets = settings->session_tickets == EDGE_ON,
        .shared_ticket_keys = files->ticket_key_texts,
        .shared_ticket_key_count = files->ticket_key_count,
        .session_lifetime = (uint64_t)settings->session_timeout_ms * MILLISECOND,
        .client_certificate_is_optional = settings->verify_client == EDGE_VERIFY_OPTIONAL,

        .reject_handshake = settings->reject_handshake == EDGE_ON,
    };
    if (verifies_clients(settings)) {
        options.client_authorities = pem_of(&files->authorities, settings->client_ca);
        options.revocations = pem_of(&files->revocations, settings->client_crl);
    }
    return options;
}

static const struct tls_context *make_context(struct compiler *compiler,
                                              const struct edge_scope *source,
                                              struct tls_server_options options) {
    struct problem problem;
    struct tls_context *context =
        tls_server_context_new(compiler->arena->memory, &options, &problem);
    if (!context)
        compile_problem(compiler, ORIGIN_OF(source, key), &problem);
    else if (arena_on_release(compiler->arena, free_context, context))
        return context;
    else
        compile_out_of_memory(compiler);
    return NULL;
}

static void forget_files(void *object) {
    struct tls_files *files = object;
    compile_forget_file(&files->certificate);
    compile_forget_file(&files->key);
    compile_forget_file(&files->authorities);
    compile_forget_file(&files->revocations);
    for (size_t i = 0; i < MOST_TICKET_KEYS; i++)
        compile_forget_file(&files->ticket_keys[i]);
}

static const struct tls_context *load_context(struct compiler *compiler,
                                              const struct edge_scope *source,
                                              const edge_tls_options *settings) {
    if (!settings->certificate && !settings->key && settings->reject_handshake != EDGE_ON &&
        !compiler->site->acme)
        return NULL;
    struct tls_files files = {0};
    const struct tls_context *context = NULL;
    if (read_identity(compiler, source, settings, &files) &&
        read_client_policy(compiler, source, settings, &files) &&
        read_ticket_keys(compiler, source, settings, &files)) {
        struct tls_server_options options = options_of(settings, &files);
        options.awaits_slot = compiler->site->acme != NULL;
        context = make_context(compiler, source, options);
    }
    forget_files(&files);
    return context;
}

void compile_site_tls(struct compiler *compiler, const struct edge_scope *source,
                      struct site *site) {
    const edge_tls_options *settings = site->scope.settings.tls;
    site->verifies_clients = verifies_clients(settings);
    if (site->acme) {
        edge_tls_options policy = *settings;
        policy.certificate = policy.key = NULL;
        site->tls = load_context(compiler, source, &policy);
        return;
    }
    if (settings != compiler->snapshot->root.settings.tls) {
        site->tls = load_context(compiler, source, settings);
        return;
    }
    if (!compiler->shared_tls_was_tried)
        compiler->shared_tls = load_context(compiler, source->parent, settings);
    compiler->shared_tls_was_tried = true;
    site->tls = compiler->shared_tls;
}

bool compile_tls_policy(struct compiler *compiler, const struct edge_scope *source,
                        struct site *site, struct tls_server_options *policy) {
    const edge_tls_options *settings = site->scope.settings.tls;
    struct tls_files *files = COMPILE_NEW(compiler, struct tls_files);
    if (!files || !arena_on_release(compiler->arena, forget_files, files))
        return compile_out_of_memory(compiler);
    if (!read_client_policy(compiler, source, settings, files) ||
        !read_ticket_keys(compiler, source, settings, files))
        return false;
    *policy = options_of(settings, files);
    policy->reject_handshake = false;
    if (!site->tls)
        site->tls =
            make_context(compiler, source, (struct tls_server_options){.reject_handshake = true});
    return site->tls != NULL;
}
