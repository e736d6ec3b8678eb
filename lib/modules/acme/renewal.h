/* One run of the ACME thread on a certificate, which obtains or renews it if that is due. */
#pragma once

#include "modules/acme/certificate.h"
#include "modules/acme/fetch.h"
#include "modules/acme/reply.h"
#include "proto/tls/signing.h"

/* A reply and its memory, which last until the next reply replaces them. */
struct kept_reply {
    struct arena arena;
    struct acme_reply reply;
};

struct acme_account {
    struct text key; /* In DER. */
    struct text jwk; /* The public key, in the form that a thumbprint hashes. */
    struct text thumbprint;
    struct text url; /* Absent until the CA has sent it. */
};

#define LARGEST_REQUEST (128 * KIB)

struct renewal {
    const struct log *log;
    struct metrics *metrics;
    struct loop *loop;
    struct arena arena;
    struct acme_spec spec; /* A copy, so that no snapshot is held. */
    struct acme_certificate *certificate;
    struct problem problem;
    struct fleet *fleet;   /* NULL outside a fleet. */
    struct buffer answers; /* The challenges' answers that the fleet is yet to be told of. */

    struct storage storage;
    struct text stored_pem; /* The certificate's file; absent if that is unusable. */
    struct leaf stored;

    struct fetcher fetcher;
    struct acme_account account;
    struct kept_reply directory, order, other;
    struct buffer nonce;
    struct buffer payload;
    bool was_answered; /* The CA has replied to some request of this attempt. */

    /* These describe the last request. */
    uint64_t retry_after;
    bool was_refused;  /* The CA refused it, and asking again won't help. */
    bool is_transient; /* It got no reply, or the CA is having trouble. */
    bool is_busy;      /* The CA is overloaded, down for maintenance, or limiting our rate. */
};

/* `spec` is copied, and `fetcher` gives the loop and the flag. Call renewal_end() in any case. */
MUST_USE bool renewal_begin(struct renewal *renewal, const struct module_context *context,
                            struct fetcher fetcher, const struct acme_spec *spec);
/* Sets the certificate's `next_check`. */
void renewal_run(struct renewal *renewal);
void renewal_end(struct renewal *renewal);

/* Each call below that fails leaves its reason in the renewal's `problem`. */

/* Sets up TLS and fetches the CA's directory, unless that has been done. */
MUST_USE bool client_open(struct renewal *renewal);
MUST_USE bool client_get(struct renewal *renewal, struct text url, enum reply_kind kind,
                         struct kept_reply *kept);
/* An empty payload makes it a POST-as-GET. The URL must not be in `kept`. */
MUST_USE bool client_post(struct renewal *renewal, struct text url, struct text payload,
                          enum reply_kind kind, struct kept_reply *kept);

/* Logs a line for each subproblem, since one line has no room for many names. */
void client_log_subproblems(const struct renewal *renewal, const struct acme_reply *reply);

/* Empties the renewal's one buffer for composing a payload, and returns it. */
struct buffer *client_new_payload(struct renewal *renewal);
/* The text is absent if the buffer has failed, which client_post() reports. */
static inline struct text client_payload(const struct buffer *buffer) {
    return buffer->failed ? TEXT_NONE : buffer_text(buffer);
}

/* A buffer for a part of a request. It needs buffer_release(). */
struct buffer client_buffer(const struct renewal *renewal);

/* Appends a flattened JWS, signed by HS256 with `mac_key`, or else by the account's key. */
void jws_write(struct renewal *renewal, struct text header, struct text payload,
               struct text mac_key, struct buffer *out);

/* Loads the key or makes one, and finds or creates its account. */
MUST_USE bool account_open(struct renewal *renewal);
/* Resumes the stored order or places a new one, then stores and serves its certificate. */
MUST_USE bool order_obtain(struct renewal *renewal);

/* Adopts a stored wait, or drops the wait if its file was removed. The storage must be open. */
void backoff_load(struct renewal *renewal);
/* These two log how the attempt ended, and start the next wait. */
void backoff_fail(struct renewal *renewal);
void backoff_succeed(struct renewal *renewal);

/* Returns `first` doubled `times` times, up to a day. */
uint64_t backoff_doubled(uint64_t first, uint64_t times);

/* How long the stored certificate can be left alone; zero if it is due. This may ask the CA. */
uint64_t time_until_renewal(struct renewal *renewal);
