/*
 * Privilege separation. A server that has given up root can't read a renewed key, make a log file
 * or bind a low port. A host that keeps a second, privileged process builds the same configuration
 * in both: edge_gather() opens what it names in the privileged one, the host carries that across,
 * and edge_set_provider() gives it to the server. docs/reference/embedding.md has the steps.
 *
 * On Windows a descriptor here is a HANDLE or a SOCKET in an int, as HandleToLong() gives it.
 */
#ifndef EDGE_RESOURCES_H
#define EDGE_RESOURCES_H

#include "server.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_RESOURCE_FILE = 1, /* The bytes of a certificate, a key, a list of users and so on. */
    EDGE_RESOURCE_LOG,      /* One descriptor, open for appending. */
    EDGE_RESOURCE_LISTENER, /* Bound sockets, one for each worker. */
    EDGE_RESOURCE_FOLDER,   /* One descriptor, of a folder that holds automatic certificates. */
    /* These two are only for edge_config_load(). */
    EDGE_RESOURCE_CONFIG,  /* The text of a config file. */
    EDGE_RESOURCE_LISTING, /* The paths that an include's pattern matched, each with a NUL. */
};

typedef struct edge_resource {
    size_t size;
    /*
     * A path, which is empty for standard error and "system:" for the system's trusted CAs; or a
     * listener's address, such as "[::]:443", "0.0.0.0:443 (UDP)" or "unix:/run/app.sock".
     */
    const char *name;
    const void *bytes;
    const int *descriptors;
    int64_t kind;
    int64_t length; /* Of `bytes`. */
    int64_t descriptor_count;
} edge_resource;

/*
 * Returns the resource, or NULL to have the library open it as it otherwise would. The library
 * copies the bytes and duplicates the descriptors before it asks again.
 */
typedef const edge_resource *edge_resource_finder(void *user, int kind, const char *name);

typedef struct edge_provider_options {
    size_t size;
    const edge_origin *origin;
    edge_resource_finder *find; /* NULL removes an earlier provider. */
    void *user;
} edge_provider_options;

#define EDGE_PROVIDER(...) EDGE_OPTIONS(edge_provider_options, __VA_ARGS__)

/*
 * Has `find` asked for each resource that this configuration needs. That happens only inside the
 * calls that check it, explain it, start it or reload from it, and on the caller's thread.
 */
EDGE_API int edge_set_provider(edge_server *server, const edge_provider_options *options);

/* The resource is valid during the call; its descriptors are closed and its bytes wiped after. */
typedef void edge_resource_sink(void *user, const edge_resource *resource);

typedef struct edge_gather_options {
    size_t size;
    edge_resource_sink *on_resource; /* Required. A file may come more than once. */
    edge_diagnostic_sink *report;    /* As for edge_check(). May be NULL. */
    void *user;
    /* The names of the listeners that the server has now, which are not bound again. */
    const char *const *bound;
    const void *reserved;
    /*
     * Who the server runs as. That user is given the folders that the server writes in. A path
     * through one of that user's symbolic links is opened with that user's rights, for which the
     * process's effective IDs change for a moment. Default: root, which needs neither.
     */
    int64_t user_id;
    int64_t group_id;
} edge_gather_options;

#define EDGE_GATHER(...) EDGE_OPTIONS(edge_gather_options, __VA_ARGS__)

/*
 * Checks a server that isn't running, and reads, opens and binds what it would in order to start.
 * Every listener is reported, without descriptors if it is in `bound` or has an adopted socket.
 * After a failure the resources so far are of no use. The host removes Unix sockets' files.
 */
EDGE_API int edge_gather(edge_server *server, const edge_gather_options *options);

/*
 * Opens a log as the library opens access logs, for a rotation or for the host's own lines. An
 * empty path is standard error. Of `options`, which may be NULL, only the IDs count. Returns a
 * descriptor that the caller closes, or an error, with the reason in errno.
 */
EDGE_API int edge_log_open(const char *path, const edge_gather_options *options);

/*
 * Has a running server's access log go on in another file, and loses no line. This takes the place
 * of edge_reopen_logs(), which leaves alone the logs that a provider gave. The descriptor is
 * duplicated. EDGE_ERROR_INVALID if no log has that path. Safe wherever edge_reload() is.
 */
EDGE_API int edge_log_replace(edge_server *server, const char *path, int descriptor);

#ifdef __cplusplus
}
#endif

#endif
