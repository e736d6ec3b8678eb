/* A relay's session as edge_explain() runs it: names and variables are real, and nothing connects.
 */
#include "l4/session.h"

#include "exchange/variables.h"

static void explain_template(struct exchange *exchange, const char *what,
                             const struct template *template) {
    struct text value = template_expand(exchange, template, CONTEXT_PLAIN);
    EXPLAIN(exchange, EDGE_STEP_HANDLER, exchange->site->relay->origin, "%s \"%.*s\"", what,
            TEXT_ARGUMENTS(value));
}

static void explain_target(struct exchange *exchange, const struct relay *relay) {
    const char *what = relay->tls ? "relay with TLS to" : "relay to";
    if (relay->reply)
        explain_template(exchange, "return", relay->reply->body);
    else if (relay->listener)
        explain_template(exchange, "pass to the listener", relay->listener);
    else if (relay->address)
        explain_template(exchange, what, relay->address);
    else if (relay->upstream)
        EXPLAIN(exchange, EDGE_STEP_HANDLER, relay->origin, "%s \"%s\"", what,
                relay->upstream->name.data);
    else
        EXPLAIN(exchange, EDGE_STEP_HANDLER, relay->origin, "none: the client is closed");
}

void relay_explain(const struct session *client, const edge_explain_options *options,
                   struct text name) {
    struct relay_session session;
    struct exchange *exchange = &session.exchange;
    relay_session_begin(&session, client, NULL);
    exchange->explaining = options;
    int status = relay_admit(&session);
    struct preread_facts hello = {name, TEXT_NONE, name.length ? TEXT("TLSv1.3") : TEXT_NONE};
    if (!status && client->binding->tls)
        status = relay_follow_name(&session, name);
    else if (!status && relay_of(&session)->settings->preread == EDGE_ON)
        status = relay_follow_hello(&session, &hello);
    if (!status && !relay_ask_host(&session))
        explain_target(exchange, relay_of(&session));
    relay_session_end(&session, 0);
}
