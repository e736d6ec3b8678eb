/* TLS towards upstreams: loading authorities and client certificates, once for each identity. */
#include "upstream/upstream.h"

#include "config/compiler.h"
#include "config/provider.h"
#include "proto/tls/tls.h"

/* Revocation lists are the largest of these files. */
#define LARGEST_PEM_FILE (16 * MIB)

/* `family` is the start of the directives' names. */
#define TURN_OFF(family) "or turn the check off with \"" family "_ssl_verify off\""
#define TRUST_ADVICE(family)                                   \
    "name its root CA, or itself if self-signed, in \"" family \
    "_ssl_trusted_certificate\", " TURN_OFF(family)
#define NAME_ADVICE(family) \
    "give the name that it has in \"" family "_ssl_name\", " TURN_OFF(family)
#define ADVICE(request, kind)                                \
    ((request)->schema == &uwsgi_tls_schema  ? kind("uwsgi") \
     : (request)->schema == &grpc_tls_schema ? kind("grpc")  \
                                             : kind("proxy"))

#define OPTIONS_TYPE edge_proxy_tls_options
static const struct option proxy_tls_options[] = {
    OPTION(trusted, STRING),
    OPTION(name, STRING),
    OPTION(certificate, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(versions, NUMBER, 1, EDGE_TLS_1_2 | EDGE_TLS_1_3),
    OPTION(verify, SWITCH),
    OPTION(resume, SWITCH),
    OPTION(ciphers, STRING),
    OPTION(password_file, STRING),
    OPTION(crl, STRING),
    OPTION(suites, STRING),
    OPTION_RANGE(verify_depth, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION(send_name, SWITCH),
};
const struct schema proxy_tls_schema = {
    SCHEMA(edge_set_proxy_tls, SCOPES_HTTP | SCOPE_UPSTREAM | SCOPES_RELAY, proxy_tls_options),
    .defaults = EDGE_PROXY_TLS(.verify = EDGE_ON, .resume = EDGE_ON, .send_name = EDGE_ON),
};
const struct schema uwsgi_tls_schema = {SCHEMA(edge_set_uwsgi_tls, SCOPES_HTTP, proxy_tls_options)};
const struct schema grpc_tls_schema = {SCHEMA(edge_set_grpc_tls, SCOPES_HTTP, proxy_tls_options)};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_proxy_tls, edge_proxy_tls_options, proxy_tls_schema)
SCOPE_CALL(edge_set_uwsgi_tls, edge_proxy_tls_options, uwsgi_tls_schema)
SCOPE_CALL(edge_set_grpc_tls, edge_proxy_tls_options, grpc_tls_schema)

struct tls_request {
    struct compiler *compiler;
    const struct edge_scope *user;
    const struct schema *schema; /* Of the calls that count in `user` and the scopes around it. */
    const struct edge_scope *upstream; /* May be NULL. */
    edge_proxy_tls_options settings;
};

static const edge_origin *origin_of(const struct tls_request *request, size_t offset) {
    const edge_origin *origin =
        request->upstream ? draft_origin_of(request->upstream, &proxy_tls_schema, offset) : NULL;
    return origin ? origin : draft_origin_of(request->user, request->schema, offset);
}

#define ORIGIN_OF(request, field) origin_of(request, offsetof(edge_proxy_tls_options, field))

enum {
    FILE_CERTIFICATE,
    FILE_KEY,
    FILE_PASSWORDS,
    FILE_TRUSTED,
    FILE_LISTS,
    FILE_COUNT
};

struct client_files {
    struct tls_pem pems[FILE_COUNT];
    struct buffer contents[FILE_COUNT];
};

/* A fault that no setting's line explains is reported at the location that uses TLS. */
static const edge_origin *origin_or_user(const struct tls_request *request,
                                         const edge_origin *origin) {
    return origin ? origin : options_origin(request->user->options);
}

static bool read_pem(const struct tls_request *request, size_t offset, struct client_files *files,
                     size_t index) {
    const char *path;
    memcpy(&path, (const char *)&request->settings + offset, sizeof path);
    if (!path)
        return true;
    bool is_read = compile_read_file(request->compiler, path, LARGEST_PEM_FILE,
                                     origin_of(request, offset), &files->contents[index]);
    files->pems[index] = (struct tls_pem){buffer_text(&files->contents[index]), path};
    return is_read;
}

#define READ_PEM(request, field, files, index) \
    read_pem(request, offsetof(edge_proxy_tls_options, field), files, index)

static bool read_system_authorities(const struct tls_request *request, struct client_files *files) {
    struct buffer *contents = &files->contents[FILE_TRUSTED];
    struct problem problem;
    if (!provider_read_authorities(request->compiler->snapshot->draft,
                                   request->compiler->arena->memory, contents, &problem))
        return problem.out_of_memory
                   ? compile_out_of_memory(request->compiler)
                   : compile_error(request->compiler, origin_or_user(request, NULL),
                                   "%s; to reach this upstream, %s", problem.message,
                                   ADVICE(request, TRUST_ADVICE));
    files->pems[FILE_TRUSTED] = (struct tls_pem){buffer_text(contents), "the system's CAs"};
    return true;
}

static bool read_files(const struct tls_request *request, struct client_files *files) {
    const edge_proxy_tls_options *settings = &request->settings;
    if (!READ_PEM(request, certificate, files, FILE_CERTIFICATE) ||
        !READ_PEM(request, key, files, FILE_KEY) ||
        !READ_PEM(request, password_file, files, FILE_PASSWORDS))
        return false;
    return settings->verify != EDGE_ON ||
           (READ_PEM(request, crl, files, FILE_LISTS) &&
            (settings->trusted ? READ_PEM(request, trusted, files, FILE_TRUSTED)
                               : read_system_authorities(request, files)));
}

static struct tls_client_options options_of(const struct tls_request *request,
                                            const struct client_files *files) {
    const edge_proxy_tls_options *settings = &request->settings;
    return (struct tls_client_options){
        .versions = compile_tls_versions(settings->versions),
        .ciphers = settings->ciphers,
        .suites = settings->suites,
        .omits_name = settings->send_name == EDGE_OFF,
        .certificate = files->pems[FILE_CERTIFICATE],
        .key = files->pems[FILE_KEY],
        .passwords = files->pems[FILE_PASSWORDS].text,
        .verify = settings->verify == EDGE_ON,
        .trusted = files->pems[FILE_TRUSTED],
        .revocations = files->pems[FILE_LISTS],
        .depth = compile_tls_depth(settings->verify_depth),
        .trust_advice = ADVICE(request, TRUST_ADVICE),
        .name_advice = ADVICE(request, NAME_ADVICE),
    };
}

/* A pooled connection outlives a reload only if the settings and the files' contents do. */
static uint64_t identity_of(struct text key, const struct client_files *files) {
    uint64_t identity = table_hash(key, 0);
    for (size_t i = 0; i < FILE_COUNT; i++)
        identity = table_hash(files->pems[i].text, identity);
    return identity;
}

static void free_context(void *context) {
    tls_context_free(context);
}

static const struct tls_context *make_context(const struct tls_request *request,
                                              const struct client_files *files) {
    struct compiler *compiler = request->compiler;
    struct tls_client_options options = options_of(request, files);
    const edge_origin *origin = origin_or_user(
        request, options.key.name ? ORIGIN_OF(request, key) : ORIGIN_OF(request, trusted));
    struct problem problem;
    struct tls_context *context =
        tls_client_context_new(compiler->arena->memory, &options, &problem);
    if (!context) {
        compile_problem(compiler, origin, &problem);
        return NULL;
    }
    if (!arena_on_release(compiler->arena, free_context, context)) {
        compile_out_of_memory(compiler);
        return NULL;
    }
    compile_tls_review(compiler, context, origin);
    return context;
}

/* Everything that a context is made from, so that locations with equal settings share a context. */
static struct text key_of(const struct tls_request *request) {
    const edge_proxy_tls_options *settings = &request->settings;
    const char *strings[] = {settings->trusted, settings->certificate,   settings->key,
                             settings->crl,     settings->password_file, settings->ciphers,
                             settings->suites};
    const int64_t numbers[] = {settings->versions,
                               settings->verify,
                               settings->verify_depth,
                               settings->send_name,
                               request->schema == &uwsgi_tls_schema,
                               request->schema == &grpc_tls_schema};
    struct buffer key = buffer_growing(NULL, 0, request->compiler->arena->memory, MIB);
    buffer_append(&key, (struct text){(const char *)numbers, sizeof numbers});
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        buffer_append_byte(&key, strings[i] ? '+' : '-');
        buffer_append(&key, text_of(strings[i]));
        buffer_append_byte(&key, '\0');
    }
    struct text kept = key.failed ? TEXT_NONE : compile_keep(request->compiler, buffer_text(&key));
    if (key.failed)
        compile_out_of_memory(request->compiler);
    buffer_release(&key);
    return kept;
}

static bool load_context(const struct tls_request *request, struct upstream_tls *tls) {
    struct compiler *compiler = request->compiler;
    const edge_proxy_tls_options *settings = &request->settings;
    if (!settings->certificate != !settings->key)
        return compile_error(
            compiler, settings->key ? ORIGIN_OF(request, key) : ORIGIN_OF(request, certificate),
            "a certificate for upstreams and its key go together");
    struct text key = key_of(request);
    const struct upstream_tls *first =
        key.data ? table_find(&compiler->client_contexts, key) : NULL;
    if (first) {
        tls->context = first->context;
        tls->identity = first->identity;
        return true;
    }
    struct client_files files = {0};
    if (key.data && read_files(request, &files)) {
        tls->context = make_context(request, &files);
        tls->identity = identity_of(key, &files);
    }
    for (size_t i = 0; i < FILE_COUNT; i++)
        compile_forget_file(&files.contents[i]);
    return tls->context && compile_put(compiler, &compiler->client_contexts, key, tls);
}

static void inherit_calls(const struct edge_scope *scope, const struct schema *schema,
                          edge_proxy_tls_options *settings) {
    edge_proxy_tls_options own = {0};
    FOR_EACH_CALL (call, scope, schema) {
        edge_proxy_tls_options later = *(const edge_proxy_tls_options *)call->options;
        options_inherit(&proxy_tls_schema, &later, &own);
        own = later;
    }
    options_inherit(&proxy_tls_schema, settings, &own);
}

const struct upstream_tls *compile_upstream_tls(struct compiler *compiler,
                                                const struct edge_scope *user,
                                                const struct schema *schema,
                                                const struct upstream *upstream) {
    struct tls_request request = {compiler, user, schema, upstream->source, {0}};
    if (upstream->source)
        inherit_calls(upstream->source, &proxy_tls_schema, &request.settings);
    for (const struct edge_scope *scope = user; scope; scope = scope->parent)
        inherit_calls(scope, schema, &request.settings);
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
