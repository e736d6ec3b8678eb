/* The budget for the bodies that a server holds in memory and in temporary files. */
#ifndef EDGE_SPOOL_H
#define EDGE_SPOOL_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The limits are for all workers together. One client address may hold no more than is left for
 * the others, except that its only upload may take seven eighths of the disk's. Responses take at
 * most half of each. Past a limit, an upload gets 503 and a response goes at its client's pace.
 */
typedef struct edge_spool_options {
    size_t size;
    const edge_origin *origin;
    /* Past it, bodies go to disk sooner. Default 64 MiB, or an eighth of `memory_limit_bytes`. */
    int64_t memory_bytes;
    /*
     * Default: half of the space that is free for temporary files when a configuration loads, or as
     * much more of it as the largest body limit needs.
     */
    int64_t disk_bytes;
    /* Open at once. Default: an eighth of the process's descriptors. It is never over half. */
    int64_t files;
} edge_spool_options;

#define EDGE_SPOOL(...) EDGE_OPTIONS(edge_spool_options, __VA_ARGS__)

/* For the server's own scope. */
EDGE_API int edge_set_spool(edge_scope *scope, const edge_spool_options *options);

enum {
    EDGE_BODY_FILE_KEPT = 1, /* The file stays, for the application to move or remove. */
    EDGE_BODY_FILE_REMOVED,  /* It is removed when the request ends. */
};

typedef struct edge_body_file_options {
    size_t size;
    const edge_origin *origin;
    int64_t mode; /* An EDGE_BODY_FILE_* value. Default EDGE_OFF. */
} edge_body_file_options;

#define EDGE_BODY_FILE(...) EDGE_OPTIONS(edge_body_file_options, __VA_ARGS__)

/*
 * Saves each body that a gateway would collect in a named file, in the gateway's folder for
 * requests. $request_body_file is then its path. A body that never arrives whole leaves no file.
 */
EDGE_API int edge_set_body_file(edge_scope *scope, const edge_body_file_options *options);

#ifdef __cplusplus
}
#endif

#endif
