/* A relay's session: its lifetime, and its way through the rules, the guards and the hooks. */
#include "l4/session.h"

#include "base/cursor.h"
#include "exchange/variables.h"
#include "pipeline/finish.h"
#include "pipeline/phases.h"

void relay_session_begin(struct relay_session *session, const struct session *client,
                         struct task *task) {
    /* The exchange is set up below, and the storage needs no clearing. */
    memset(&session->hello, 0,
           offsetof(struct relay_session, storage) - offsetof(struct relay_session, hello));
    exchange_begin(&session->exchange, client, task, session->storage, sizeof session->storage);
    session->exchange.is_relay_session = true;
    session->exchange.host = TEXT("");
}

void relay_session_end(struct relay_session *session, int status) {
    struct exchange *exchange = &session->exchange;
    relay_end_selection(session);
    exchange->outcome.unsent_status = status;
    if (status && exchange->scope->actions[LOGGERS].count)
        request_log(exchange, false);
    exchange_end(exchange);
}

bool relay_session_must_last(const struct relay_session *session) {
    const struct exchange *exchange = &session->exchange;
    const struct relay *relay = relay_of(session);
    return exchange->scope->actions[LOGGERS].count || exchange->module_states ||
           relay->upload_rate || relay->download_rate;
}

/* A response stands for a refusal, of which a relay's client gets nothing but the close. */
static int verdict_of(const struct exchange *exchange, enum step step) {
    if (step == STEP_NEXT || step == STEP_WAIT)
        return step == STEP_NEXT ? RELAY_GOES_ON : RELAY_WAITS;
    return step == STEP_RESPOND && exchange->response.status ? exchange->response.status : 403;
}

static int run_rules(struct exchange *exchange, bool is_new_relay) {
    const struct site *site = exchange->site;
    if (is_new_relay)
        EXPLAIN(exchange, EDGE_STEP_SITE, site->scope.origin, "the relay %s%son %s",
                site->name.length ? site->name.data : "", site->name.length ? " " : "",
                exchange->session.binding->name.data);
    client_identify(exchange);
    /* A reload has changed what clients must prove since this one's handshake began. */
    if (exchange->misdirected)
        return 403;
    enum step step = phase_site_rules(exchange);
    return verdict_of(exchange, step == STEP_NEXT && is_new_relay ? phase_guards(exchange) : step);
}

int relay_admit(struct relay_session *session) {
    return run_rules(&session->exchange, true);
}

int relay_follow_name(struct relay_session *session, struct text name) {
    struct exchange *exchange = &session->exchange;
    const struct site *first = exchange->site;
    /* Whatever was worked out before the name was known has to be worked out again. */
    exchange->slots = NULL;
    name.length -= text_ends_with(name, TEXT("."));
    exchange->host = arena_copy_lower(&exchange->arena, name);
    if (!exchange->host.data || !exchange_find_site(exchange))
        return 500;
    return run_rules(exchange, exchange->site != first);
}

static struct text join_protocols(struct exchange *exchange, struct text list) {
    struct composition joined;
    composition_begin(&joined, exchange, 0);
    struct cursor cursor = cursor_of(list);
    for (struct text name; cursor_vector(&cursor, 1, &name);) {
        if (joined.text.length)
            buffer_append_byte(&joined.text, ',');
        buffer_append(&joined.text, name);
    }
    return composition_end(&joined);
}

int relay_follow_hello(struct relay_session *session, const struct preread_facts *facts) {
    struct exchange *exchange = &session->exchange;
    session->hello =
        (struct preread_facts){arena_copy(&exchange->arena, facts->server_name),
                               join_protocols(exchange, facts->protocols), facts->version};
    if (!session->hello.server_name.data || !session->hello.protocols.data)
        return 500;
    /* Inside our own TLS, the handshake has chosen the relay, and checked the client for it. */
    return relay_follow_name(session,
                             exchange->session.tls ? exchange->host : session->hello.server_name);
}

int relay_ask_host(struct relay_session *session) {
    return verdict_of(&session->exchange, phase_run_actions(&session->exchange, ON_ADMISSION));
}

struct throttle relay_throttle(struct relay_session *session, const struct template *rate) {
    struct text text = rate ? template_expand(&session->exchange, rate, CONTEXT_PLAIN) : TEXT_NONE;
    struct throttle throttle = {0};
    if (!text.length || relay_parse_rate(text, &throttle.rate))
        return throttle;
    exchange_log(&session->exchange, EDGE_LOG_ERROR, "\"%.*s\" is not a rate such as 500 or 64k",
                 TEXT_ARGUMENTS(text));
    return (struct throttle){0};
}
