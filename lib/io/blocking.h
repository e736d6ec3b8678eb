/* Calls that may wait for a disk or a name server. They are for loading, never for a worker. */
#pragma once

#include "base/address.h"
#include "base/problem.h"

/* Appends a whole file, failing if it doesn't fit. Returns zero or a negated errno value. */
MUST_USE int blocking_read_file(const char *path, struct buffer *contents);

/*
 * Appends the paths that match a shell pattern, in order, each with a NUL. A backslash quotes the
 * next character. A folder that is missing has no files, but one that can't be read is an error.
 */
MUST_USE int blocking_glob(const char *pattern, struct buffer *paths);

/*
 * Reads the system's trusted CAs, as PEM, into a new buffer that the caller releases in any case.
 * SSL_CERT_FILE moves them, as it does for OpenSSL, and so does SSL_CERT_DIR except on Windows.
 */
MUST_USE bool blocking_read_authorities(const struct memory *memory, struct buffer *contents,
                                        struct problem *problem);

/* Each system's part of that. It appends, and returns zero or a negated errno value. */
MUST_USE int system_read_authorities(struct buffer *contents);

/* Appends an environment variable, in UTF-8 on Windows. False if it isn't set. */
bool environment_append(const char *name, struct buffer *value);

/* Fills in up to `capacity` distinct addresses, without ports, and returns how many. */
MUST_USE size_t blocking_resolve(const char *name, struct address *addresses, size_t capacity,
                                 struct problem *problem);
