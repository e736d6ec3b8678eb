/*
 * Locations that the host answers: at once, later, or as a stream, and from any thread.
 *
 * Callbacks. They run on the thread of the worker that has the connection, so they must not block.
 * Those of one handle never overlap; with several workers, those of different handles do. No call
 * on a handle runs one, and none is made with a lock held.
 *
 * Handles. One is valid from its first callback until its final one, `on_end`, returns. Retain it
 * to keep it longer, as another thread must. It then stays safe after the client, the worker and
 * the run have gone: what it has told you stays readable, and answering gives EDGE_ERROR_CLOSED.
 * Release every handle before edge_server_free(). Its calls work from any thread, and never wait
 * for the network.
 *
 * Bytes. Give a C string as `text`, and anything else as `bytes` and `length`. For text of a known
 * length write EDGE_TEXT(start, length): `text` with a `length` of zero is read up to its NUL. They
 * are copied, unless there is a `release`: then they are lent, and if the call succeeds `release`
 * is called exactly once, on a worker's thread, when the library has finished with them. That can
 * be after the handle's final callback, but not after the run has ended.
 */
#ifndef EDGE_HANDLER_H
#define EDGE_HANDLER_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_request edge_request;

typedef void edge_release_callback(void *user);

/* In EDGE_RESPONSE() or EDGE_MESSAGE(): exactly this many bytes of text, which may be none. */
#define EDGE_TEXT(start, count) .bytes = (start), .length = (int64_t)(count), .is_text = EDGE_ON

/* A piece of a streamed body, in either direction. */
typedef struct edge_chunk {
    size_t size;
    const char *text;
    const void *bytes;
    edge_release_callback *release;
    void *release_user;
    const void *reserved;
    int64_t length;
    edge_switch last; /* EDGE_ON: the body ends with this piece, which may be empty. */
} edge_chunk;

#define EDGE_CHUNK(...) EDGE_OPTIONS(edge_chunk, __VA_ARGS__)

typedef void edge_request_callback(void *user, edge_request *request);
/* The chunk has `bytes`, `length` and `last`, and is valid during the call. */
typedef void edge_body_callback(void *user, edge_request *request, const edge_chunk *chunk);
/*
 * EDGE_OK if all of your answer went out; else EDGE_ERROR_TIMEOUT or EDGE_ERROR_CLOSED, or
 * EDGE_ERROR_FULL for a subscriber that was too slow.
 */
typedef void edge_end_callback(void *user, edge_request *request, int result);

/* A piece of one part of a multipart/form-data body. It is valid during the call. */
typedef struct edge_part {
    size_t size;
    const char *name;
    /* NULL unless it is a file. It has no folders, and may be empty, but is the client's choice. */
    const char *filename;
    const char *type; /* As the client has stated it. Default "text/plain". */
    const void *bytes;
    const void *reserved;
    int64_t length;
    /* Each part has one call with `first`, then any with bytes, and if it is whole one with `last`.
     */
    edge_switch first;
    edge_switch last;
} edge_part;

typedef void edge_part_callback(void *user, edge_request *request, const edge_part *part);

typedef struct edge_handler_options {
    size_t size;
    const edge_origin *origin;
    /* Required. Called once the body is whole, or with `on_body` as soon as the head is. */
    edge_request_callback *on_request;
    edge_body_callback *on_body;        /* Takes the body in pieces; the last may be empty. */
    edge_request_callback *on_writable; /* There is room again, after EDGE_ERROR_FULL. */
    edge_end_callback *on_end;          /* Exactly once for each `on_request`, and last. */
    void *user;
    const void *reserved;
    /*
     * How long the host may keep a request waiting. Without an answer the client gets 504, and
     * between two writes its response is cut short. Default 60 s.
     */
    int64_t timeout_ms;
    int64_t body_bytes;  /* The largest body to take whole; more gets 413. Default 1 MiB. */
    int64_t queue_bytes; /* How much of a stream may wait for the client. Default 256 KiB. */
    /*
     * The server is stopping, or the listener has gone, while the body is being streamed. An event
     * stream ends after what is written by then. End any other soon.
     */
    edge_request_callback *on_stopping;
    edge_request_callback *on_stall; /* A stream's `stalled_ms` has reached `stall_ms`. */
    int64_t stall_ms;                /* Default 500 ms. */
    /*
     * In place of `on_body`: takes an upload part by part, up to the scope's limit on bodies. Then
     * `on_request` comes last, and only if the body was whole and you haven't answered yet;
     * `on_end` comes after any callback. Another type of body gets 415, and a malformed one 400.
     */
    edge_part_callback *on_part;
    const void *reserved2;
    int64_t part_count; /* More parts than this get 413. Default 100. */
} edge_handler_options;

#define EDGE_HANDLER(...) EDGE_OPTIONS(edge_handler_options, __VA_ARGS__)

/*
 * Has the host answer a location's requests, once they are past its guards. Compression, added
 * headers and logs apply as anywhere. A request that nothing could answer any more, since it isn't
 * retained and has no callback to come, gets 500.
 */
EDGE_API int edge_handle(edge_scope *location, const edge_handler_options *options);

/* Returns its argument. Each retain needs one release. */
EDGE_API edge_request *edge_request_retain(edge_request *request);
EDGE_API void edge_request_release(edge_request *request);

/* A pointer of your own, NULL at first. */
EDGE_API void edge_request_set_data(edge_request *request, void *data);
EDGE_API void *edge_request_data(edge_request *request);

/* Why the last call on this handle failed, as a static string; "" if none has. */
EDGE_API const char *edge_request_error(edge_request *request);

/*
 * What these return lasts as long as the handle. If memory runs out they find nothing, and the
 * client gets 503 whatever you answer.
 */
EDGE_API const char *edge_request_method(edge_request *request);
EDGE_API const char *edge_request_host(edge_request *request);   /* In lower case, with no port. */
EDGE_API const char *edge_request_path(edge_request *request);   /* Decoded, and after rewrites. */
EDGE_API const char *edge_request_query(edge_request *request);  /* Not decoded; "" if none. */
EDGE_API const char *edge_request_client(edge_request *request); /* As $remote_addr. */
/* The first header of that name, in any case, or NULL. */
EDGE_API const char *edge_request_header(edge_request *request, const char *name);
/* Every header: a name, its value, the next name, and so on up to a NULL. */
EDGE_API const char *const *edge_request_headers(edge_request *request);
/*
 * The first value of that name, decoded, or NULL: in the query, in a whole body that is a
 * URL-encoded or multipart form, and among the cookies. Case matters. A name with no value gives
 * "", and a value with a NUL in it counts as absent.
 */
EDGE_API const char *edge_request_arg(edge_request *request, const char *name);
EDGE_API const char *edge_request_form(edge_request *request, const char *name);
EDGE_API const char *edge_request_cookie(edge_request *request, const char *name);
/*
 * The whole body, with a NUL after it. `length` may be NULL. With `on_body` or `on_part`, and in a
 * hook with no `body_bytes`, it is empty and has no form, and edge_request_error() says so.
 */
EDGE_API const char *edge_request_body(edge_request *request, size_t *length);

/*
 * A variable such as "arg_page", "remote_user" or "1", without its "$"; "" if it isn't set. It
 * works only inside one of this request's callbacks, and the text lasts until that returns. NULL
 * anywhere else and for an unknown name, and edge_request_error() then says which. Each call takes
 * from the megabyte that a request may use, and using that up fails it, so don't make one for each
 * piece of a long stream.
 */
EDGE_API const char *edge_request_variable(edge_request *request, const char *name);

/*
 * Writes a line about this request to the error log, at an EDGE_LOG_* level. It works only inside
 * one of this request's callbacks, and gives EDGE_ERROR_STATE anywhere else.
 */
EDGE_API int edge_request_log(edge_request *request, int level, const char *message);

/*
 * Stops and restarts the calls to `on_body`, or to `on_part` once what has been read is used up.
 * Meanwhile the client is held back.
 */
EDGE_API int edge_request_pause(edge_request *request);
EDGE_API int edge_request_resume(edge_request *request);

enum {
    EDGE_SAME_SITE_LAX =
        1, /* Other sites' links carry the cookie, but their forms and scripts don't. */
    EDGE_SAME_SITE_STRICT,
    EDGE_SAME_SITE_NONE,
};

typedef struct edge_cookie {
    size_t size;
    const char *name;
    const char
        *value; /* Any text, which edge_request_cookie() gives back. NULL deletes the cookie. */
    const char *path;               /* Default "/". */
    const char *domain;             /* Default: this host alone. */
    const struct edge_cookie *next; /* Another cookie, up to 50 in all. */
    int64_t lifetime_seconds;       /* Default: until the browser closes. */
    int64_t same_site;              /* An EDGE_SAME_SITE_* value. Default EDGE_SAME_SITE_LAX. */
    edge_switch for_scripts;        /* A page's scripts may read it. Default off. */
    /* It is sent only over HTTPS. Default: on if this request came that way, or by SameSite=None.
     */
    edge_switch secure;
} edge_cookie;

#define EDGE_COOKIE(...) EDGE_OPTIONS(edge_cookie, __VA_ARGS__)

typedef struct edge_response {
    size_t size;
    /* Default "text/plain; charset=utf-8" for text, "application/octet-stream" for the rest. */
    const char *type;
    /*
     * Names and values in turn, as in EDGE_LIST("Cache-Control", "no-store"). Server, Date,
     * Content-Length and the hop-by-hop headers are the library's, and are refused, except that
     * a 426 may have Upgrade, which HTTP/1 clients get.
     */
    const char *const *headers;
    const char *text;
    const void *bytes;
    edge_release_callback *release;
    void *release_user;
    const void *reserved;
    int64_t length;
    /* From 200 to 999. Default 200. With no body or type, 400 and up get the scope's error page. */
    int64_t status;
    edge_switch streamed;      /* The body goes on in edge_response_write(). */
    int64_t total_length;      /* Of a streamed body, if it is known. It then ends by itself. */
    edge_switch is_text;       /* `bytes` are text. EDGE_TEXT() sets it. */
    const edge_cookie *cookie; /* To set, or NULL. */
    const void *reserved2;
} edge_response;

#define EDGE_RESPONSE(...) EDGE_OPTIONS(edge_response, __VA_ARGS__)

/* Answers a request, once: after that it gives EDGE_ERROR_STATE. */
EDGE_API int edge_respond(edge_request *request, const edge_response *response);

/*
 * Adds to a streamed body. It takes all of the chunk, or with `queue_bytes` waiting already takes
 * none and gives EDGE_ERROR_FULL.
 */
EDGE_API int edge_response_write(edge_request *request, const edge_chunk *chunk);

/* How far behind a client is. The last two numbers are measured about ten times a second. */
typedef struct edge_backlog {
    size_t size; /* The caller sets it. */
    const void *reserved;
    int64_t queued_bytes; /* In the library's queue, with the overhead that `queue_bytes` counts. */
    /* Taken by the connection and not yet acknowledged, the kernel's share included. */
    int64_t unacknowledged_bytes;
    /*
     * For how long the client has taken nothing while something waited for it. Time in which you
     * didn't poll doesn't count, so a full queue with zero here is not the client's fault.
     */
    int64_t stalled_ms;
} edge_backlog;

/* Describes a streamed body's client. */
EDGE_API int edge_request_backlog(edge_request *request, edge_backlog *backlog);

/* Gives the client no answer, or cuts it short so that it can't look whole. */
EDGE_API int edge_request_abort(edge_request *request);

#ifdef __cplusplus
}
#endif

#endif
