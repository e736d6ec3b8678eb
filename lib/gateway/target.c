/* Compiling a gateway's target: its upstream, its TLS settings and its temporary folders. */
#include "gateway/target.h"

#include "config/compiler.h"

static const char *compile_folder(struct compiler *compiler, const char *path) {
    return path && path[0] ? compile_path(compiler, path) : NULL;
}

static bool is_listed(const struct snapshot *snapshot, const char *folder) {
    VECTOR_FOR_EACH (const char *const, listed, &snapshot->temp_folders)
        if (strcmp(*listed, folder) == 0)
            return true;
    return false;
}

void gateway_list_folders(struct compiler *compiler, const edge_proxy_options *options) {
    const char *paths[] = {options->request_temp_path, options->response_temp_path};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *folder = compile_folder(compiler, paths[i]);
        if (folder && !is_listed(compiler->snapshot, folder))
            (void)COMPILE_PUSH(compiler, &compiler->snapshot->temp_folders, folder);
    }
}

static bool is_webtransport(const struct gateway_target *target) {
    return FEATURE_HTTP3 && target->protocol == &upstream_webtransport;
}

#define ORIGIN_OF(field) draft_origin_of(scope->source, schema, offsetof(edge_proxy_options, field))

static const struct template *compile_if_set(struct compiler *compiler, const char *written,
                                             const edge_origin *origin) {
    return written ? compile_template(compiler, text_of(written), origin) : NULL;
}

void gateway_compile_settings(struct compiler *compiler, const struct scope *scope,
                              const struct schema *schema, const edge_proxy_options *settings,
                              struct gateway_target *target) {
    target->request_folder = compile_folder(compiler, settings->request_temp_path);
    target->response_folder = compile_folder(compiler, settings->response_temp_path);
    target->bind = compile_if_set(compiler, settings->bind, ORIGIN_OF(bind));
    target->body = compile_if_set(compiler, settings->body, ORIGIN_OF(body));
    target->rate = compile_if_set(compiler, settings->rate, ORIGIN_OF(rate));
    for (const char *const *each = settings->early_hints; each && *each; each++)
        (void)COMPILE_PUSH(compiler, &target->early_hints,
                           compile_if_set(compiler, *each, ORIGIN_OF(early_hints)));
    int64_t limit = scope->settings.limits->body_bytes;
    uint64_t upload = is_webtransport(target) ? 0 : limit == EDGE_OFF ? INT64_MAX : (uint64_t)limit;
    compiler->snapshot->largest_upload = MAX(compiler->snapshot->largest_upload, upload);
}

static const struct upstream_tls *compile_tls(struct compiler *compiler, const struct scope *scope,
                                              const struct gateway_target *target,
                                              const struct upstream *upstream) {
    const struct schema *schema = target->tls_schema ? target->tls_schema : &proxy_tls_schema;
    return compile_upstream_tls(compiler, scope->source, schema, upstream);
}

void gateway_compile_upstream(struct compiler *compiler, const struct scope *scope,
                              struct upstream *upstream, bool secure,
                              struct gateway_target *target) {
    const struct upstream_protocol *protocol = target->protocol;
    if (!upstream->check_protocol ||
        (upstream->check_protocol->is_over_quic && !protocol->is_over_quic))
        upstream->check_protocol =
            protocol->is_multiplexed || protocol->is_over_quic ? protocol : &upstream_http1;
    target->upstream = upstream;
    target->tls = secure ? compile_tls(compiler, scope, target, upstream) : NULL;
    /* Health checks reach the servers as the first location to use TLS does. */
    const struct upstream_tls **check_tls =
        protocol->is_over_quic ? &upstream->http3_check_tls : &upstream->check_tls;
    if (!*check_tls)
        *check_tls = target->tls;
}

void gateway_compile_dynamic(struct compiler *compiler, const struct scope *scope,
                             struct text written, bool may_be_secure,
                             struct gateway_target *target) {
    target->upstream = compile_placeholder(compiler, written, &scope->settings);
    if (!target->upstream || !may_be_secure)
        return;
    target->tls = compile_tls(compiler, scope, target, target->upstream);
    /* Any declared upstream may be chosen, and its own TLS settings then have to hold. */
    VECTOR_FOR_EACH (struct upstream *const, each, &compiler->snapshot->upstreams) {
        if (!(*each)->source)
            break;
        if (scope_has_call((*each)->source, &proxy_tls_schema))
            (void)COMPILE_PUSH(
                compiler, &target->tls_choices,
                (struct tls_choice){*each, compile_tls(compiler, scope, target, *each)});
    }
}
