/* Programs include this first to learn how wolfSSL was built: here, by user_settings.h. */
#pragma once

/* wolfSSL's headers include these, which would replace libedge's macro TEXT with their own. */
#ifdef _WIN32
#pragma push_macro("TEXT")
#include <winsock2.h>

#include <windows.h>
#undef TEXT
#pragma pop_macro("TEXT")
#endif

#include <wolfssl/wolfcrypt/settings.h>
