/*
 * Topics: one message for many WebSockets, event streams and WebTransport sessions. A topic is a
 * name of 1 to 255 bytes. It belongs to the running server, so reloads keep it, and it exists for
 * as long as it has a subscriber. Every call here is safe from any thread, and in callbacks.
 *
 * A subscriber gets what is published between its subscribing and its unsubscribing or closing, in
 * the order of the calls, and in order with what you send to it directly. A message is skipped only
 * if it has `latest` and a newer one replaces it. A subscriber that leaves its `queue_bytes` of
 * other messages waiting is closed, and its final callback gets EDGE_WEBSOCKET_TOO_SLOW,
 * EDGE_ERROR_FULL or EDGE_WEBTRANSPORT_TOO_SLOW.
 */
#ifndef EDGE_TOPICS_H
#define EDGE_TOPICS_H

#include "application.h"
#include "webtransport.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Copies the message once, and leaves the workers to send it. A `release` is called before a
 * successful call returns. EDGE_ERROR_FULL means that the workers are 16 MiB behind, and never that
 * a client is slow. EDGE_ERROR_STATE if the server isn't running.
 *
 * An event stream gets the message as an event's data, in base64 unless it is text. A WebTransport
 * session gets a `latest` message as a datagram if it fits in one. Its other messages come on one
 * one-way stream, each after its length in four bytes, most significant first.
 */
EDGE_API int edge_publish(edge_server *server, const char *topic, const edge_message *message);

/* The same for an event with a name or an ID. Other kinds of subscriber get its `data` as text. */
EDGE_API int edge_publish_event(edge_server *server, const char *topic, const edge_event *event);

/*
 * Subscribing twice is the same as once, and unsubscribing from a topic that it doesn't have is no
 * error. A subscriber may have 1,024 topics, and more give EDGE_ERROR_FULL. It leaves them all when
 * it ends, so it needn't be retained.
 */
EDGE_API int edge_websocket_subscribe(edge_websocket *socket, const char *topic);
EDGE_API int edge_websocket_unsubscribe(edge_websocket *socket, const char *topic);

/* The request must have been answered with edge_respond_with_events(). */
EDGE_API int edge_request_subscribe(edge_request *request, const char *topic);
EDGE_API int edge_request_unsubscribe(edge_request *request, const char *topic);

EDGE_API int edge_webtransport_subscribe(edge_webtransport *session, const char *topic);
EDGE_API int edge_webtransport_unsubscribe(edge_webtransport *session, const char *topic);

#ifdef __cplusplus
}
#endif

#endif
