/* What the tests need of a TLS library beyond provider.h. Each library's folder has it. */
#pragma once

#include "certificates.h"

/* Makes the identity's key and certificate in DER, and gives the label of that key's PEM. */
struct text support_issue(struct identity *identity, const struct identity_options *options);
/* Sends a KeyUpdate that asks the peer for one too. */
void support_update_keys(struct tls_session *session, struct buffer *wire);

/* Writes the value of the subjectAltName, or nothing if there are no such names. */
void identity_write_alt_names(const struct identity_options *options, struct buffer *out);
