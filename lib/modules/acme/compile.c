/* Working out which automatic certificate each site asks for. */
#include "modules/acme/acme.h"

#include "http/https_url.h"
#include "proto/tls/tls.h"
#include "sites/sites.h"

#define LARGEST_CA_FILE (1 * MIB)

enum {
    VALIDATION_PORT = 80,
    HTTPS_PORT = 443
};

#define ORIGIN_OF(source, field) \
    draft_origin_of(source, &acme_schema, offsetof(edge_acme_options, field))

struct text acme_keep_and_release(struct compiler *compiler, struct buffer *buffer) {
    struct text kept = buffer->failed ? TEXT_NONE : compile_keep(compiler, buffer_text(buffer));
    if (buffer->failed)
        compile_out_of_memory(compiler);
    buffer_release(buffer);
    return kept;
}

static struct buffer new_buffer(const struct compiler *compiler) {
    return buffer_growing(NULL, 0, compiler->arena->memory, SIZE_MAX / 2);
}

static bool compile_place_in_storage(struct compiler *compiler, const edge_acme_options *settings,
                                     struct acme_spec *spec) {
    struct https_url url;
    const char *storage = settings->storage ? compile_path(compiler, settings->storage) : "";
    if (!storage || !https_url_parse(spec->directory, &url))
        return false;
    struct buffer folder = new_buffer(compiler);
    for (size_t i = 0; i < url.host.length; i++)
        buffer_append_byte(&folder, ascii_lower(url.host.data[i]));
    if (url.port != HTTPS_PORT)
        buffer_format(&folder, "_%u", url.port);
    struct buffer identity = new_buffer(compiler);
    buffer_format(&identity, "%s/%.*s/%s", storage, TEXT_ARGUMENTS(buffer_text(&folder)),
                  spec->names.data);
    spec->storage = text_of(storage);
    spec->folder = acme_keep_and_release(compiler, &folder);
    spec->identity = acme_keep_and_release(compiler, &identity);
    return spec->folder.data && spec->identity.data;
}

static bool compile_trusted(struct compiler *compiler, const struct edge_scope *source,
                            const char *path, struct acme_spec *spec) {
    if (!path)
        return true;
    struct buffer file;
    if (compile_read_file(compiler, path, LARGEST_CA_FILE, ORIGIN_OF(source, ca_file), &file))
        spec->trusted = compile_keep(compiler, buffer_text(&file));
    compile_forget_file(&file);
    if (!spec->trusted.data)
        return false;
    struct problem problem;
    struct tls_client_options options = {.verify = true, .trusted = {spec->trusted, path}};
    struct tls_context *trial = tls_client_context_new(compiler->arena->memory, &options, &problem);
    if (!trial)
        return compile_problem(compiler, ORIGIN_OF(source, ca_file), &problem);
    tls_context_free(trial);
    return true;
}

static uint64_t digest_of(const struct acme_spec *spec) {
    const uint64_t times[] = {spec->renew_before, spec->check_interval, spec->order_timeout,
                              spec->retry_interval, spec->dns_delay};
    const struct text parts[] = {spec->directory,   spec->email,        spec->trusted,
                                 spec->external_id, spec->external_key, spec->profile,
                                 spec->dns.server,  spec->dns.key_name, spec->dns.key,
                                 spec->dns.program};
    uint64_t digest = table_hash((struct text){(const char *)times, sizeof times}, 0);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        digest = table_hash(parts[i].data ? parts[i] : TEXT(""), digest);
    return digest;
}

static struct acme_spec spec_of(const edge_acme_options *acme, const struct settings *settings) {
    return (struct acme_spec){
        .directory = text_of(acme->directory),
        .email = text_of(acme->email),
        .external_id = text_of(acme->external_account_id),
        .external_key = text_of(acme->external_account_key),
        .profile = text_of(acme->profile),
        .challenge = acme->challenge,
        .dns_delay = (uint64_t)MAX(acme->dns_delay_ms, 0) * MILLISECOND,
        .renew_before = (uint64_t)acme->renew_before_ms * MILLISECOND,
        .check_interval = (uint64_t)acme->check_interval_ms * MILLISECOND,
        .order_timeout = (uint64_t)acme->order_timeout_ms * MILLISECOND,
        .retry_interval = (uint64_t)acme->retry_interval_ms * MILLISECOND,
        .resolver = *settings->resolver,
    };
}

static struct acme_spec *add_spec(struct compiler *compiler, struct acme_spec *spec) {
    struct acme_specs *specs = acme_specs_of(compiler->snapshot);
    struct text file =
        text_head(spec->identity, spec->identity.length - spec->names.length + spec->name.length);
    if (!compile_table(compiler, &specs->by_file))
        return NULL;
    struct acme_spec *earlier = table_find(&specs->by_file, file);
    if (earlier && text_equal(earlier->identity, spec->identity))
        return earlier;
    if (earlier)
        compile_error(compiler, spec->origin,
                      "another site's certificate is stored as \"%s\"; give the two the same "
                      "names, or different storage",
                      spec->name.data);
    spec->file = file;
    return !earlier && COMPILE_PUSH(compiler, &specs->all, spec) &&
                   compile_put(compiler, &specs->by_file, file, spec)
               ? spec
               : NULL;
}

static bool compile_dns(struct compiler *compiler, const edge_acme_options *dns,
                        struct acme_spec *spec) {
    if (!dns)
        return spec->challenge != EDGE_ACME_DNS ||
               compile_error(compiler, spec->origin, "DNS-01 needs a way to publish DNS records");
    const char *program = dns->dns_program ? compile_path(compiler, dns->dns_program) : "";
    spec->dns = (struct dns_publisher){text_of(dns->dns_server),
                                       text_of(dns->dns_key_name),
                                       text_of(dns->dns_key),
                                       text_of(program),
                                       dns->on_dns,
                                       dns->dns_user,
                                       compiler->snapshot->draft};
    spec->challenge = spec->challenge ? spec->challenge : EDGE_ACME_DNS;
    return program != NULL;
}

static void compile_site(struct compiler *compiler, const struct scope *scope,
                         struct acme_settings *own) {
    const struct edge_scope *source = scope->source;
    struct acme_spec *spec = COMPILE_NEW(compiler, struct acme_spec);
    if (!spec)
        return;
    *spec = spec_of(own->options, &scope->settings);
    spec->origin = ORIGIN_OF(source, enabled);
    if (site_has_own_certificate(source))
        compile_error(compiler, spec->origin,
                      "a site has an automatic certificate or one from a file, not both");
    if (!compile_dns(compiler, own->dns, spec) || !acme_compile_names(compiler, source, spec) ||
        !compile_place_in_storage(compiler, own->options, spec) ||
        !compile_trusted(compiler, source, own->options->ca_file, spec))
        return;
    spec->digest = digest_of(spec);
    own->spec = add_spec(compiler, spec);
    compiler->site->awaits_certificate = own->spec != NULL;
}

static bool is_enabled(const struct scope *scope) {
    const struct acme_settings *settings = scope->module_settings[MODULE_ACME];
    return settings->options && settings->options->enabled == EDGE_ON;
}

void acme_compile(struct compiler *compiler, struct scope *scope) {
    if (!scope_has_call(scope->source, &acme_schema))
        return;
    struct acme_settings *own = compile_own_settings(compiler, scope, MODULE_ACME);
    if (!own)
        return;
    own->options = compile_options(compiler, scope->source, &acme_schema, own->options);
    FOR_EACH_CALL (call, scope->source, &acme_schema) {
        const edge_acme_options *given = call->options;
        if (given->dns_server || given->dns_program || given->on_dns)
            own->dns = given;
    }
    if (is_enabled(scope) && !scope->parent)
        compile_error(compiler, ORIGIN_OF(scope->source, enabled),
                      "automatic certificates are enabled site by site");
    else if (is_enabled(scope) && !is_enabled(scope->parent))
        compile_site(compiler, scope, own);
}

/* Every site answers, since the CA's plain request often reaches a catch-all that redirects. */
static void answer_challenges(struct compiler *compiler) {
    VECTOR_FOR_EACH (struct site *const, site, &compiler->snapshot->sites) {
        const struct actions later = (*site)->scope.actions[ON_ARRIVAL];
        (*site)->scope.actions[ON_ARRIVAL] = (struct actions){0};
        /* This action goes first, so that no hook can keep a certificate from being renewed. */
        compile_add_action(compiler, &(*site)->scope, ON_ARRIVAL,
                           (struct action){.run = challenges_answer});
        VECTOR_FOR_EACH (const struct action, action, &later)
            compile_add_action(compiler, &(*site)->scope, ON_ARRIVAL, *action);
    }
}

/* A hash of the addresses that listen where the CA will connect, or zero if there is none. */
static uint64_t listeners_for(const struct snapshot *snapshot, int64_t challenge) {
    bool needs_tls = challenge == EDGE_ACME_TLS_ALPN;
    uint64_t hash = 0;
    VECTOR_FOR_EACH (struct binding *const, each, &snapshot->bindings) {
        const struct binding *binding = *each;
        if (binding->tls == needs_tls && !binding->udp && (needs_tls || !binding->relay) &&
            binding->endpoint.address.port == (needs_tls ? HTTPS_PORT : VALIDATION_PORT))
            hash += table_hash(address_ip_bytes(&binding->endpoint.address), 0) | 1;
    }
    return hash;
}

static int64_t usual_challenge(const struct snapshot *snapshot) {
    VECTOR_FOR_EACH (struct binding *const, binding, &snapshot->bindings)
        if (!(*binding)->tls && !(*binding)->relay)
            return EDGE_ACME_HTTP;
    return EDGE_ACME_TLS_ALPN;
}

void acme_finish(struct compiler *compiler) {
    struct snapshot *snapshot = compiler->snapshot;
    const struct acme_specs *specs = acme_specs_of(snapshot);
    if (!specs->all.count)
        return;
    answer_challenges(compiler);
    snapshot->find_validation = challenges_find_context;
    int64_t usual = usual_challenge(snapshot);
    uint64_t listeners[] = {[EDGE_ACME_HTTP] = listeners_for(snapshot, EDGE_ACME_HTTP),
                            [EDGE_ACME_TLS_ALPN] = listeners_for(snapshot, EDGE_ACME_TLS_ALPN),
                            [EDGE_ACME_DNS] = 1};
    bool has_warned[COUNT_OF(listeners)] = {false};
    VECTOR_FOR_EACH (struct acme_spec *const, each, &specs->all) {
        struct acme_spec *spec = *each;
        spec->challenge = spec->challenge ? spec->challenge : usual;
        /* Another challenge or a listener for it may fix a failure, so it counts as a change. */
        spec->digest += listeners[spec->challenge] + (uint64_t)spec->challenge;
        if (!listeners[spec->challenge] && !has_warned[spec->challenge])
            compile_warning(compiler, spec->origin,
                            "no %s, where the CA will connect; that port must be forwarded to one",
                            spec->challenge == EDGE_ACME_HTTP ? "plain listener is on port 80"
                                                              : "TLS listener is on port 443");
        has_warned[spec->challenge] = true;
    }
}
