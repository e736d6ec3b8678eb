/*
 * What this folder's files share. Each includes it first, because it selects the system's API.
 *
 * A descriptor here is a kernel handle or a SOCKET in an int. Windows promises that handles have
 * only 32 significant bits, so that 32-bit programs can share them, and a process has under 2^24.
 */
#pragma once

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00 /* NOLINT: Windows chose this name. */
#undef NTDDI_VERSION
#define NTDDI_VERSION 0x0A000006 /* Windows 10, version 1809. */
#define WIN32_LEAN_AND_MEAN
#define LINUX_FAST_PATHS 0

#include <winsock2.h>

#include <afunix.h>
#include <windows.h>
#include <ws2tcpip.h>

#undef TEXT /* Ours has the same name. */

#include "base/buffer.h"
#include "io/native_address.h"

static inline HANDLE handle_of(int descriptor) {
    return LongToHandle(descriptor); /* NOLINT(performance-no-int-to-ptr) */
}

static inline int descriptor_of(HANDLE handle) {
    return HandleToLong(handle);
}

/* The negated errno value for an error of Win32's or of Winsock's. */
int win32_error_of(DWORD code);
/* The same for the calling thread's last error, which Winsock sets too. */
int win32_error(void);

static inline int win32_result(BOOL succeeded) {
    return succeeded ? 0 : win32_error();
}

/* Nanoseconds since 1970, from the system's count of 100 ns since 1601. Earlier times give zero. */
uint64_t win32_time_to_unix(int64_t ticks);
int64_t win32_time_from_seconds(int64_t seconds);

/* Appends UTF-16 as UTF-8. A length of -1 means a string. Half a surrogate pair is -EILSEQ. */
int win32_append_utf8(struct buffer *out, const wchar_t *wide, int length);

/* Takes a reference on Winsock that is never given back, since sockets may outlive any object. */
int winsock_start(void);
/* A non-blocking socket that no child process inherits. */
int winsock_open(int family, int type);
int winsock_set_option(int socket, int level, int name, int value);
int winsock_unblock(int socket);
/* Binds a socket so that no other can share the address, and writes back the port. */
int winsock_bind_alone(int socket, struct address *address);
/* For an IP socket that is about to connect. `options` may be NULL. */
int winsock_bind_source(int socket, const struct connect_options *options);
int winsock_prepare_bound_datagrams(int socket, const struct address *address,
                                    enum fragmentation fragmentation);
/* What WSAPoll() says of the socket now. */
int winsock_poll(int socket, short events);

/* Returns the socket if `error` is zero. Otherwise it closes the socket and returns the error. */
static inline int winsock_keep_unless(int socket, int error) {
    if (error)
        closesocket((SOCKET)socket);
    return error ? error : socket;
}

/* Closes a socket that was opened only as a test. Returns zero, or `opened` if negative. */
static inline int winsock_close_probe(int opened) {
    if (opened >= 0)
        closesocket((SOCKET)opened);
    return MIN(opened, 0);
}
