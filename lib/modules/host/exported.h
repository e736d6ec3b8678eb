/* One call of a handler or a hook about an exchange. Modules that serve the host build on it. */
#pragma once

#include "exchange/exchange.h"
#include "loop/idle_timeout.h"
#include "modules/host/send_queue.h"

enum verdict {
    VERDICT_PENDING,
    VERDICT_RESPOND,
    VERDICT_PROCEED,
    VERDICT_ABORT
};

/* A response as the host gave it. */
struct answer {
    struct host_buffer *buffer; /* The prefix is the headers' names and values, each with a NUL. */
    size_t header_bytes;
    struct text default_type;
    int status;
    bool is_streamed;
    bool wants_page;
    uint64_t length;      /* May be LENGTH_UNKNOWN. */
    int64_t keepalive_ms; /* Zero unless the body is server-sent events. */
};

/* The exchange's texts as C strings, in one allocation. */
struct head {
    const char *method, *host, *authority, *path, *query, *client;
    const char *const *response_headers;
    const char *headers[];
};

enum parameter_kind {
    PARAMETERS_OF_QUERY,
    PARAMETERS_OF_FORM,
    PARAMETERS_OF_COOKIES,
    PARAMETERS_OF_ROUTE, /* These are set before the first callback, if there is a route. */
    PARAMETER_KINDS
};

struct edge_request {
    struct handle handle;

    /* These are fixed before the first callback. */
    int stage; /* An EDGE_HOOK_* value, or zero. */
    int response_status;
    bool is_secure; /* The client used HTTPS, with us or with a trusted proxy. */
    bool has_whole_body;
    struct buffer whole_body;

    const char *_Atomic error; /* Why the host's last call failed. */

    /* These are guarded by the handle's lock. */
    struct exchange *exchange; /* NULL after the final callback. */
    struct head *head;         /* Made when first needed, or before the worker moves on. */
    char *_Atomic parameters[PARAMETER_KINDS]; /* Each is decoded when it is first needed. */
    bool lacks_memory;
    const char *failed_change; /* Why a hook's change failed, or NULL. */
    enum verdict verdict;
    struct answer answer;
    struct host_buffer_queue queue; /* The rest of a streamed body, or a hook's edits. */
    struct send_queue sending;      /* It takes from `queue`. */
    uint64_t written;
    bool is_written; /* The host has written the whole body. */
    bool is_paused;

    /* Only the worker uses these. */
    const edge_handler_options *options;
    struct idle_timeout waiting;
    struct body body;
    struct producer producer;
    struct host_buffer_reader reader;
    int result;
    struct drain_waiter drain;
    struct idle_timeout closing;
    bool knows_of_stop;
    bool is_announced;
    bool body_is_over;
    struct multipart *multipart; /* NULL unless the handler has `on_part`. */
    int64_t part_count;
};

/* These run on the worker. */

/* The caller must call request_end(), at the latest when the exchange ends. */
MUST_USE edge_request *request_new(struct exchange *exchange, const edge_handler_options *options);
/* Makes a request that the host can only read. It has no callbacks of its own. */
MUST_USE edge_request *request_new_for_reading(struct exchange *exchange);
/* Makes the final callback, and gives up the worker's reference. The argument is the request. */
void request_end(void *argument);
void request_call(edge_request *request, edge_request_callback *callback);
/* Copies the head, so that the host can read it after the worker has moved on. NULL on failure. */
const struct head *request_save_head(edge_request *request);
/*
 * Acts on the host's verdict, or waits for it. The host's timeout runs only if `awaits_host`.
 * VERDICT_PROCEED gives STEP_NEXT.
 */
enum step request_await(edge_request *request, bool awaits_host);
/* Answers with an error in the host's place. */
enum step request_fail(edge_request *request, int status);
/* Sets the exchange's response from the host's answer. */
enum step request_respond(edge_request *request);
/* Call this each time that the task of a streamed answer runs. */
void request_tend_stream(edge_request *request);
/* Releases what request_respond() and the host's writes have left. */
void request_release_answer(edge_request *request);
/* Applies a hook's changes after VERDICT_PROCEED, and logs any failure. */
MUST_USE bool request_make_changes(edge_request *request);

/* These are for the host's calls, on any thread. */

/* edge_respond(), with a `keepalive_ms` for the answer. */
int request_answer(edge_request *request, const edge_response *response, int64_t keepalive_ms);
/* edge_response_write(), once the chunk has been checked. */
int request_write(edge_request *request, const struct payload *payload, bool last);
/* Copies and checks the host's struct. Returns NULL, or what is wrong with it. */
const char *event_read(edge_event *event, const edge_event *given);
/* An event is its fields, its data, and an empty line. */
void event_write_fields(const edge_event *event, struct buffer *out);
void event_write_data(struct text data, struct buffer *out);
/* For a call that reads the whole body: notes why it finds nothing, if that isn't kept. */
void request_check_body(edge_request *request);
/* Notes why a call failed, and returns `code`. */
int request_refuse(edge_request *request, int code, const char *why);
/* Returns EDGE_OK if the request is still waiting for its verdict. The caller holds the lock. */
MUST_USE int request_check_pending(edge_request *request);
/* The value of the first such name in a list of names and values, or NULL. */
const char *header_list_find(const char *const *headers, struct text name);
/* Whether the host may put this field in a message. */
bool host_field_is_allowed(struct text name, struct text value);

static inline void append_string(struct buffer *out, struct text text) {
    buffer_append(out, text);
    buffer_append_byte(out, '\0');
}

/* How much one call of a hook may change. It is well within the limit of an exchange's arena. */
#define MOST_CHANGE_BYTES (128 * KIB)

struct hook {
    edge_handler_options callbacks;
    int stage; /* An EDGE_HOOK_* value. */
};

/* Calls the hook that is its data, and waits for the verdict. It uses `action_state`. */
action_function hook_run;
