/*
 * The rules that every call follows.
 *
 * Scopes. A configuration is a tree: the server, its sites, and their locations, which may nest.
 * A scope inherits each setting that it doesn't make itself, in whatever order the calls came.
 *
 * Options. They travel in structs that start with their own size, which the EDGE_* macros fill
 * in; without the macros, zero the struct and set `size`. The library copies them, strings
 * included. A field left zero or NULL is inherited, or takes its default. Calling an edge_set_*
 * function again on one scope replaces the fields that it names and extends the lists. Fields
 * called `reserved` must be NULL.
 *
 * Templates. Where a field is called a template, `$name` and `${name}` stand for a variable, `$1`
 * to `$9` for a group of the last regex that matched, and `$$` for a dollar sign.
 *
 * Errors. Calls return EDGE_OK or a negative code, or NULL in place of a handle, and
 * edge_server_error() has the message. A server remembers a failed configuration call and refuses
 * to start, so it is enough to check edge_run(). A NULL server or scope is an error, not a crash.
 *
 * Threads. Unless its comment says otherwise, a call must not overlap another on the same server.
 * Calls on handles, such as a request, are free of this rule: see handler.h.
 */
#ifndef EDGE_COMMON_H
#define EDGE_COMMON_H

#include <stddef.h>
#include <stdint.h>

/* A DLL needs no mark: its functions are reached through its import library. */
#if defined(__GNUC__) && !defined(_WIN32)
#define EDGE_API __attribute__((visibility("default")))
#else
#define EDGE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_server edge_server;

/* A socket as the system's own calls take it: a descriptor, or on Windows a SOCKET. */
#ifdef _WIN32
typedef uintptr_t edge_socket;
#else
typedef int edge_socket;
#endif

/* It is INVALID_SOCKET on Windows, and -1 elsewhere. */
#define EDGE_NO_SOCKET ((edge_socket)-1)

/* The server's own scope, a site, a location, an upstream and so on. Its server owns it. */
typedef struct edge_scope edge_scope;

enum {
    EDGE_OK = 0,
    EDGE_ERROR_INVALID = -1, /* An argument, or the configuration as a whole, is wrong. */
    EDGE_ERROR_MEMORY = -2,
    EDGE_ERROR_STATE = -3,   /* Not now: the server is running, say, or it isn't. */
    EDGE_ERROR_SYSTEM = -4,  /* The system refused something, such as a port. */
    EDGE_ERROR_CLOSED = -5,  /* What the handle stood for has ended. */
    EDGE_ERROR_FULL = -6,    /* Nothing was taken: try again when there is room. */
    EDGE_ERROR_TIMEOUT = -7, /* The host took too long. */
};

enum {
    /*
     * A purge or a drain is in force on this server, but the fleet's store hasn't confirmed it. The
     * server goes on trying to send it for as long as it runs.
     */
    EDGE_NOT_SHARED = 3,
};

/* EDGE_ON, EDGE_OFF, or zero to inherit. Numbers take EDGE_OFF where their comment says so. */
typedef int64_t edge_switch;

enum {
    EDGE_ON = 1,
    EDGE_OFF = -1
};

/* Where a call comes from, such as a line of a config file. Diagnostics hand it back. */
typedef struct edge_origin {
    size_t size;
    const char *file;
    int64_t line;   /* From 1. */
    int64_t column; /* From 1; zero if unknown. */
} edge_origin;

#define EDGE_OPTIONS(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})
#define EDGE_ORIGIN(...) EDGE_OPTIONS(edge_origin, __VA_ARGS__)

/* A list of strings is an array that ends with NULL. */
#define EDGE_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What a code means, as a static string. edge_server_error() and its like say more. */
EDGE_API const char *edge_strerror(int code);

/* The version of these headers, for #if: 1.2.3 would be 10203. */
#define EDGE_VERSION_NUMBER 200

/* The version of the library that is linked, such as "1.2.3". */
EDGE_API const char *edge_version(void);

#ifdef __cplusplus
}
#endif

#endif
