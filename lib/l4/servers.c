/* Choosing a session's upstream and then its servers, and recording each try. */
#include "l4/session.h"

#include "config/place.h"
#include "edge_features.h"
#include "exchange/balancing.h"
#include "exchange/variables.h"

static struct groups *groups_of(const struct relay_session *session) {
    return session->exchange.session.lease->groups;
}

static int refuse_address(struct relay_session *session, struct text address, const char *why) {
    exchange_log(&session->exchange, EDGE_LOG_ERROR, "upstream \"%.*s\": %s",
                 TEXT_ARGUMENTS(address), why);
    return 500;
}

static int find_host(struct relay_session *session, struct text host, uint16_t port,
                     struct group **group) {
    struct address address;
    if (!FEATURE_DNS && !address_parse_ip(host, &address))
        return refuse_address(session, host, "this libedge is built without a resolver");
    *group = dynamic_upstream_acquire(groups_of(session), relay_of(session)->upstream, host, port);
    session->is_dynamic = *group != NULL;
    return *group ? RELAY_GOES_ON : refuse_address(session, host, "no room for another host");
}

/* A client may have had a say in the text, so it reaches no HTTP upstream and no other socket. */
static int find_by_variables(struct relay_session *session, struct group **group) {
    struct exchange *exchange = &session->exchange;
    struct text written = template_expand(exchange, relay_of(session)->address, CONTEXT_PLAIN);
    struct text lower = written.data ? arena_copy_lower(&exchange->arena, written) : written;
    struct text identity = lower.data ? arena_join(&exchange->arena, lower, RELAY_MARK) : lower;
    if (!identity.data)
        return 500;
    const struct upstream *socket =
        table_find(&exchange->session.lease->snapshot->relay_sockets, written);
    *group = socket ? &groups_of(session)->items[socket->index]
                    : table_find(&groups_of(session)->by_identity, identity);
    if (*group)
        return RELAY_GOES_ON;
    struct place place;
    struct problem problem;
    if (text_starts_with(lower, TEXT("unix:")))
        return refuse_address(session, written, "the configuration doesn't spell this socket out");
    if (!place_parse(lower, false, &place, &problem) || !place.has_port)
        return refuse_address(session, written, "it is no upstream's name, nor a host and a port");
    return find_host(session, place.host, place.port, group);
}

static int find_group(struct relay_session *session, struct group **group) {
    const struct relay *relay = relay_of(session);
    const struct address *chosen = session->exchange.chosen_upstream;
    if (relay->upstream && !relay->upstream->is_placeholder) {
        *group = &groups_of(session)->items[relay->upstream->index];
        return RELAY_GOES_ON;
    }
    if (relay->upstream && chosen)
        return find_host(session, text_of(print_ip(chosen).text), chosen->port, group);
    if (relay->address)
        return find_by_variables(session, group);
    exchange_log(&session->exchange, EDGE_LOG_INFO, "the relay has no server for this client");
    return 500;
}

/* Connecting from another address than the one asked for could pass for another client. */
static int find_source(struct relay_session *session) {
    const struct relay *relay = relay_of(session);
    struct connect_options *options = &session->connect;
    options->is_transparent = relay->settings->transparent == EDGE_ON;
    options->keepalive = relay->settings->socket_keepalive == EDGE_ON;
    struct text source = relay->source
                             ? template_expand(&session->exchange, relay->source, CONTEXT_PLAIN)
                             : TEXT("");
    if (source.data && (!source.length || address_parse(source, &options->source)))
        return RELAY_GOES_ON;
    exchange_log(&session->exchange, EDGE_LOG_ERROR, "\"%.*s\" is no address to connect from",
                 TEXT_ARGUMENTS(source));
    return 500;
}

int relay_choose_upstream(struct relay_session *session) {
    struct exchange *exchange = &session->exchange;
    struct group *group = NULL;
    int status = find_source(session);
    status = status ? status : find_group(session, &group);
    if (!group)
        return status;
    exchange_begin_selection(exchange, &session->selection, group);
    session->first_try_at = exchange_loop(exchange)->now;
    return RELAY_GOES_ON;
}

void relay_end_selection(struct relay_session *session) {
    selection_end(&session->selection);
    if (session->is_dynamic)
        dynamic_upstream_release(session->selection.group);
    session->is_dynamic = false;
}

static bool may_try_again(const struct relay_session *session) {
    const edge_relaying_options *settings = relay_of(session)->settings;
    uint64_t spent = exchange_loop(&session->exchange)->now - session->first_try_at;
    return settings->retry == EDGE_ON &&
           (settings->tries == EDGE_OFF || session->selection.count < (size_t)settings->tries) &&
           (settings->retry_timeout_ms == EDGE_OFF ||
            spent < (uint64_t)settings->retry_timeout_ms * MILLISECOND);
}

struct member *relay_next_server(struct relay_session *session) {
    struct selection *selection = &session->selection;
    const struct address *chosen = session->exchange.chosen_upstream;
    struct attempt *last = session->attempt;
    if (last)
        last->ended_at = exchange_loop(&session->exchange)->now;
    if (selection->count && !may_try_again(session))
        return NULL;
    struct member *member = chosen ? selection_only(selection, chosen) : selection_next(selection);
    if (member)
        relay_record_attempt(session, member);
    return member;
}

void relay_record_attempt(struct relay_session *session, const struct member *member) {
    struct exchange *exchange = &session->exchange;
    if (exchange->session.lease->snapshot->tells_of_attempts)
        session->attempt = exchange_add_attempt(exchange, member->name);
}
