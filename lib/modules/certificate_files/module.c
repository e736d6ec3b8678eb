/* Compiling the names of a site's certificates and keys. */
#include "modules/certificate_files/certificate_files.h"

#include "sites/sites.h"

static bool add_pair(struct compiler *compiler, struct certificate_files *files,
                     const char *certificate, const char *key, const edge_origin *origin) {
    if (!certificate || !key || files->count == MOST_CERTIFICATE_FILES)
        return compile_error(compiler, origin,
                             "each certificate needs a key, and a site can have %d at most",
                             TLS_MOST_CERTIFICATES);
    files->names[files->count++] = compile_template(compiler, text_of(certificate), origin);
    files->names[files->count++] = compile_template(compiler, text_of(key), origin);
    return true;
}

static void add_names(struct compiler *compiler, struct certificate_files *files,
                      const edge_tls_options *settings, const edge_origin *origin) {
    size_t certificates = string_list_length(settings->other_certificates);
    size_t keys = string_list_length(settings->other_keys);
    bool is_valid = add_pair(compiler, files, settings->certificate, settings->key, origin);
    for (size_t i = 0; is_valid && i < MAX(certificates, keys); i++)
        is_valid =
            add_pair(compiler, files, i < certificates ? settings->other_certificates[i] : NULL,
                     i < keys ? settings->other_keys[i] : NULL, origin);
}

static void compile_site(struct compiler *compiler, struct site *site) {
    if (!site_names_certificates(site))
        return;
    const struct edge_scope *source = site->scope.source;
    const edge_origin *origin =
        draft_origin_of(source, &tls_schema, offsetof(edge_tls_options, certificate));
    if (site->certifies_by_name)
        compile_error(compiler, origin, "a certificate with variables can't go with a hook");
    edge_tls_options settings = site_tls_settings(site);
    struct certificate_files *files = COMPILE_NEW(compiler, struct certificate_files);
    struct certificate_file_settings *own =
        compile_own_settings(compiler, &site->scope, MODULE_CERTIFICATE_FILES);
    if (!files || !own || !certificate_cache_init(compiler, files) ||
        !compile_tls_policy(compiler, source, site, &files->policy))
        return;
    add_names(compiler, files, &settings, origin);
    files->most_cached = (size_t)MAX(settings.file_cache_entries, 0);
    files->lifetime = (uint64_t)settings.file_cache_ms * MILLISECOND;
    own->files = files;
    site->certifies_by_name = compiler->snapshot->asks_for_certificates = true;
}

/* This is always done, since a waiting handshake may finish under a snapshot with no such site. */
static void finish(struct compiler *compiler) {
    struct certificate_chooser *chooser = compiler->snapshot->modules[MODULE_CERTIFICATE_FILES];
    chooser->next = compiler->snapshot->certify;
    compiler->snapshot->certify = certificate_files_choose;
}

const struct module certificate_files_module = {
    .serves_relays = true,
    .settings_size = sizeof(struct certificate_file_settings),
    .snapshot_size = sizeof(struct certificate_chooser),
    .compile_site = compile_site,
    .finish = finish,
};
