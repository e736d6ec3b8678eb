/* The sockets of the hosts' own clients. On Windows, Winsock's calls take the names of POSIX's. */
#pragma once

#include <unistd.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN

#include <winsock2.h>
#include <ws2tcpip.h>

#define MSG_NOSIGNAL 0
#define SOCK_CLOEXEC 0

static inline int open_socket(int family, int type, int protocol) {
    WSADATA facts;
    if (WSAStartup(MAKEWORD(2, 2), &facts) != 0)
        return -1;
    return (int)WSASocketW(family, type, protocol, NULL, 0,
                           WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
}

#define socket(family, type, protocol) open_socket(family, type, protocol)
#define close(socket) closesocket(socket)
#define poll WSAPoll
#define recv(socket, bytes, size, flags) recv(socket, (char *)(bytes), (int)(size), flags)
#define send(socket, bytes, size, flags) send(socket, bytes, (int)(size), flags)
#define read(socket, bytes, size) recv(socket, bytes, size, 0)
#define write(socket, bytes, size) send(socket, bytes, size, 0)
#else
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#endif

#include <stdint.h>

static inline struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}
