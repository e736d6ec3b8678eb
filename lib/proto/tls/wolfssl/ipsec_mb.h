/* AES-GCM from intel-ipsec-mb, as one of wolfSSL's devices. */
#pragma once

#include "proto/tls/wolfssl/private.h"

enum {
    IPSEC_MB_DEVICE = 1
};

/* Registers the device at the first call. Returns whether it beats wolfSSL on this processor. */
bool ipsec_mb_start(void);
