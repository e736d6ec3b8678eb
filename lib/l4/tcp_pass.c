/* Passing a relay's connection to another of the server's listeners, with no socket in between. */
#include "l4/tcp_relay.h"

#include "config/place.h"
#include "exchange/variables.h"
#include "frontend/frontend.h"
#include "worker/admission.h"

enum {
    MOST_PASSES = 10
};

/* Higher is better: the very address, then a wildcard of its family, and zero for no match. */
static int fit_of(const struct worker_listener *listener, const struct place *place) {
    const struct endpoint *own = &listener->binding->endpoint;
    if (listener->draining || listener->binding->udp)
        return 0;
    if (place->socket_path.data)
        return own->path && text_equal(text_of(own->path), place->socket_path) ? 2 : 0;
    struct address wanted;
    if (!address_parse_ip(place->host.length ? place->host : TEXT("0.0.0.0"), &wanted))
        return 0;
    wanted.port = place->port;
    if (address_equal(&wanted, &listener->local))
        return 2;
    return address_is_wildcard(&listener->local) && listener->local.family == wanted.family &&
           listener->local.port == wanted.port;
}

static struct worker_listener *find_listener(struct worker *worker, struct text written) {
    struct place place;
    struct problem problem;
    struct worker_listener *best = NULL;
    if (!place_parse(written, true, &place, &problem))
        return NULL;
    LIST_FOR_EACH (link, &worker->listeners)
        if (fit_of(listener_at(link), &place) > (best ? fit_of(best, &place) : 0))
            best = listener_at(link);
    return best;
}

/* Returns NULL, or why the connection can't go to the listener. */
static const char *obstacle(const struct tcp_session *tcp, const struct worker_listener *listener) {
    if (!listener)
        return "nothing of this server's listens there for TCP";
    if (listener->binding->proxy_protocol)
        return "that listener takes the PROXY protocol";
    if (listener->binding->tls && tcp->client->channel.tls)
        return "the connection has had its TLS handshake already";
    return tcp->passes == MOST_PASSES ? "it has been passed too often" : NULL;
}

/* The new listener's cap may be lower. If it has none, the connection counts for the old one. */
static bool admit_again(struct tcp_connection *client, const struct worker_listener *previous) {
    if (!client->is_counted)
        return tcp_connection_admit(client);
    struct session session = tcp_connection_session(client);
    admission_uncount(previous, session_sender(&session));
    if (!tcp_connection_admit(client))
        return false;
    if (client->is_counted)
        return true;
    enum admission admission = admission_count(previous, session_sender(&session));
    client->is_counted = admission == ADMISSION_COUNTED;
    return admission != ADMISSION_REFUSED;
}

int tcp_pass(struct tcp_session *tcp) {
    struct exchange *exchange = &tcp->session.exchange;
    struct tcp_connection *client = tcp->client;
    struct text written =
        template_expand(exchange, relay_of(&tcp->session)->listener, CONTEXT_PLAIN);
    struct worker_listener *listener = find_listener(client->connection.listener->worker, written);
    const char *why = obstacle(tcp, listener);
    if (why) {
        exchange_log(exchange, EDGE_LOG_ERROR, "can't pass the connection to \"%.*s\": %s",
                     TEXT_ARGUMENTS(written), why);
        return 500;
    }
    unsigned passes = tcp->passes + 1;
    const struct connection_driver *driver = client->connection.driver;
    const struct worker_listener *previous = client->connection.listener;
    tcp_session_free(tcp, 200);
    client->state = NULL;
    worker_remove_entry(&client->connection);
    worker_add_entry(listener, &client->connection, driver);
    if (!admit_again(client, previous))
        tcp_connection_free(client, ENDING_ABRUPT);
    else if (listener->binding->relay)
        tcp_session_start(client, passes);
    else
        http_take_over(client);
    return RELAY_HAS_LEFT;
}
