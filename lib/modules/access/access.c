/* The guards for `allow`, `deny` and a required client certificate. */
#include "modules/access/access.h"

#include "pipeline/guards.h"
#include "proto/tls/tls.h"

static enum listing find_client(const struct exchange *exchange) {
    const struct network_list *rules = exchange_module_settings(exchange, MODULE_ACCESS);
    return network_list_find(rules, &exchange->session.client);
}

static int check_address(struct exchange *exchange) {
    enum listing listing = find_client(exchange);
    return listing == LISTED_DENIED    ? 403
           : listing == LISTED_ALLOWED ? GUARD_APPROVES
                                       : GUARD_NO_OBJECTION;
}

static int check_denials(struct exchange *exchange) {
    return find_client(exchange) == LISTED_DENIED ? 403 : GUARD_NO_OBJECTION;
}

/*
 * Under `satisfy any` another guard may overrule a denial, so the line waits for the refusal. A
 * datagram's sender can be forged, so a UDP relay's refusals could fill the log at no cost.
 */
static enum step log_denial(struct exchange *exchange, const void *data) {
    (void)data;
    const struct binding *binding = exchange->session.binding;
    if (exchange->response.status == 403 && !(binding->relay && binding->udp) &&
        find_client(exchange) == LISTED_DENIED)
        exchange_log(exchange, EDGE_LOG_ERROR, "a deny rule refuses the client");
    return STEP_NEXT;
}

static void explain_address(struct exchange *exchange) {
    guard_explain(exchange, &ip_rule_schema,
                  find_client(exchange) == LISTED_DENIED
                      ? "IP rules, which deny this client"
                      : "IP rules, which don't deny this client");
}

static int check_certificate(struct exchange *exchange) {
    bool is_verified =
        exchange->client_certificate.length && !tls_client_distrust(exchange->session.tls);
    if (!is_verified)
        exchange_log(exchange, EDGE_LOG_INFO, "the client has shown no valid certificate");
    return is_verified ? GUARD_NO_OBJECTION : 403;
}

static void explain_certificate(struct exchange *exchange) {
    EXPLAIN(exchange, EDGE_STEP_GUARD,
            draft_origin_of(exchange->scope->source, &access_schema,
                            offsetof(edge_access_options, require_client_cert)),
            "a client certificate");
}

static void compile_own_rules(struct compiler *compiler, struct scope *scope) {
    struct network_list *rules = compile_own_settings(compiler, scope, MODULE_ACCESS);
    if (!rules)
        return;
    *rules = (struct network_list){0};
    FOR_EACH_CALL (call, scope->source, &ip_rule_schema) {
        const edge_ip_rule_options *rule = call->options;
        compile_network(compiler, rules, rule->allow ? rule->allow : rule->deny,
                        rule->allow != NULL, rule->origin);
    }
    network_list_index(rules);
}

/* No client has the address of all zeroes, so only a rule for everyone allows it. */
static bool allow_strangers(const struct network_list *rules) {
    return network_list_find(rules, &(struct address){.family = ADDRESS_IPV4}) == LISTED_ALLOWED ||
           network_list_find(rules, &(struct address){.family = ADDRESS_IPV6}) == LISTED_ALLOWED;
}

/* A site's block list that ends in `allow all` must not open the status page of a location. */
static bool rules_may_vouch(const struct scope *scope, const struct network_list *rules) {
    return scope_has_call(scope->source, &ip_rule_schema) ||
           scope->settings.access->satisfy_any == EDGE_ON || !allow_strangers(rules);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct guard address = {check_address, explain_address, .is_alternative = true,
                                         .is_anonymous = true};
    static const struct guard denials = {check_denials, explain_address, .is_alternative = true,
                                         .is_anonymous = true};
    static const struct guard certificate = {check_certificate, explain_certificate,
                                             .is_alternative = false};
    if (scope_has_call(scope->source, &ip_rule_schema))
        compile_own_rules(compiler, scope);
    const struct network_list *rules = scope->module_settings[MODULE_ACCESS];
    if (rules->count) {
        compile_add_guard(compiler, scope, rules_may_vouch(scope, rules) ? &address : &denials);
        compile_add_action(compiler, scope, ON_REFUSAL, (struct action){.run = log_denial});
    }
    if (scope->settings.access->require_client_cert == EDGE_ON)
        compile_add_guard(compiler, scope, &certificate);
}

const struct module access_module = {
    .serves_relays = true, .settings_size = sizeof(struct network_list), .compile = compile};
