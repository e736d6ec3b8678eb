/* From Windows' errors to errno values, and the words for those. */
#include "io/windows/win32.h"

#include "io/error.h"

#include <stdio.h>

enum {
    MOST_CODES = 8
};

/* The C runtime has no words for the network's errors, so all the words are here. */
static const struct {
    int number;
    const char *words;
    uint16_t codes[MOST_CODES];
} errors[] = {
    {EAGAIN, "Resource temporarily unavailable", {WSAEWOULDBLOCK}},
    {EACCES, "Permission denied", {ERROR_ACCESS_DENIED, ERROR_CANT_ACCESS_FILE, WSAEACCES}},
    {EADDRINUSE, "Address already in use", {WSAEADDRINUSE}},
    {EADDRNOTAVAIL, "Cannot assign requested address", {WSAEADDRNOTAVAIL}},
    {EAFNOSUPPORT, "Address family not supported", {WSAEAFNOSUPPORT, WSAEPFNOSUPPORT}},
    {EBADF, "Bad file descriptor", {ERROR_INVALID_HANDLE, WSAEBADF}},
    {EBADMSG, "Bad message", {0}},
    {EBUSY, "Device or resource busy", {ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_BUSY}},
    {ECANCELED, "Operation canceled", {ERROR_OPERATION_ABORTED}},
    {ECONNABORTED, "Software caused connection abort", {0}},
    {ECONNREFUSED, "Connection refused", {WSAECONNREFUSED}},
    {ECONNRESET, "Connection reset by peer", {WSAECONNRESET, WSAECONNABORTED, WSAENETRESET}},
    {EEXIST, "File exists", {ERROR_FILE_EXISTS, ERROR_ALREADY_EXISTS}},
    {EFBIG, "File too large", {ERROR_FILE_TOO_LARGE}},
    {EHOSTUNREACH, "No route to host", {WSAEHOSTUNREACH, WSAEHOSTDOWN}},
    {EILSEQ, "The name is not valid Unicode", {ERROR_NO_UNICODE_TRANSLATION}},
    {EINVAL, "Invalid argument", {ERROR_INVALID_PARAMETER, WSAEINVAL, WSAEFAULT}},
    {EIO, "Input/output error", {0}},
    {EISDIR, "Is a directory", {0}},
    {ELOOP, "Too many levels of symbolic links", {ERROR_CANT_RESOLVE_FILENAME}},
    {EMFILE, "Too many open files", {ERROR_TOO_MANY_OPEN_FILES, WSAEMFILE}},
    {EMSGSIZE, "Message too long", {WSAEMSGSIZE}},
    {ENAMETOOLONG, "File name too long", {ERROR_FILENAME_EXCED_RANGE, ERROR_INSUFFICIENT_BUFFER}},
    {ENETDOWN, "Network is down", {WSAENETDOWN, WSASYSNOTREADY, WSANOTINITIALISED}},
    {ENETUNREACH, "Network is unreachable", {WSAENETUNREACH}},
    {ENOBUFS, "No buffer space available", {WSAENOBUFS, ERROR_NO_SYSTEM_RESOURCES}},
    {ENODATA, "No data available", {0}},
    {ENOENT,
     "No such file or directory",
     {ERROR_FILE_NOT_FOUND, ERROR_PATH_NOT_FOUND, ERROR_INVALID_NAME, ERROR_BAD_PATHNAME,
      ERROR_INVALID_DRIVE, ERROR_BAD_NETPATH, ERROR_BAD_NET_NAME, ERROR_DELETE_PENDING}},
    {ENOMEM, "Cannot allocate memory", {ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY}},
    {ENOPROTOOPT, "Protocol not available", {WSAENOPROTOOPT}},
    {ENOSPC, "No space left on device", {ERROR_DISK_FULL, ERROR_HANDLE_DISK_FULL}},
    {ENOTCONN, "Transport endpoint is not connected", {WSAENOTCONN}},
    {ENOTDIR, "Not a directory", {ERROR_DIRECTORY}},
    {ENOTEMPTY, "Directory not empty", {ERROR_DIR_NOT_EMPTY}},
    {ENOTSOCK, "Socket operation on non-socket", {WSAENOTSOCK}},
    {ENXIO, "No such device or address", {ERROR_NOT_READY}},
    {EOPNOTSUPP,
     "Operation not supported",
     {ERROR_NOT_SUPPORTED, ERROR_INVALID_FUNCTION, ERROR_CALL_NOT_IMPLEMENTED, WSAEOPNOTSUPP}},
    {EPERM, "Operation not permitted", {ERROR_PRIVILEGE_NOT_HELD}},
    {EPIPE, "Broken pipe", {ERROR_BROKEN_PIPE, ERROR_NO_DATA, WSAESHUTDOWN}},
    {EPROTO, "Protocol error", {0}},
    {EPROTONOSUPPORT, "Protocol not supported", {WSAEPROTONOSUPPORT}},
    {EROFS, "Read-only file system", {ERROR_WRITE_PROTECT}},
    {ETIMEDOUT, "Connection timed out", {WSAETIMEDOUT}},
    {EXDEV, "Invalid cross-device link", {ERROR_NOT_SAME_DEVICE}},
};

int win32_error_of(DWORD code) {
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        for (size_t j = 0; j < MOST_CODES && errors[i].codes[j]; j++)
            if (errors[i].codes[j] == code)
                return -errors[i].number;
    return -EIO;
}

int win32_error(void) {
    return win32_error_of(GetLastError());
}

struct error_text io_error(int code) {
    struct error_text described = {"unknown error"};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].number == -code)
            snprintf(described.text, sizeof described.text, "%s", errors[i].words);
    return described;
}
