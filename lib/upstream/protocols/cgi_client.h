/*
 * FastCGI, uWSGI and SCGI as upstream protocols. The `fields` of a transaction's request are its
 * parameters, as struct cgi_request describes them, and its body's length must be known.
 */
#pragma once

#include "upstream/transaction.h"

/* What a transaction's `protocol_options` points at. */
struct cgi_client_options {
    /* For FastCGI: is given each record of the application's stderr. It may fail the attempt. */
    void (*on_stderr)(struct transaction *transaction, struct text message);
    uint8_t modifier1, modifier2; /* For uWSGI. */
    struct text suffix;           /* Likewise. */
};

extern const struct upstream_protocol upstream_fastcgi, upstream_uwsgi, upstream_scgi;
