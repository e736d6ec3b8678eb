/* What this folder's files share. */
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#undef SEVERITY_ERROR /* Ours has the same name. */

#include "pool.h"

enum {
    SHARED_WITH_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE
};

/* As CreateFileW(), for a path in UTF-8 and of any length. */
HANDLE win32_open(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags);
/* The errno value that is closest to the calling thread's last error. */
int win32_errno(void);

struct config;
/* Warns if the config names a user. */
void warn_of_user(struct config *config);
