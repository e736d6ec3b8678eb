/* What the reverse proxy's files share. All of it runs on the exchange's task. */
#pragma once

#include "exchange/exchange.h"
#include "loop/stall.h"
#include "proto/h1/parser.h"
#include "upstream/pool.h"

/* Why an attempt ended. */
struct proxy_failure {
    int status;       /* Zero while there is none. */
    const char *what; /* NULL if it was the client's doing. */
    const char *detail;
    int error; /* A negated errno value, or zero. */
};

struct proxy {
    struct exchange *exchange;
    const struct upstream *upstream;
    const edge_proxy_options *settings;
    struct request request; /* As it goes upstream. */
    struct body request_body;
    struct body response_body;

    size_t turn;
    size_t servers_tried;
    bool avoids_pool;    /* A pooled connection has let this request down. */
    bool body_was_taken; /* So the request can't be sent again. */

    /* The current attempt. */
    const struct upstream_server *server;
    struct upstream_connection *connection;
    struct proxy_failure failure;
    struct stall sending;
    struct stall receiving;
    bool head_is_sent;
    bool request_is_sent; /* Or never will be. */
    bool request_is_whole;
    bool response_has_begun;
    size_t interim_count;
    struct h1_parser parser;
    struct response response;
};

/* Zero, or the status to fail with. */
MUST_USE int proxy_build_request(struct exchange *exchange, struct request *outgoing);

/* Sends as much of the request as both sides allow. */
void proxy_send(struct proxy *proxy);
enum body_status proxy_pull_request(struct body *body, struct demand demand, struct slice *slice);

void proxy_expect_head(struct proxy *proxy);
/* Says whether the final head is in. */
MUST_USE bool proxy_receive_head(struct proxy *proxy);
/* Makes the upstream's response the exchange's. */
enum step proxy_respond(struct proxy *proxy);

/* Records the attempt's first failure, and returns false. */
bool proxy_fail(struct proxy *proxy, struct proxy_failure failure);
void proxy_log_failure(const struct proxy *proxy);
/* Gives up the connection: to the pool if it is fit for another request. */
void proxy_disconnect(struct proxy *proxy, bool reusable);

static inline bool proxy_is_tunnel(const struct proxy *proxy) {
    return proxy->response.status == 101 && proxy->parser.framing == H1_UNTIL_CLOSE;
}
