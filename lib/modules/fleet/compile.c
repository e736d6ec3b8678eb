/* Reading a fleet's files, and working out what its sites need of it. */
#include "modules/fleet/plan.h"

#include "config/provider.h"
#include "proto/tls/tls.h"

#define LARGEST_PEM_FILE (16 * MIB)

enum {
    SHORTEST_SECRET = 32,
    LARGEST_SECRET_FILE = 4096
};

#define ORIGIN_OF(compiler, field)                                     \
    draft_origin_of(&(compiler)->snapshot->draft->root, &fleet_schema, \
                    offsetof(edge_fleet_options, field))

static struct text keep_secret(struct compiler *compiler, struct text text) {
    struct text kept = compile_keep(compiler, text);
    if (!kept.data || arena_wipe_on_release(compiler->arena, kept.data, kept.length))
        return kept;
    compile_out_of_memory(compiler);
    return TEXT_NONE;
}

static struct text without_line_end(struct text text) {
    text.length -= text_ends_with(text, TEXT("\n"));
    text.length -= text_ends_with(text, TEXT("\r"));
    return text;
}

static void compile_password(struct compiler *compiler, struct fleet_plan *plan) {
    const char *path = plan->options->password_file;
    const edge_origin *origin = ORIGIN_OF(compiler, password_file);
    struct buffer file = {0};
    if (compile_read_file(compiler, path, LARGEST_SECRET_FILE, origin, &file)) {
        struct text rest = buffer_text(&file);
        struct text line = without_line_end(text_split(&rest, '\n'));
        if (line.length)
            plan->password = keep_secret(compiler, line);
        else
            compile_error(compiler, origin, "\"%s\" has no password in its first line", path);
    }
    compile_forget_file(&file);
}

static void derive_keys(struct compiler *compiler, struct fleet_plan *plan, struct text secret) {
    struct sealing *sealing = COMPILE_NEW(compiler, struct sealing);
    if (sealing && arena_wipe_on_release(compiler->arena, sealing, sizeof *sealing) &&
        sealing_init(sealing, secret, text_of(plan->options->name)))
        plan->sealing = sealing;
    else if (sealing)
        compile_out_of_memory(compiler);
}

/* A last line break doesn't count, since the tools that copy secrets often add or drop one. */
static void compile_secret(struct compiler *compiler, struct fleet_plan *plan) {
    const char *path = plan->options->secret_file;
    const edge_origin *origin = ORIGIN_OF(compiler, secret_file);
    struct buffer file = {0};
    if (!FEATURE_TLS)
        compile_warning(compiler, origin, "a libedge without TLS has no secrets to share");
    else if (compile_read_file(compiler, path, LARGEST_SECRET_FILE, origin, &file) &&
             (file.length >= SHORTEST_SECRET ||
              compile_error(compiler, origin,
                            "\"%s\" must have %d random bytes, as from \"openssl rand -hex %d\"",
                            path, SHORTEST_SECRET, SHORTEST_SECRET)))
        derive_keys(compiler, plan, without_line_end(buffer_text(&file)));
    compile_forget_file(&file);
}

static bool read_pem(struct compiler *compiler, const char *path, const edge_origin *origin,
                     struct buffer *file, struct tls_pem *pem) {
    if (!path)
        return true;
    bool is_read = compile_read_file(compiler, path, LARGEST_PEM_FILE, origin, file);
    *pem = (struct tls_pem){buffer_text(file), path};
    return is_read;
}

static bool read_trusted(struct compiler *compiler, const char *path, struct buffer *file,
                         struct tls_pem *pem) {
    if (path)
        return read_pem(compiler, path, ORIGIN_OF(compiler, ca_file), file, pem);
    struct problem problem;
    if (!provider_read_authorities(compiler->snapshot->draft, compiler->arena->memory, file,
                                   &problem))
        return compile_problem(compiler, ORIGIN_OF(compiler, urls), &problem);
    *pem = (struct tls_pem){buffer_text(file), "the system's CAs"};
    return true;
}

static void free_context(void *context) {
    tls_context_free(context);
}

static void make_context(struct compiler *compiler, struct fleet_plan *plan,
                         const struct tls_client_options *options) {
    struct problem problem;
    struct tls_context *context =
        tls_client_context_new(compiler->arena->memory, options, &problem);
    if (!context)
        compile_problem(compiler, ORIGIN_OF(compiler, urls), &problem);
    else if (!arena_on_release(compiler->arena, free_context, context))
        compile_out_of_memory(compiler);
    else
        plan->tls = context;
}

static void compile_tls(struct compiler *compiler, struct fleet_plan *plan) {
    const edge_fleet_options *given = plan->options;
    struct tls_client_options options = {.verify = true,
                                         .trust_advice = "name its root CA in \"fleet_ca_file\"",
                                         .name_advice =
                                             "give the name that it has in the \"fleet\" line"};
    struct buffer files[3] = {0};
    if (read_trusted(compiler, given->ca_file, &files[0], &options.trusted) &&
        read_pem(compiler, given->certificate, ORIGIN_OF(compiler, certificate), &files[1],
                 &options.certificate) &&
        read_pem(compiler, given->key, ORIGIN_OF(compiler, key), &files[2], &options.key))
        make_context(compiler, plan, &options);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        plan->route_digest = table_hash(buffer_text(&files[i]), plan->route_digest);
        compile_forget_file(&files[i]);
    }
}

static void compile_route(struct compiler *compiler, struct fleet_plan *plan) {
    const edge_fleet_options *options = plan->options;
    const edge_origin *origin = origin_of_call(&compiler->snapshot->draft->root, &fleet_schema);
    size_t secure = 0, users = 0;
    for (size_t i = 0; i < string_list_length(options->urls); i++) {
        struct store_url url;
        struct problem problem;
        if (!store_url_parse(text_of(options->urls[i]), &url, &problem) ||
            !COMPILE_PUSH(compiler, &plan->urls, url))
            return;
        secure += url.is_secure;
        users += url.user.length != 0;
        plan->route_digest = table_hash(text_of(options->urls[i]), plan->route_digest);
    }
    if (options->password_file)
        compile_password(compiler, plan);
    if (!plan->urls.count)
        compile_error(compiler, origin, "a fleet needs its store's URL, as redis://HOST:PORT");
    else if (users && !options->password_file)
        compile_error(compiler, origin, "the store's user needs a password file");
    else if (!options->certificate != !options->key)
        compile_error(compiler, origin, "a certificate for the store and its key go together");
    else if (secure < plan->urls.count && (secure || options->ca_file || options->certificate))
        compile_error(compiler, origin, "with TLS to the store, every URL starts with rediss://");
    else if (secure)
        compile_tls(compiler, plan);
    const struct text parts[] = {plan->password, text_of(options->sentinel)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        plan->route_digest = table_hash(parts[i].data ? parts[i] : TEXT(""), plan->route_digest);
}

/*
 * Servers with one reset key can be made to reset each other's live connections (RFC 9000, section
 * 21.11). A server ID is mixed into the key, so only a site that has one gets the fleet's.
 */
static void share_quic_key(struct compiler *compiler, const struct sealing *sealing,
                           const struct site *site) {
    struct quic_identity *identity = (struct quic_identity *)site->quic;
    if (identity && identity->balancer.server_id_length && !identity->host_key.data)
        identity->host_key = compile_keep(compiler, text_of_bytes(sealing->quic_key, SHA256_SIZE));
}

void fleet_compile(struct compiler *compiler) {
    struct snapshot *snapshot = compiler->snapshot;
    struct fleet_plan *plan = fleet_plan_of(snapshot);
    if (!fleet_is_wanted(snapshot))
        return;
    plan->options = compile_options(compiler, &snapshot->draft->root, &fleet_schema, NULL);
    if (!plan->options)
        return;
    plan->resolver = snapshot->root.settings.resolver;
    compile_route(compiler, plan);
    if (plan->options->secret_file)
        compile_secret(compiler, plan);
    VECTOR_FOR_EACH (struct site *const, site, &snapshot->sites) {
        if (!(*site)->tls || !plan->sealing)
            continue;
        uint64_t lifetime = (uint64_t)(*site)->scope.settings.tls->session_timeout_ms * MILLISECOND;
        plan->ticket_lifetime = MAX(plan->ticket_lifetime, lifetime);
        share_quic_key(compiler, plan->sealing, *site);
    }
}
