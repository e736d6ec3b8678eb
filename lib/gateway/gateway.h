/*
 * The gateway passes an exchange to an upstream, over any upstream protocol. It balances, retries,
 * buffers both bodies and acts on X-Accel-* fields. A module such as the proxy only builds the
 * request and edits the response. Everything runs on the exchange's task.
 */
#pragma once

#include "exchange/exchange.h"
#include "gateway/target.h"
#include "spool/spool.h"
#include "upstream/selection.h"

struct gateway {
    struct transaction transaction;
    struct producer producer;
    struct kept_body kept_body;
    struct exchange *exchange;
    const struct gateway_target *target;
    const edge_proxy_options *settings;
    struct selection selection;
    bool is_dynamic; /* The selection's group is a dynamic upstream, which has to be released. */

    uint64_t began_at; /* When the first attempt could start. */
    uint64_t attempt_began_at;
    struct attempt *record; /* The current attempt's, for $upstream_*; NULL if none is kept. */
    int failure_status;

    struct upload *upload;  /* What is kept of the request's body; NULL if nothing is. */
    struct text fixed_body; /* What is sent in place of the client's body, or absent. */
    size_t fixed_bytes_sent;
    /* Optional: whether one of the request's trailers may be sent. Without it, none is. */
    bool (*passes_trailer)(const struct gateway *gateway, const struct field *field);
    bool body_was_collected;
    bool body_is_lost; /* Some of the request's body has been sent and not kept. */

    struct upstream_response told;
    struct body response_body;
    bool reads_ahead;          /* The response is buffered if the client falls behind. */
    struct read_pace *pace;    /* NULL unless reading is limited. */
    struct download *download; /* NULL until the client has fallen behind. */
    /* Runs while the client leaves bytes untaken. Before any attempt it times the wait for DNS. */
    struct idle_timeout lag;
    size_t taken_in_lag;
};

extern const struct variable gateway_variables[];

/* A module calls these in this order. The gateway starts zeroed, and ends with the exchange. */

MUST_USE bool gateway_init(struct gateway *gateway, struct exchange *exchange,
                           const struct gateway_target *target, const edge_proxy_options *settings);
/*
 * Optional: uses the declared upstream or the host that a request's variables name, in place of the
 * target's upstream. Returns zero or the status to fail with.
 */
MUST_USE int gateway_choose_host(struct gateway *gateway, const struct place *place, bool secure);
/* Works out the balancing key. The module then fills in `transaction.request`. */
void gateway_begin(struct gateway *gateway);
/* The upstream's server on which the client's connection has logged in, or NULL. */
struct member *gateway_tied_server(const struct gateway *gateway);
/* Returns STEP_NEXT once a server has answered, and otherwise the handler's own step. */
enum step gateway_advance(struct gateway *gateway);
/* Makes the server's head the exchange's, which the module may then edit. */
MUST_USE bool gateway_adopt_head(struct gateway *gateway);
/* Passes on the server's body, or starts the tunnel after a 101. */
enum step gateway_respond(struct gateway *gateway);

/* Whether a field of an upstream's is withheld from clients unless the settings pass it. */
bool gateway_keeps_field(const struct field *field);
/*
 * Hides and passes the fields of a response from a cache. The response has those that clients get
 * by default, and the exchange's `upstream` has them all.
 */
MUST_USE bool gateway_edit_stored(struct exchange *exchange, const edge_proxy_options *settings);

/* Closes the connection, and answers with an error page instead. */
enum step gateway_refuse(struct gateway *gateway, int status);
/* With `may_reuse`, a connection that is fit for another request goes back to its pool. */
void gateway_disconnect(struct gateway *gateway, bool may_reuse);

/* Fills in all but the folder and the sizes. */
struct spool_options gateway_spool_options(const struct exchange *exchange, enum spool_mode mode);
