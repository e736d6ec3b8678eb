/* Explains the alerts that peers commonly send, in an operator's words. */
#include "proto/tls/session.h"

static const struct {
    uint8_t code;
    const char *words;
} alerts[] = {
    {ALERT_HANDSHAKE_FAILURE, "the peer found no acceptable cipher, group or certificate"},
    {ALERT_BAD_CERTIFICATE, "the peer refused our certificate"},
    {ALERT_CERTIFICATE_UNKNOWN, "the peer refused our certificate"},
    {ALERT_CERTIFICATE_EXPIRED, "the peer says that our certificate has expired"},
    {ALERT_UNKNOWN_CA, "the peer does not trust our certificate's CA"},
    {ALERT_CERTIFICATE_REQUIRED, "the peer requires a client certificate"},
    {ALERT_PROTOCOL_VERSION, "the peer has no TLS version in common"},
    {ALERT_UNRECOGNIZED_NAME, "the peer does not serve this name"},
    {ALERT_NO_APPLICATION_PROTOCOL, "the peer serves none of our protocols"},
};

const char *alert_explain(int code) {
    for (size_t i = 0; i < COUNT_OF(alerts); i++)
        if (alerts[i].code == code)
            return alerts[i].words;
    return NULL;
}
