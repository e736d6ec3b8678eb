/* A request's way through the phases: rules, routing, guards, the handler and the filters. */
#pragma once

#include "exchange/exchange.h"

enum pipeline_status {
    PIPELINE_WAITING,
    PIPELINE_RESPONDING, /* The response is final, and its body can be pulled. */
    PIPELINE_ABORTED,    /* Reset the stream, or close the connection. */
};

/* To be called once the request's head is whole, and then each time the exchange's task runs. */
MUST_USE enum pipeline_status pipeline_advance(struct exchange *exchange);

/* Has the next pipeline_advance() answer with an error, for a head that couldn't be read. */
void pipeline_reject(struct exchange *exchange, int status);

/*
 * In place of pipeline_advance(), for an exchange that is `explaining`. False while it waits for a
 * file.
 */
MUST_USE bool pipeline_explain(struct exchange *exchange);
/*
 * For a subrequest that is responding: sends it on to its error page, or where its upstream says,
 * as a client's request would be. If this returns true, advance it again.
 */
MUST_USE bool pipeline_redirect_subrequest(struct exchange *subrequest);
