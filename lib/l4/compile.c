/* Compiling what a relay does with its clients, and refusing what can't work together. */
#include "l4/compile.h"

#include "base/cursor.h"
#include "base/throttle.h"
#include "config/place.h"

enum {
    DEFAULT_NONCE_BYTES = 6
};

bool relay_parse_rate(struct text text, uint64_t *rate) {
    struct cursor cursor = cursor_of(text);
    *rate = 0;
    if (text.length && !cursor_number(&cursor, rate))
        return false;
    char unit = ascii_lower((char)cursor_peek(&cursor));
    uint64_t factor = unit == 'k' ? KIB : unit == 'm' ? MIB : unit == 'g' ? MIB * KIB : 1;
    *rate = MIN(MIN(*rate, HIGHEST_THROTTLED_RATE) * factor, HIGHEST_THROTTLED_RATE);
    return cursor.rest.length == (factor > 1);
}

static bool check_server_ids(const struct upstream *upstream, size_t length,
                             struct problem *problem) {
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers) {
        if (server->quic_id_length == 0 || server->quic_id_length != length)
            return problem_set(problem, "the server %s needs a QUIC ID of %zu bytes",
                               server->written.data, MAX(length, 1));
        for (const struct upstream_server *other = upstream->servers.items; other < server; other++)
            if (memcmp(other->quic_id, server->quic_id, length) == 0)
                return problem_set(problem, "the servers %s and %s have the same QUIC ID",
                                   other->written.data, server->written.data);
    }
    return true;
}

static bool read_routing(const edge_quic_routing_options *options, const struct upstream *upstream,
                         struct quic_lb_format *format, struct problem *problem) {
    size_t first_length = upstream->servers.count ? upstream->servers.items->quic_id_length : 1;
    *format = (struct quic_lb_format){
        .config_id = (size_t)options->config_id,
        .server_id_length =
            options->server_id_bytes ? (size_t)options->server_id_bytes : first_length,
        .nonce_length = options->nonce_bytes ? (size_t)options->nonce_bytes : DEFAULT_NONCE_BYTES,
        .encrypted = options->key != NULL,
    };
    if (options->key && !quic_lb_read_hex(text_of(options->key), format->key, sizeof format->key))
        return problem_set(problem, "a QUIC-LB key is 32 hexadecimal digits");
    return check_server_ids(upstream, format->server_id_length, problem) &&
           quic_lb_check(format, problem);
}

static void compile_routing(struct compiler *compiler, const edge_quic_routing_options *options,
                            struct relay *relay) {
    struct quic_lb_format *format = COMPILE_NEW(compiler, struct quic_lb_format);
    struct problem problem;
    if (!relay->upstream || relay->upstream->is_placeholder || relay->settings->preread == EDGE_ON)
        compile_error(compiler, options->origin,
                      "routing by connection ID needs one fixed upstream, and no ssl_preread");
    else if (format && !arena_wipe_on_release(compiler->arena, format->key, sizeof format->key))
        compile_out_of_memory(compiler);
    else if (format && !read_routing(options, relay->upstream, format, &problem))
        compile_problem(compiler, options->origin, &problem);
    relay->quic_routing = format;
}

/* An upstream that HTTP can use too has had its templates compiled with HTTP's variables. */
static void check_templates(struct compiler *compiler, const struct relay *relay) {
    const struct upstream *upstream = relay->upstream;
    if (upstream->affinity && !upstream->is_for_relays)
        compile_error(compiler, relay->origin, "\"%s\" is sticky, so it must be `for_relays`",
                      upstream->name.data);
    if (!upstream->hash_key || upstream->is_for_relays)
        return;
    VECTOR_FOR_EACH (const struct template_part, part, &upstream->hash_key->parts)
        if (part->kind != PART_LITERAL && !(part->variable && part->variable->write_session))
            compile_error(
                compiler, relay->origin,
                "a relay can hash only addresses and ports, unless \"%s\" is `for_relays`",
                upstream->name.data);
}

static bool has_tls_settings(const struct upstream *upstream) {
    return upstream->source && scope_has_call(upstream->source, &proxy_tls_schema);
}

static void compile_tls(struct compiler *compiler, const struct scope *scope, struct relay *relay) {
    const struct upstream *upstream = relay->upstream;
    if (relay->settings->upstream_tls == EDGE_ON)
        relay->tls = compile_upstream_tls(compiler, scope->source, &proxy_tls_schema, upstream);
    else if (has_tls_settings(upstream))
        compile_error(compiler, relay->origin,
                      "this relay adds no TLS, but \"%s\" has settings for it",
                      upstream->name.data);
    for (size_t i = 0; relay->address && i < compiler->snapshot->upstreams.count; i++) {
        const struct upstream *each = compiler->snapshot->upstreams.items[i];
        if (!each->source)
            break;
        if (each->is_for_relays && has_tls_settings(each))
            compile_error(compiler, relay->origin,
                          "variables can choose \"%s\", so its TLS settings belong in the relay",
                          each->name.data);
    }
}

static void check_for_udp(struct compiler *compiler, const struct relay *relay,
                          const edge_origin *origin) {
    if (relay->settings->proxy_protocol != EDGE_OFF)
        compile_error(compiler, origin, "the PROXY protocol can't be sent over UDP");
    if (relay->listener)
        compile_error(compiler, origin, "only TCP connections can be passed to a listener");
    if (relay->tls)
        compile_error(compiler, origin, "TLS can't be added to UDP");
    if (!relay->upstream)
        return;
    VECTOR_FOR_EACH (const struct upstream_server, server, &relay->upstream->servers)
        if (server->endpoint.path)
            compile_error(compiler, origin, "UDP can't be relayed to %s", server->written.data);
    if (relay->upstream->is_checked)
        compile_warning(compiler, origin,
                        "health checks use TCP, also for the servers of a UDP relay");
}

static const struct upstream *find_upstream(struct compiler *compiler,
                                            const edge_relay_options *options,
                                            const struct settings *settings) {
    struct text written = text_of(options->upstream);
    const struct upstream *upstream = find_declared_upstream(compiler, written, true);
    upstream = upstream ? upstream : find_declared_upstream(compiler, written, false);
    struct place place;
    struct problem problem;
    if (upstream || !place_parse(written, false, &place, &problem))
        return upstream;
    if (place.has_port || place.socket_path.data)
        return compile_upstream_for(compiler, written, &place, settings, options->origin);
    compile_error(compiler, options->origin, "\"%s\" is no upstream's name, and has no port",
                  options->upstream);
    return NULL;
}

#define COMPILE_SETTING(compiler, scope, field)                         \
    compile_setting(compiler, scope, (scope)->settings.relaying->field, \
                    offsetof(edge_relaying_options, field))

static const struct template *compile_setting(struct compiler *compiler, const struct scope *scope,
                                              const char *source, size_t offset) {
    if (!source || !source[0])
        return NULL;
    return compile_template(compiler, text_of(source),
                            draft_origin_of(scope->source, &relaying_schema, offset));
}

/* In nginx a relay's text is sent after its guards, and wherever among the rules it stands. */
static void take_reply(struct compiler *compiler, struct scope *scope, struct relay *relay) {
    relay->reply = scope->reply;
    scope->reply = NULL;
    scope->reachable_rules = scope->rules.count;
    if (relay->reply && (!relay->reply->body || relay->reply->status != 200))
        compile_error(compiler, relay->reply->origin, "a relay returns only a `body`");
}

/* A relay that only turns clients away, or reads names for others, needs nowhere to send them. */
static bool may_lead_nowhere(const struct scope *scope) {
    return scope->actions[GUARDS].count || scope->settings.relaying->preread == EDGE_ON ||
           scope->settings.tls->reject_handshake == EDGE_ON;
}

static void compile_target(struct compiler *compiler, const struct scope *scope,
                           struct relay *relay) {
    const edge_relay_options *options = scope->source->options;
    struct text written = text_of(options->upstream ? options->upstream : "(chosen by the host)");
    if (relay->reply && (options->upstream || options->listener))
        compile_error(compiler, relay->reply->origin,
                      "a relay returns a text or passes its clients on, not both");
    else if (options->listener)
        relay->listener = compile_template(compiler, text_of(options->listener), options->origin);
    else if (text_contains(written, '$'))
        relay->address = compile_template(compiler, written, options->origin);
    else if (options->upstream)
        relay->upstream = find_upstream(compiler, options, &scope->settings);
    else if (!relay->reply && !scope->actions[ON_ADMISSION].count && !may_lead_nowhere(scope))
        compile_error(compiler, options->origin,
                      "a relay needs \"proxy_pass\" with an upstream, \"return\" or \"pass\"");
    bool host_chooses = scope->actions[ON_ADMISSION].count && !options->upstream &&
                        !options->listener && !relay->reply;
    if (relay->address || host_chooses)
        relay->upstream = compile_placeholder(compiler, written, &scope->settings);
}

void compile_relay(struct compiler *compiler, struct site *site, const edge_listen_options *udp) {
    struct scope *scope = &site->scope;
    struct relay *relay = COMPILE_NEW(compiler, struct relay);
    if (!relay)
        return;
    site->relay = relay;
    relay->settings = scope->settings.relaying;
    relay->origin = scope->origin;
    relay->source = COMPILE_SETTING(compiler, scope, source);
    relay->upload_rate = COMPILE_SETTING(compiler, scope, upload_rate);
    relay->download_rate = COMPILE_SETTING(compiler, scope, download_rate);
    take_reply(compiler, scope, relay);
    compile_target(compiler, scope, relay);
    if (relay->upstream) {
        check_templates(compiler, relay);
        compile_tls(compiler, scope, relay);
    }
    if (scope->settings.access->require_client_cert == EDGE_ON)
        compile_error(compiler, relay->origin, "a relay requires certificates by `verify_client`");
    FOR_EACH_CALL (call, scope->source, &quic_routing_schema)
        compile_routing(compiler, call->options, relay);
    if (udp)
        check_for_udp(compiler, relay, udp->origin);
    else if (relay->quic_routing)
        compile_warning(compiler, relay->origin, "QUIC routing doesn't apply to a TCP listener");
}

void compile_relay_sockets(struct compiler *compiler) {
    struct snapshot *snapshot = compiler->snapshot;
    if (!compile_table(compiler, &snapshot->relay_sockets))
        return;
    VECTOR_FOR_EACH (const struct text, written, &compiler->relay_sockets) {
        struct place place;
        struct problem problem;
        const struct upstream *upstream =
            place_parse(*written, false, &place, &problem)
                ? compile_upstream_for(compiler, *written, &place, &snapshot->relays.settings, NULL)
                : NULL;
        if (upstream)
            compile_put(compiler, &snapshot->relay_sockets, upstream->name, upstream);
    }
}
