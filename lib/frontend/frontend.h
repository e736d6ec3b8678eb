/* What the server needs of the frontend: the two kinds of HTTP listener. */
#pragma once

#include "worker/tcp_connection.h"

/* HTTP/1 and HTTP/2 on TCP, with or without TLS. */
extern const struct listener_ops http_listener_ops;
extern const struct listener_ops quic_listener_ops;

/* The `select` and `find_validation` functions of a worker's TLS acceptor. */
const struct tls_context *tcp_select_tls(void *user, struct text server_name, unsigned *protocols);
struct tls_context *tcp_find_validation(void *user, struct text server_name);

/* The steps of opening a connection that relays share. The first checks a new one's address. */
MUST_USE bool tcp_is_admitted(struct tcp_connection *connection);
MUST_USE bool tcp_begin_tls(struct tcp_connection *connection);
/* Call this while a handshake waits, in case a module has to choose its certificate. */
void tcp_answer_held_hello(struct tcp_connection *connection);
/* Serves HTTP on a connection that a relay has moved to an HTTP listener. It may close it. */
void http_take_over(struct tcp_connection *connection);

/* Lets a server's workers pass datagrams to each other. Free it after they have all ended. */
MUST_USE struct quic_router *quic_router_new(const struct memory *memory, struct io *io);
void quic_router_free(struct quic_router *router);
/* The key behind tokens and IDs, where the configuration has none. Set it before any listener. */
struct text quic_router_key(const struct quic_router *router);
void quic_router_set_key(struct quic_router *router, struct text key);
/* Takes one datagram from a successor, and says whether there was one. `router` may be NULL. */
bool quic_receive_forwarded(struct quic_router *router, struct io *io, int socket);
/* The `keeps_offer` of an acceptor whose sessions' `user` is a worker's listener. */
bool listener_keeps_offer(void *user);
