/* One automatic certificate's state, which is shared by the snapshots that ask for it. */
#pragma once

#include "exchange/exchange.h"
#include "modules/acme/acme.h"
#include "modules/acme/leaf.h"
#include "modules/acme/storage.h"
#include "proto/tls/slot.h"

/* The wait between attempts, which the storage keeps across restarts. */
struct backoff {
    uint64_t until; /* On the loop's clock. No attempt is made before then. */
    /* These three count consecutive attempts. */
    uint64_t failures;
    uint64_t local_failures; /* Failures with no answer from the CA, which cost it nothing. */
    uint64_t successes;
    uint64_t order_strikes; /* The open order is abandoned after too many strikes. */
    uint64_t stored_at_ms;  /* Identifies the stored record of this wait; zero for none. */
};

/* The CA's renewal information (RFC 9773) for one certificate. */
struct renewal_info {
    uint64_t id_hash; /* A hash of the renewal ID. It also picks the moment in the window. */
    int64_t window_start, window_end; /* In seconds since 1970; zero while there is no window. */
    uint64_t next_request;            /* On the loop's clock. */
    unsigned temporary_errors;        /* In a row. */
};

/* This is enough for MOST_ACME_NAMES of the longest token. */
#define MOST_ANSWER_BYTES (64 * KIB)

/* What a CA is shown when it validates one name by TLS-ALPN-01. */
struct validation {
    struct validation *next;
    struct tls_context *context;
    char server_name[]; /* What the CA asks for. */
};

/* The challenges of the open order, which workers answer. */
struct challenges {
    struct mutex lock;
    struct buffer answers; /* One line per challenge: the token, a dot and the thumbprint. */
    struct validation *validations;
    _Atomic bool has_answers; /* Lets a worker skip most certificates without locking. */
};

MUST_USE bool challenges_init(struct challenges *challenges, const struct memory *memory);
void challenges_release(struct challenges *challenges);

/* Adds a key authorization, given without a line break, unless it is there already. */
MUST_USE bool challenges_add(struct challenges *challenges, struct text answer);
/* `name` is a host name or an IP address. It replaces an earlier answer for that name. */
MUST_USE bool challenges_add_validation(struct challenges *challenges, struct text name,
                                        struct text answer, struct problem *problem);
void challenges_clear(struct challenges *challenges);

struct acme_certificate {
    const struct memory *memory;
    _Atomic unsigned references;
    struct tls_slot *slot;
    _Atomic uint64_t expiry; /* In Unix time; zero for a placeholder. */
    struct challenges challenges;
    struct challenges fleet_challenges; /* Those of another instance's order. */
    uint64_t fleet_notice_hash; /* What they were made from. Only the fleet's thread uses it. */
    int folder; /* The storage's descriptor if the user can't open its path; else negative. */

    /* Once a snapshot with the certificate is committed, only the ACME thread uses these. */
    struct leaf served; /* Zero for a placeholder. */
    uint64_t next_check;
    uint64_t spec_digest; /* As of the last renewal. */
    struct backoff backoff;
    struct renewal_info renewal_info;
    /* Since when an attempt has waited for the fleet's lease, and for its store. Or zero. */
    uint64_t waiting_since, cut_off_since;

    char storage[]; /* The path, with the default filled in. */
};

/* Index 0 is the certificate's own order's, and index 1 the fleet's. */
static inline struct challenges *certificate_challenges(struct acme_certificate *certificate,
                                                        size_t index) {
    return index ? &certificate->fleet_challenges : &certificate->challenges;
}

/* The result serves the stored certificate with the most of the names, or else a placeholder. */
MUST_USE struct acme_certificate *certificate_new(const struct memory *memory,
                                                  const struct acme_spec *spec, struct text storage,
                                                  int provided_folder, struct problem *problem);
struct acme_certificate *certificate_retain(struct acme_certificate *certificate);
void certificate_release(void *object);

/* `pem` is a chain and its key, and `leaf` describes the chain's first certificate. */
bool certificate_serve(struct acme_certificate *certificate, struct text pem,
                       const struct leaf *leaf, struct problem *problem);
/* Whether `leaf` is unexpired, and has more of the names or lasts longer than the served one. */
bool certificate_prefers(const struct acme_certificate *certificate, const struct leaf *leaf);

/* Makes a key and a self-signed certificate, in PEM. `extension` may be absent. */
MUST_USE struct text certificate_make_self_signed(struct arena *arena, struct text names,
                                                  const char *common_name, struct text extension);

int64_t wall_seconds(void);
