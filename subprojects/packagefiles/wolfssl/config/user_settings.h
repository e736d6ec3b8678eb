/* What libedge builds of wolfSSL. The assembly includes this too, so it holds only macros. */
#ifndef EDGE_WOLFSSL_USER_SETTINGS_H
#define EDGE_WOLFSSL_USER_SETTINGS_H

/* The platform. libedge does all I/O. */
#ifndef _WIN32
#define HAVE_PTHREAD
#define HAVE_GMTIME_R
#endif
#define HAVE_THREAD_LS
#define HAVE_LIMITS_H
#define WOLFSSL_HAVE_ATOMIC_H
#define WOLFSSL_USER_IO
#define WOLFSSL_USE_ALIGN
#define WOLFSSL_IGNORE_FILE_WARN
#define NO_WRITEV
#ifdef __SIZEOF_INT128__
#define HAVE___UINT128_T 1
#endif
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define BIG_ENDIAN_ORDER
#endif

/* TLS 1.3 and 1.2. CBC and RSA key exchange are for old devices, and used only where named. */
#define WOLFSSL_TLS13
#define NO_OLD_TLS
#define WOLFSSL_STATIC_RSA
#define HAVE_ENCRYPT_THEN_MAC
#define HAVE_TLS_EXTENSIONS
#define HAVE_SUPPORTED_CURVES
#define HAVE_EXTENDED_MASTER
#define HAVE_SERVER_RENEGOTIATION_INFO
#define HAVE_SNI
#define HAVE_ALPN
#define HAVE_SESSION_TICKET
#define WOLFSSL_NO_DEF_TICKET_ENC_CB
#define NO_PSK
/* libedge has the session caches, but tickets do not build without wolfSSL's. It stays empty. */
#define MICRO_SESSION_CACHE
#define HAVE_EXT_CACHE
#define WOLFSSL_TICKET_HAVE_ID

/* What real peers need. */
#define WOLFSSL_TLS13_MIDDLEBOX_COMPAT /* Erlang insists on the dummy ChangeCipherSpec. */
#define WOLFSSL_SEND_HRR_COOKIE        /* Java puts a cookie in its HelloRetryRequest. */
#define WOLFSSL_TICKET_NONCE_MALLOC    /* The nonces in rustls's tickets have 32 bytes. */
#define WOLFSSL_ALLOW_SERVER_SC_EXT    /* Some balancers list their groups in a ServerHello. */
#define HAVE_MAX_FRAGMENT              /* Small devices ask for short records. */
#define HAVE_FALLBACK_SCSV             /* A client that retries with less says so (RFC 7507). */
#define WOLFSSL_MAX_SUITE_SZ 2048      /* Two bytes each, for far more than are registered. */
#define MAX_PSK_ID_LEN 4096            /* Java's tickets hold certificates. */
#define MAX_CHAIN_DEPTH 16
#define MAX_CERTIFICATE_SZ 65536 /* A whole chain, whose leaf may have hundreds of names. */

/* QUIC, and what ngtcp2's glue needs. Without AESGCM_STREAM it copies every packet. */
#define WOLFSSL_QUIC
#define OPENSSL_EXTRA
#define HAVE_EX_DATA
#define HAVE_AES_ECB
#define WOLFSSL_AES_COUNTER
#define WOLFSSL_AES_DIRECT
#define WOLFSSL_AESGCM_STREAM
/* The OpenSSL layer would pile errors up in a queue that nobody reads. */
#define NO_ERROR_QUEUE

/* libedge judges peers' certificates, through a callback that needs these three. */
#define HAVE_PK_CALLBACKS
#define WOLFSSL_PUBLIC_ASN
#define WOLFSSL_VIS_FOR_TESTS
#define NO_KEEP_PEER_CERT
#define NO_WOLF_PRIVATE_KEY_ID /* The callbacks would bring it, and 80 bytes to each AES key. */

/* Our own certificates are read only for their keys, however odd the rest is. */
#define WOLFSSL_ASN_TEMPLATE
#define WOLFSSL_NO_ASN_STRICT
#define WOLFSSL_ASN_INT_LEAD_0_ANY
#define WOLFSSL_ECC_SIGALG_PARAMS_NULL_ALLOWED
#define EXTERNAL_SERIAL_SIZE 128
#define WOLFSSL_ENCRYPTED_KEYS
#define WOLFSSL_CERT_GEN
#define WOLFSSL_CERT_REQ
#define WOLFSSL_CERT_EXT
#define WOLFSSL_ALT_NAMES
#define WOLFSSL_KEY_GEN

/* Ciphers and hashes. */
#define HAVE_AESGCM
#if !defined(__x86_64__) || defined(_WIN32)
#define GCM_TABLE_4BIT /* It adds 512 bytes to each key, and the code for AES-NI never reads it. \
                        */
#endif
#define HAVE_CHACHA
#define HAVE_POLY1305
#define HAVE_ONE_TIME_AUTH
#define HAVE_HKDF
#define HAVE_HASHDRBG
#define WOLFSSL_SHA224
#define WOLFSSL_SHA384
#define WOLFSSL_SHA512
#define WOLFSSL_SHA3
#define WOLFSSL_SHAKE128
#define WOLFSSL_SHAKE256
#define NO_DES3_TLS_SUITES /* 3DES is only for the key files that OpenSSL encrypts with it. */
#define NO_MD4
#define NO_RC4

/* With -Dipsec_mb, the contexts that name its device send it their long AES-GCM records. */
#ifdef EDGE_WOLFSSL_IPSEC_MB
#define WOLF_CRYPTO_CB
#define WC_NO_DEFAULT_DEVID
#endif

/* Key exchange and signatures. */
#define HAVE_ECC
#define ECC_USER_CURVES
#define HAVE_ECC384
#define HAVE_ECC521
#define ECC_SHAMIR
#define ECC_TIMING_RESISTANT
#define HAVE_CURVE25519
#define HAVE_COMP_KEY
#define HAVE_ED25519
#define HAVE_ED448
#define WC_RSA_PSS
#define WOLFSSL_PSS_LONG_SALT
#define RSA_MIN_SIZE 1024
#define WC_RSA_BLINDING
#define WOLFSSL_HAVE_MLKEM
#define WOLFSSL_PQC_HYBRIDS
#define WOLFSSL_TLS_NO_MLKEM_STANDALONE
#define WOLFSSL_NO_ML_KEM_512
#define WOLFSSL_NO_ML_KEM_1024
#define NO_DH
#define NO_DSA

/* Constant-time arithmetic, with code of its own for each common key size. */
#define WOLFSSL_SP_MATH_ALL
#define WOLFSSL_HAVE_SP_RSA
#define WOLFSSL_HAVE_SP_ECC
#define WOLFSSL_SP_384
#ifdef __OPTIMIZE_SIZE__
#define WOLFSSL_SP_SMALL /* The curves' large tables take over a megabyte. */
#define ED448_SMALL
#define CURVE448_SMALL
#else
#define WOLFSSL_SP_LARGE_CODE
#define WOLFSSL_SP_521 /* A small build leaves these two rare sizes to the general code. */
#define WOLFSSL_SP_4096
#endif
#define SP_INT_BITS 8192

#if defined(_WIN32)
/* The assembly is for another calling convention. wolfSSL expects MSVC, with no 128-bit type. */
#define SP_WORD_SIZE 64
#define sp_int_word __uint128_t
#define sp_int_sword __int128_t
#elif defined(__x86_64__)
#define WOLFSSL_X86_64_BUILD
#define WOLFSSL_AESNI
#ifdef EDGE_WOLFSSL_ONLY_AES_ASSEMBLY
#define NO_AVX2_SUPPORT
#define SP_WORD_SIZE 64
#else
#define USE_INTEL_SPEEDUP
#define WOLFSSL_SP_ASM
#define WOLFSSL_SP_X86_64
#define WOLFSSL_SP_X86_64_ASM
#endif
#elif defined(__aarch64__)
#define WOLFSSL_AARCH64_BUILD
#define WOLFSSL_ARMASM
#define WOLFSSL_AARCH64_NO_SQRDMLSH
#define WOLFSSL_SP_ASM
#define WOLFSSL_SP_ARM64
#define WOLFSSL_SP_ARM64_ASM
#endif

#ifdef _WIN32
/* wolfSSL's own way would load and unload a legacy provider's DLL for every connection. */
int seed_from_windows(unsigned char *bytes, unsigned count);
#define CUSTOM_RAND_GENERATE_SEED seed_from_windows
#endif

#endif
