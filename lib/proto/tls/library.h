/* wolfSSL's headers, in the order that they need. Only this folder and QUIC's include this. */
#pragma once

/* First, or wolfSSL defines a MIN and a MAX of its own. */
#include "base/compiler.h"

#include <wolfssl/options.h>

#include <wolfssl/error-ssl.h>
#include <wolfssl/ssl.h>
#include <wolfssl/wolfcrypt/chacha20_poly1305.h>
#include <wolfssl/wolfcrypt/cpuid.h>
#include <wolfssl/wolfcrypt/hmac.h>
