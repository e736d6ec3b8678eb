/* Reading whole files and resolving names while a configuration loads. */
#include "io/windows/files.h"

#include "io/blocking.h"

int blocking_read_file(const char *path, struct buffer *contents) {
    return win32_read_and_close(win32_open(text_of(path), (struct opening){.access = GENERIC_READ}),
                                contents);
}

bool environment_append(const char *name, struct buffer *value) {
    wchar_t wide_name[256];
    wchar_t wide[32767]; /* The most that a variable can hold. */
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, wide_name,
                             COUNT_OF(wide_name)))
        return false;
    SetLastError(0);
    DWORD length = GetEnvironmentVariableW(wide_name, wide, COUNT_OF(wide));
    if (length == 0)
        return GetLastError() != ERROR_ENVVAR_NOT_FOUND;
    value->failed |= length >= COUNT_OF(wide) || win32_append_utf8(value, wide, (int)length) != 0;
    return true;
}

size_t blocking_resolve(const char *name, struct address *addresses, size_t capacity,
                        struct problem *problem) {
    wchar_t wide[256];
    ADDRINFOW *answers = NULL;
    int code = WSAHOST_NOT_FOUND;
    if (winsock_start() == 0 &&
        MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, wide, COUNT_OF(wide)) > 0)
        code = GetAddrInfoW(wide, NULL, &(ADDRINFOW){.ai_socktype = SOCK_STREAM}, &answers);
    if (code) {
        problem_set(problem, "can't resolve \"%s\": %s", name,
                    code == WSAHOST_NOT_FOUND || code == WSANO_DATA ? "the name is not known"
                                                                    : "no name server answered");
        return 0;
    }
    size_t count = 0;
    for (const ADDRINFOW *answer = answers; answer; answer = answer->ai_next)
        native_collect(answer->ai_addr, answer->ai_addrlen, addresses, &count, capacity);
    FreeAddrInfoW(answers);
    return count;
}
