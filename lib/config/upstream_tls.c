/* TLS towards upstreams: loading authorities and client certificates, once for each identity. */
#include "config/compiler.h"

#include "proto/tls/tls.h"

/* The system's whole bundle of authorities is about a twentieth of this. */
#define LARGEST_PEM_FILE (4 * MIB)

#define OPTIONS_TYPE edge_proxy_tls_options
static const struct option proxy_tls_options[] = {
    OPTION(trusted, STRING),
    OPTION(name, STRING),
    OPTION(certificate, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(versions, NUMBER, 1, EDGE_TLS_1_2 | EDGE_TLS_1_3),
    OPTION(verify, SWITCH),
    OPTION(resume, SWITCH),
};
const struct schema proxy_tls_schema = {
    SCHEMA(edge_set_proxy_tls, SCOPES_HTTP | SCOPE_UPSTREAM, proxy_tls_options),
    .defaults = EDGE_PROXY_TLS(.versions = EDGE_TLS_1_3, .resume = EDGE_ON),
};
#undef OPTIONS_TYPE

struct tls_request {
    struct compiler *compiler;
    const struct edge_scope *user;
    const struct edge_scope *upstream; /* May be NULL. */
    edge_proxy_tls_options settings;
};

static const edge_origin *origin_of(const struct tls_request *request, size_t offset) {
    const edge_origin *origin =
        request->upstream ? draft_origin_of(request->upstream, &proxy_tls_schema, offset) : NULL;
    return origin ? origin : draft_origin_of(request->user, &proxy_tls_schema, offset);
}

#define ORIGIN_OF(request, field) origin_of(request, offsetof(edge_proxy_tls_options, field))

static bool read_pem(struct compiler *compiler, const char *path, const edge_origin *origin,
                     struct buffer *contents, struct tls_pem *pem) {
    if (!path)
        return true;
    bool read = compile_read_file(compiler, path, LARGEST_PEM_FILE, origin, contents);
    *pem = (struct tls_pem){buffer_text(contents), path};
    return read;
}

static uint64_t identity_of(const struct tls_client_options *options) {
    uint64_t identity = options->versions << 1 | options->verify;
    const struct text parts[] = {options->trusted.text, options->certificate.text,
                                 options->key.text};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        identity = table_hash(parts[i], identity);
    return identity;
}

static void free_context(void *context) {
    tls_context_free(context);
}

static bool find_context(const struct tls_request *request,
                         const struct tls_client_options *options, struct upstream_tls *tls) {
    struct compiler *compiler = request->compiler;
    tls->identity = identity_of(options);
    struct text key = {(const char *)&tls->identity, sizeof tls->identity};
    tls->context = table_find(&compiler->client_contexts, key);
    if (tls->context)
        return true;
    struct problem problem;
    struct tls_context *context =
        tls_client_context_new(compiler->arena->memory, options, &problem);
    if (!context) {
        const edge_origin *origin =
            options->key.name ? ORIGIN_OF(request, key) : ORIGIN_OF(request, trusted);
        return compile_problem(compiler, origin ? origin : options_origin(request->user->options),
                               &problem);
    }
    if (!arena_on_release(compiler->arena, free_context, context))
        return compile_out_of_memory(compiler);
    tls->context = context;
    return compile_put(compiler, &compiler->client_contexts, key, context);
}

static bool load_context(const struct tls_request *request, struct upstream_tls *tls) {
    struct compiler *compiler = request->compiler;
    const edge_proxy_tls_options *settings = &request->settings;
    if (!settings->certificate != !settings->key)
        return compile_error(
            compiler, settings->key ? ORIGIN_OF(request, key) : ORIGIN_OF(request, certificate),
            "a certificate for upstreams and its key go together");
    struct tls_client_options options = {
        .versions = compile_tls_versions(settings->versions),
        .verify = settings->verify ? settings->verify == EDGE_ON : settings->trusted != NULL,
    };
    struct buffer files[3] = {0};
    bool loaded =
        read_pem(compiler, settings->trusted, ORIGIN_OF(request, trusted), &files[0],
                 &options.trusted) &&
        read_pem(compiler, settings->certificate, ORIGIN_OF(request, certificate), &files[1],
                 &options.certificate) &&
        read_pem(compiler, settings->key, ORIGIN_OF(request, key), &files[2], &options.key) &&
        find_context(request, &options, tls);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        compile_forget_file(&files[i]);
    return loaded;
}

static void inherit_calls(const struct edge_scope *scope, edge_proxy_tls_options *settings) {
    edge_proxy_tls_options own = {0};
    FOR_EACH_CALL (call, scope, &proxy_tls_schema) {
        edge_proxy_tls_options later = *(const edge_proxy_tls_options *)call->options;
        options_inherit(&proxy_tls_schema, &later, &own);
        own = later;
    }
    options_inherit(&proxy_tls_schema, settings, &own);
}

const struct upstream_tls *compile_upstream_tls(struct compiler *compiler,
                                                const struct edge_scope *user,
                                                const struct upstream *upstream) {
    struct tls_request request = {compiler, user, upstream->source, {0}};
    if (upstream->source)
        inherit_calls(upstream->source, &request.settings);
    for (const struct edge_scope *scope = user; scope; scope = scope->parent)
        inherit_calls(scope, &request.settings);
    options_inherit(&proxy_tls_schema, &request.settings, proxy_tls_schema.defaults);

    struct upstream_tls *tls = COMPILE_NEW(compiler, struct upstream_tls);
    if (!tls || !load_context(&request, tls))
        return NULL;
    tls->resumes = request.settings.resume == EDGE_ON;
    if (request.settings.name)
        tls->name =
            compile_template(compiler, text_of(request.settings.name), ORIGIN_OF(&request, name));
    return tls;
}
