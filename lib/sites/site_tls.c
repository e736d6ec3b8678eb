/* Loading a site's certificates, keys, ticket keys and the CAs of its clients. */
#include "sites/sites.h"

#include "base/duration.h"
#include "proto/tls/tls.h"

/*
 * Far above any real chain. It only keeps a wrong path, such as a device, from being read for ever.
 */
#define LARGEST_PEM_FILE (4 * MIB)
#define LARGEST_REVOCATION_FILE (16 * MIB)
enum {
    MOST_TICKET_KEYS = 8,
    LARGEST_TICKET_KEY_FILE = 4096
};

/* The options point into the files. */
struct tls_files {
    struct tls_server_options options;
    struct buffer contents[2 * TLS_MOST_CERTIFICATES + 4 + MOST_TICKET_KEYS];
    size_t count;
    struct text ticket_keys[MOST_TICKET_KEYS];
};

#define ORIGIN_OF(source, field) \
    draft_origin_of(source, &tls_schema, offsetof(edge_tls_options, field))

static bool read_file(struct compiler *compiler, const char *path, size_t limit,
                      const edge_origin *origin, struct tls_files *files, struct tls_pem *pem) {
    if (!path)
        return true;
    struct buffer *contents = &files->contents[files->count++];
    bool is_read = compile_read_file(compiler, path, limit, origin, contents);
    *pem = (struct tls_pem){buffer_text(contents), path};
    return is_read;
}

static bool read_pair(struct compiler *compiler, const struct edge_scope *source, size_t index,
                      const char *certificate, const char *key, struct tls_files *files) {
    struct tls_server_options *options = &files->options;
    const edge_origin *certificate_origin =
        index ? ORIGIN_OF(source, other_certificates) : ORIGIN_OF(source, certificate);
    const edge_origin *key_origin = index ? ORIGIN_OF(source, other_keys) : ORIGIN_OF(source, key);
    if (certificate && !key)
        return compile_error(compiler, certificate_origin, "the certificate \"%s\" needs its key",
                             certificate);
    if (key && !certificate)
        return compile_error(compiler, key_origin, "the key \"%s\" needs its certificate", key);
    if (index == TLS_MOST_CERTIFICATES)
        return compile_error(compiler, certificate_origin,
                             "a site can have %d certificates at most", TLS_MOST_CERTIFICATES);
    return read_file(compiler, certificate, LARGEST_PEM_FILE, certificate_origin, files,
                     index ? &options->other_certificates[index - 1] : &options->certificate) &&
           read_file(compiler, key, LARGEST_PEM_FILE, key_origin, files,
                     index ? &options->other_keys[index - 1] : &options->key);
}

static bool read_identities(struct compiler *compiler, const struct edge_scope *source,
                            const edge_tls_options *settings, struct tls_files *files) {
    size_t certificates = string_list_length(settings->other_certificates);
    size_t keys = string_list_length(settings->other_keys);
    if (!read_pair(compiler, source, 0, settings->certificate, settings->key, files))
        return false;
    for (size_t i = 0; i < MAX(certificates, keys); i++)
        if (!read_pair(compiler, source, i + 1,
                       i < certificates ? settings->other_certificates[i] : NULL,
                       i < keys ? settings->other_keys[i] : NULL, files))
            return false;
    return true;
}

static bool read_passwords(struct compiler *compiler, const struct edge_scope *source,
                           const edge_tls_options *settings, struct tls_files *files) {
    struct tls_pem passwords = {0};
    bool is_read = read_file(compiler, settings->password_file, LARGEST_PEM_FILE,
                             ORIGIN_OF(source, password_file), files, &passwords);
    files->options.passwords = passwords.text;
    return is_read;
}

static bool verifies_clients(const edge_tls_options *settings) {
    return settings->verify_client
               ? settings->verify_client != EDGE_OFF
               : settings->client_ca || settings->unnamed_client_ca || settings->client_crl;
}

static bool read_client_policy(struct compiler *compiler, const struct edge_scope *source,
                               const edge_tls_options *settings, struct tls_files *files) {
    struct tls_server_options *options = &files->options;
    if (!verifies_clients(settings))
        return true;
    options->depth = compile_tls_depth(settings->verify_depth);
    options->defers_client_check = compiler->site->judges_clients_late;
    options->client_check = settings->verify_client == EDGE_VERIFY_OPTIONAL ? TLS_CLIENT_OPTIONAL
                            : settings->verify_client == EDGE_VERIFY_OPTIONAL_NO_CA
                                ? TLS_CLIENT_ANY_CA
                                : TLS_CLIENT_REQUIRED;
    if (!settings->client_ca && !settings->unnamed_client_ca &&
        options->client_check != TLS_CLIENT_ANY_CA)
        return compile_error(compiler, ORIGIN_OF(source, verify_client),
                             "verifying clients needs a file of the CAs to trust");
    return read_file(compiler, settings->client_ca, LARGEST_PEM_FILE, ORIGIN_OF(source, client_ca),
                     files, &options->client_authorities) &&
           read_file(compiler, settings->unnamed_client_ca, LARGEST_PEM_FILE,
                     ORIGIN_OF(source, unnamed_client_ca), files, &options->unnamed_authorities) &&
           read_file(compiler, settings->client_crl, LARGEST_REVOCATION_FILE,
                     ORIGIN_OF(source, client_crl), files, &options->revocations);
}

static bool read_ticket_keys(struct compiler *compiler, const struct edge_scope *source,
                             const edge_tls_options *settings, struct tls_files *files) {
    const edge_origin *origin = ORIGIN_OF(source, ticket_key_files);
    size_t count = string_list_length(settings->ticket_key_files);
    if (count > MOST_TICKET_KEYS)
        return compile_error(compiler, origin, "there can be %d ticket keys at most",
                             MOST_TICKET_KEYS);
    for (size_t i = 0; i < count; i++) {
        struct tls_pem key = {0};
        if (!read_file(compiler, settings->ticket_key_files[i], LARGEST_TICKET_KEY_FILE, origin,
                       files, &key))
            return false;
        files->ticket_keys[i] = key.text;
    }
    files->options.shared_ticket_keys = files->ticket_keys;
    files->options.shared_ticket_key_count = count;
    return true;
}

static void free_context(void *context) {
    tls_context_free(context);
}

/* Fills in all of the options but the certificates and their keys. */
static bool read_policy(struct compiler *compiler, const struct edge_scope *source,
                        const edge_tls_options *settings, struct tls_files *files) {
    files->options = (struct tls_server_options){
        .versions = compile_tls_versions(settings->versions),
        .ciphers = settings->ciphers,
        .suites = settings->suites,
        .client_cipher_order = settings->client_cipher_order == EDGE_ON,
        .groups = text_equal(text_of(settings->groups), TEXT("auto")) ? NULL : settings->groups,
        .named_protocols = settings->protocols,
        .session_tickets = settings->session_tickets == EDGE_ON,
        .cache_name = settings->session_cache ? settings->session_cache : "",
        .cache_bytes = (size_t)MAX(settings->session_cache_bytes, 0),
        .session_lifetime = (uint64_t)settings->session_timeout_ms * MILLISECOND,
    };
    return read_client_policy(compiler, source, settings, files) &&
           read_ticket_keys(compiler, source, settings, files) &&
           read_passwords(compiler, source, settings, files);
}

static const struct tls_context *make_context(struct compiler *compiler,
                                              const struct edge_scope *source,
                                              const struct tls_server_options *options) {
    struct problem problem;
    struct tls_context *context =
        tls_server_context_new(compiler->arena->memory, options, &problem);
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
    for (size_t i = 0; i < files->count; i++)
        compile_forget_file(&files->contents[i]);
}

static const struct tls_context *load_context(struct compiler *compiler,
                                              const struct edge_scope *source,
                                              const edge_tls_options *settings) {
    if (!settings->certificate && !settings->key && settings->reject_handshake != EDGE_ON &&
        !compiler->site->awaits_certificate)
        return NULL;
    struct tls_files files = {0};
    const struct tls_context *context = NULL;
    if (read_policy(compiler, source, settings, &files) &&
        read_identities(compiler, source, settings, &files)) {
        files.options.reject_handshake = settings->reject_handshake == EDGE_ON;
        files.options.awaits_slot = compiler->site->awaits_certificate;
        context = make_context(compiler, source, &files.options);
    }
    forget_files(&files);
    if (context)
        compile_tls_review(compiler, context, ORIGIN_OF(source, certificate));
    return context;
}

edge_tls_options site_tls_settings(const struct site *site) {
    const edge_tls_options *inherited = site->scope.parent->settings.tls;
    edge_tls_options settings = *site->scope.settings.tls;
    if (settings.certificate != inherited->certificate &&
        settings.other_certificates == inherited->other_certificates)
        settings.other_certificates = NULL;
    if (settings.key != inherited->key && settings.other_keys == inherited->other_keys)
        settings.other_keys = NULL;
    if (site->awaits_certificate) {
        settings.certificate = settings.key = NULL;
        settings.other_certificates = settings.other_keys = NULL;
    }
    return settings;
}

static bool any_has_variables(const char *const *names) {
    while (names && *names && !strchr(*names, '$'))
        names++;
    return names && *names;
}

bool site_names_certificates(const struct site *site) {
    edge_tls_options settings = site_tls_settings(site);
    return settings.files_are_templates == EDGE_ON && settings.reject_handshake != EDGE_ON &&
           (any_has_variables(EDGE_LIST(settings.certificate, settings.key)) ||
            any_has_variables(settings.other_certificates) ||
            any_has_variables(settings.other_keys));
}

static const struct tls_context *load_own_context(struct compiler *compiler,
                                                  const struct edge_scope *source,
                                                  const struct site *site) {
    edge_tls_options settings = site_tls_settings(site);
    if (settings.reject_handshake == EDGE_ON && settings.files_are_templates == EDGE_ON &&
        any_has_variables(EDGE_LIST(settings.certificate, settings.key))) {
        settings.certificate = settings.key = NULL;
        settings.other_certificates = settings.other_keys = NULL;
    }
    return load_context(compiler, source, &settings);
}

static bool listens_with_tls(const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &listen_schema) {
        const edge_listen_options *options = call->options;
        if (options->tls == EDGE_ON || options->quic == EDGE_ON)
            return true;
    }
    return false;
}

/* Wildcards, regexes and the catch-all "_" don't say which names clients will use. */
static void warn_of_other_names(struct compiler *compiler, const struct edge_scope *source,
                                const struct site *site) {
    if (!site->tls || !listens_with_tls(source) || site->certifies_by_name)
        return;
    FOR_EACH_CALL (call, source, &site_name_schema) {
        const char *name = ((const edge_site_name_options *)call->options)->name;
        if (ascii_is_alphanumeric(name[0]) && !strchr(name, '*') &&
            !tls_context_is_for(site->tls, text_of(name)))
            compile_warning(compiler, options_origin(call->options),
                            "the site's certificate is not for \"%s\", so clients will refuse it",
                            name);
    }
}

void compile_site_tls(struct compiler *compiler, const struct edge_scope *source,
                      struct site *site) {
    const edge_tls_options *settings = site->scope.settings.tls;
    if (settings->protocols && !site->relay)
        compile_error(compiler, ORIGIN_OF(source, protocols),
                      "only a relay names its own protocols");
    site->verifies_clients = verifies_clients(settings);
    site->judges_clients_late =
        site->verifies_clients &&
        (error_pages_find(&site->scope.error_pages, REFUSAL_BAD_CERTIFICATE) ||
         error_pages_find(&site->scope.error_pages, REFUSAL_NO_CERTIFICATE));
    if (site_names_certificates(site)) {
        struct problem problem;
        if (!check_module(MODULE_CERTIFICATE_FILES, true, &problem))
            compile_problem(compiler, ORIGIN_OF(source, certificate), &problem);
        return;
    }
    if (site->awaits_certificate || site->judges_clients_late ||
        settings != site->scope.parent->settings.tls) {
        site->tls = load_own_context(compiler, source, site);
    } else {
        if (!compiler->shared_tls_was_tried)
            compiler->shared_tls = load_context(compiler, source->parent, settings);
        compiler->shared_tls_was_tried = true;
        site->tls = compiler->shared_tls;
    }
    warn_of_other_names(compiler, source, site);
}

bool compile_tls_policy(struct compiler *compiler, const struct edge_scope *source,
                        struct site *site, struct tls_server_options *policy) {
    struct tls_files *files = COMPILE_NEW(compiler, struct tls_files);
    if (!files || !arena_on_release(compiler->arena, forget_files, files))
        return compile_out_of_memory(compiler);
    if (!read_policy(compiler, source, site->scope.settings.tls, files))
        return false;
    *policy = files->options;
    if (!site->tls)
        site->tls =
            make_context(compiler, source, &(struct tls_server_options){.reject_handshake = true});
    return site->tls != NULL;
}
