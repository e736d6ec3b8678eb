/* An order during one attempt. A call that fails leaves its reason in the renewal's `problem`. */
#pragma once

#include "modules/acme/renewal.h"

/* A TXT record. Both texts are C strings. */
struct dns_record {
    struct text name, value;
};

struct order {
    struct renewal *renewal;
    struct text url;
    struct text key;  /* The certificate's key, in DER. */
    bool is_last_try; /* The order is abandoned if this attempt fails. */
    bool is_answered;
    bool is_finalized;
    bool is_issuing; /* The CA has our request, so a new order might issue a second certificate. */
    bool is_issued;  /* The certificate has been downloaded and checked. */
    bool is_lost;    /* The order can no longer yield a certificate. */
    bool failed_validation;
    /* A hash of the error that was last logged for each authorization. */
    uint64_t logged_errors[MOST_ACME_NAMES];
    VECTOR(struct dns_record) records; /* Those that this attempt has published. */
    struct problem last_error;         /* From a challenge that the CA is still trying. */
};

/* Marks the order as lost, and returns false. */
bool order_lose(struct order *order);
/* A REPLY_ORDER goes to the renewal's `order`, and any other reply to its `other`. */
MUST_USE bool order_post(struct order *order, struct text url, struct text payload,
                         enum reply_kind kind);
/* Stores the order's URL, names and key, and the published key authorizations. */
MUST_USE bool order_save(struct order *order);

/* Publishes the pending authorizations' tokens, and asks the CA to validate them. */
MUST_USE bool authorizations_answer(struct order *order);
/* Logs the errors of challenges that the CA is still trying. A failed challenge loses the order. */
MUST_USE bool authorizations_check(struct order *order);

/* Publishes the record that proves `name` with a key authorization. */
MUST_USE bool dns_records_publish(struct order *order, struct text name, struct text answer);
/* Removes all that the attempt has published. A failure is only logged. */
void dns_records_withdraw(struct order *order);
/* Adds or deletes a record by RFC 2136. */
MUST_USE bool dns_update(struct renewal *renewal, struct dns_record record, bool removes);
