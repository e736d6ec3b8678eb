/* Whether a certificate is for the server that a client asked for (RFC 9525). */
#pragma once

#include "proto/tls/x509/x509.h"

enum host_match {
    HOST_NOT_MATCHED,
    HOST_IN_ALT_NAMES,
    /* By the common name, or by an IP address written as a DNS name, as devices do. */
    HOST_IN_OTHER_TEXT,
};

/* `host` is a DNS name without its final dot, or an IP address. */
enum host_match x509_match_host(const struct x509 *certificate, struct text host);
bool x509_has_alt_name(const struct x509 *certificate, int tag);
