/* The system's own API, for the files of this folder that every system shares. It comes first. */
#pragma once

#ifdef _WIN32
#include "io/windows/win32.h"
#else
#include "io/posix/posix.h"
#endif
