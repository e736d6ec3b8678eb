/* What this folder's files share. Each includes it first, because it selects the system's API. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library chose this name. */
#endif

#ifdef __APPLE__
#define __APPLE_USE_RFC_3542 /* NOLINT: macOS chose this name, and has IPv6's options behind it. \
                              */
#define st_ctim st_ctimespec
#endif

/* Defining POSIX_FALLBACKS builds Linux as any other POSIX system would be. */
#if defined(__linux__) && !defined(POSIX_FALLBACKS)
#define LINUX_FAST_PATHS 1
#else
#define LINUX_FAST_PATHS 0
#endif

#include "io/io.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "io/native_address.h"

#if defined(O_PATH)
#define SEARCH_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#else
#define SEARCH_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#endif

/* The negated errno, as backends return it. */
static inline int posix_error(void) {
    return errno == EWOULDBLOCK ? IO_AGAIN : -errno;
}

/* A non-blocking, close-on-exec socket. */
int posix_socket(int family, int type);
int posix_set_option(int socket, int level, int name, int value);
/* For an IP socket that is about to connect. `options` may be NULL. */
int posix_bind_source(int socket, const struct connect_options *options);
int posix_prepare_bound_datagrams(int socket, const struct address *address,
                                  enum fragmentation fragmentation);
/* Fails if the file doesn't fit. A negative `file` is an error from opening, and is returned. */
MUST_USE int posix_read_and_close(int file, struct buffer *contents);
/* Closes the descriptor and returns the error that was pending. */
int posix_close_failed(int descriptor);

/* Closes a descriptor that was opened only as a test. Returns zero, or `opened` if negative. */
static inline int posix_close_probe(int opened) {
    if (opened >= 0)
        close(opened);
    return MIN(opened, 0);
}
