/* Programs include this first to learn how wolfSSL was built: here, by user_settings.h. */
#pragma once

#include <wolfssl/wolfcrypt/settings.h>
