/*
 * The TLS library's hashes, for the rest of the server. A build without TLS takes MD5 and SHA-1
 * from libmd if it has that, and otherwise these functions fail.
 */
#pragma once

#include "base/text.h"

enum {
    MD5_SIZE = 16,
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
    MOST_KEYED_PARTS = 16
};

MUST_USE bool digest_md5(struct text bytes, char digest[MD5_SIZE]);
MUST_USE bool digest_sha1(struct text bytes, char digest[SHA1_SIZE]);
/* HMAC-SHA-256 of the parts and their lengths, so that no two lists give one input. */
MUST_USE bool digest_keyed(struct text key, const struct text *parts, size_t count,
                           char digest[SHA256_SIZE]);

/* These two exist only in a build with TLS. The HMAC is SHA-256's, of the parts joined together. */
MUST_USE bool digest_sha256(struct text bytes, char digest[SHA256_SIZE]);
MUST_USE bool digest_hmac(struct text key, const struct text *parts, size_t count,
                          char digest[SHA256_SIZE]);
