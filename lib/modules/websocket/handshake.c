/* The opening handshake: an Upgrade on HTTP/1.1, and an extended CONNECT on HTTP/2 and HTTP/3. */
#include "modules/websocket/websocket.h"

#include "exchange/respond.h"

#define VERSION_NAME TEXT("Sec-WebSocket-Version")
#define EXTENSIONS_NAME TEXT("Sec-WebSocket-Extensions")
#define PROTOCOL_NAME TEXT("Sec-WebSocket-Protocol")

/* Returns an absent text if there is no such field, and an empty text if there are several. */
static struct text only_field(const struct request *request, struct text name) {
    struct text value = TEXT_NONE;
    VECTOR_FOR_EACH (const struct field, field, &request->fields)
        if (text_equal_caseless(field->name, name))
            value = value.data ? TEXT("") : field->value;
    return value;
}

static bool list_has(struct text list, struct text token, bool (*equal)(struct text, struct text)) {
    while (list.length)
        if (equal(text_trim(text_split(&list, ',')), token))
            return true;
    return false;
}

static struct text choose_subprotocol(const struct request *request, const char *const *ours) {
    for (; ours && *ours; ours++)
        VECTOR_FOR_EACH (const struct field, field, &request->fields)
            if (text_equal_caseless(field->name, PROTOCOL_NAME) &&
                list_has(field->value, text_of(*ours), text_equal))
                return text_of(*ours);
    return TEXT("");
}

/* A browser lets any page open a WebSocket, and sends the user's cookies and passwords with it. */
static bool origin_is_allowed(const struct exchange *exchange, const char *const *allowed) {
    const struct request *request = &exchange->request;

    struct text origin = only_field(request, TEXT("Origin"));
    if (!origin.data)
        return true;
    for (; allowed && *allowed; allowed++)
        if (text_equal(text_of(*allowed), TEXT("*")) ||
            text_equal_caseless(text_of(*allowed), origin))
            return true;
    /* A plain HTTP page can be forged. Without TLS here, a proxy in front may have ended it. */
    if (!text_equal_caseless(text_split(&origin, ':'), TEXT("https")) &&
        exchange_is_secure(exchange))
        return false;
    return text_starts_with(origin, TEXT("//")) &&
           text_equal_caseless(text_skip(origin, 2), request->authority);
}

static enum step require_upgrade(struct exchange *exchange) {
    if (!respond_field(exchange, FIELD_OTHER, VERSION_NAME, TEXT("13")))
        return STEP_ABORT;
    exchange->response.upgrade = TEXT("websocket");
    return respond_with_page(exchange, 426);
}

/* Returns zero, or the status to fail with. */
static int answer_key(struct exchange *exchange) {
    struct text key = only_field(&exchange->request, TEXT("Sec-WebSocket-Key"));
    if (exchange->request.method != METHOD_GET || exchange->request.body_length ||
        !websocket_key_is_valid(key))
        return 400;
    char *storage = arena_alloc(&exchange->arena, WEBSOCKET_ACCEPT_LENGTH);
    if (!storage)
        return 503;
    struct buffer accept = buffer_over(storage, WEBSOCKET_ACCEPT_LENGTH);
    exchange->response.upgrade = TEXT("websocket");
    return websocket_write_accept(key, &accept) &&
                   respond_field(exchange, FIELD_OTHER, TEXT("Sec-WebSocket-Accept"),
                                 buffer_text(&accept))
               ? 0
               : 503;
}

/* Returns false if memory is out. */
static bool answer_extensions(struct exchange *exchange, bool *deflates) {
    enum {
        LONGEST_ANSWER = 128
    };
    char *storage = arena_alloc(&exchange->arena, LONGEST_ANSWER);
    if (!storage)
        return false;
    struct buffer answer = buffer_over(storage, LONGEST_ANSWER);
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields)
        *deflates = *deflates || (text_equal_caseless(field->name, EXTENSIONS_NAME) &&
                                  websocket_accept_deflate(field->value, &answer));
    return !*deflates ||
           respond_field(exchange, FIELD_OTHER, EXTENSIONS_NAME, buffer_text(&answer));
}

static enum step accept_handshake(struct exchange *exchange,
                                  const edge_websocket_options *options) {
    int status = exchange->request.version <= HTTP_1_1 ? answer_key(exchange) : 0;
    if (status)
        return respond_error(exchange, status);
    struct text chosen = choose_subprotocol(&exchange->request, options->subprotocols);
    bool deflates = false;
    if ((options->deflate != EDGE_ON || answer_extensions(exchange, &deflates)) &&
        (!chosen.length || respond_field(exchange, FIELD_OTHER, PROTOCOL_NAME, chosen)) &&
        websocket_start(exchange, options, chosen, deflates))
        return STEP_RESPOND;
    return respond_error(exchange, 503);
}

static bool asks_for_websocket(const struct exchange *exchange) {
    return list_has(exchange->request.upgrade, TEXT("websocket"), text_equal_caseless);
}

/* Other requests go on to the location's handler, if it has one. */
static enum step open_websocket(struct exchange *exchange, const void *data) {
    const edge_websocket_options *options = data;
    if (exchange->webtransport)
        return STEP_NEXT;
    if (!asks_for_websocket(exchange))
        return exchange->scope->handler || exchange->scope->fallback ? STEP_NEXT
                                                                     : require_upgrade(exchange);
    if (!text_equal(only_field(&exchange->request, VERSION_NAME), TEXT("13")))
        return require_upgrade(exchange);
    if (!origin_is_allowed(exchange, options->allowed_origins)) {
        exchange_log(exchange, EDGE_LOG_INFO,
                     "refused a WebSocket: its Origin is not in `allowed_origins`");
        return respond_error(exchange, 403);
    }
    return accept_handshake(exchange, options);
}

static enum step explain(struct exchange *exchange, const void *data) {
    enum step step = asks_for_websocket(exchange) ? STEP_EXPLAINED : open_websocket(exchange, data);
    if (step != STEP_NEXT)
        EXPLAIN(exchange, EDGE_STEP_HANDLER, options_origin(data), "the host's WebSockets%s",
                step == STEP_EXPLAINED ? "" : ", which this request doesn't ask for");
    return step;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    FOR_EACH_CALL (call, scope->source, &websocket_schema) {
        if (scope->reply || call != call_find(scope->source->first_call, &websocket_schema))
            compile_error(compiler, options_origin(call->options),
                          "the location \"%s\" has WebSockets or a fixed reply already",
                          scope->match_text.data);
        compile_add_action(
            compiler, scope, BEFORE_HANDLER,
            (struct action){open_websocket, explain, compile_with_defaults(compiler, call)});
    }
}

struct websocket_worker {
    struct websocket_zlib zlib; /* This is first, for websocket_zlib_of(). */
    const struct memory *memory;
};

static void open_worker(void *state, void *server, struct services *services) {
    (void)server;
    ((struct websocket_worker *)state)->memory = services->loop->memory;
}

static void close_worker(void *state) {
    struct websocket_worker *worker = state;
    if (FEATURE_GZIP && worker->memory)
        websocket_zlib_release(&worker->zlib, worker->memory);
}

const struct module websocket_module = {.worker_size = sizeof(struct websocket_worker),
                                        .compile = compile,
                                        .open_worker = open_worker,
                                        .close_worker = close_worker};
