/*
 * The system's headers, compiled once for each bundled library whose every file includes them.
 * Reading them takes a second, which is longer than the rest of most files takes.
 */
#pragma once

#define WIN32_LEAN_AND_MEAN

#include <winsock2.h>

#include <windows.h>
#include <ws2tcpip.h>
