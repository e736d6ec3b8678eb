/* Opening a WebTransport session at an upstream through the gateway, and relaying it. */
#include "modules/webtransport_pass/relay.h"
#include "exchange/webtransport.h"

#include "config/compiler.h"
#include "exchange/respond.h"
#include "proto/webtransport/client.h"
#include "proto/webtransport/session.h"

struct session_relay {
    struct proxy proxy;
    struct producer producer;
    struct webtransport_session *near; /* With the client. */
    struct webtransport_client *far;
    uint64_t bytes; /* What both sides had sent and received when they were last looked at. */
};

/* QUIC's own timeout never ends a session, since both connections are kept alive by pings. */
static void close_if_idle(struct session_relay *relay) {
    struct transaction *transaction = &relay->proxy.gateway.transaction;
    struct webtransport_session *near = relay->near;
    struct webtransport_session *far = &relay->far->session;
    uint64_t bytes =
        near->bytes_received + near->bytes_sent + far->bytes_received + far->bytes_sent;
    if (bytes != relay->bytes)
        idle_timeout_end(&transaction->receiving);
    relay->bytes = bytes;
    if (idle_timeout_wait(&transaction->receiving, transaction->options.read_timeout_ms))
        return;
    webtransport_close(near, 0, TEXT("the session was idle for too long"));
    webtransport_relay_ending(near, far);
}

static void produce(struct producer *producer) {
    struct session_relay *relay = CONTAINER_OF(producer, struct session_relay, producer);
    if (relay->far->error && relay->near->state == WEBTRANSPORT_OPEN)
        transaction_fail(&relay->proxy.gateway.transaction, FAILURE_ERROR, "the session broke",
                         relay->far->error);
    webtransport_relay(relay->near, &relay->far->session);
    close_if_idle(relay);
}

/* A client may close and be gone before the exchange's task has run again. */
static void pass_on_ending(void *object) {
    struct session_relay *relay = object;
    if (relay->proxy.gateway.transaction.is_open)
        webtransport_relay_ending(relay->near, &relay->far->session);
}

static bool describes_body(const struct field *field) {
    return field->id == FIELD_CONTENT_TYPE || field->id == FIELD_CONTENT_ENCODING;
}

static enum step respond(struct session_relay *relay) {
    struct gateway *gateway = &relay->proxy.gateway;
    struct exchange *exchange = gateway->exchange;
    if (!proxy_adopt_head(&relay->proxy))
        return gateway_refuse(gateway, 503);
    /* A refusal's body is left behind, since no client shows it. */
    fields_remove_if(&exchange->response.fields, describes_body);
    if (exchange->response.status >= 300)
        return gateway_respond(gateway);
    relay->far = gateway->transaction.state;
    idle_timeout_end(&gateway->transaction.receiving);
    relay->producer.advance = produce;
    return arena_on_release(&exchange->arena, pass_on_ending, relay)
               ? respond_with_session(exchange, &relay->producer)
               : gateway_refuse(gateway, 503);
}

static enum step handle(struct exchange *exchange, const void *data) {
    if (!exchange->webtransport)
        return respond_field(exchange, FIELD_OTHER, TEXT("Allow"), TEXT("CONNECT"))
                   ? respond_with_page(exchange, 405)
                   : respond_error(exchange, 503);
    enum step checked = webtransport_check_origin(exchange);
    if (checked != STEP_NEXT)
        return checked;
    int status =
        exchange->action_state ? 0 : proxy_begin(exchange, data, sizeof(struct session_relay));
    if (status)
        return respond_error(exchange, status);
    struct session_relay *relay = exchange->action_state;
    struct gateway *gateway = &relay->proxy.gateway;
    relay->near = exchange->webtransport;
    /* An inherited rule for WebSocket's Upgrade header may have removed the protocol's name. */
    gateway->transaction.request.upgrade = exchange->request.upgrade;
    gateway->transaction.request.version = HTTP_3;
    enum step step = gateway_advance(gateway);
    if (step == STEP_WAIT && relay->near->state != WEBTRANSPORT_OPEN && !relay->near->peer_closed)
        return gateway_refuse(gateway, 503);
    return step == STEP_NEXT ? respond(relay) : step;
}

static enum step explain(struct exchange *exchange, const void *data) {
    const struct proxy_pass *pass = data;
    EXPLAIN(exchange, EDGE_STEP_HANDLER, pass->origin, "the WebTransport relay");
    return STEP_EXPLAINED;
}

static void compile_pass(struct compiler *compiler, struct scope *scope,
                         const edge_webtransport_pass_options *options) {
    struct handler handler = {
        {handle, .explain = explain}, "webtransport_pass", options->origin, .opens_sessions = true};
    proxy_compile_pass(compiler, scope, &proxy_family, options->url, &upstream_webtransport,
                       handler);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    FOR_EACH_CALL (call, scope->source, &webtransport_pass_schema)
        compile_pass(compiler, scope, call->options);
}

const struct module webtransport_pass_module = {.compile = compile};
